//! Follows a fault handler that was shown an address in the middle of a patch.
//!
//! No thread can go on from there. If the handler returns to it, the runtime leads the thread into
//! the copy. This is for the other ways in which a program can use the address.

use super::tasks::Task;
use crate::space::Disguise;
use fntrace_process::Syscall;
use fntrace_process::{Registers, Tid, signal_context};
use std::io;

/// A handler that has jumped out never tells us, so it is followed for only so many system calls.
const MOST_CALLS: u16 = 200;

pub(super) struct FaultHandler {
    /// The address of its `ucontext_t`.
    context: u64,
    disguise: Disguise,
    calls_left: u16,
}

impl FaultHandler {
    pub(super) fn new(context: u64, disguise: Disguise) -> Self {
        Self {
            context,
            disguise,
            calls_left: MOST_CALLS,
        }
    }
}

impl Task {
    /// For a thread that enters a system call. Gives true if its handler returns to another
    /// function, which may come back to the address later.
    pub(super) fn follow_handler(
        &mut self,
        tid: Tid,
        call: Syscall,
        registers: &Registers,
    ) -> io::Result<bool> {
        let (Some(mut handler), Some(space)) = (self.fault_handler.take(), &self.space) else {
            return Ok(false);
        };
        let (memory, shown) = (self.memory(tid)?, handler.disguise.original());
        if call.number == libc::SYS_rt_sigreturn && registers.sp() == handler.context {
            let place = memory.read_word(handler.context + signal_context::PC)?;
            return Ok(!space.borrow().is_part_of_function_at(place, shown));
        }
        // `setcontext` sets the mask from its context, which may be a copy, and then jumps.
        let place = call.arguments[1].wrapping_sub(signal_context::MASK - signal_context::PC);
        if call.number == libc::SYS_rt_sigprocmask && memory.read_word(place).ok() == Some(shown) {
            memory.write_words(place, &[handler.disguise.copy()])?;
        }
        handler.calls_left -= 1;
        self.fault_handler = (handler.calls_left > 0).then_some(handler);
        Ok(false)
    }
}
