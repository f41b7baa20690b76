//! Detaches from a process that does something which tracing rules out, and tells the user why.

use super::{Cleanup, DetachScope};
use crate::supervisor::Supervisor;
use fntrace_process::{Change, Memory, Tid, is_gone};
use std::io;

pub(crate) enum DetachReason {
    /// Another process, or its parent, is about to ptrace it.
    Debugged,
    /// It starts a child with `CLONE_UNTRACED`, which does that in order to ptrace it.
    UntracedChild,
    /// It is about to run this program, which would lose its privileges under ptrace.
    Privileged(String),
    ReservedRegister,
    SingleStepping,
    /// A fault handler may have saved an address inside a patch, to resume there later.
    Redirected,
    ShadowStack,
    ThirtyTwoBit,
    /// We can't open its memory, so we could not even resume its blocking calls.
    Unreachable(io::Error),
}

impl DetachReason {
    fn notice(&self, name: &str) -> String {
        let cause = match self {
            Self::Privileged(program) => return privileged_notice(program),
            Self::ThirtyTwoBit => {
                return format!("{name} and its children are not traced: it is a 32-bit program");
            }
            Self::Unreachable(error) => {
                let (cause, remedy) = match error.kind() {
                    io::ErrorKind::PermissionDenied => (
                        "it is not dumpable, or its file can't be read".into(),
                        "to trace it, run fntrace with sudo",
                    ),
                    _ => (
                        format!("its memory can't be opened: {error}"),
                        "raise the hard limit of ulimit -n",
                    ),
                };
                return format!("{name} and its children are not traced: {cause}\n  {remedy}");
            }
            Self::Debugged => "something else began to ptrace it, and a thread has only one tracer",
            Self::UntracedChild => {
                "it started a thread that must not be traced, as LeakSanitizer does for its check"
            }
            Self::ReservedRegister => {
                "it began to use the GS segment, where fntrace keeps each thread's state"
            }
            Self::SingleStepping => "it began to step through its own code with the trap flag",
            Self::Redirected => "a fault handler led a thread away from the middle of a patch",
            Self::ShadowStack => "it switched on a CET shadow stack, which forbids return thunks",
        };
        format!("calls in {name} and in its later children are missing from where {cause}")
    }
}

pub(crate) fn privileged_notice(program: &str) -> String {
    format!(
        "{program} and its children are not traced: under ptrace it would lose its set-user-ID, \
         set-group-ID or capabilities\n  to trace it, run fntrace with sudo"
    )
}

/// A thread, and why it has stopped.
type Stop = (Tid, Change);

pub(crate) struct ForcedDetach {
    /// A thread of the process.
    target: Tid,
    reason: DetachReason,
    /// The thread that stays at this stop until the process has been detached.
    waiting: Stop,
}

impl Supervisor<'_> {
    /// Queues a detach for [`Self::run_planned_detaches`], since it takes its own event loop.
    pub(crate) fn plan_detach(&mut self, target: Tid, reason: DetachReason, waiting: Stop) {
        let Some(thread) = self.threads.get_mut(&waiting.0) else {
            return;
        };
        waiting.0.acknowledge(waiting.1);
        thread.detach.is_frozen = true;
        if let Change::Signal(signal) = waiting.1 {
            thread.detach.pending_signal = signal;
        }
        self.forced_detaches.push_back(ForcedDetach {
            target,
            reason,
            waiting,
        });
    }

    /// Plans the detach of a new process or program whose memory we can't open, and says if it did.
    pub(crate) fn detach_if_unreachable(&mut self, tid: Tid, change: Change) -> bool {
        let thread = self.threads.get(&tid);
        let has_no_runtime =
            thread.is_some_and(|thread| thread.space.is_none() && thread.pid == tid);
        let error = has_no_runtime.then(|| Memory::open(tid).err()).flatten();
        let Some(error) = error.filter(|error| !is_gone(error) && !tid.has_ended()) else {
            return false;
        };
        self.plan_detach(tid, DetachReason::Unreachable(error), (tid, change));
        true
    }

    pub(crate) fn run_planned_detaches(&mut self) {
        while let Some(forced) = self.forced_detaches.pop_front() {
            self.detach_process(forced.target, &forced.reason);
            let (tid, change) = forced.waiting;
            if let Some(thread) = self.threads.get_mut(&tid)
                && thread.detach.is_frozen
            {
                thread.detach.is_frozen = false;
                // It fails only for a thread that has been killed.
                let _ = self.release(tid, change);
            }
        }
    }

    fn detach_process(&mut self, target: Tid, reason: &DetachReason) {
        let Some(thread) = self.threads.get_mut(&target) else {
            return;
        };
        thread.update_name(self.drain);
        // A `vfork` child leaves the memory to its parent, patches and all.
        let shares_memory = std::mem::take(&mut thread.is_vforked);
        let space = thread.space.as_ref().filter(|_| !shares_memory);
        // A fork has its parent's name, and the parent stays traced.
        let notice = match thread.is_fork {
            true => reason.notice(&format!("a child of {}", thread.name)),
            false => reason.notice(&thread.name),
        };
        let scope = DetachScope::Process {
            pid: thread.pid,
            space: space.map(|space| space.borrow().id),
            cleanup: match reason {
                DetachReason::ReservedRegister => Cleanup::ReservedRegister,
                DetachReason::Debugged | DetachReason::SingleStepping => Cleanup::ReturnAddresses,
                _ => Cleanup::Nothing,
            },
        };
        self.drain.explain_missing_calls(notice);
        self.detach(scope);
    }
}
