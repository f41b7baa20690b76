//! What a recording can hold beyond calls and their values, with a folder for each.
//!
//! A feature asks for hooks through [`fntrace_plan::Feature`], and takes part in writing the trace
//! through [`fntrace_drain::Extension`]. This file switches both on. No feature knows of ptrace.

mod allocations;
mod async_tasks;
pub(crate) mod auto_unpatch;
mod perf;
pub(crate) mod probes;
pub(crate) mod samples;
pub(crate) mod snapshots;
pub(crate) mod waits;

use fntrace_drain::Drain;
use fntrace_plan::{Catalog, Selection};
use std::sync::Arc;

/// The features that are switched on.
#[derive(Debug, Default)]
pub struct Features {
    /// Whether calls of allocators are followed, selected or not.
    pub allocations: bool,
    /// Whether the states of Rust's futures are recorded where they are polled and dropped.
    pub async_tasks: bool,
    /// Whether functions that prove tiny and hot are unpatched while recording.
    pub auto_unpatch: bool,
    /// Which probes to record.
    pub probes: Arc<[probes::ProbeRule]>,
    /// How to sample threads, if at all.
    pub samples: Option<samples::SampleOptions>,
    /// What to record of the scheduler.
    pub waits: waits::WaitOptions,
}

impl Features {
    /// Where two features want the values of one function, the later one gets them.
    pub(crate) fn add_to_selection(&self, selection: &mut Selection) {
        selection.has_switches = self.auto_unpatch;
        selection.features.clear();
        if !self.probes.is_empty() {
            let probes = probes::Probes(Arc::clone(&self.probes));
            selection.features.push(Arc::new(probes));
        }
        if self.async_tasks {
            selection.features.push(Arc::new(async_tasks::AsyncTasks));
        }
        if self.allocations {
            selection.features.push(Arc::new(allocations::Allocations));
        }
    }

    pub(crate) fn add_to_drain(&self, drain: &Drain) {
        if self.async_tasks {
            drain.extend(async_tasks::FutureTypes::default());
        }
        if self.allocations {
            drain.extend(allocations::HeapRecorder::default());
        }
    }

    /// Tells the user of a feature that has found nothing to record.
    pub(crate) fn finish(&self, catalog: &Catalog, drain: &Drain) {
        if self.async_tasks {
            async_tasks::explain_if_absent(catalog, drain);
        }
    }
}
