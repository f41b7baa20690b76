//! Lets go of a process that needs something which it can't have while it is traced.

use super::Supervisor;
use super::attachment::{Leaving, Want};
use fntrace_process::{Change, Memory, Tid, is_gone};
use std::io;

pub(super) enum Reason {
    /// Another process, or its parent, is to be its tracer.
    Debugged,
    /// It starts a child with `CLONE_UNTRACED`, which does that in order to ptrace it.
    UntracedChild,
    /// It is about to run this program.
    Privileged(String),
    Segment,
    TrapFlag,
    /// A fault handler may have kept an address that lies inside a patch, to go on from later.
    Redirected,
    ShadowStack,
    ThirtyTwoBit,
    /// We can't open its memory, and so could not even see to its system calls.
    Unreachable(io::Error),
}

impl Reason {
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
            Self::Segment => {
                "it began to use the GS segment, where fntrace keeps each thread's state"
            }
            Self::TrapFlag => "it began to step through its own code with the trap flag",
            Self::Redirected => "a fault handler led a thread away from the middle of a patch",
            Self::ShadowStack => "it switched on a CET shadow stack, which forbids return thunks",
        };
        format!("calls in {name} and in its later children are missing from where {cause}")
    }
}

pub(super) fn privileged_notice(program: &str) -> String {
    format!(
        "{program} and its children are not traced: under ptrace it would lose its set-user-ID, \
         set-group-ID or capabilities\n  to trace it, run fntrace with sudo"
    )
}

pub(super) struct Departure {
    /// A thread of the process.
    target: Tid,
    reason: Reason,
    /// The thread that stays at this stop until the process has been let go.
    waiting: (Tid, Change),
}

impl Supervisor<'_> {
    /// Stopping a process takes a loop of its own, so it is left for [`Self::depart`].
    pub(super) fn plan_departure(&mut self, target: Tid, reason: Reason, waiting: (Tid, Change)) {
        let Some(task) = self.tasks.get_mut(&waiting.0) else {
            return;
        };
        waiting.0.acknowledge(waiting.1);
        task.is_frozen = true;
        if let Change::Signal(signal) = waiting.1 {
            task.parting_signal = signal;
        }
        self.departures.push_back(Departure {
            target,
            reason,
            waiting,
        });
    }

    /// For a new process or program, which stands at this stop. Gives true if it is to be let go.
    pub(super) fn departs_if_unreachable(&mut self, tid: Tid, change: Change) -> bool {
        let has_no_runtime = self
            .tasks
            .get(&tid)
            .is_some_and(|task| task.space.is_none() && task.pid == tid);
        let error = has_no_runtime.then(|| Memory::open(tid).err()).flatten();
        let Some(error) = error.filter(|error| !is_gone(error) && !tid.has_ended()) else {
            return false;
        };
        self.plan_departure(tid, Reason::Unreachable(error), (tid, change));
        true
    }

    pub(super) fn depart(&mut self) {
        while let Some(departure) = self.departures.pop_front() {
            self.let_go(departure.target, &departure.reason);
            let (tid, change) = departure.waiting;
            if let Some(task) = self.tasks.get_mut(&tid).filter(|task| task.is_frozen) {
                task.is_frozen = false;
                // It fails only for a thread that has been killed.
                let _ = self.release(tid, change);
            }
        }
    }

    fn let_go(&mut self, target: Tid, reason: &Reason) {
        self.update_name(target);
        let Some(task) = self.tasks.get_mut(&target) else {
            return;
        };
        // A `vfork` child leaves the memory to its parent, patches and all.
        let is_guest = std::mem::take(&mut task.is_vforked);
        let space = task.space.as_ref().filter(|_| !is_guest);
        // A fork has its parent's name, and the parent stays traced.
        let notice = match task.is_fork {
            true => reason.notice(&format!("a child of {}", task.name)),
            false => reason.notice(&task.name),
        };
        let leaving = Leaving::Process {
            pid: task.pid,
            space: space.map(|space| space.borrow().id),
            wants: match reason {
                Reason::Segment => Want::Segment,
                Reason::Debugged | Reason::TrapFlag => Want::TrueStacks,
                _ => Want::Nothing,
            },
        };
        self.drain.notice(notice);
        self.leave(leaving);
    }
}
