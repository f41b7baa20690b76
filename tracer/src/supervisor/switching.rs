//! Signals that turn tracing on or off, and the `finish` action.

use super::Supervisor;
use fntrace_process::Tid;
use libc::c_int;

impl Supervisor<'_> {
    /// Acts on the signal if it is a switch. Gives true if the program is not to get it: without a
    /// handler it would die of what was meant for us.
    pub(super) fn takes_as_switch(&self, tid: Tid, signal: c_int, is_fault: bool) -> bool {
        let policy = self.drain.policy();
        let Some(&(_, switch)) = policy.rules().signals.iter().rfind(|it| it.0 == signal) else {
            return false;
        };
        policy.switches().turn(switch, self.drain.clock().now().0);
        // A fault would only come again.
        !is_fault && !tid.status().catches(signal)
    }

    /// Whether a `finish` has acted, and there are still threads to let go of.
    pub(super) fn is_told_to_finish(&self) -> bool {
        self.drain.policy().switches().finished().is_some() && !self.tasks.is_empty()
    }
}
