//! Polls the threads for requests, and serves them. A thread spins or naps until it has its answer.

mod full_ring;
mod libraries;
mod memory_reads;
mod real_time;

pub(super) use full_ring::RingRoom;

use super::Supervisor;
use fntrace_libmcount::layout::request;
use fntrace_process::{Change, Tid};
use memory_reads::is_about_memory;
use std::io;
use std::time::Instant;

/// How a thread waits for us.
#[derive(Default)]
pub(super) struct WaitState {
    pub(super) room: RingRoom,
    /// Whether we have seen that the thread waits for us no more, and records nothing.
    pub(super) has_given_up: bool,
}

impl Supervisor<'_> {
    pub(super) fn poll_requests(&mut self) {
        let (mut ready, mut reading) = (Vec::new(), Vec::new());
        let threads = self.threads.iter_mut();
        for (&tid, thread) in threads.filter(|(_, thread)| !thread.detach.is_frozen) {
            let (Some(ring), Some(space)) = (&thread.ring, &thread.space) else {
                continue;
            };
            let (room, wanted) = (thread.wait.room, ring.request());
            thread.wait.room = match ring.blocked_on_room_at() {
                Some(_) if room == RingRoom::Held => RingRoom::Held,
                Some(head) => RingRoom::Spinning(head),
                None => RingRoom::Enough,
            };
            if (room, thread.wait.room, wanted) == (RingRoom::Enough, RingRoom::Enough, 0) {
                continue;
            }
            self.last_request = Instant::now();
            if room == RingRoom::Held {
                ready.extend((thread.wait.room == RingRoom::Enough).then_some(tid));
            } else if wanted == request::THUNKS {
                if let Ok(Some(most)) = space.borrow().add_thunks() {
                    let name = &thread.name;
                    self.drain.notice(format!(
                        "{name} has very many call sites; past {most}, returns are estimated"
                    ));
                }
                ring.answer();
            } else if is_about_memory(wanted) {
                reading.push(tid);
            } else if wanted != 0
                || room == thread.wait.room
                || room == RingRoom::Enough && ring.slabs().is_short()
            {
                // Patching takes system calls, which only a stopped thread can make for us.
                thread.interrupt();
            }
        }
        self.serve_readers(&reading);
        for tid in self.pick_for_release(ready) {
            // It fails only for a thread that has been killed.
            let _ = self.release(tid, Change::Paused);
        }
    }

    /// Serves the request that a thread was interrupted for, if it has one.
    pub(super) fn answer_stopped(&mut self, tid: Tid) -> io::Result<()> {
        let thread = self.threads.get(&tid);
        let thread = thread.filter(|thread| thread.signal.pending_handler.is_none());
        let ring = thread.and_then(|thread| thread.ring.clone());
        let Some(ring) = ring.filter(|ring| ring.request() != 0) else {
            // A SIGCONT pauses every thread, and a thread with a full ring may just have got room.
            return self.after_pause(tid);
        };
        if ring.request() == request::SYSCALL {
            self.update(tid, |thread| thread.syscall.is_announced = true);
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
}
