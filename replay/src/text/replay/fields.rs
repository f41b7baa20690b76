//! The columns that `replay -f` can show.

use crate::analysis::RangeSpec;
use crate::text::{FieldError, parse_fields};

/// A column of `replay`. A list of them is put in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayField {
    /// How long the call took.
    Duration,
    /// The thread's id.
    Tid,
    /// The function's address in the process.
    Address,
    /// The clock's reading.
    Time,
    /// The time since the thread's previous line.
    Delta,
    /// The time since the trace's first event.
    Elapsed,
    /// The thread's name.
    ThreadName,
    /// The function's executable or library.
    Module,
}

impl ReplayField {
    /// What is shown without `-f`.
    pub const DEFAULT: &[Self] = &[Self::Duration, Self::Tid];

    pub(crate) fn is_time(self) -> bool {
        [Self::Duration, Self::Time, Self::Delta, Self::Elapsed].contains(&self)
    }

    const WORDS: &[(&str, Self)] = &[
        ("duration", Self::Duration),
        ("tid", Self::Tid),
        ("addr", Self::Address),
        ("time", Self::Time),
        ("delta", Self::Delta),
        ("elapsed", Self::Elapsed),
        ("task", Self::ThreadName),
        ("module", Self::Module),
    ];

    /// Reads `a,b`, `+a,b` (in addition to `default`), `all` or `none`.
    pub fn parse_list(list: &str, default: &[Self]) -> Result<Vec<Self>, FieldError> {
        parse_fields(list, Self::WORDS, default, &[])
    }
}

impl RangeSpec {
    /// The column that shows times as the range gives them, if it has a limit.
    pub fn field(&self) -> Option<ReplayField> {
        Some(match self.is_elapsed()? {
            true => ReplayField::Elapsed,
            false => ReplayField::Time,
        })
    }
}
