//! Stops the threads that are to be detached, while the others are served as usual.

use super::{Cleanup, DetachScope};
use crate::supervisor::{Supervisor, Thread};
use fntrace_process::{Change, STOP_LIMIT, Tid};
use std::time::{Duration, Instant};
use std::{io, thread};

impl Supervisor<'_> {
    pub(super) fn freeze(&mut self, scope: DetachScope) {
        // The parent of a `vfork` child can't stop, so wait for the child before stopping others.
        let deadline = Instant::now() + STOP_LIMIT;
        let is_in_the_way =
            |thread: &Thread| thread.is_vforked && !thread.detach.is_frozen && scope.covers(thread);
        while self.threads.values().any(is_in_the_way) && Instant::now() < deadline {
            match Tid::any_change() {
                Ok(Some((tid, change))) => self.on_change(tid, change),
                _ => thread::sleep(Duration::from_micros(50)),
            }
            self.poll_requests();
        }
        // A `vfork` child that is held for a detach of its own would keep its parent from stopping.
        let is_waiting =
            |thread: &Thread| thread.is_vforked && thread.detach.is_frozen && scope.covers(thread);
        while let Some(thread) = self.threads.values_mut().find(|thread| is_waiting(thread)) {
            thread.is_vforked = false;
            let pid = thread.pid;
            self.detach(DetachScope::Process {
                pid,
                space: None,
                cleanup: Cleanup::Nothing,
            });
        }
        self.detaching = Some(scope);
        let deadline = deadline.max(Instant::now() + STOP_LIMIT / 10);
        while Instant::now() < deadline {
            let mut is_stopped = true;
            let threads = self.threads.values_mut();
            for thread in threads.filter(|thread| scope.covers(thread)) {
                thread.detach.is_frozen |= thread.wait.room.take_held();
                if thread.detach.is_frozen || thread.exited.is_some() {
                    continue;
                }
                is_stopped = false;
                // A `vfork` child runs on, since its parent can't stop before it has called exec.
                if !thread.is_vforked {
                    thread.interrupt();
                }
            }
            if is_stopped {
                return;
            }
            thread::sleep(Duration::from_micros(20));
            let turn = Instant::now() + Duration::from_millis(1);
            while let Ok(Some((tid, change))) = Tid::any_change() {
                self.on_change(tid, change);
                self.interrupt_again(tid);
                // The processes that stay traced may never run out of stops.
                if Instant::now() > turn {
                    break;
                }
            }
            self.poll_requests();
        }
    }

    /// Any stop uses up an interrupt, and under a stream of signals there is always another.
    fn interrupt_again(&mut self, tid: Tid) {
        let is_detaching = self.is_detaching(tid);
        if let Some(thread) = self.threads.get_mut(&tid).filter(|_| is_detaching)
            && !(thread.detach.is_frozen || thread.exited.is_some() || thread.is_vforked)
        {
            thread.is_interrupted = tid.interrupt().is_ok();
        }
    }

    /// Returns true if the stopped thread must stay stopped until the detach.
    pub(crate) fn freeze_if_detaching(&mut self, tid: Tid, change: Change) -> bool {
        if !self.is_detaching(tid) || self.threads[&tid].is_vforked {
            return false;
        }
        let is_debugged =
            self.detaching.map(DetachScope::cleanup) == Some(Cleanup::ReturnAddresses);
        let may_stay_in_runtime = !self.job.is_attached && !is_debugged;
        // These fail only for a thread that has been killed.
        let _ = match change {
            Change::Suspended => self.after_suspension(tid),
            _ => self.after_pause(tid).and_then(|()| {
                let thread = self.threads.get_mut(&tid).ok_or(io::ErrorKind::NotFound)?;
                thread.leave_call_to_thread(may_stay_in_runtime)
            }),
        };
        tid.acknowledge(change);
        self.update(tid, |thread| thread.detach.is_frozen = true);
        true
    }
}
