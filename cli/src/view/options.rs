//! Turns the command line's options into those of a view.

use fntrace_replay::{Measure, Options};

use crate::options::Common;
use crate::output::terminal;

pub(crate) fn view_options(common: &Common) -> Options {
    let filters = &common.filters;
    Options {
        // The recorder's filters have not seen the frames that a view adds.
        rules: match filters.were_recorded && common.inlining.adds_frames(false) {
            true => filters.rules.hiding_only(),
            false => filters.rules_for_viewing(),
        },
        tids: common.filters.tids.clone(),
        range: common.filters.range,
        demangle: common.demangle.into(),
        color: terminal::wants_color(common.color, common.output_file().is_none()),
        no_values: common.no_args,
        no_events: common.no_event,
        no_waits: common.no_sched,
        no_preemptions: common.no_sched_preempt,
        srcline: common.srcline,
        compensate: common.compensate,
        weight: None,
        min_share: common.min_share.unwrap_or(0.0),
    }
}

/// With all the filters, even if they have just been applied while recording.
pub(crate) fn options_with_all_filters(common: &Common) -> Options {
    Options {
        rules: common.filters.rules.clone(),
        ..view_options(common)
    }
}

pub(crate) fn weighted_options(common: &Common, weight: Option<&'static Measure>) -> Options {
    Options {
        weight,
        ..view_options(common)
    }
}
