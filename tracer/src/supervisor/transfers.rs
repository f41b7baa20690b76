//! Finishes the blocking writes that ptrace alone cuts short.
//!
//! Under ptrace an ignored signal wakes a thread too, and a `write` that has moved some bytes then
//! returns their number. It is made again for the rest, and the two results are added.

use super::Supervisor;
use crate::process::timeouts::RESTART;
use crate::process::{Registers, Tid};
use libc::{c_int, c_long};
use std::io;

/// A call that goes on with the rest of its buffer.
pub(super) struct Transfer {
    /// The bytes that it had moved.
    done: u64,
    has_entered: bool,
}

/// Both have their buffer in rsi and its size in rdx.
fn waits_for_all(registers: &Registers) -> bool {
    [libc::SYS_write, libc::SYS_sendto].contains(&(registers.orig_rax as c_long))
}

/// Whether the signals that wait for the thread, and this one, would all go unnoticed untraced.
fn are_ignored(tid: Tid, signal: c_int) -> Option<bool> {
    let status = tid.status();
    let set = |key| status.bits(key);
    let bit = |signal: c_int| 1_u64 << (signal - 1);
    let by_default: u64 = [libc::SIGCHLD, libc::SIGWINCH, libc::SIGURG, libc::SIGCONT]
        .map(bit)
        .iter()
        .sum();
    let ignored = set("SigIgn")? | by_default & !set("SigCgt")?;
    let coming = (set("SigPnd")? | set("ShdPnd")?) & !set("SigBlk")? | bit(signal);
    // A SIGPIPE comes of the call itself, which has then done all that it can.
    Some(coming & !ignored == 0 && signal != libc::SIGPIPE)
}

/// Gives the call the arguments that the program made it with, and its whole result.
fn conclude(registers: &mut Registers, done: u64) {
    registers.rax = done + (registers.rax as i64).max(0) as u64;
    (registers.rsi, registers.rdx) = (registers.rsi - done, registers.rdx + done);
}

impl Supervisor<'_> {
    /// For a thread that is about to take `signal`.
    pub(super) fn continue_transfer(&mut self, tid: Tid, signal: c_int, registers: &mut Registers) {
        self.abandon_transfer(tid, registers);
        let done = registers.rax;
        if let Some(task) = self.tasks.get_mut(&tid)
            && waits_for_all(registers)
            && (1..registers.rdx.min(i32::MAX as u64)).contains(&done)
            && are_ignored(tid, signal) == Some(true)
        {
            (registers.rsi, registers.rdx) = (registers.rsi + done, registers.rdx - done);
            registers.rax = RESTART;
            task.transfer = Some(Transfer {
                done,
                has_entered: false,
            });
        }
    }

    /// Takes back a continuation that something has come before.
    pub(super) fn abandon_transfer(&mut self, tid: Tid, registers: &mut Registers) {
        const SYSCALL_SIZE: u64 = 2;
        let Some(transfer) = self
            .tasks
            .get_mut(&tid)
            .and_then(|task| task.transfer.take())
        else {
            return;
        };
        // The kernel may have stepped back to the instruction already.
        if registers.rax != RESTART {
            registers.rip += SYSCALL_SIZE;
        }
        registers.rax = 0;
        conclude(registers, transfer.done);
    }

    /// Follows the call into the kernel and out again.
    pub(super) fn watch_transfer(&mut self, tid: Tid) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        let was_inside =
            |transfer: &mut Transfer| std::mem::replace(&mut transfer.has_entered, true);
        let Some(transfer) = task.transfer.take_if(was_inside) else {
            return Ok(());
        };
        let mut registers = tid.registers()?;
        // Another thread may take the signal that woke this one, which would then not stop again.
        if (1..registers.rdx).contains(&registers.rax) {
            tid.interrupt()?;
        }
        conclude(&mut registers, transfer.done);
        tid.set_registers(&registers)
    }
}
