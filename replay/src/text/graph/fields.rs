//! The columns to the left of a graph.

use std::io;

use crate::text::{DURATION_WIDTH, FieldError, Output, parse_fields};
use crate::weights::{Measure, Unit};

/// A column of `graph`. Columns are always shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphField {
    /// The time in a function and its callees, or a thread's lifetime.
    Total,
    /// The time in a function itself, or in a thread's calls.
    SelfTime,
    /// A function's address in the process that called it first.
    Address,
    /// A thread's id.
    Tid,
}

impl GraphField {
    const TIMES: [(&str, Self); 4] = [
        ("total", Self::Total),
        ("total-time", Self::Total),
        ("self", Self::SelfTime),
        ("self-time", Self::SelfTime),
    ];

    /// The columns of a graph of functions, from `a,b`, `+a,b`, `all` or `none`.
    pub fn of_functions(list: Option<&str>) -> Result<Vec<Self>, FieldError> {
        let own = [("addr", Self::Address), ("address", Self::Address)];
        Self::parse(list, &own, &[Self::Total])
    }

    /// The same for a graph of threads.
    pub fn of_threads(list: Option<&str>) -> Result<Vec<Self>, FieldError> {
        let default = [Self::Total, Self::SelfTime, Self::Tid];
        Self::parse(list, &[("tid", Self::Tid)], &default)
    }

    fn parse(
        list: Option<&str>,
        own: &[(&'static str, Self)],
        default: &[Self],
    ) -> Result<Vec<Self>, FieldError> {
        let Some(list) = list else {
            return Ok(default.to_vec());
        };
        parse_fields(list, &[&Self::TIMES, own].concat(), default, &[])
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Total => "TOTAL TIME",
            Self::SelfTime => " SELF TIME",
            Self::Address => "   ADDRESS  ",
            Self::Tid => "   TID  ",
        }
    }
}

/// What the columns say of one line. A time of zero is left blank.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub(super) total: u64,
    pub(super) self_time: u64,
    /// The address or the tid.
    pub(super) id: &'a str,
    pub(super) unit: Unit,
}

pub(super) fn write_header(
    fields: &[GraphField],
    weight: Option<&Measure>,
    last: &str,
    out: &mut Output,
) -> io::Result<()> {
    if fields.is_empty() {
        return Ok(());
    }
    let heading = |field: &GraphField| match (field, weight) {
        (GraphField::Total, Some(measure)) => format!("{:>10}", measure.name.to_uppercase()),
        (GraphField::SelfTime, Some(_)) => "      SELF".into(),
        _ => field.heading().into(),
    };
    let headings: Vec<_> = fields.iter().map(heading).collect();
    out.line(&format!("# {}   {last}", headings.join("  ")))
}

pub(super) fn write_row(fields: &[GraphField], row: &Row, out: &mut Output) {
    let time = |out: &mut Output, nanos| match nanos {
        0 => out.spaces(DURATION_WIDTH),
        _ if row.unit == Unit::Nanos => out.duration(nanos),
        _ => out.padded(&row.unit.text(nanos), DURATION_WIDTH),
    };
    for field in fields {
        out.spaces(2);
        match field {
            GraphField::Total => time(out, row.total),
            GraphField::SelfTime => time(out, row.self_time),
            GraphField::Address | GraphField::Tid => out.padded(row.id, field.heading().len()),
        }
    }
    if !fields.is_empty() {
        out.text(" : ");
    }
}
