//! Delivers a signal so that the program sees what it would have seen untraced.

mod fault_handlers;
mod triggers;

use super::Supervisor;
use super::detach::DetachReason;
use crate::address_space::MovedInstruction;
use crate::arch;
use fault_handlers::FaultHandler;
use fntrace_drain::Clock;
use fntrace_process::{Change, Registers, Tid};
use libc::c_int;
use std::io;

pub(super) const CRASHES: [c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
];
const NO_CLOCK: &str = "a thread may not read the clock, as under strict seccomp, so fntrace reads it \
    instead: each of its calls takes some 20 us longer, and seems to";

const LOST_HANDLER: &str = "reading a dangling pointer argument faulted while the program had SIGSEGV or \
    SIGBUS blocked or ignored, so the kernel has reset that signal to its default\n  \
    record the pointer as a number, as in -A FUNCTION@arg1/x";

/// A thread's state between a signal and the end of its handler.
#[derive(Default)]
pub(super) struct SignalState {
    pub(super) pending_handler: Option<PendingHandler>,
    pub(super) fault_handler: Option<FaultHandler>,
}

/// A signal whose handler must be shown the original address, once the kernel has built its frame.
pub(super) struct PendingHandler {
    /// Where the thread stood when it took the signal.
    place: u64,
    moved: MovedInstruction,
    is_fault: bool,
}

impl Supervisor<'_> {
    /// Prepares the thread for the signal. Returns the signal to deliver, or 0.
    pub(super) fn before_signal(&mut self, tid: Tid, signal: c_int) -> io::Result<c_int> {
        self.signals_seen += 1;
        let is_fault = CRASHES.contains(&signal) && tid.signal_code()? > 0;
        if self.apply_signal_trigger(tid, signal, is_fault)
            || self.is_unnoticed(tid, signal, is_fault)?
        {
            self.watch_other_transfers(tid, true);
            self.after_pause(tid)?;
            return Ok(0);
        }
        let before = tid.registers()?;
        let mut registers = before;
        self.rewind_to_syscall_exit(tid, &mut registers);
        let is_ours = is_fault && self.recover_own_fault(tid, signal, &mut registers)?;
        if !is_ours {
            self.update(tid, |thread| thread.end_call(&mut registers));
            self.leave_our_code(tid, signal, is_fault, &mut registers)?;
        }
        if is_fault && !is_ours && registers.pc() != before.pc() {
            let thread = self.threads.get(&tid);
            let handler = thread.and_then(|thread| thread.signal.pending_handler.as_ref());
            let shown = handler.map_or(registers.pc(), |handler| handler.moved.original);
            tid.replace_fault_address(before.pc(), shown)?;
        }
        if registers != before {
            tid.set_registers(&registers)?;
        }
        Ok(if is_ours { 0 } else { signal })
    }

    /// Whether the program would never have heard of the signal untraced.
    fn is_unnoticed(&mut self, tid: Tid, signal: c_int, is_fault: bool) -> io::Result<bool> {
        let is_ignored = || !is_fault && tid.status().ignores(signal);
        let Some(thread) = self.threads.get_mut(&tid) else {
            return Ok(is_ignored());
        };
        Ok(signal == libc::SIGPIPE && thread.takes_own_sigpipe()
            || is_ignored() && !thread.has_just_unblocked(signal)?)
    }

    /// Steps over a faulting instruction of the runtime. Returns false for the program's faults.
    fn recover_own_fault(
        &mut self,
        tid: Tid,
        signal: c_int,
        registers: &mut Registers,
    ) -> io::Result<bool> {
        let thread = self.threads.get(&tid);
        let Some(space) = thread.and_then(|thread| thread.space.as_ref()) else {
            return Ok(false);
        };
        let space = space.borrow();
        if signal == libc::SIGSEGV
            && space.is_at_own_counter_read(registers)
            && tid.signal_code()? == libc::SI_KERNEL
        {
            // Strict seccomp mode forbids the instruction.
            arch::emulate_counter_read(registers, Clock::Counter.now().0);
            self.drain.notice(NO_CLOCK.into());
        } else if matches!(signal, libc::SIGSEGV | libc::SIGBUS) && space.is_at_own_load(registers)
        {
            if space.skip_load(tid, signal, registers)? {
                self.drain.notice(LOST_HANDLER.into());
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// If the thread is in the runtime or a stub, moves it to where it can take the signal.
    fn leave_our_code(
        &mut self,
        tid: Tid,
        signal: c_int,
        is_fault: bool,
        registers: &mut Registers,
    ) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&tid) else {
            return Ok(());
        };
        let Some(space) = thread.space.clone() else {
            return Ok(());
        };
        let mut space = space.borrow_mut();
        (thread.ring.iter()).for_each(|ring| ring.note_interruption(registers.sp()));
        if signal == libc::SIGTRAP && is_fault && registers.is_single_stepping() {
            registers.set_pc(space.place_without_patches(registers.pc()));
            let stop = (tid, Change::Signal(signal));
            self.plan_detach(tid, DetachReason::SingleStepping, stop);
            return Ok(());
        }
        let Some(moved) = space.prepare_for_signal(registers, is_fault)? else {
            return Ok(());
        };
        if tid.status().catches(signal) {
            // The thread stops again as soon as the kernel has built the handler's frame.
            tid.interrupt()?;
            let place = registers.pc();
            thread.signal.pending_handler = Some(PendingHandler {
                place,
                moved,
                is_fault,
            });
        } else if is_fault {
            // The fault kills the process, and the core dump must show the original address.
            registers.set_pc(moved.original);
        }
        Ok(())
    }

    /// Hides a stop that would not have happened untraced.
    pub(super) fn after_pause(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        if self.show_original_address(tid, &registers)? {
            return Ok(());
        }
        self.rewind_to_syscall_exit(tid, &mut registers);
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.resume_call(self.signals_seen, &mut registers)?;
        }
        tid.set_registers(&registers)
    }

    /// Handles a stop by job control, which ends a blocking call untraced too.
    pub(super) fn after_suspension(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        self.show_original_address(tid, &registers)?;
        self.rewind_to_syscall_exit(tid, &mut registers);
        self.update(tid, |thread| thread.end_call(&mut registers));
        tid.set_registers(&registers)
    }

    fn show_original_address(&mut self, tid: Tid, registers: &Registers) -> io::Result<bool> {
        let thread = self.threads.get_mut(&tid);
        thread.map_or(Ok(false), |thread| thread.show_original_address(registers))
    }
}
