//! What we know of each traced thread, and the records of its start and its end.

mod clone;
mod exec;
mod names;
mod recording;

use super::Supervisor;
use super::blocking_calls::BlockingState;
use super::detach::DetachState;
use super::requests::WaitState;
use super::sampling::SamplingState;
use super::signals::SignalState;
use super::syscalls::SyscallState;
use crate::address_space::{Region, Space};
use fntrace_drain::{Ring, monotonic};
use fntrace_format::{self as format, Nanos, Record, Status, ThreadId};
use fntrace_process::{Limits, Memory, Tid};
use names::NameWatch;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Thread {
    pub(super) id: ThreadId,
    pub(super) tid: Tid,
    pub(super) pid: Tid,
    pub(super) name: String,
    pub(super) name_watch: NameWatch,
    /// `None` for a program that is not traced. It is followed because its children may be.
    pub(super) space: Option<Rc<RefCell<Space>>>,
    pub(super) ring: Option<Ring>,
    /// Why the thread could not be given a space or a ring.
    pub(super) failure: Option<String>,
    /// Shared by the threads of a process.
    pub(super) limits: Rc<RefCell<Limits>>,
    /// Whether the thread has been asked to stop, and has yet to.
    pub(super) is_interrupted: bool,
    /// When the thread came to its last stop.
    pub(super) exited: Option<Nanos>,
    /// Whether its parent waits in the kernel for it to call exec.
    pub(super) is_vforked: bool,
    /// Whether it is a process that still runs its parent's program.
    pub(super) is_fork: bool,
    pub(super) blocking: BlockingState,
    pub(super) detach: DetachState,
    pub(super) sampling: SamplingState,
    pub(super) signal: SignalState,
    pub(super) syscall: SyscallState,
    pub(super) wait: WaitState,
}

impl Thread {
    pub(super) fn region(&self) -> Option<Region> {
        Some(self.space.as_ref()?.borrow().region.clone())
    }

    /// Has the runtime stop the thread after each transfer whose result may be only a part.
    pub(super) fn watch_transfers(&self) {
        self.ring
            .iter()
            .for_each(|ring| ring.check_syscall_results(true));
    }

    /// Asks the thread to stop, unless it has been asked already.
    pub(super) fn interrupt(&mut self) {
        self.is_interrupted = self.is_interrupted || self.tid.interrupt().is_ok();
    }

    pub(super) fn memory(&self) -> io::Result<Memory> {
        match &self.space {
            Some(space) => Ok(space.borrow().memory.clone()),
            None => Memory::open(self.tid),
        }
    }
}

impl Supervisor<'_> {
    pub(super) fn tids_where(&self, is_wanted: impl Fn(&Thread) -> bool) -> Vec<Tid> {
        let wanted = self.threads.values().filter(|thread| is_wanted(thread));
        wanted.map(|thread| thread.tid).collect()
    }

    /// Changes what we know of a thread, if we follow it.
    pub(super) fn update(&mut self, tid: Tid, change: impl FnOnce(&mut Thread)) {
        self.threads.entry(tid).and_modify(change);
    }

    pub(super) fn add_thread(
        &mut self,
        tid: Tid,
        pid: Tid,
        parent: Option<ThreadId>,
        name: String,
    ) {
        if let Some(guardian) = self.guardian.filter(|_| tid == pid || parent.is_none()) {
            guardian.watch(pid);
        }
        let id = ThreadId(self.threads_seen);
        self.threads_seen += 1;
        self.drain.describe(&Record::Thread(format::Thread {
            id,
            pid: pid.0 as u32,
            tid: tid.0 as u32,
            parent,
            name: name.clone(),
            started: monotonic(),
        }));
        let thread = Thread {
            id,
            tid,
            pid,
            name,
            name_watch: NameWatch::new(monotonic()),
            is_fork: parent.is_some() && tid == pid,
            ..Thread::default()
        };
        self.threads.insert(tid, thread);
    }

    /// Ends the thread's calls at its exit stop. Freeing its memory and being reaped may take long,
    /// and must not count as time in them.
    pub(super) fn on_exit(&mut self, tid: Tid) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.update_name(self.drain);
            let unused = thread.stop_recording(None, self.drain);
            self.drain.end_thread(thread.id);
            thread.exited = Some(monotonic());
            if let Some(space) = unused {
                space.check_patches_last(tid, &mut self.overwritten);
            }
        }
    }

    /// Forgets a thread that runs on untraced, and marks its calls as missing from here on.
    pub(super) fn lose_thread(&mut self, tid: Tid) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.stop_recording(None, self.drain);
            if thread.exited.is_none() {
                self.drain.lose(thread.id);
            }
        }
        self.end_thread(tid, None);
    }

    pub(super) fn end_thread(&mut self, tid: Tid, status: Option<Status>) {
        tid.forget_filters();
        if let Some(mut thread) = self.threads.remove(&tid) {
            thread.stop_recording(None, self.drain);
            self.drain.end_thread(thread.id);
            self.drain.describe(&Record::ThreadEnd {
                thread: thread.id,
                time: thread.exited.unwrap_or_else(monotonic),
                status,
            });
        }
    }
}
