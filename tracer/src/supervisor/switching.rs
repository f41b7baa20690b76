//! `--signal`: signals that turn tracing on or off.

use super::Supervisor;
use crate::process::Tid;
use libc::c_int;
use std::fs;

impl Supervisor<'_> {
    /// Acts on the signal if it is a switch. Gives true if the program is not to get it: without a
    /// handler it would die of what was meant for us.
    pub(super) fn takes_as_switch(&self, tid: Tid, signal: c_int) -> bool {
        let policy = self.session.drain.policy();
        let Some(&(_, switch)) = policy.rules().signals.iter().rfind(|it| it.0 == signal) else {
            return false;
        };
        policy.switches().turn(switch, self.session.clock.now().0);
        // A fault would only come again.
        let is_fault = super::CRASHES.contains(&signal) && tid.signal_code().is_ok_and(|it| it > 0);
        !is_fault && handled_signals(tid).is_some_and(|mask| mask >> (signal - 1) & 1 == 0)
    }
}

fn handled_signals(tid: Tid) -> Option<u64> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigCgt:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
