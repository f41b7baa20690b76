//! What the hooks beside `syscall` instructions note in a thread's block.

use super::Ring;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The latest call that has passed a hook. See `layout::Syscall`.
#[derive(Clone, Copy)]
pub struct NotedCall {
    /// The address after its instruction, or 0 once it is over.
    pub end: u64,
    /// The system call's number.
    pub number: u64,
    /// The second to the fourth.
    pub arguments: [u64; 3],
}

impl Ring {
    /// Whether a call has begun since this was last asked.
    pub fn take_new_syscall(&self) -> bool {
        let is_new = &self.thread().syscall.is_new;
        is_new.load(Relaxed) != 0 && is_new.swap(0, Acquire) != 0
    }

    /// The thread's latest call.
    pub fn syscall(&self) -> NotedCall {
        let noted = &self.thread().syscall;
        NotedCall {
            end: noted.end.load(Relaxed),
            number: noted.number.load(Relaxed),
            arguments: noted.arguments.each_ref().map(|word| word.load(Relaxed)),
        }
    }

    /// Tells a stopped thread that we have seen its call end.
    pub fn close_syscall(&self) {
        self.thread().syscall.end.store(0, Relaxed);
    }

    /// Whether the thread is to show us each result that may be a part only.
    pub fn check_syscall_results(&self, is_in_doubt: bool) {
        let flag = &self.thread().syscall.is_in_doubt;
        flag.store(is_in_doubt.into(), Relaxed);
    }

    /// Whether the thread spins behind a call, for us to look at its result.
    pub fn awaits_result_check(&self) -> bool {
        self.thread().syscall.turns.load(Relaxed) != 0
    }

    /// Lets such a thread go on.
    pub fn end_result_check(&self) {
        self.thread().syscall.turns.store(0, Relaxed);
    }
}
