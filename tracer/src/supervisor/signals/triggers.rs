//! `--signal`: signals that turn tracing on or off, and the `finish` action.

use crate::supervisor::Supervisor;
use fntrace_process::Tid;
use libc::c_int;

impl Supervisor<'_> {
    /// Acts on the signal if it is a trigger. Returns true if the signal must be dropped: without a
    /// handler, the program would die of a signal that was meant for us.
    pub(super) fn apply_signal_trigger(&self, tid: Tid, signal: c_int, is_fault: bool) -> bool {
        let policy = self.drain.policy();
        let mut triggers = policy.rules().signals.iter();
        let Some(&(_, switch)) = triggers.rfind(|trigger| trigger.0 == signal) else {
            return false;
        };
        policy.switches().turn(switch, self.drain.clock().now().0);
        // A fault that was dropped would only happen again.
        !is_fault && !tid.status().catches(signal)
    }

    /// Whether a `finish` has fired, and there are still threads to detach from.
    pub(crate) fn is_told_to_finish(&self) -> bool {
        self.drain.policy().switches().finished().is_some() && !self.threads.is_empty()
    }
}
