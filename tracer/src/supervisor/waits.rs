//! Restarts the system calls that ptrace alone makes fail with EINTR.
//!
//! Untraced, an ignored signal is dropped unseen. Traced, it wakes the thread, and a few calls
//! answer EINTR to any waking. A restarted call counts its timeout afresh, and would never end under
//! a stream of signals, so we keep its deadline and end it ourselves.

use super::Supervisor;
use crate::process::timeouts::{self, INTERRUPTED};
use crate::process::{Registers, Tid};
use std::io;
use std::time::Instant;

/// A restarted call. It is watched to its end, so that no later waking goes unseen.
pub(super) struct Wait {
    /// The call's number, and the instruction and stack pointers that it was made with.
    identity: [u64; 3],
    /// Counted from the first restart, since the call's true start is unknown: late, never early.
    deadline: Option<Instant>,
    /// The call's result for "time is up".
    timed_out: i64,
    stage: Stage,
}

impl Wait {
    fn is_overdue(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Restarting,
    Waiting,
    Woken,
}

fn identity(registers: &Registers) -> [u64; 3] {
    [registers.orig_rax, registers.rip, registers.rsp]
}

impl Supervisor<'_> {
    /// Has the stopped thread's call begin again, if it was only woken and no handler is to run.
    pub(super) fn restart_wait(&mut self, tid: Tid, registers: &mut Registers) {
        let Some((timeout, timed_out)) = timeouts::restart(registers) else {
            return;
        };
        let Some(task) = self.tasks.get_mut(&tid) else {
            return;
        };
        let known = task
            .wait
            .take()
            .filter(|wait| wait.stage != Stage::Waiting && wait.identity == identity(registers));
        let first = || Instant::now().checked_add(timeout.read(tid, task.pid, registers.rdi)?);
        let deadline = known.map_or_else(first, |wait| wait.deadline);
        task.wait = Some(Wait {
            identity: identity(registers),
            deadline,
            timed_out: timed_out.into(),
            stage: Stage::Restarting,
        });
    }

    /// Follows a restarted call into the kernel and out again.
    pub(super) fn watch_wait(&mut self, tid: Tid) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        let Some(mut wait) = task.wait.take() else {
            return Ok(());
        };
        let mut registers = tid.registers()?;
        wait.stage = match wait.stage {
            Stage::Restarting if identity(&registers) == wait.identity => Stage::Waiting,
            Stage::Waiting if registers.rax == INTERRUPTED && wait.is_overdue() => {
                registers.rax = wait.timed_out as u64;
                return tid.set_registers(&registers);
            }
            Stage::Waiting if registers.rax == INTERRUPTED => {
                // Another thread may take the signal, and this one would then not stop again.
                tid.interrupt()?;
                Stage::Woken
            }
            _ => return Ok(()),
        };
        task.wait = Some(wait);
        Ok(())
    }

    pub(super) fn end_overdue_waits(&mut self) {
        for (tid, task) in &mut self.tasks {
            if let Some(wait) = &task.wait
                && wait.stage == Stage::Waiting
                && wait.is_overdue()
            {
                task.is_interrupted = task.is_interrupted || tid.interrupt().is_ok();
            }
        }
    }
}
