//! Handles the stops at system calls, and finds the calls that force a detach.
//!
//! The runtime announces the calls that we must act on, so a thread stops for no others. A thread
//! without the runtime stops for all.

mod memory_limits;
mod seccomp;

use super::detach::DetachReason;
use super::{Supervisor, Thread};
use crate::arch;
use crate::os_text::os_text;
use fntrace_libmcount::syscalls::{is_announced, may_wait, names_thread, needs_tracer};
use fntrace_process::blocking::ObservedCall;
use fntrace_process::privileges::{self, Exec};
use fntrace_process::{Change, Memory, Registers, Tid};
use memory_limits::AmendedCall;
use std::io;

/// Where a thread is among its system-call stops.
#[derive(Default)]
pub(super) struct SyscallState {
    /// Whether the loader has yet to map the libraries that a new program starts with.
    pub(super) is_loading: bool,
    /// Whether the runtime has said that a call is coming which we must act on.
    pub(super) is_announced: bool,
    /// Whether the thread is between the stops at a call's entry and its exit.
    pub(super) is_inside: bool,
    amended: Option<AmendedCall>,
}

impl Thread {
    /// Whether the thread is to stop at its next system call.
    pub(super) fn is_watched(&self) -> bool {
        self.ring.is_none()
            || self.wait.has_given_up
            || self.syscall.is_loading
            || self.syscall.is_announced
            || self.syscall.is_inside
            || self.blocking.resumed.is_some()
            || self.blocking.socket_error.is_some()
            || self.signal.fault_handler.is_some()
    }
}

impl Supervisor<'_> {
    pub(super) fn on_syscall(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        let Some(thread) = self.threads.get_mut(&tid) else {
            return Ok(());
        };
        thread.syscall.is_inside = !thread.syscall.is_inside && registers.may_be_entering_syscall();
        if (thread.region()).is_some_and(|region| region.nap().end == registers.pc()) {
            Ok(())
        } else if !thread.syscall.is_inside {
            self.on_seccomp_exit(tid, &registers);
            self.on_limit_exit(tid, &mut registers)?;
            self.on_syscall_exit(tid, &mut registers)
        } else if thread.enters_piece() {
            Ok(())
        } else {
            self.on_seccomp_entry(tid, &registers)?;
            self.on_limit_entry(tid, &mut registers)?;
            self.on_syscall_entry(tid, &mut registers)
        }
    }

    fn on_syscall_entry(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let Some(call) = registers.syscall() else {
            return Ok(());
        };
        self.check_patches_before(tid, call);
        let Some(thread) = self.threads.get_mut(&tid) else {
            return Ok(());
        };
        let (number, [first, second, ..]) = (call.number as u32, call.arguments);
        if thread.ring.is_none() && call.number != libc::SYS_restart_syscall {
            let memory = || Memory::open(tid).ok();
            thread.blocking.observed =
                may_wait(number).then(|| ObservedCall::new(registers.pc(), call, memory));
        }
        thread.syscall.is_announced &= !is_announced(number);
        let is_patched = thread.space.is_some();
        let first = match call.number {
            libc::SYS_clone3 => (thread.memory()?.read_word(first)).unwrap_or(0),
            _ => first,
        };
        let is_redirected = thread.follow_handler(call, registers)?;
        let forced = match call.number {
            _ if is_redirected => Some((tid, DetachReason::Redirected)),
            _ if call.is_exec() && privileges::are_withheld() => {
                let memory = thread.memory().ok();
                let exec = memory.and_then(|memory| Exec::read(call, &memory));
                let program = exec.filter(|exec| exec.gains_privileges(tid));
                let name =
                    program.map(|exec| exec.shown_path(tid).map_or("a program".into(), os_text));
                name.map(|name| (tid, DetachReason::Privileged(name)))
            }
            _ if !needs_tracer(number, first) => None,
            libc::SYS_clone | libc::SYS_clone3 => Some((tid, DetachReason::UntracedChild)),
            _ if call.is_trace_me() => Some((tid, DetachReason::Debugged)),
            libc::SYS_ptrace => (self.thread_known_as(second as libc::pid_t, tid))
                // No process can trace itself.
                .filter(|target| self.threads[target].pid != self.threads[&tid].pid)
                .map(|target| (target, DetachReason::Debugged)),
            _ if is_patched && arch::is_thread_setup(call) && !arch::enables_shadow_stack(call) => {
                Some((tid, DetachReason::ReservedRegister))
            }
            _ => None,
        };
        if let Some((target, reason)) = forced {
            self.plan_detach(target, reason, (tid, Change::Syscall));
        }
        Ok(())
    }

    fn on_syscall_exit(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let (Some(thread), call) = (self.threads.get_mut(&tid), registers.syscall()) else {
            return Ok(());
        };
        if let Some(call) = call
            && arch::is_thread_setup(call)
            && thread.space.is_some()
        {
            if arch::enables_shadow_stack(call) && registers.syscall_result() == 0 {
                self.plan_detach(tid, DetachReason::ShadowStack, (tid, Change::Syscall));
            } else if registers.thread_pointer() != 0 {
                self.on_thread_pointer(tid)?;
            }
            return Ok(());
        }
        if call.is_some_and(|call| names_thread(call.number as u32, call.arguments[0])) {
            thread.on_renamed(self.drain);
        }
        thread.leave_call(self.signals_seen, registers)
    }

    /// The traced thread that has this id in the PID namespace of `asker`.
    pub(super) fn thread_known_as(&self, id: libc::pid_t, asker: Tid) -> Option<Tid> {
        let level = asker.namespace_ids().len().checked_sub(1)?;
        let is_meant = |tid: &Tid| {
            let ids = tid.namespace_ids();
            // Namespaces side by side use the same numbers.
            ids.get(level) == Some(&id)
                && (ids.len() > level + 1 || tid.shares_namespace(asker, "pid"))
        };
        let target = match level {
            0 => Tid(id),
            _ => self.threads.keys().copied().find(is_meant)?,
        };
        self.threads.contains_key(&target).then_some(target)
    }
}
