//! Samples from a perf event that counts one thread's running time.

use super::arch;
use super::counted_time::CountedTime;
use crate::features::perf::{self, Buffer};
use fntrace_drain::{RawSample, SampleSource, StackCopy, ThreadState, Timebase};
use fntrace_format::Nanos;
use fntrace_process::{Tid, lockable_memory, page_size, structs_of, words_of};
use perf_event_open_sys::bindings as sys;
use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

/// It is prime, so that samples don't fall in step with the program's timers.
const FREQUENCY: u32 = 3989;
/// The sizes of a thread's buffer.
const SMALLEST_BUFFER: u64 = 64 << 10;
const LARGEST_BUFFER: u64 = 1 << 20;
/// The most of a stack that a sample copies.
pub(crate) const STACK_BYTES: u64 = 8 << 10;
/// A buffer holds at least this many samples. A small one takes less of the stack.
const FEWEST_SAMPLES: u64 = 32;

/// What all threads' events add to.
#[derive(Default)]
struct Totals {
    locked_bytes: AtomicU64,
    threads: AtomicU64,
    taken: AtomicU64,
    lost: AtomicU64,
    throttles: AtomicU64,
}

/// Opens the threads' events.
pub(super) struct TaskClocks {
    pub(super) frequency: u32,
    samples_kernel: bool,
    /// How much memory the buffers may lock.
    budget: u64,
    clock_offset: i64,
    totals: Arc<Totals>,
    /// While this event is open, the kernel opens further events at once.
    _first: OwnedFd,
}

fn open(
    tid: Tid,
    period: u64,
    stack_bytes: u64,
    samples_kernel: bool,
    is_enabled: bool,
) -> io::Result<OwnedFd> {
    let clock = sys::PERF_COUNT_SW_TASK_CLOCK.into();
    perf::open(tid, sys::PERF_TYPE_SOFTWARE, clock, |event| {
        event.sample_period = period;
        event.sample_type = (sys::PERF_SAMPLE_PERIOD
            | sys::PERF_SAMPLE_READ
            | sys::PERF_SAMPLE_REGS_USER
            | sys::PERF_SAMPLE_STACK_USER)
            .into();
        event.sample_regs_user = arch::REGISTERS;
        event.sample_stack_user = stack_bytes as u32;
        event.set_exclude_kernel((!samples_kernel).into());
        event.set_exclude_hv(1);
        event.set_disabled((!is_enabled).into());
    })
}

/// The highest rate at which the kernel does not throttle. It counts samples for each of its ticks,
/// so a rate just below its limit would still exceed it in some.
fn highest_frequency() -> u32 {
    let limit = fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate");
    let limit = limit.ok().and_then(|limit| limit.trim().parse().ok());
    limit.map_or(u32::MAX, |limit: u32| (limit - limit / 4).max(1))
}

