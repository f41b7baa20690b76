//! What `--async` cannot be recorded with.

use fntrace_filter::{Rules, Switch};

use crate::message::Failure;
use crate::tasks::drops_calls;

/// A poll that is not in the trace would make two waits one, and give it the stack of the first.
pub(super) fn check(
    rules: &Rules,
    signals: &[(i32, Switch)],
    estimates_returns: bool,
) -> Result<(), Failure> {
    if estimates_returns {
        return Err(Failure::usage(
            "--async can't be recorded with -e: a future is read when its poll returns\n  leave -e out",
        ));
    }
    let may_pause = signals.iter().any(|it| it.1 != Switch::Finish);
    if drops_calls(rules) || may_pause {
        return Err(Failure::usage(
            "--async can't be recorded with filters or triggers: they would hide polls\n  \
             give them to the command that shows the trace, or trace less with -P or --force",
        ));
    }
    Ok(())
}
