//! Watches a fault handler that was shown an address in the middle of a patch.
//!
//! No thread can resume at such an address. If the handler returns to it, the runtime leads the
//! thread into the moved copy. This module covers the other uses: `setcontext`, and a return
//! elsewhere.

use crate::address_space::MovedInstruction;
use crate::supervisor::threads::Thread;
use fntrace_process::{Registers, Syscall, signal_context};
use std::io;

/// We can't see a handler leave by `longjmp`, so we watch it for only this many system calls.
const MOST_CALLS: u16 = 200;

pub(crate) struct FaultHandler {
    /// The address of its `ucontext_t`.
    context: u64,
    moved: MovedInstruction,
    calls_left: u16,
}

impl Thread {
    /// Rewrites the frame of a pending handler that is about to begin, and says if it did.
    pub(super) fn show_original_address(&mut self, registers: &Registers) -> io::Result<bool> {
        let (Some(signal), Some(space)) = (self.signal.pending_handler.take(), &self.space) else {
            return Ok(false);
        };
        let space = space.borrow();
        let context = space.show_original_address(registers, signal.place, &signal.moved)?;
        if let Some(context) = context
            && signal.is_fault
            && space.is_inside_patch(&signal.moved)
        {
            self.signal.fault_handler = Some(FaultHandler {
                context,
                moved: signal.moved,
                calls_left: MOST_CALLS,
            });
        }
        Ok(context.is_some())
    }

    /// Checks a system call that the thread enters. Returns true if the handler is returning to
    /// another function, which may come back to the address later.
    pub(crate) fn follow_handler(
        &mut self,
        call: Syscall,
        registers: &Registers,
    ) -> io::Result<bool> {
        let (Some(mut handler), Some(space)) = (self.signal.fault_handler.take(), &self.space)
        else {
            return Ok(false);
        };
        let (memory, shown) = (self.memory()?, handler.moved.original);
        if call.number == libc::SYS_rt_sigreturn && registers.sp() == handler.context {
            let place = memory.read_word(handler.context + signal_context::PC)?;
            return Ok(!space.borrow().is_part_of_function_at(place, shown));
        }
        // `setcontext` sets the mask from its context, which may be a copy, and then jumps.
        let place = call.arguments[1].wrapping_sub(signal_context::MASK - signal_context::PC);
        if call.number == libc::SYS_rt_sigprocmask && memory.read_word(place).ok() == Some(shown) {
            memory.write_words(place, &[handler.moved.copy])?;
        }
        handler.calls_left -= 1;
        self.signal.fault_handler = (handler.calls_left > 0).then_some(handler);
        Ok(false)
    }
}
