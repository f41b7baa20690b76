//! `tui`: browses a trace on the terminal.

use fntrace_replay::{View, unmatched};

use crate::message::Failure;
use crate::options::Common;
use crate::show::with_trace_and_doubts;
use crate::weights::{WeightArgs, require};

/// Comes before `--record`: a missing terminal should not cost a whole run.
pub(crate) fn check() -> Result<(), Failure> {
    fntrace_tui::check_terminal().map_err(|error| Failure::new(error, 1))
}

pub(crate) fn command(common: &Common, args: &WeightArgs) -> Result<(), Failure> {
    with_trace_and_doubts(common, &common.data, |trace, doubts| {
        let options = args.view_options(common);
        let mut notes = unmatched(trace, &options);
        let view = View::new(trace, options);
        require(&view, args.weight)?;
        notes.extend(crate::overhead::caveats(common, trace));
        // Tasks and the heap have their own, more exact words for dropped events.
        let is_of_heap = args.weight.and_then(|it| it.recorded_with()) == Some("--allocs");
        if is_of_heap || !doubts.is_empty() {
            let dropped = crate::overhead::dropped(trace);
            notes.retain(|note| Some(note) != dropped.as_ref());
        }
        notes.extend_from_slice(doubts);
        fntrace_tui::browse(trace, view, &notes).map_err(|error| Failure::new(error, 1))
    })
}
