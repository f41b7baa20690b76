//! Passing a signal on so that the program gets what it would have got untraced.

use super::Supervisor;
use crate::clock::Clock;
use crate::process::{Registers, Tid};
use libc::{c_int, c_long};
use std::io;

/// The kernel's own result for "restart unless a handler runs".
const ERESTARTNOHAND: i64 = 514;

/// Calls that answer EINTR to any wake-up by a signal. Under ptrace an ignored signal wakes too.
const NEVER_RESTARTED: &[c_long] = &[
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    // These only on a socket with a timeout.
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
];

impl Supervisor<'_> {
    /// Readies the thread for the signal, and gives the signal to pass on, or 0.
    pub(super) fn before_signal(&mut self, tid: Tid, signal: c_int) -> io::Result<c_int> {
        let before = tid.registers()?;
        let mut registers = before;
        let mut signal = signal;
        if registers.rax as i64 == -i64::from(libc::EINTR)
            && NEVER_RESTARTED.contains(&(registers.orig_rax as c_long))
        {
            registers.rax = -ERESTARTNOHAND as u64;
        }
        if let Some(space) = self.tasks.get(&tid).and_then(|task| task.space.as_ref()) {
            let mut space = space.borrow_mut();
            if signal == libc::SIGSEGV
                && space.is_at_own_rdtsc(&registers)
                && tid.signal_code()? == libc::SI_KERNEL
            {
                emulate_rdtsc(&mut registers);
                signal = 0;
            } else {
                space.prepare_for_signal(&mut registers)?;
            }
        }
        if (registers.rip, registers.rax) != (before.rip, before.rax) {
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
