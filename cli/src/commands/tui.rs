//! `tui`: browses a trace on the terminal.

use fntrace_replay::{View, unmatched};

use crate::message::Failure;
use crate::options::Common;
use crate::options::weight::WeightArgs;
use crate::view::open::{require_measure, with_trace_in};
use crate::view::options::weighted_options;
use crate::view::warnings;

/// Comes before `--record`: a missing terminal should not cost a whole run.
pub(crate) fn check() -> Result<(), Failure> {
    fntrace_tui::check_terminal().map_err(Failure::new)
}

pub(crate) fn command(common: &Common, args: &WeightArgs) -> Result<(), Failure> {
    with_trace_in(common, &common.data, |trace, task_warnings| {
        let options = weighted_options(common, args.weight);
        let mut notes = unmatched(trace, &options);
        let view = View::new(trace, options);
        require_measure(&view, args.weight)?;
        notes.extend(warnings::caveats(common, trace));
        // Async tasks and the heap have their own, more exact warnings of dropped events.
        let is_of_heap =
            args.weight.and_then(|measure| measure.recorded_with()) == Some("--allocs");
        if is_of_heap || !task_warnings.is_empty() {
            let dropped = warnings::dropped(trace);
            notes.retain(|note| Some(note) != dropped.as_ref());
        }
        notes.extend_from_slice(task_warnings);
        fntrace_tui::browse(trace, view, &notes).map_err(Failure::new)
    })
}
