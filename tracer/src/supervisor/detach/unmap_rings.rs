//! Unmaps the rings from a process that is being detached, and lowers the limits that we raised for
//! them. After the detach, nothing hides our mappings from `setrlimit` and `mlockall`.

use super::DetachScope;
use crate::address_space::Space;
use crate::supervisor::{Supervisor, Thread};
use fntrace_process::{Change, Registers, Tid};
use std::io;

impl Supervisor<'_> {
    /// Unmaps the rings of `space`. Its frozen threads, `tids`, no longer point to them.
    pub(super) fn release_rings(&mut self, space: &Space, tids: &[Tid]) {
        for tid in tids {
            self.update(*tid, |thread| thread.detach.keeps_ring = false);
        }
        let runs_in_it =
            |thread: &&Thread| (thread.space.iter()).any(|used| used.borrow().id == space.id);
        // The parent of a `vfork` child still uses its ring, as does a thread that did not stop.
        if self.threads.values().filter(runs_in_it).count() > tids.len() {
            return;
        }
        let mut tids = tids.to_vec();
        tids.sort_by_key(|tid| {
            let thread = &self.threads[tid];
            thread.syscall.is_inside || thread.detach.pending_signal != 0
        });
        let is_ready = |&tid: &Tid| {
            let thread = self.threads.get_mut(&tid);
            thread.is_some_and(|thread| thread.ready_for_call(space).unwrap_or(false))
        };
        if let Some(tid) = tids.into_iter().find(is_ready) {
            // Where a seccomp filter forbids this, the windows stay, and the limits allow for them.
            let _ = space.unmap_windows(tid);
        }
    }

    /// The threads among these frozen ones whose next program must not inherit our raised limits.
    pub(super) fn about_to_exec(&self, scope: DetachScope, tids: &[Tid]) -> Vec<Tid> {
        // Such a process is a `vfork` child, or a program without the runtime.
        let has_no_space = matches!(scope, DetachScope::Process { space: None, .. });
        let is_about_to = |tid: &Tid| {
            let registers = self.threads[tid].entering();
            let call = registers.as_ref().and_then(Registers::syscall);
            call.is_some_and(|call| call.is_exec() || call.is_trace_me())
        };
        let tids = tids.iter().copied();
        (tids.filter(|tid| has_no_space || is_about_to(tid))).collect()
    }
}

impl Thread {
    /// The thread's registers, if it is stopped at the entry of a system call.
    fn entering(&self) -> Option<Registers> {
        let registers = (self.syscall.is_inside).then(|| self.tid.registers().ok())?;
        registers.filter(|registers| registers.may_be_entering_syscall())
    }

    /// Brings the frozen thread to a stop where it can make a remote call, and then go on as it
    /// would have. Returns false if there is no such stop.
    fn ready_for_call(&mut self, space: &Space) -> io::Result<bool> {
        let tid = self.tid;
        // Should we die, a remote call ends in a return that a shadow stack forbids.
        if tid.has_shadow_stack() {
            return Ok(false);
        }
        if let Some(registers) = self.entering() {
            return postpone_call(tid, registers);
        }
        if self.detach.pending_signal != 0 {
            // The next stop is in front of the handler's first instruction.
            tid.interrupt()?;
            tid.resume(std::mem::take(&mut self.detach.pending_signal))?;
            let change = tid.next_change()?;
            self.detach.pending_signal = change.signal();
            return Ok(change == Change::Paused);
        }
        // A call of ours would have the kernel forget a restartable sequence that is under way.
        Ok(tid.registers()?.syscall_number().is_some() || !tid.may_be_in_rseq(&space.memory)?)
    }
}

/// Takes a thread from the entry of a system call back to the instruction that makes the call.
fn postpone_call(tid: Tid, mut registers: Registers) -> io::Result<bool> {
    // The kernel skips a call with the number -1, but runs the seccomp filters on it first. Any
    // filter may kill the thread for that, even one that we share and so can't read.
    if tid.status().has_seccomp() {
        return Ok(false);
    }
    registers.repeat_syscall(registers.syscall_number().unwrap_or(-1));
    tid.set_registers(&registers)?;
    tid.resume_until_syscall(0)?;
    Ok(tid.next_change()? == Change::Syscall)
}
