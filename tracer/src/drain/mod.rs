//! The thread that empties the rings into the trace while the program runs.

mod census;
mod code;
mod events;
mod family;
mod filtering;
mod futures;
mod libraries;
mod meter;
mod output;
mod payloads;
mod perf_map;
mod recorder;
mod signatures;
mod sites;
mod stack;
mod stream;
mod thrift;
mod windows;

pub(crate) use recorder::{Beginning, OpenCall, Recorder, SpaceId};
pub(crate) use sites::Called;

use fntrace_filter::Policy;
use fntrace_process::give_way;
use parking_lot::{Mutex, MutexGuard};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The most that a killed tracer loses, and that a reader of a growing trace is behind.
const CHECKPOINT_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// The kernel does not sleep for less.
const SHORTEST_NAP: Duration = Duration::from_micros(50);

pub(crate) struct Drain {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    policy: Arc<Policy>,
}

struct Shared {
    recorder: Mutex<Recorder>,
    is_over: AtomicBool,
}

impl Drain {
    pub(crate) fn start(recorder: Recorder, ring_size: u64) -> io::Result<Self> {
        let policy = recorder.policy();
        let shared = Arc::new(Shared {
            recorder: Mutex::new(recorder),
            is_over: false.into(),
        });
        let theirs = Arc::clone(&shared);
        let thread = thread::Builder::new().name("drain".into());
        let thread = thread.spawn(move || run(&theirs, ring_size))?;
        Ok(Self {
            shared,
            thread: Some(thread),
            policy,
        })
    }

    /// The filters and triggers. Looking at them does not hold up the rings.
    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The rings are not read while this is held.
    pub(crate) fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.shared.recorder.lock()
    }

    /// Whether the thread has died. Programs would wait for it for ever.
    pub(crate) fn has_failed(&self) -> bool {
        self.thread.as_ref().is_some_and(JoinHandle::is_finished)
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic there has been printed, and leaves the trace cut.
            let _ = thread.join();
        }
    }
}

/// The runtime makes no system call and so can't wake us: we poll. Reading right behind a busy
/// thread would take its cache lines from it, so the naps are as long as its ring allows.
fn run(shared: &Shared, largest_ring: u64) {
    let (mut checkpoint, mut busy) = (Instant::now(), Instant::now());
    while !shared.is_over.load(Relaxed) {
        let mut recorder = shared.recorder.lock();
        let fullest = recorder.drain();
        let ring_size = recorder.windows.smallest_ring().unwrap_or(largest_ring);
        let now = Instant::now();
        if now - checkpoint >= CHECKPOINT_PERIOD {
            recorder.checkpoint();
            checkpoint = now;
        }
        MutexGuard::unlock_fair(recorder);

        if fullest > 0 {
            busy = now;
        }
        // A thread writes about a byte per nanosecond at most.
        let safe_nap = Duration::from_nanos(ring_size / 4);
        let nap = safe_nap.max((now - busy) / 4).min(LONGEST_NAP);
        if fullest > ring_size / 2 || nap < SHORTEST_NAP {
            give_way();
        } else {
            thread::park_timeout(nap);
        }
    }
}
