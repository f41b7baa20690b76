//! Serving threads that wait for us. They spin meanwhile, or nap where `patience` lets them.

mod memory;

use super::Supervisor;
use super::departures::Reason;
use fntrace_drain::Ring;
use fntrace_libmcount::layout::request;
use fntrace_process::{Change, Tid};
use std::io;
use std::time::Instant;

/// How a thread fares for room in its ring.
///
/// Where threads outnumber processors, spinning for room takes the time that the drain needs to
/// make it. Such a thread is stopped until it has room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hunger {
    Fed,
    /// At the last look it was spinning, with its ring written this far.
    Spinning(u64),
    Held,
}

impl Hunger {
    /// Gives whether the thread was being held, which is now the caller's business.
    pub(super) fn take_held(&mut self) -> bool {
        std::mem::replace(self, Self::Fed) == Self::Held
    }
}

impl Supervisor<'_> {
    pub(super) fn poll_requests(&mut self) {
        let (mut fed, mut reading) = (Vec::new(), Vec::new());
        for (&tid, task) in self.tasks.iter_mut().filter(|(_, task)| !task.is_frozen) {
            let (Some(ring), Some(space)) = (&task.ring, &task.space) else {
                continue;
            };
            let (hunger, wanted) = (task.hunger, ring.request());
            task.hunger = match ring.starved_at() {
                Some(_) if hunger == Hunger::Held => Hunger::Held,
                Some(head) => Hunger::Spinning(head),
                None => Hunger::Fed,
            };
            if (hunger, task.hunger, wanted) == (Hunger::Fed, Hunger::Fed, 0) {
                continue;
            }
            self.last_request = Instant::now();
            if hunger == Hunger::Held {
                fed.extend((task.hunger == Hunger::Fed).then_some(tid));
            } else if wanted == request::THUNKS {
                if let Ok(Some(most)) = space.borrow().add_thunks() {
                    let name = &task.name;
                    self.drain.notice(format!(
                        "{name} has very many call sites; past {most}, returns are estimated"
                    ));
                }
                ring.answer();
            } else if memory::is_about_memory(wanted) {
                reading.push(tid);
            } else if wanted != 0
                || hunger == task.hunger
                || hunger == Hunger::Fed && ring.slabs().is_short()
            {
                // Patching takes system calls, which only a stopped thread can make for us.
                task.is_interrupted = task.is_interrupted || tid.interrupt().is_ok();
            }
        }
        self.serve_readers(&reading);
        for tid in self.admit(fed) {
            // It fails only for a thread that has been killed.
            let _ = self.release(tid, Change::Paused);
        }
    }

    /// Gives true if the stopped thread is to stay so, until `poll_requests` finds room for it.
    pub(super) fn hold_if_starved(&mut self, tid: Tid) -> bool {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return false;
        };
        let is_starved = task.ring.as_ref().and_then(Ring::starved_at).is_some();
        if is_starved {
            tid.acknowledge(Change::Paused);
            task.hunger = Hunger::Held;
        }
        is_starved
    }

    /// Serves a thread that has paused.
    pub(super) fn answer_stopped(&mut self, tid: Tid) -> io::Result<()> {
        let task = self.tasks.get(&tid).filter(|it| it.delivering.is_none());
        let ring = task.and_then(|task| task.ring.clone());
        let Some(ring) = ring.filter(|ring| ring.request() != 0) else {
            // A SIGCONT pauses every thread, and one that we stop may just have got its room.
            return self.after_pause(tid);
        };
        if ring.request() == request::SYSCALL {
            self.tasks
                .entry(tid)
                .and_modify(|it| it.has_announced = true);
            ring.answer();
            return Ok(());
        }
        if ring.request() != request::MODULES {
            return Ok(());
        }
        let updated = self.patching(|this| this.update_modules(tid));
        ring.answer();
        self.last_request = Instant::now();
        updated
    }

    /// At the start the loader speaks only once it has relocated the libraries, and so has run their
    /// ifunc resolvers. It sets up the thread pointer between mapping and relocating.
    pub(super) fn on_thread_pointer(&mut self, tid: Tid) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid).filter(|task| task.is_loading) else {
            return Ok(());
        };
        task.is_loading = false;
        self.patching(|this| this.update_modules(tid))
    }

    fn update_modules(&mut self, tid: Tid) -> io::Result<()> {
        let task = self.tasks.get(&tid).ok_or(io::ErrorKind::NotFound)?;
        let mut space = task
            .space
            .as_ref()
            .ok_or(io::ErrorKind::NotFound)?
            .borrow_mut();
        space.check_before_unloading(tid, &mut self.overwritten);
        let updated = space.update_modules(tid, task.pid, &mut self.installer);
        let takes_reserved_register = space.takes_reserved_register();
        drop(space);
        if takes_reserved_register {
            self.plan_departure(tid, Reason::Segment, (tid, Change::Paused));
        }
        updated
    }
}
