//! `--sample`: samples of each running thread, which show where its time goes inside a call.
//!
//! The supervisor has [`Sampler::watch`] set up a thread while the thread is stopped. The drain
//! unwinds the [`Samples`] that this gives, and merges them into the thread's calls. A thread that
//! can't have a perf event is [`Polled`] by the supervisor.

mod counted_time;
mod polled;
mod task_clock;
mod weights;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

pub(crate) use polled::{Polled, Standing};
pub(crate) use task_clock::STACK_BYTES;

use fntrace_drain::{Drain, Ring, Samples, Waits};
use fntrace_format::{Record, Sampling};
use fntrace_process::{Tid, is_gone};
use std::time::Duration;
use task_clock::TaskClocks;

/// A stop costs more than a perf event's sample. The rate is prime, like theirs.
const POLLING_FREQUENCY: u32 = 997;
/// At higher rates a thread would spend most of its time in our stops, and a perf event's buffer
/// would overflow between two reads.
const HIGHEST_FREQUENCY: u32 = 10_000;

/// How to sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions {
    /// Samples per second of a thread's running time, unless that is left to us.
    pub frequency: Option<u32>,
}

pub(crate) struct Sampler {
    /// What the trace says.
    pub(crate) sampling: Sampling,
    /// The time between two looks at a thread that is [`Polled`].
    pub(crate) polling_period: Duration,
    /// `None` where perf events are denied.
    clocks: Option<TaskClocks>,
}

impl Sampler {
    /// Finds out how threads can be sampled, and tells the trace.
    pub(crate) fn start(wanted: SampleOptions, drain: &Drain) -> Self {
        let capped = (wanted.frequency).map(|frequency| frequency.clamp(1, HIGHEST_FREQUENCY));
        let clocks = TaskClocks::new(capped).ok();
        let polling = capped.unwrap_or(POLLING_FREQUENCY);
        let sampling = Sampling {
            frequency: clocks.as_ref().map_or(polling, |clocks| clocks.frequency),
            has_waits: clocks.is_none(),
        };
        drain.describe(&Record::Sampling(sampling));
        if wanted.frequency > Some(sampling.frequency) {
            let limit = match sampling.frequency {
                HIGHEST_FREQUENCY => "the most that fntrace takes",
                _ => "to keep below kernel.perf_event_max_sample_rate",
            };
            let frequency = sampling.frequency;
            drain.notice(format!("{frequency} samples a second are taken, {limit}"));
        }
        Self {
            sampling,
            polling_period: Duration::from_secs(1) / polling,
            clocks,
        }
    }

    /// Begins to sample a thread that is in a ptrace stop.
    pub(crate) fn watch(
        &self,
        tid: Tid,
        ring: &Ring,
        waits: &Waits,
        drain: &Drain,
    ) -> (Samples, Option<Polled>) {
        // A perf event tells nothing of waits.
        let clocks = (self.clocks.as_ref()).filter(|_| waits.left_to_samples().is_empty());
        if let Some(Ok(clock)) = clocks.map(|clocks| clocks.open(tid)) {
            return (Samples::new(clock), None);
        }
        let (ring, waits) = (
            (ring.clone(), drain.clock()),
            (waits.left_to_samples(), !waits.are_known()),
        );
        match Polled::open(tid, ring, self.polling_period, waits) {
            Ok(polled) => (Samples::new(polled.clone()), Some(polled)),
            Err(error) => {
                if !is_gone(&error) {
                    drain.notice(format!(
                        "some threads are not sampled: their files in /proc cannot be opened: {error}"
                    ));
                }
                (Samples::default(), None)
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
