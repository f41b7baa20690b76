//! Takes the rings out of a process that is let go, and lowers the limits that we raised for them.
//!
//! Nothing hides our mappings from `setrlimit` and `mlockall` afterwards.

use super::Supervisor;
use super::attachment::Leaving;
use super::tasks::Task;
use crate::space::Space;
use fntrace_process::{Change, Registers, Tid};
use std::io;

impl Supervisor<'_> {
    /// For the frozen `threads` of an address space, which have been taken off their rings.
    pub(super) fn release_rings(&mut self, space: &Space, threads: &[Tid]) {
        for tid in threads {
            (self.tasks.entry(*tid)).and_modify(|task| task.keeps_ring = false);
        }
        let runs_in_it = |task: &Task| (task.space.iter()).any(|it| it.borrow().id == space.id);
        // The parent of a `vfork` child stays, and so does the GS base of a thread that is overdue.
        if self.tasks.values().filter(|it| runs_in_it(it)).count() > threads.len() {
            return;
        }
        let mut threads = threads.to_vec();
        threads.sort_by_key(|tid| {
            let task = &self.tasks[tid];
            task.is_in_syscall || task.parting_signal != 0
        });
        let is_ready = |&tid: &Tid| {
            let task = self.tasks.get_mut(&tid);
            task.is_some_and(|task| task.ready_for_call(tid, space).unwrap_or(false))
        };
        if let Some(tid) = threads.into_iter().find(is_ready) {
            // Where a seccomp filter forbids this, the windows stay, and the limits allow for them.
            let _ = space.unmap_windows(tid);
        }
    }

    /// The threads among these frozen ones whose next program must not inherit our raised limits.
    pub(super) fn bound_for_exec(&self, leaving: Leaving, threads: &[Tid]) -> Vec<Tid> {
        // That is a `vfork` child, or a program with nothing of ours in it.
        let has_no_space = matches!(leaving, Leaving::Process { space: None, .. });
        let is_bound = |tid: &Tid| {
            let registers = self.tasks[tid].entering(*tid);
            let call = registers.as_ref().and_then(Registers::syscall);
            call.is_some_and(|call| match call.number {
                libc::SYS_ptrace => call.arguments[0] == libc::PTRACE_TRACEME as u64,
                number => matches!(number, libc::SYS_execve | libc::SYS_execveat),
            })
        };
        let threads = threads.iter().copied();
        (threads.filter(|tid| has_no_space || is_bound(tid))).collect()
    }
}

impl Task {
    /// The thread's registers, if it is stopped at the entry of a system call.
    fn entering(&self, tid: Tid) -> Option<Registers> {
        let registers = (self.is_in_syscall).then(|| tid.registers().ok())?;
        registers.filter(|registers| registers.may_be_entering_syscall())
    }

    /// Brings the frozen thread to a stop from which it can make a call for us, and then go on as it
    /// would have. Gives false if there is none.
    fn ready_for_call(&mut self, tid: Tid, space: &Space) -> io::Result<bool> {
        // Should we die, a remote call ends in a return that a shadow stack forbids.
        if tid.has_shadow_stack() {
            return Ok(false);
        }
        if let Some(registers) = self.entering(tid) {
            return put_off_call(tid, registers);
        }
        if self.parting_signal != 0 {
            // The next stop is in front of the handler's first instruction.
            tid.interrupt()?;
            tid.resume(std::mem::take(&mut self.parting_signal))?;
            let change = tid.next_change()?;
            self.parting_signal = change.signal();
            return Ok(change == Change::Paused);
        }
        // A call of ours would have the kernel forget a restartable sequence that is under way.
        Ok(tid.registers()?.syscall_number().is_some() || !tid.may_be_in_rseq(space.memory())?)
    }
}

/// Takes a thread from the entry of a system call back to the instruction that makes the call.
fn put_off_call(tid: Tid, mut registers: Registers) -> io::Result<bool> {
    // The kernel skips a call with the number -1, but shows it to the seccomp filters first. Even
    // one that we share, and so can't read, may kill for it.
    if tid.status().has_seccomp() {
        return Ok(false);
    }
    registers.repeat_syscall(registers.syscall_number().unwrap_or(-1));
    tid.set_registers(&registers)?;
    tid.resume_until_syscall(0)?;
    Ok(tid.next_change()? == Change::Syscall)
}
