//! Stops the running threads that have no perf event, to sample them.
//!
//! Such a stop is hidden from the program as any other of ours is, by `blocking_calls`.

use super::{Supervisor, Thread};
use crate::features::samples::{Polled, STACK_BYTES, Standing};
use fntrace_drain::StackCopy;
use fntrace_process::blocking::restart::{self, INTERRUPTED};
use fntrace_process::{Change, Registers, Tid, monotonic};
use std::time::Duration;

/// About this many of the threads that have been blocked for long are looked at in one period.
const SLEEPERS_PER_PERIOD: u32 = 4;
/// A timer alone does not make a look this late.
const LATE: Duration = Duration::from_micros(250);
/// The pause after a round of looks is at least this many times as long as the round.
const PAUSE_FACTOR: u32 = 4;
/// A round can seem long because we were pre-empted in it.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// While threads wait for us in stops, a round is put off for up to this many times the pause before it.
const PATIENCE: u32 = 8;

#[derive(Default)]
pub(super) struct SamplingState {
    pub(super) polled: Option<Polled>,
    /// Whether a stop at a system call has used up the request for a sample.
    may_be_woken: bool,
}

/// When the threads are looked at.
#[derive(Default)]
pub(super) struct SamplingTimer {
    /// By `monotonic`. `None` while no thread is polled.
    next: Option<Duration>,
    /// The pause that ends then.
    pause: Duration,
    /// How many threads were blocked the last time.
    sleepers: u32,
}

impl SamplingTimer {
    pub(super) fn start(&mut self) {
        self.next.get_or_insert_with(monotonic);
    }

    pub(super) fn time_left(&self) -> Duration {
        (self.next).map_or(Duration::MAX, |next| next.saturating_sub(monotonic()))
    }
}

impl Thread {
    fn copy_stack(&self, registers: &Registers) -> StackCopy {
        let memory = self.memory();
        let bytes =
            memory.map(|memory| memory.read_resident(self.tid, registers.sp(), STACK_BYTES));
        StackCopy {
            registers: [registers.pc(), registers.sp(), registers.frame_pointer()],
            bytes: bytes.unwrap_or_default(),
        }
    }

    /// Whether a stop is on its way already, or the thread is not recorded any more.
    fn must_not_be_sampled(&self) -> bool {
        self.is_interrupted || self.signal.pending_handler.is_some() || self.wait.has_given_up
    }

    /// Takes the sample if this is the stop that was asked for. Call it before the registers change.
    pub(super) fn sample_stop(&mut self, change: Change) {
        let Some(mut polled) = self.sampling.polled.as_ref().map(Polled::lock) else {
            return;
        };
        if change == Change::Paused
            && polled.expects_stop()
            && let Ok(registers) = self.tid.registers()
        {
            let result = registers.syscall_result();
            let standing = match registers.syscall_number() {
                None => Standing::InOwnCode,
                Some(_) if result == INTERRUPTED || restart::is_pending(result) => Standing::InWait,
                Some(_) => Standing::AfterCall,
            };
            return polled.sample_stop(self.copy_stack(&registers), standing);
        }
        self.sampling.may_be_woken |= change == Change::Syscall && polled.expects_stop();
        polled.note_stop(change == Change::Suspended);
    }

    /// A request that a stop at a system call has used up can still cut that call short. Another
    /// request at the call's end brings the stop at which such a call is set up to go on.
    pub(super) fn stop_again_if_woken(&mut self) {
        if !self.syscall.is_inside && std::mem::take(&mut self.sampling.may_be_woken) {
            // It fails only for a thread that has been killed.
            let _ = self.tid.interrupt();
        }
    }
}

impl Supervisor<'_> {
    /// Looks at each polled thread, if it is time, and asks those that are runnable to stop.
    /// `is_busy` says whether threads may be waiting in stops. With many threads the rate drops, so
    /// that those are still served.
    pub(super) fn take_samples(&mut self, is_busy: bool) {
        let timer = &mut self.sampling_timer;
        let (Some(sampler), Some(due)) = (&self.sampler, timer.next) else {
            return;
        };
        let now = monotonic();
        if now < due + timer.pause * (u32::from(is_busy) * PATIENCE) {
            return;
        }
        let (is_late, mut is_needed) = (now > due + LATE, false);
        let period = sampler.polling_period;
        let longest_pause = period * (std::mem::take(&mut timer.sleepers) / SLEEPERS_PER_PERIOD);
        for thread in self.threads.values_mut() {
            let Some(polled) = thread.sampling.polled.clone() else {
                continue;
            };
            is_needed = true;
            let mut polled = polled.lock();
            let is_due = polled.is_due(now, longest_pause) && !thread.must_not_be_sampled();
            match (
                is_due.then(|| polled.look(is_late)).flatten(),
                thread.call_being_resumed(),
            ) {
                (Some(look), Some(registers)) => {
                    polled.sample_kernel(look, thread.copy_stack(&registers))
                }
                (Some(look), None) => {
                    thread.interrupt();
                    polled.expect_stop(look);
                }
                (None, _) => timer.sleepers += u32::from(polled.is_asleep()),
            }
        }
        let end = monotonic();
        // Periods that were missed are not made up for.
        let usual = (due + period).saturating_sub(end).max(period / 2);
        timer.pause = usual
            .max((end - now) * PAUSE_FACTOR)
            .min(period.max(LONGEST_PAUSE));
        timer.next = is_needed.then_some(end + timer.pause);
    }

    /// Call it when a thread is let go from a stop.
    pub(super) fn note_resume(&self, tid: Tid) {
        let thread = self.threads.get(&tid);
        if let Some(polled) = thread.and_then(|thread| thread.sampling.polled.as_ref()) {
            polled.lock().end_stop();
        }
    }
}
