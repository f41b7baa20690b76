//! Leaves our mappings out of the calls by which a program limits or locks its memory.

use super::Supervisor;
use crate::blocking::Call;
use crate::process::{Limit, RED_ZONE, Registers, Tid};
use std::io;

/// A call that is under way with other arguments than the program gave it.
pub(super) struct Amended {
    original: Call,
    /// For a call about a limit, that limit as it would have been untraced.
    old: Option<Limit>,
    /// If it sets the limit, what the program asks for and what we have made of that.
    new: Option<(Limit, Limit)>,
}

/// Which arguments of a call are the resource, and the addresses of the new and the old limit.
struct LimitCall {
    resource: u32,
    /// An index of the arguments.
    new: Option<usize>,
    old: u64,
}

impl LimitCall {
    /// Gives nothing for a call about another process than `pid`.
    fn of(call: Call, pid: Tid) -> Option<Self> {
        let [first, second, _, fourth, ..] = call.arguments;
        let is_own = |id| id == 0 || pid.namespace_ids().last() == Some(&id);
        let (resource, new, old) = match call.number {
            libc::SYS_getrlimit => (first, None, second),
            libc::SYS_setrlimit => (first, Some(1), 0),
            libc::SYS_prlimit64 if is_own(first as libc::pid_t) => (second, Some(2), fourth),
            _ => return None,
        };
        Some(Self {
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
        let task = self.tasks.get_mut(&tid).filter(|task| task.space.is_some());
        let (Some(task), Some(original)) = (task, Call::of(registers)) else {
            return Ok(());
        };
        let (mut call, mut old, mut new) = (original, None, None);
        if call.number == libc::SYS_mlockall && call.arguments[0] & libc::MCL_CURRENT as u64 != 0 {
            // That spares the program all our pages. Its own are brought in after the call.
            call.arguments[0] |= libc::MCL_ONFAULT as u64;
        } else if let Some(about) = LimitCall::of(call, task.pid)
            && let limits = task.limits.borrow()
            && let Some((own, real)) = limits.own_and_real(tid, about.resource)
        {
            old = Some(own);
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
                call.arguments[index] = registers.rsp - RED_ZONE - size_of::<Limit>() as u64;
                raised.write(&memory, call.arguments[index])?;
                new = Some((wanted, raised));
            }
        } else {
            return Ok(());
        }
        if (tid.confinement()).allows(call.number, call.arguments, registers.rip) {
            set_arguments(registers, call);
            tid.set_registers(registers)?;
        } else {
            new = None;
        }
        task.amended = Some(Amended { original, old, new });
        Ok(())
    }

    /// For a thread at the exit of any system call.
    pub(super) fn after_limiting(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        let (Some(Amended { original, old, new }), Some(space)) =
            (task.amended.take(), &task.space)
        else {
            return Ok(());
        };
        set_arguments(registers, original);
        tid.set_registers(registers)?;
        let (space, has_succeeded) = (space.borrow(), registers.rax == 0);
        if let (Some(about), Some(old), true) =
            (LimitCall::of(original, task.pid), old, has_succeeded)
        {
            if let Some((wanted, raised)) = new {
                (task.limits.borrow_mut()).note_raised(about.resource, wanted, raised);
            }
            if about.old != 0 {
                old.write(space.memory(), about.old)?;
            }
        } else if original.number == libc::SYS_mlockall
            && (has_succeeded || registers.rax == -libc::ENOMEM as u64)
            && space.lock_all(tid, original.arguments[0], has_succeeded)?
        {
            registers.rax = 0;
            tid.set_registers(registers)?;
        }
        Ok(())
    }
}

fn set_arguments(registers: &mut Registers, call: Call) {
    [registers.rdi, registers.rsi, registers.rdx, ..] = call.arguments;
}
