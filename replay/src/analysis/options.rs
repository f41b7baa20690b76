//! The options that every view shares.

use fntrace_filter::Rules;
use fntrace_format::Wait;
use fntrace_symbols::Demangle;

use super::time_range::RangeSpec;
use crate::weights::Measure;

/// What to show of a trace, and how. The default shows all of it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The filters and triggers.
    pub rules: Rules,
    /// Show only the threads with these ids, if there are any.
    pub tids: Vec<u32>,
    /// Show only this part of the time.
    pub range: RangeSpec,
    /// How to spell names.
    pub demangle: Demangle,
    /// Whether text may hold colour codes.
    pub color: bool,
    /// Whether to leave out arguments and results.
    pub no_values: bool,
    /// Whether to leave out points, such as what `read=` found.
    pub no_events: bool,
    /// Whether to leave out waits. `no_events` does too.
    pub no_waits: bool,
    /// Whether to leave out the waits of pre-empted threads.
    pub no_preemptions: bool,
    /// Whether text says where functions are defined. Functions of one name are then separated by source.
    pub srcline: bool,
    /// Whether to take the hooks' cost out of durations, if the trace knows it.
    pub compensate: bool,
    /// What call trees hold in place of time.
    pub weight: Option<&'static Measure>,
    /// Paths and rows with less than this percentage of the total are left out.
    pub min_share: f64,
}

impl Options {
    /// The least part of `total` that [`min_share`](Self::min_share) lets through.
    pub(crate) fn least_of(&self, total: u64) -> u64 {
        (total as f64 * self.min_share / 100.0).ceil() as u64
    }

    pub(crate) fn hides(&self, wait: Wait) -> bool {
        self.no_events || self.no_waits || (self.no_preemptions && wait == Wait::Preempted)
    }
}
