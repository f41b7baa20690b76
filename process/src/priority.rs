//! Real-time priority, at which a thread keeps its processor for as long as it wants.

use crate::tid::Tid;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

impl Tid {
    /// Whether the thread has a real-time scheduling policy.
    pub fn is_real_time(self) -> bool {
        // SAFETY: it takes no pointer.
        let policy = unsafe { libc::sched_getscheduler(self.0) } & !libc::SCHED_RESET_ON_FORK;
        [libc::SCHED_FIFO, libc::SCHED_RR, libc::SCHED_DEADLINE].contains(&policy)
    }
}

/// Lets the program have our processor for a moment. A yield would pass over lower priorities.
pub fn yield_processor() {
    static IS_REAL_TIME: LazyLock<bool> = LazyLock::new(|| Tid::ours().is_real_time());
    if *IS_REAL_TIME {
        thread::sleep(Duration::from_micros(20));
    } else {
        thread::yield_now();
    }
}
