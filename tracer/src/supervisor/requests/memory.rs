//! Serving threads that want to read the program's memory for a plan.

use super::Supervisor;
use fntrace_libmcount::layout::request;
use fntrace_libmcount::plan::wanted_read;
use fntrace_process::Tid;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Reads of a mapped file come in runs, and waiting this long for the next is cheaper than a sleep.
const LINGER: Duration = Duration::from_micros(20);
/// Other threads' stops and requests wait meanwhile.
const LONGEST_RUN: Duration = Duration::from_micros(300);

pub(super) fn is_about_memory(wanted: u64) -> bool {
    wanted == request::MEMORY || wanted_read(wanted).is_some()
}

impl Supervisor<'_> {
    pub(super) fn serve_readers(&self, threads: &[Tid]) {
        let began = Instant::now();
        let mut last_read = None;
        loop {
            for &tid in threads {
                if self.serve_reader(tid) {
                    last_read = Some(Instant::now());
                }
            }
            if last_read.is_none_or(|at| at.elapsed() > LINGER) || began.elapsed() > LONGEST_RUN {
                return;
            }
            std::hint::spin_loop();
        }
    }

    /// Gives whether it has read for the thread.
    fn serve_reader(&self, tid: Tid) -> bool {
        let task = self.tasks.get(&tid);
        let Some((ring, shared)) =
            task.and_then(|task| task.ring.as_ref().zip(task.space.as_ref()))
        else {
            return false;
        };
        let wanted = ring.request();
        if !is_about_memory(wanted) {
            return false;
        }
        let siblings = self.tasks.values().filter_map(|task| {
            let is_sibling = Rc::ptr_eq(task.space.as_ref()?, shared);
            is_sibling.then_some(task.ring.as_ref())
        });
        let (space, read) = (shared.borrow(), wanted_read(wanted));
        // These fail only for a thread that has been killed.
        let _ = match read {
            Some((reader, address)) => space.read_for(tid, siblings, reader, address),
            None => space.vouch_for_memory(tid, siblings),
        };
        ring.answer();
        read.is_some()
    }
}
