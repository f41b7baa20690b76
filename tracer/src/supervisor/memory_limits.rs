//! Leaves our mappings out of the calls by which a program limits or locks its memory.

use super::Supervisor;
use super::tasks::Task;
use fntrace_process::Syscall;
use fntrace_process::{Limit, RED_ZONE, Registers, Tid};
use std::io;

/// A call that is under way with other arguments than the program gave it.
pub(super) struct Amended {
    original: Syscall,
    /// For a call about a limit, a thread that has that limit, and what it would have been untraced.
    old: Option<(Tid, Limit)>,
    /// If it sets the limit, what the program asks for and what we have made of that.
    new: Option<(Limit, Limit)>,
}

/// Which arguments of a call are the resource, and the addresses of the new and the old limit.
struct LimitCall {
    /// Whose limit it is, as the caller numbers threads. 0 is the caller.
    id: libc::pid_t,
    resource: u32,
    /// An index of the arguments.
    new: Option<usize>,
    old: u64,
}

impl LimitCall {
    fn of(call: Syscall) -> Option<Self> {
        let [first, second, _, fourth, ..] = call.arguments;
        let (id, resource, new, old) = match call.number {
            libc::SYS_getrlimit => (0, first, None, second),
            libc::SYS_setrlimit => (0, first, Some(1), 0),
            libc::SYS_prlimit64 => (first, second, Some(2), fourth),
            _ => return None,
        };
        Some(Self {
            id: id as libc::pid_t,
            resource: resource as u32,
            new: new.filter(|&index: &usize| call.arguments[index] != 0),
            old,
        })
    }
}

impl Supervisor<'_> {
    /// For a thread at the entry of any system call.
    pub(super) fn before_limiting(
        &mut self,
        tid: Tid,
        registers: &mut Registers,
    ) -> io::Result<()> {
        let (Some(task), Some(original)) = (self.tasks.get(&tid), registers.syscall()) else {
            return Ok(());
        };
        let (mut call, mut old, mut new) = (original, None, None);
        if call.number == libc::SYS_mlockall
            && call.arguments[0] & libc::MCL_CURRENT as u64 != 0
            && task.space.is_some()
        {
            // That spares the program all our pages. Its own are brought in after the call.
            call.arguments[0] |= libc::MCL_ONFAULT as u64;
        } else if let Some(about) = LimitCall::of(call)
            && let Some((target, limited)) = self.limited_thread(about.id, tid)
            && let mut limits = limited.limits.borrow_mut()
            && let Some((own, real)) = limits.own_and_real(target, about.resource)
        {
            old = Some((target, own));
            let memory = task.memory(tid)?;
            if let Some(index) = about.new
                && let Ok(wanted) = Limit::read(&memory, call.arguments[index])
                && wanted.soft <= wanted.hard
            {
                // Whether the hard limit may go up is for the kernel to say.
                let ceiling = if wanted.hard > own.hard {
                    u64::MAX
                } else {
                    real.hard
                };
                let raised = limits.raise(about.resource, wanted, ceiling);
                call.arguments[index] = registers.sp() - RED_ZONE - size_of::<Limit>() as u64;
                raised.write(&memory, call.arguments[index])?;
                limits.expect(about.resource, wanted, raised);
                new = Some((wanted, raised));
            }
        } else {
            return Ok(());
        }
        if (tid.confinement()).allows(call.number, call.arguments, registers.pc()) {
            registers.set_syscall_arguments(call.arguments);
            tid.set_registers(registers)?;
        } else {
            new = None;
        }
        let amended = Some(Amended { original, old, new });
        (self.tasks.entry(tid)).and_modify(|task| task.amended = amended);
        Ok(())
    }

    /// The thread that `asker` means by this id, if it has mappings of ours.
    fn limited_thread(&self, id: libc::pid_t, asker: Tid) -> Option<(Tid, &Task)> {
        let target = match id {
            0 => asker,
            _ => self.thread_known_as(id, asker)?,
        };
        let task = self.tasks.get(&target)?;
        task.space.is_some().then_some((target, task))
    }

    /// For a thread at the exit of any system call.
    pub(super) fn after_limiting(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let amended = self.tasks.get_mut(&tid).and_then(|it| it.amended.take());
        let (Some(Amended { original, old, new }), Some(task)) = (amended, self.tasks.get(&tid))
        else {
            return Ok(());
        };
        registers.set_syscall_arguments(original.arguments);
        tid.set_registers(registers)?;
        let has_succeeded = registers.syscall_result() == 0;
        if let (Some(about), Some((target, old)), true) =
            (LimitCall::of(original), old, has_succeeded)
        {
            if let (Some((wanted, raised)), Some(limited)) = (new, self.tasks.get(&target)) {
                (limited.limits.borrow_mut()).note_raised(target, about.resource, wanted, raised);
            }
            if about.old != 0 {
                old.write(&*task.memory(tid)?, about.old)?;
            }
        } else if original.number == libc::SYS_mlockall
            && let Some(space) = &task.space
            && (has_succeeded || registers.syscall_result() == -libc::ENOMEM as u64)
            && (space.borrow()).lock_all(tid, original.arguments[0], has_succeeded)?
        {
            registers.set_syscall_result(0);
            tid.set_registers(registers)?;
        }
        Ok(())
    }
}