/// A moment in the first period of the thread with this number. Steps of the golden ratio spread the
/// threads' moments evenly.
fn phase(thread: u64, period: u64) -> u64 {
    let fraction = (thread + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    1 + ((fraction * (period - 1)) >> 32)
}

impl TaskClocks {
    /// Fails where perf events are denied.
    pub(super) fn new(frequency: Option<u32>) -> io::Result<Self> {
        let try_out = |samples_kernel| {
            open(Tid(0), 1 << 30, STACK_BYTES, samples_kernel, false)
                .map(|event| (event, samples_kernel))
        };
        let (first, samples_kernel) = try_out(true).or_else(|_| try_out(false))?;
        Ok(Self {
            frequency: frequency.unwrap_or(FREQUENCY).min(highest_frequency()),
            samples_kernel,
            // The other half is for the buffers of waits.
            budget: (lockable_memory() / 2).min(256 << 20),
            clock_offset: perf::clock_offset(),
            totals: Arc::default(),
            _first: first,
        })
    }

    /// Each thread gets a share of the memory that is left, and none once that is too little.
    pub(super) fn open(&self, tid: Tid) -> io::Result<TaskClock> {
        let left = (self.budget).saturating_sub(self.totals.locked_bytes.load(Relaxed));
        if left < SMALLEST_BUFFER + page_size() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let size = 1 << (left / 6).clamp(SMALLEST_BUFFER, LARGEST_BUFFER).ilog2();
        let period = 1_000_000_000 / u64::from(self.frequency);
        let stack_bytes = STACK_BYTES.min(size / FEWEST_SAMPLES);
        let event = open(tid, period, stack_bytes, self.samples_kernel, true)?;
        let buffer = Buffer::map(&event, size, stack_bytes * FEWEST_SAMPLES)?;
        let locked_bytes = size + page_size();
        self.totals.locked_bytes.fetch_add(locked_bytes, Relaxed);
        let phase = phase(self.totals.threads.fetch_add(1, Relaxed), period);
        let early = open(tid, phase, stack_bytes, self.samples_kernel, false).and_then(|early| {
            perf::share_buffer(&early, &event)?;
            perf::enable_once(&early).map(|()| early)
        });
        Ok(TaskClock {
            buffer,
            locked_bytes,
            time: CountedTime::new(period, early.is_ok()),
            early: early.ok(),
            clock_offset: self.clock_offset,
            totals: Arc::clone(&self.totals),
        })
    }

    /// What the user should know of samples that are missing.
    pub(super) fn losses(&self) -> Option<String> {
        /// With fewer missing, the shares that samples give hardly change.
        const NOTABLE_PERCENT: u64 = 5;
        let Totals {
            taken,
            lost,
            throttles,
            ..
        } = &*self.totals;
        let [taken, lost, throttles] = [taken, lost, throttles].map(|count| count.load(Relaxed));
        let percent = |count: u64| 100 * count / (taken + lost).max(1);
        let cause = match () {
            _ if percent(lost) >= NOTABLE_PERCENT => format!(
                "{}% of the samples were lost, since fntrace could not read them in time",
                percent(lost)
            ),
            _ if percent(throttles) >= 1 => {
                "the kernel left out samples, to keep to kernel.perf_event_max_sample_rate".into()
            }
            _ => return None,
        };
        let lower = (self.frequency / 4).max(1);
        Some(format!("{cause}\n  take fewer, as with --sample={lower}"))
    }
}

/// One thread's event.
pub(super) struct TaskClock {
    buffer: Buffer,
    locked_bytes: u64,
    time: CountedTime,
    /// A second event, which takes the first period's sample at a [`phase`] and not at the period's end.
    /// Without it, a thread that runs for less than a period would never be sampled.
    early: Option<OwnedFd>,
    clock_offset: i64,
    totals: Arc<Totals>,
}

/// A sample's time, its event's period and count, and what it has copied.
/// `None` if the thread has no 64-bit registers of its own.
fn parse(body: &[u8]) -> Option<([u64; 3], StackCopy)> {
    let (fields, rest) = body.split_at_checked(8 * 8)?;
    let [time, period, count, abi, registers @ .., size] = structs_of::<8>(fields).next()?;
    if abi != u64::from(sys::PERF_SAMPLE_REGS_ABI_64) {
        return None;
    }
    // The room for the stack is followed by how much of it has been filled.
    let (stack, rest) = rest.split_at_checked(size as usize)?;
    let filled = words_of(rest).next().unwrap_or(0);
    let copy = StackCopy {
        registers: arch::by_role(registers),
        bytes: stack.get(..filled as usize)?.to_vec(),
    };
    Some(([time, period, count], copy))
}

impl SampleSource for TaskClock {
    fn read(&mut self, queue: &mut VecDeque<RawSample>, timebase: &Timebase) {
        if self.buffer.is_empty() {
            return;
        }
        let (to_ticks, totals) = (timebase.converter(), &self.totals);
        self.buffer.read(|record| match record.kind {
            sys::PERF_RECORD_SAMPLE => {
                totals.taken.fetch_add(1, Relaxed);
                self.early = None;
                let Some(([time, period, count], copy)) = parse(record.body) else {
                    return;
                };
                let weights = self.time.take(period, count, copy.registers);
                queue.extend(weights.map(|[usual, without_records]| RawSample {
                    taken: to_ticks(Nanos(time.saturating_add_signed(self.clock_offset))),
                    time: usual,
                    time_without_records: Some(without_records),
                    state: ThreadState::Running(copy),
                }));
            }
            sys::PERF_RECORD_LOST => {
                let count = words_of(record.body).nth(1);
                totals.lost.fetch_add(count.unwrap_or(0), Relaxed);
            }
            sys::PERF_RECORD_THROTTLE => _ = totals.throttles.fetch_add(1, Relaxed),
            _ => {}
        });
    }
}

impl Drop for TaskClock {
    fn drop(&mut self) {
        (self.totals.locked_bytes).fetch_sub(self.locked_bytes, Relaxed);
    }
}
