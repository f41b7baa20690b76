//! What `--async` cannot be recorded with.

use fntrace_filter::Switch;

use crate::message::Failure;
use crate::options::Filters;

/// Every poll must be recorded: a missing one would join two waits, under the stack of the first.
pub(super) fn check(
    filters: &Filters,
    signals: &[(i32, Switch)],
    estimates_returns: bool,
) -> Result<(), Failure> {
    if estimates_returns {
        return Err(Failure::usage(
            "--async can't be recorded with -e: a future is read when its poll returns\n  leave -e out",
        ));
    }
    let may_pause = signals.iter().any(|&(_, switch)| switch != Switch::Finish);
    if filters.drops_calls() || may_pause {
        return Err(Failure::usage(
            "--async can't be recorded with filters or triggers: they would hide polls\n  \
             give them to the command that shows the trace, or trace less with -P or --force",
        ));
    }
    Ok(())
}
