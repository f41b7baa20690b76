//! Lets a crowd of threads that were held for want of ring room go on a few at a time.
//!
//! All at once they would use up the room in a moment, and then each spin for a whole time slice
//! while the drain waits its turn among them.

use super::Supervisor;
use super::requests::Hunger;
use fntrace_process::Tid;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A window has whole rings for so many threads.
pub(super) const CROWD: usize = 16;
/// How often each processor is given another thread of a crowd.
const PERIOD: Duration = Duration::from_micros(500);

/// The last thread of a crowd that was let go, and when.
#[derive(Default)]
pub(super) struct Admission(Option<(Tid, Instant)>);

impl Supervisor<'_> {
    /// Takes the held threads that there is room for, and gives those whose turn it is.
    pub(super) fn admit(&mut self, mut fed: Vec<Tid>) -> Vec<Tid> {
        static PROCESSORS: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        if fed.len() <= CROWD {
            return fed;
        }
        let count = match self.admission.0 {
            Some((_, when)) if when.elapsed() < PERIOD => 0,
            _ => CROWD.min(*PROCESSORS),
        };
        if count > 0 {
            // Round and round, since the program may be waiting for any of them.
            let last = self.admission.0.map(|(tid, _)| tid);
            fed.select_nth_unstable_by_key(count - 1, |&tid| (Some(tid) <= last, tid));
            self.admission.0 = Some((fed[count - 1], Instant::now()));
        }
        for tid in fed.drain(count..) {
            (self.tasks.entry(tid)).and_modify(|task| task.hunger = Hunger::Held);
        }
        fed
    }
}
