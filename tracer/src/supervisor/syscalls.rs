//! Threads that stop at each system call, and the calls that we must act on.
//!
//! The runtime announces those calls, so a thread stops for no others. A thread without the runtime
//! stops for all.

use super::Supervisor;
use super::departures::Reason;
use super::tasks::Task;
use crate::launch::shown;
use fntrace_libmcount::syscalls::{
    ARCH_SHSTK_ENABLE, is_announced, may_wait, names_thread, needs_tracer,
};
use fntrace_process::blocking::Observed;
use fntrace_process::privileges::{self, Exec};
use fntrace_process::{Change, Memory, Registers, Tid};
use std::io;
use std::rc::Rc;

impl Task {
    /// Whether the thread is to stop at its next system call.
    pub(super) fn is_watched(&self) -> bool {
        self.ring.is_none()
            || self.has_given_up
            || self.is_loading
            || self.has_announced
            || self.is_in_syscall
            || self.resumed.is_some()
            || self.owed.is_some()
            || self.fault_handler.is_some()
    }
}

impl Supervisor<'_> {
    pub(super) fn on_syscall(&mut self, tid: Tid) -> io::Result<()> {
        let mut registers = tid.registers()?;
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        // The kernel presets that result.
        task.is_in_syscall = !task.is_in_syscall && registers.may_be_entering_syscall();
        let nap = task.space.as_ref().map(|it| it.borrow().region.nap());
        if nap.is_some_and(|nap| nap.end == registers.pc()) {
            Ok(())
        } else if !task.is_in_syscall {
            self.after_confining(tid, &registers);
            self.after_limiting(tid, &mut registers)?;
            self.on_syscall_exit(tid, &mut registers)
        } else if self.enters_piece(tid) {
            Ok(())
        } else {
            self.before_confining(tid, &registers)?;
            self.before_limiting(tid, &mut registers)?;
            self.on_syscall_entry(tid, &mut registers)
        }
    }

    fn on_syscall_entry(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        if let Some(call) = registers.syscall() {
            self.check_patches_before(tid, call);
        }
        let (Some(task), Some(call)) = (self.tasks.get_mut(&tid), registers.syscall()) else {
            return Ok(());
        };
        let (number, [first, second, ..]) = (call.number as u32, call.arguments);
        if task.ring.is_none() && call.number != libc::SYS_restart_syscall {
            let memory = || Memory::open(tid).ok().map(Rc::new);
            task.observed = may_wait(number).then(|| Observed::new(registers.pc(), call, memory));
        }
        task.has_announced &= !is_announced(number);
        let is_patched = task.space.is_some();
        let first = match call.number {
            libc::SYS_clone3 => (task.memory(tid)?.read_word(first)).unwrap_or(0),
            _ => first,
        };
        let is_redirected = task.follow_handler(tid, call, registers)?;
        let departure = match call.number {
            _ if is_redirected => Some((tid, Reason::Redirected)),
            libc::SYS_execve | libc::SYS_execveat if privileges::are_withheld() => {
                let exec = task.memory(tid).ok().and_then(|it| Exec::read(call, &it));
                let program = exec.filter(|exec| exec.gains_privileges(tid));
                let name =
                    program.map(|exec| exec.shown_path(tid).map_or("a program".into(), shown));
                name.map(|name| (tid, Reason::Privileged(name)))
            }
            _ if !needs_tracer(number, first) => None,
            libc::SYS_clone | libc::SYS_clone3 => Some((tid, Reason::UntracedChild)),
            libc::SYS_ptrace if first == libc::PTRACE_TRACEME as u64 => {
                Some((tid, Reason::Debugged))
            }
            libc::SYS_ptrace => (self.thread_known_as(second as libc::pid_t, tid))
                // No process can trace itself.
                .filter(|target| self.tasks[target].pid != self.tasks[&tid].pid)
                .map(|target| (target, Reason::Debugged)),
            libc::SYS_arch_prctl if is_patched && first as u32 != ARCH_SHSTK_ENABLE => {
                Some((tid, Reason::Segment))
            }
            _ => None,
        };
        if let Some((target, reason)) = departure {
            self.plan_departure(target, reason, (tid, Change::Syscall));
        }
        Ok(())
    }

    fn on_syscall_exit(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let Some(task) = self.tasks.get(&tid) else {
            return Ok(());
        };
        let is_arch_prctl = registers.syscall_number() == Some(libc::SYS_arch_prctl);
        if is_arch_prctl && task.space.is_some() {
            if (registers.0.rdi as u32, registers.syscall_result()) == (ARCH_SHSTK_ENABLE, 0) {
                self.plan_departure(tid, Reason::ShadowStack, (tid, Change::Syscall));
            } else if registers.0.fs_base != 0 {
                self.on_thread_pointer(tid)?;
            }
            return Ok(());
        }
        if names_thread(registers.0.orig_rax as u32, registers.0.rdi) {
            self.on_renamed(tid);
        }
        self.leave_call(tid, registers)
    }

    /// The traced thread that has this id in the PID namespace of `asker`.
    pub(super) fn thread_known_as(&self, id: libc::pid_t, asker: Tid) -> Option<Tid> {
        let level = asker.namespace_ids().len().checked_sub(1)?;
        let namespace = |tid: Tid| tid.proc_path("ns/pid").read_link().ok();
        let is_meant = |tid: &Tid| {
            let ids = tid.namespace_ids();
            // Namespaces side by side use the same numbers.
            ids.get(level) == Some(&id)
                && (ids.len() > level + 1 || namespace(*tid) == namespace(asker))
        };
        let target = match level {
            0 => Tid(id),
            _ => self.tasks.keys().copied().find(is_meant)?,
        };
        self.tasks.contains_key(&target).then_some(target)
    }
}
