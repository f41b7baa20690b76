//! `--sample`: samples of each running thread, which show where its time goes inside a call.
//!
//! The supervisor has [`Sampler::watch`] set up a thread while the thread is stopped. The drain
//! unwinds the [`Samples`] that this gives, and merges them into the thread's calls.

mod task_clock;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

use fntrace_drain::{Drain, Samples};
use fntrace_format::{Record, Sampling};
use fntrace_process::Tid;
use task_clock::TaskClocks;

/// How to sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions {
    /// Samples per second of a thread's running time, unless that is left to us.
    pub frequency: Option<u32>,
}

pub(crate) struct Sampler {
    /// `None` where perf events are denied.
    clocks: Option<TaskClocks>,
}

impl Sampler {
    /// Finds out how threads can be sampled, and tells the trace.
    pub(crate) fn start(wanted: SampleOptions, drain: &Drain) -> Self {
        let clocks = TaskClocks::new(wanted.frequency).ok();
        if let Some(clocks) = &clocks {
            drain.describe(&Record::Sampling(Sampling {
                frequency: clocks.frequency,
                by_ptrace: false,
            }));
        }
        Self { clocks }
    }

    /// Begins to sample a thread that is in a ptrace stop.
    pub(crate) fn watch(&self, tid: Tid, drain: &Drain) -> Samples {
        match self.clocks.as_ref().map(|clocks| clocks.open(tid)) {
            Some(Ok(clock)) => Samples::new(clock),
            _ => {
                drain.notice("some threads are not sampled".into());
                Samples::default()
            }
        }
    }

    /// Tells the user of samples that are missing.
    pub(crate) fn finish(&self, drain: &Drain) {
        if let Some(notice) = self.clocks.as_ref().and_then(TaskClocks::losses) {
            drain.notice(notice);
        }
    }
}
