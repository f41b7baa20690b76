//! The warnings that weighed figures may be wrong, as when waits were hidden or lost.

use std::sync::atomic::Ordering;

use fntrace_format::Wait;

use super::measure::Measure;
use super::unit::Unit;
use crate::analysis::View;

impl View<'_> {
    /// Once the trace has been weighed by `measure`: what may make the figures wrong, a message each.
    pub fn caveats(&self, measure: Option<&Measure>) -> Vec<String> {
        let is_time = measure.is_some_and(|measure| measure.unit == Unit::Nanos);
        let waits = self.missing_waits().filter(|_| is_time);
        self.heap_caveats().iter().cloned().chain(waits).collect()
    }

    /// Once allocations have been weighed: what may make the figures wrong, a message each.
    pub fn heap_caveats(&self) -> &[String] {
        self.heap.get().map_or(&[], |heap| &heap.caveats)
    }

    /// Once waits have been weighed: why some count as running time, if they do.
    pub fn missing_waits(&self) -> Option<String> {
        match self.has_recorded(Wait::Blocked) {
            true => self.miscounted_waits().map(String::from),
            false => Some(Measure::BLOCKED.missing_message()),
        }
    }

    fn miscounted_waits(&self) -> Option<&'static str> {
        if !self.shows(Wait::Blocked) {
            Some("waits are hidden, and count as running\n  leave out --no-sched and --no-event")
        } else if self.has_lost_waits.load(Ordering::Relaxed) {
            Some(
                "some context switches were lost, and those waits count as running; replay marks the gaps",
            )
        } else if !self.has_recorded(Wait::Preempted) {
            Some(
                "the trace was recorded with --no-sched-preempt, so pre-empted time counts as running",
            )
        } else if !self.shows(Wait::Preempted) {
            Some("pre-empted time is hidden, and counts as running\n  leave out --no-sched-preempt")
        } else {
            None
        }
    }
}
