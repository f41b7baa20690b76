//! What every view says of compensated times and of partial counts.

use std::path::Path;

use fntrace_format::Trace;

use crate::message::Failure;
use crate::options::Common;

/// Refuses `--compensate` for a trace that does not know the hooks' cost.
pub(crate) fn check(common: &Common, dir: &Path, trace: &Trace) -> Result<(), Failure> {
    if !common.compensate || trace.metadata().overhead.is_some() {
        return Ok(());
    }
    let message = format!(
        "cannot compensate {}: it holds no measurement of the hooks' cost\n  \
         leave out --compensate, or record it again",
        dir.display()
    );
    Err(Failure::new(message, 1))
}

/// A message for each way in which the figures are less than they seem.
pub(crate) fn caveats(common: &Common, trace: &Trace) -> Vec<String> {
    let metadata = trace.metadata();
    let partial = match metadata.auto_unpatched.len() {
        0 => None,
        1 => Some("1 function was".to_owned()),
        count => Some(format!("{count} functions were")),
    };
    let partial = partial.map(|subject| {
        format!(
            "{subject} unpatched while recording, so some counts are partial; \
             `fntrace info --unpatched` has the list{}",
            common.how_to_keep()
        )
    });
    let session = metadata.session.as_ref().filter(|_| common.compensate);
    let filtered = session.filter(|it| it.filtered);
    let filtered = filtered.map(|_| {
        "the cost of the calls that filters left out while recording is still in the times\n  \
         record without them, and give them to the view"
            .to_owned()
    });
    (dropped(trace).into_iter().chain(partial).chain(filtered)).collect()
}

/// The message for a trace whose oldest events made way for later ones.
pub(crate) fn dropped(trace: &Trace) -> Option<String> {
    trace.metadata().dropped.map(|_| {
        "the oldest events were dropped while recording, so counts and times cover only the latest\n  \
         a larger --flight or --max-size keeps more"
            .to_owned()
    })
}
