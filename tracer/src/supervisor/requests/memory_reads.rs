//! Serves threads that capture values, and need the list of readable memory or a read by us.

use crate::supervisor::{Supervisor, Thread};
use fntrace_libmcount::layout::request;
use fntrace_libmcount::readable::wanted_read;
use fntrace_process::Tid;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Reads of a mapped file come in runs, and waiting this long for the next is cheaper than a sleep.
const LINGER: Duration = Duration::from_micros(20);
/// The limit for one run, during which other threads' stops and requests wait.
const LONGEST_RUN: Duration = Duration::from_micros(300);

pub(super) fn is_about_memory(wanted: u64) -> bool {
    wanted == request::MEMORY || wanted_read(wanted).is_some()
}

impl Supervisor<'_> {
    pub(super) fn serve_readers(&self, tids: &[Tid]) {
        let began = Instant::now();
        let mut last_read = None;
        loop {
            for thread in tids.iter().filter_map(|tid| self.threads.get(tid)) {
                if self.serve_reader(thread) {
                    last_read = Some(Instant::now());
                }
            }
            if last_read.is_none_or(|at| at.elapsed() > LINGER) || began.elapsed() > LONGEST_RUN {
                return;
            }
            std::hint::spin_loop();
        }
    }

    /// Returns whether it has read memory for the thread.
    fn serve_reader(&self, thread: &Thread) -> bool {
        let (Some(ring), Some(shared)) = (&thread.ring, &thread.space) else {
            return false;
        };
        let wanted = ring.request();
        if !is_about_memory(wanted) {
            return false;
        }
        let siblings = self.threads.values().filter_map(|thread| {
            let is_sibling = Rc::ptr_eq(thread.space.as_ref()?, shared);
            is_sibling.then_some(thread.ring.as_ref())
        });
        let (space, read) = (shared.borrow(), wanted_read(wanted));
        // These fail only for a thread that has been killed.
        let _ = match read {
            Some((reader, address)) => space.read_for(thread.tid, siblings, reader, address),
            None => space.publish_readable_memory(thread.tid, siblings),
        };
        ring.answer();
        read.is_some()
    }
}
