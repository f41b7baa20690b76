//! What the drain does for each window of rings, apart from reading them.

use super::slabs::Slabs;
use crate::clock::{Clock, CounterLine, monotonic};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A program that is busy in bursts should not fault its slabs in anew for each.
const SWEEP_PERIOD: Duration = Duration::from_millis(500);

pub(crate) struct Windows {
    windows: Vec<Weak<Slabs>>,
    swept: Instant,
    /// Unless the hooks record the processor's counter itself.
    line: Option<CounterLine>,
}

impl Windows {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            windows: Vec::new(),
            swept: Instant::now(),
            line: (clock == Clock::Monotonic).then(CounterLine::new),
        }
    }

    /// Must come before a thread writes into the window.
    pub(crate) fn add(&mut self, slabs: &Arc<Slabs>) {
        self.refit();
        let new = Arc::downgrade(slabs);
        if !self.windows.iter().any(|known| known.ptr_eq(&new)) {
            (self.line.iter()).for_each(|line| line.publish(slabs.header()));
            self.windows.push(new);
        }
    }

    fn live(&self) -> impl Iterator<Item = Arc<Slabs>> {
        self.windows.iter().filter_map(Weak::upgrade)
    }

    fn refit(&mut self) {
        if (self.line.as_mut()).is_some_and(|line| line.refit(monotonic())) {
            for slabs in self.live() {
                (self.line.iter()).for_each(|line| line.publish(slabs.header()));
            }
        }
    }

    /// To be called at each pass over the rings.
    pub(crate) fn maintain(&mut self) {
        self.windows.retain(|slabs| slabs.strong_count() > 0);
        self.live().for_each(|slabs| slabs.heartbeat());
        self.refit();
        if self.swept.elapsed() >= SWEEP_PERIOD {
            self.live().for_each(|slabs| slabs.sweep());
            self.swept = Instant::now();
        }
    }

    pub(crate) fn smallest_ring(&self) -> Option<u64> {
        self.live().map(|slabs| slabs.geometry.ring_size).min()
    }
}
