//! Passing a signal on so that the program gets what it would have got untraced.

use super::Supervisor;
use super::departures::Reason;
use super::fault_handlers::FaultHandler;
use crate::space::Disguise;
use fntrace_drain::Clock;
use fntrace_process::{Change, Registers, Tid};
use libc::c_int;
use std::io;

const NO_CLOCK: &str = "a thread may not read the clock, as under strict seccomp, so fntrace reads it \
    instead: each of its calls takes some 20 us longer, and seems to";

const LOST_HANDLER: &str = "reading a dangling pointer argument faulted while the program had SIGSEGV or \
    SIGBUS blocked or ignored, so the kernel has reset that signal to its default\n  \
    record the pointer as a number, as in -A FUNCTION@arg1/x";

/// A signal whose handler is to be shown the program's own address, once it has a frame.
pub(super) struct Delivering {
    /// Where the thread stood when it took the signal.
    place: u64,
    disguise: Disguise,
    is_fault: bool,
}

impl Supervisor<'_> {
    /// Readies the thread for the signal, and gives the signal to pass on, or 0.
    pub(super) fn before_signal(&mut self, tid: Tid, signal: c_int) -> io::Result<c_int> {
        self.signals_seen += 1;
        let is_fault = super::CRASHES.contains(&signal) && tid.signal_code()? > 0;
        let is_unnoticed = self.takes_as_switch(tid, signal, is_fault)
            || signal == libc::SIGPIPE && self.takes_own_sigpipe(tid)
            || !is_fault
                && tid.status().ignores(signal)
                && !self.has_just_unblocked(tid, signal)?;
        if is_unnoticed {
            self.doubt_other_threads(tid, true);
            self.after_pause(tid)?;
            return Ok(0);
        }
        let before = tid.registers()?;
        let mut registers = before;
        self.recall_waiting(tid, &mut registers);
        let is_ours = is_fault && self.mend_own_fault(tid, signal, &mut registers)?;
        if !is_ours {
            self.end_call(tid, &mut registers);
            self.leave_our_code(tid, signal, is_fault, &mut registers)?;
        }
        if is_fault && !is_ours && registers.pc() != before.pc() {
            let task = self.tasks.get(&tid).and_then(|it| it.delivering.as_ref());
            let shown = task.map_or(registers.pc(), |it| it.disguise.original());
            tid.replace_fault_address(before.pc(), shown)?;
        }
        if registers != before {
            tid.set_registers(&registers)?;
        }
        Ok(if is_ours { 0 } else { signal })
    }

    /// Has the thread go on past an instruction of the runtime's that is allowed to fault.
    fn mend_own_fault(
        &mut self,
        tid: Tid,
        signal: c_int,
        registers: &mut Registers,
    ) -> io::Result<bool> {
        let Some(space) = self.tasks.get(&tid).and_then(|task| task.space.as_ref()) else {
            return Ok(false);
        };
        let space = space.borrow();
        if signal == libc::SIGSEGV
            && space.is_at_own_rdtsc(registers)
            && tid.signal_code()? == libc::SI_KERNEL
        {
            emulate_rdtsc(registers);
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

    /// Moves a thread that stands in code of ours to where it can take the signal.
    fn leave_our_code(
        &mut self,
        tid: Tid,
        signal: c_int,
        is_fault: bool,
        registers: &mut Registers,
    ) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        let Some(space) = task.space.clone() else {
            return Ok(());
        };
        let mut space = space.borrow_mut();
        (task.ring.iter()).for_each(|ring| ring.note_interruption(registers.sp()));
        if signal == libc::SIGTRAP && is_fault && registers.is_single_stepping() {
            registers.set_pc(space.place_without_patches(registers.pc()));
            self.plan_departure(tid, Reason::TrapFlag, (tid, Change::Signal(signal)));
            return Ok(());
        }
        let Some(disguise) = space.prepare_for_signal(registers, is_fault)? else {
            return Ok(());
        };
        if tid.status().catches(signal) {
            // The thread stops again as soon as the kernel has built the handler's frame.
            tid.interrupt()?;
            let place = registers.pc();
            task.delivering = Some(Delivering {
                place,
                disguise,
                is_fault,
            });
        } else if is_fault {
            // It dies of it, and its core dump is to have the true place.
            registers.set_pc(disguise.original());
        }
        Ok(())
    }

    /// For a thread at a stop that it would not have come to untraced.
    pub(super) fn after_pause(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        if self.disguise_frame(tid, &registers)? {
            return Ok(());
        }
        self.recall_waiting(tid, &mut registers);
        self.resume_call(tid, &mut registers)?;
        tid.set_registers(&registers)
    }

    /// For a thread that job control has stopped.
    pub(super) fn after_suspension(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        self.disguise_frame(tid, &registers)?;
        self.recall_waiting(tid, &mut registers);
        self.end_call(tid, &mut registers);
        tid.set_registers(&registers)
    }

    /// Gives true if the thread stands at the start of a handler that was to be shown another place.
    fn disguise_frame(&mut self, tid: Tid, registers: &Registers) -> io::Result<bool> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(false);
        };
        let (Some(signal), Some(space)) = (task.delivering.take(), &task.space) else {
            return Ok(false);
        };
        let space = space.borrow();
        let is_done = space.disguise_frame(registers, signal.place, &signal.disguise)?;
        if is_done && signal.is_fault && space.is_inside_patch(&signal.disguise) {
            task.fault_handler = Some(FaultHandler::new(registers.0.rdx, signal.disguise));
        }
        Ok(is_done)
    }
}

/// Strict seccomp mode takes the instruction away from a thread.
fn emulate_rdtsc(registers: &mut Registers) {
    let now = Clock::Counter.now().0;
    (registers.0.rax, registers.0.rdx) = (now & 0xffff_ffff, now >> 32);
    registers.0.rip += 2;
}
