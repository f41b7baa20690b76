//! Detaches from some or all processes: stops their threads, restores their code and lets them go.

mod forced;
mod freeze;
mod unmap_rings;

pub(super) use forced::{DetachReason, ForcedDetach, privileged_notice};

use super::{Supervisor, Thread};
use fntrace_drain::SpaceId;
use fntrace_libmcount::syscalls::may_wait;
use fntrace_process::{Tid, is_gone};
use std::collections::HashMap;
use std::rc::Rc;

/// A thread's part in an attach or a detach.
#[derive(Default)]
pub(super) struct DetachState {
    /// Whether the thread is stopped, and must stay so until that is over.
    pub(super) is_frozen: bool,
    /// Whether it is detached with a reserved register that still points to its ring.
    pub(super) keeps_ring: bool,
    /// The signal that it takes when it is detached, or 0.
    pending_signal: libc::c_int,
}

/// Which threads to detach from.
#[derive(Clone, Copy)]
pub(super) enum DetachScope {
    All,
    Process {
        pid: Tid,
        /// The address space whose code is restored. Every thread that runs in it is detached too.
        space: Option<SpaceId>,
        cleanup: Cleanup,
    },
}

/// What a detach must undo besides the patches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cleanup {
    Nothing,
    ReservedRegister,
    /// The thunks' addresses on the stacks.
    ReturnAddresses,
}

impl DetachScope {
    fn cleanup(self) -> Cleanup {
        match self {
            Self::All => Cleanup::Nothing,
            Self::Process { cleanup, .. } => cleanup,
        }
    }

    fn covers(self, thread: &Thread) -> bool {
        let Self::Process { pid, space, .. } = self else {
            return true;
        };
        thread.pid == pid
            || (thread.space.as_ref()).is_some_and(|own| Some(own.borrow().id) == space)
    }
}

impl Supervisor<'_> {
    /// Restores the code of every process, and stops tracing them.
    pub(super) fn detach_all(&mut self) {
        self.detach(DetachScope::All);
        for tid in self.unclaimed.keys() {
            // It fails only for a thread that has been killed.
            let _ = tid.detach(0);
        }
    }

    pub(super) fn detach(&mut self, scope: DetachScope) {
        self.freeze(scope);
        let mut tids = self.tids_where(|thread| scope.covers(thread));
        let mut spaces = HashMap::<_, (_, Vec<Tid>)>::new();
        for (tid, thread) in tids.iter().map(|tid| (*tid, &self.threads[tid])) {
            if let Some(space) = thread.space.as_ref().filter(|_| thread.detach.is_frozen) {
                let entry = spaces.entry(space.borrow().id);
                entry.or_insert((Rc::clone(space), Vec::new())).1.push(tid);
            }
        }
        let spaces = Vec::from_iter(spaces.into_values());
        let about_to_exec = self.about_to_exec(scope, &tids);
        for &tid in &tids {
            self.update(tid, |thread| thread.detach.keeps_ring = true);
        }
        for (space, tids) in &spaces {
            let space = space.borrow();
            space.check_patches_last(tids[0], &mut self.overwritten);
            let restored = match scope {
                DetachScope::Process { space: None, .. } => space.mute(tids),
                _ => (space.restore_code(tids)).and_then(|()| match scope.cleanup() {
                    Cleanup::Nothing => Ok(()),
                    Cleanup::ReservedRegister => space.free_reserved_register(tids),
                    Cleanup::ReturnAddresses => space.restore_return_addresses(tids),
                }),
            };
            if restored.is_ok() {
                self.release_rings(&space, tids);
            }
            let pid = self.threads[&tids[0]].pid;
            match restored {
                Err(error) if !is_gone(&error) => self.drain.notice(format!(
                    "process {pid} runs on with patches in its code: {error}"
                )),
                _ => self.stop_guarding(pid),
            }
        }
        for tid in about_to_exec {
            self.threads[&tid].limits.borrow_mut().restore(tid);
        }
        tids.sort_by_cached_key(|&tid| tid.current_syscall().is_some_and(may_wait));
        for &tid in &tids {
            let drain = self.drain;
            self.update(tid, |thread| thread.update_name(drain));
        }
        for &tid in &tids {
            let signal = self.threads[&tid].detach.pending_signal;
            if tid.detach(signal).is_err() {
                self.overdue.insert(tid);
            }
        }
        if let DetachScope::All = scope {
            tids.into_iter().for_each(|tid| self.end_thread(tid, None));
        } else {
            // The last thread of an address space frees it, and must hold the only reference.
            drop(spaces);
            tids.into_iter().for_each(|tid| self.lose_thread(tid));
        }
        self.detaching = None;
    }

    pub(super) fn is_detaching(&self, tid: Tid) -> bool {
        let thread = self.threads.get(&tid);
        (self.detaching.zip(thread)).is_some_and(|(scope, thread)| scope.covers(thread))
    }
}
