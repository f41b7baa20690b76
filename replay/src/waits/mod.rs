//! The time that threads spent off the processor.
//!
//! A wait is a frame of the kind `FrameKind::Wait`, so most views show it as they show a call.

mod waker_stacks;
mod wakeups;

use fntrace_format::Wait;

pub(crate) use waker_stacks::Wakers;
pub(crate) use wakeups::{BlockedWait, Wakeups};

/// The text in `replay` for the two ends of a wait that is not on one line.
pub(crate) fn edge_text(wait: Wait, is_end: bool) -> &'static str {
    match (is_end, wait) {
        (true, _) => "linux:sched-in",
        (_, Wait::Blocked) => "linux:sched-out",
        (_, Wait::Preempted) => "linux:sched-out (pre-empted)",
    }
}
