//! Hides our mappings from `getrlimit`, `setrlimit`, `prlimit` and `mlockall`.

use crate::supervisor::{Supervisor, Thread};
use fntrace_process::{Limit, RED_ZONE, Registers, Syscall, Tid};
use std::io;

/// A call that is under way with other arguments than the program gave it.
pub(super) struct AmendedCall {
    original: Syscall,
    /// For a call about a limit: a thread that has the limit, and its value without our mappings.
    old: Option<(Tid, Limit)>,
    /// If the call sets the limit: what the program asks for, and the raised limit that we pass.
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
    /// Runs at the entry of any system call.
    pub(super) fn on_limit_entry(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let (Some(thread), Some(original)) = (self.threads.get(&tid), registers.syscall()) else {
            return Ok(());
        };
        let (mut call, mut old, mut new) = (original, None, None);
        if call.number == libc::SYS_mlockall
            && call.arguments[0] & libc::MCL_CURRENT as u64 != 0
            && thread.space.is_some()
        {
            // With this flag our pages are not faulted in. The program's own are, after the call.
            call.arguments[0] |= libc::MCL_ONFAULT as u64;
        } else if let Some(limit_call) = LimitCall::of(call)
            && let Some((target, limited)) = self.limited_thread(limit_call.id, tid)
            && let mut limits = limited.limits.borrow_mut()
            && let Some((own, real)) = limits.own_and_real(target, limit_call.resource)
        {
            old = Some((target, own));
            let memory = thread.memory()?;
            if let Some(index) = limit_call.new
                && let Ok(wanted) = Limit::read(&memory, call.arguments[index])
                && wanted.soft <= wanted.hard
            {
                // Whether the hard limit may go up is for the kernel to say.
                let is_raising = wanted.hard > own.hard;
                let ceiling = if is_raising { u64::MAX } else { real.hard };
                let raised = limits.raise(limit_call.resource, wanted, ceiling);
                call.arguments[index] = registers.sp() - RED_ZONE - size_of::<Limit>() as u64;
                raised.write(&memory, call.arguments[index])?;
                limits.expect(limit_call.resource, wanted, raised);
                new = Some((wanted, raised));
            }
        } else {
            return Ok(());
        }
        if (tid.seccomp_filters()).allows(call.number, call.arguments, registers.pc()) {
            registers.set_syscall_arguments(call.arguments);
            tid.set_registers(registers)?;
        } else {
            new = None;
        }
        let amended = Some(AmendedCall { original, old, new });
        self.update(tid, |thread| thread.syscall.amended = amended);
        Ok(())
    }

    /// The thread that `asker` means by this id, if it has mappings of ours.
    fn limited_thread(&self, id: libc::pid_t, asker: Tid) -> Option<(Tid, &Thread)> {
        let target = match id {
            0 => asker,
            _ => self.thread_known_as(id, asker)?,
        };
        let thread = self.threads.get(&target)?;
        thread.space.is_some().then_some((target, thread))
    }

    /// Runs at the exit of any system call.
    pub(super) fn on_limit_exit(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let thread = self.threads.get_mut(&tid);
        let amended = thread.and_then(|thread| thread.syscall.amended.take());
        let Some(AmendedCall { original, old, new }) = amended else {
            return Ok(());
        };
        let thread = &self.threads[&tid];
        registers.set_syscall_arguments(original.arguments);
        tid.set_registers(registers)?;
        let has_succeeded = registers.syscall_result() == 0;
        if let (Some(limit_call), Some((target, old)), true) =
            (LimitCall::of(original), old, has_succeeded)
        {
            if let (Some((wanted, raised)), Some(limited)) = (new, self.threads.get(&target)) {
                let mut limits = limited.limits.borrow_mut();
                limits.note_raised(target, limit_call.resource, wanted, raised);
            }
            if limit_call.old != 0 {
                old.write(&thread.memory()?, limit_call.old)?;
            }
        } else if original.number == libc::SYS_mlockall
            && let Some(space) = &thread.space
            && (has_succeeded || registers.syscall_result() == -libc::ENOMEM as u64)
            && (space.borrow()).lock_all(tid, original.arguments[0], has_succeeded)?
        {
            registers.set_syscall_result(0);
            tid.set_registers(registers)?;
        }
        Ok(())
    }
}
