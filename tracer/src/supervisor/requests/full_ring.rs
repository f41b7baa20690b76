//! Keeps a thread whose ring is full stopped until the drain has made room.
//!
//! Where threads outnumber processors, a spinning thread takes the time that the drain needs. Many
//! held threads are resumed a few at a time: together they would use up the room in a moment, and
//! then each spin for a whole time slice.

use crate::supervisor::Supervisor;
use fntrace_drain::Ring;
use fntrace_process::{Change, Tid};
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Whether a thread waits for room in its ring.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum RingRoom {
    #[default]
    Enough,
    /// At the last poll the thread was spinning, with its ring written up to this position.
    Spinning(u64),
    Held,
}

impl RingRoom {
    /// Returns whether the thread was held. If so, the caller must resume it.
    pub(crate) fn take_held(&mut self) -> bool {
        std::mem::replace(self, Self::Enough) == Self::Held
    }
}

/// One window has room for the full rings of this many threads.
pub(super) const MANY_THREADS: usize = 16;

/// With more threads than that, each processor is given one held thread in this time.
const PERIOD: Duration = Duration::from_micros(500);

impl Supervisor<'_> {
    /// Returns true if the thread must stay stopped until `poll_requests` finds room for it.
    pub(crate) fn hold_if_full(&mut self, tid: Tid) -> bool {
        let Some(thread) = self.threads.get_mut(&tid) else {
            return false;
        };
        let is_full = thread
            .ring
            .as_ref()
            .and_then(Ring::blocked_on_room_at)
            .is_some();
        if is_full {
            tid.acknowledge(Change::Paused);
            thread.wait.room = RingRoom::Held;
        }
        is_full
    }

    /// Of the held threads that have room now, returns those whose turn it is. The rest stay held.
    pub(super) fn pick_for_release(&mut self, mut ready: Vec<Tid>) -> Vec<Tid> {
        static PROCESSORS: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        if ready.len() <= MANY_THREADS {
            return ready;
        }
        let count = match self.last_release {
            Some((_, when)) if when.elapsed() < PERIOD => 0,
            _ => MANY_THREADS.min(*PROCESSORS),
        };
        if count > 0 {
            // Round robin, since the program may be waiting for any of them.
            let last = self.last_release.map(|(tid, _)| tid);
            ready.select_nth_unstable_by_key(count - 1, |&tid| (Some(tid) <= last, tid));
            self.last_release = Some((ready[count - 1], Instant::now()));
        }
        for tid in ready.drain(count..) {
            self.update(tid, |thread| thread.wait.room = RingRoom::Held);
        }
        ready
    }
}
