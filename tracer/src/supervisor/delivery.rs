//! Passing a signal on so that the program gets what it would have got untraced.

use super::Supervisor;
use crate::clock::Clock;
use crate::process::{Registers, Tid};
use libc::c_int;
use std::io;

const NO_CLOCK: &str = "a thread may not read the clock, as under strict seccomp, so fntrace reads it \
    instead: each of its calls takes some 20 us longer, and seems to";

const LOST_HANDLER: &str = "reading a dangling pointer argument faulted while the program had SIGSEGV or \
    SIGBUS blocked or ignored, so the kernel has reset that signal to its default\n  \
    record the pointer as a number, as in -A FUNCTION@arg1/x";

impl Supervisor<'_> {
    /// Readies the thread for the signal, and gives the signal to pass on, or 0.
    pub(super) fn before_signal(&mut self, tid: Tid, signal: c_int) -> io::Result<c_int> {
        let before = tid.registers()?;
        let mut registers = before;
        let mut signal = if self.takes_as_switch(tid, signal) {
            0
        } else {
            signal
        };
        self.restart_wait(tid, &mut registers);
        self.continue_transfer(tid, signal, &mut registers);
        if let Some(space) = self.tasks.get(&tid).and_then(|task| task.space.as_ref()) {
            let mut space = space.borrow_mut();
            if signal == libc::SIGSEGV
                && space.is_at_own_rdtsc(&registers)
                && tid.signal_code()? == libc::SI_KERNEL
            {
                emulate_rdtsc(&mut registers);
                signal = 0;
                self.session.notice(NO_CLOCK.into());
            } else if matches!(signal, libc::SIGSEGV | libc::SIGBUS)
                && space.is_at_own_load(&registers)
                && tid.signal_code()? > 0
            {
                if space.skip_load(tid, signal, &mut registers)? {
                    self.session.notice(LOST_HANDLER.into());
                }
                signal = 0;
            } else {
                space.prepare_for_signal(&mut registers)?;
            }
        }
        if (registers.rip, registers.rax, registers.rsi) != (before.rip, before.rax, before.rsi) {
            tid.set_registers(&registers)?;
        }
        Ok(signal)
    }
}

/// Strict seccomp mode takes the instruction away from a thread.
fn emulate_rdtsc(registers: &mut Registers) {
    let now = Clock::Tsc.now().0;
    (registers.rax, registers.rdx) = (now & 0xffff_ffff, now >> 32);
    registers.rip += 2;
}
