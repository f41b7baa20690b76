//! The drain's thread: it polls the rings, and writes a checkpoint every 100 ms.

use crate::address_space::{AddressSpace, SpaceId};
use crate::output::Output;
use crate::ring::Windows;
use crate::stream::ThreadSink;
use fntrace_format::{Ending, ThreadId};
use fntrace_process::yield_processor;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

/// The most that a killed tracer loses, and that a reader of a growing trace is behind.
const CHECKPOINT_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// The kernel does not sleep for less.
const SHORTEST_NAP: Duration = Duration::from_micros(50);

/// All that the drain's mutex guards.
pub(crate) struct Recorder {
    pub(crate) output: Output,
    pub(crate) spaces: HashMap<SpaceId, AddressSpace>,
    pub(crate) windows: Windows,
    /// The sinks of threads that have no ring at present, as between two programs.
    pub(crate) idle: HashMap<ThreadId, ThreadSink>,
    /// Tells the loop to end.
    pub(crate) is_over: bool,
}

impl Recorder {
    pub(crate) fn take_sink(&mut self, thread: ThreadId) -> ThreadSink {
        self.idle.remove(&thread).unwrap_or_else(|| {
            let (definitions, timebase) = (&mut self.output.definitions, &mut self.output.timebase);
            let filter = definitions.filtering.filter(thread, timebase);
            ThreadSink::new(filter, &definitions.extensions)
        })
    }

    pub(crate) fn stop_reading(
        &mut self,
        thread: ThreadId,
        space: SpaceId,
        ending: Option<Ending>,
    ) {
        let Some(threads) = self.spaces.get_mut(&space) else {
            return;
        };
        let output = &mut self.output;
        threads.drain(output);
        let Some(index) = threads.index_of(thread) else {
            return;
        };
        let mut stream = threads.streams.swap_remove(index);
        let (now, passed) = (output.timebase.now(), stream.ring.take_passed());
        output.calls_passed = output.calls_passed.saturating_add(passed);
        stream.write_samples(now, &mut threads.shared, output);
        stream.finish_waits(now);
        stream.at(now, &mut threads.shared, |stack, event| {
            stack.close_all(ending, event)
        });
        self.idle.insert(thread, stream.events);
        for extension in &mut output.definitions.extensions {
            extension.stop_thread(thread);
        }
    }

    /// Reads every ring. Gives the most bytes that one of them held.
    pub(crate) fn drain(&mut self) -> u64 {
        self.windows.maintain();
        let spaces = self.spaces.values_mut();
        let fullest = spaces.map(|threads| threads.drain(&mut self.output)).max();
        for threads in self.spaces.values_mut() {
            threads.check_idle_threads(&mut self.output);
        }
        let unrecorded = self.output.definitions.end_pass();
        if !unrecorded.is_empty() {
            for threads in self.spaces.values_mut() {
                threads.forget_callers(&unrecorded);
            }
        }
        fullest.unwrap_or(0)
    }

    /// Writes out what has gathered, so that it outlives the tracer and can be read meanwhile.
    pub(crate) fn checkpoint(&mut self) {
        let now = self.output.timebase.now();
        self.drain();
        self.output.timebase.sample();
        self.output.definitions.filtering.checkpoint(now);
        let rate = self.output.timebase.ticks_per_second();
        let spaces = self.spaces.values_mut();
        for stream in spaces.flat_map(|threads| &mut threads.streams) {
            stream.events.set_rate(rate);
            // An unread record may be the exit of a frame that seems to have lasted until now.
            if stream.waiting().is_none() {
                stream.settle_waits(now);
                stream.events.release(now);
            }
            self.output.write_chunk(stream.events.sink_mut());
        }
        self.output.flush();
    }
}

/// The runtime makes no system call and so can't wake us: we poll. Reading right behind a busy
/// thread would take its cache lines from it, so the naps are as long as its ring allows.
pub(crate) fn poll(recorder: &Mutex<Recorder>, largest_ring: u64) {
    let (mut checkpoint, mut busy) = (Instant::now(), Instant::now());
    loop {
        let mut recorder = recorder.lock();
        if recorder.is_over {
            return;
        }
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
            yield_processor();
        } else {
            thread::park_timeout(nap);
        }
    }
}
