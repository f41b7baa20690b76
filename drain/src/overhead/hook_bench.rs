//! The runtime, set up in our own address space, and a function that does nothing for it to hook.

use crate::arch;
use crate::clock::{Clock, CounterLine, clock_enters_kernel, monotonic};
use crate::ring::{Geometry, Ring, Slabs};
use fntrace_libmcount::layout::{self, State, depth_left, kind};
use fntrace_libmcount::plan::{self, Code, Op, spot};
use fntrace_libmcount::{DIRECTORY, IMAGE, thunks};
use fntrace_process::Mapping;
use nix::errno::Errno;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A batch is long enough to average out a clock that moves in steps, and so short that an
/// interrupt spoils few of them.
const CALLS: u32 = 200;
const BATCHES: usize = 31;
const RING_SIZE: u64 = 128 << 10;
const POOL_READY: usize = 32 * layout::THUNK_SIZE;
/// The capture plans follow the region.
const PLANS: usize = layout::TABLES;

/// What the hooks add to a call, in ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// The part that lies between the call's two readings of the clock.
    pub inside: f64,
    /// The rest, which its caller is charged for.
    pub outside: f64,
}

/// A kind of call to measure.
#[derive(Clone, Copy)]
pub(super) struct CallKind {
    function: u32,
    /// Whether its values are a result, and whether their plan is short.
    values: Option<(bool, bool)>,
}

impl CallKind {
    pub(super) const PLAIN: Self = Self {
        function: 1,
        values: None,
    };
    /// In the order of `Costs::values`.
    pub(super) const WITH_VALUES: [Self; 4] = [
        Self::with_values(2, false, true),
        Self::with_values(3, false, false),
        Self::with_values(4, true, true),
        Self::with_values(5, true, false),
    ];

    const fn with_values(function: u32, is_result: bool, is_short: bool) -> Self {
        let values = Some((is_result, is_short));
        Self { function, values }
    }
}

/// It gives the thread that makes it a block of the runtime's, and must be used on that thread.
pub(super) struct HookBench {
    memory: Arc<Mapping>,
    ring: Ring,
    clock: Clock,
}

impl HookBench {
    pub(super) fn new(clock: Clock, has_values: bool) -> io::Result<Self> {
        let size = PLANS + if has_values { plan::SIZE } else { 0 };
        let memory = Mapping::private(size as u64)?;
        let geometry = Geometry::new(RING_SIZE, has_values, 0);
        let slabs = Slabs::new(Mapping::private(geometry.window_size())?, geometry);
        let ring = Ring::take(&slabs, clock).ok_or(io::ErrorKind::InvalidInput)?;
        let block = slabs.mapping().start().wrapping_add(ring.offset() as usize);
        let bench = Self {
            memory,
            ring,
            clock,
        };
        bench.write(0, IMAGE);
        bench.write(layout::POOL, &thunks(0..POOL_READY, has_values));
        bench.fill_state(has_values);
        let code = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the range is ours and is written no more.
        Errno::result(unsafe { libc::mprotect(bench.at(0).cast(), layout::SLOTS, code) })?;
        arch::set_thread_block(block)?;
        Ok(bench)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.memory.start().wrapping_add(offset)
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        assert!((offset + bytes.len()) as u64 <= self.memory.size());
        // SAFETY: the range is in our mapping, and no hook is running.
        unsafe { self.at(offset).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    fn state(&self) -> &State {
        // SAFETY: it is aligned and in the mapping, and zeroes are a valid `State`.
        unsafe { &*self.at(layout::STATE).cast::<State>() }
    }

    fn fill_state(&self, has_values: bool) {
        let state = self.state();
        (state.pool_used).store(2 * layout::THUNK_SIZE as u64, Relaxed);
        state.pool_ready.store(POOL_READY as u64, Relaxed);
        // Nobody holds this lifeline, so a hook would give up rather than wait for a tracer.
        (state.lifeline).store(self.ring.slabs().mapping().start() as u64, Relaxed);
        state.code[0].end.store(u64::MAX, Relaxed);
        state.code_count.store(1, Relaxed);
        if self.clock == Clock::Monotonic {
            (state.clock_gettime).store(libc::clock_gettime as *const () as u64, Relaxed);
            if clock_enters_kernel() {
                let mut line = CounterLine::new();
                line.refit(monotonic());
                line.publish(self.ring.slabs().header());
                state.estimates_time.store(1, Relaxed);
            }
        }
        if has_values {
            state.captures.store(self.at(PLANS) as u64, Relaxed);
            state.pairs_thunks.store(1, Relaxed);
            for call_kind in CallKind::WITH_VALUES {
                self.write_plan(call_kind);
            }
        }
    }

    /// The plan copies two words from registers.
    fn write_plan(&self, CallKind { function, values }: CallKind) {
        let (is_result, is_short) = values.unwrap_or_default();
        let begin = Op {
            code: Code::Begin,
            other: 2 * layout::RECORD_SIZE as u32,
            ..Op::default()
        };
        let words = Op {
            code: Code::Words,
            count: 2,
            at: spot::ARGUMENTS[0],
            ..Op::default()
        };
        let ops = [begin, words, Op::default()].map(|op| op.to_words().map(u64::to_le_bytes));
        let first = function * ops.len() as u32;
        let place = PLANS + plan::OPS + first as usize * size_of::<Op>();
        self.write(place, ops.as_flattened().as_flattened());
        let entry = plan::index_entry(first, if is_short { 2 } else { 0 });
        let place = PLANS + plan::INDEX + 8 * function as usize + 4 * usize::from(is_result);
        self.write(place, &entry.to_le_bytes());
    }

    /// Gives the middle one of several batches.
    pub(super) fn measure(&self, call_kind: CallKind) -> io::Result<Cost> {
        let hook = match call_kind.values {
            Some((false, _)) => DIRECTORY.on_entry_with_values,
            _ => DIRECTORY.on_entry,
        };
        let hook = self.at(hook as usize);
        let mut batches = [[0; 3]; BATCHES];
        for batch in &mut batches {
            let from = self.ring.head();
            let bare = self.time::<0>(hook, call_kind.function);
            let hooked = self.time::<1>(hook, call_kind.function);
            *batch = [bare, hooked, self.time_inside(from)?];
        }
        let [bare, hooked, inside] = medians(batches);
        let whole = (hooked - bare).max(0.0);
        let inside = inside.min(whole);
        Ok(Cost {
            inside,
            outside: whole - inside,
        })
    }

    /// The ticks that the filter adds to a call which it lets pass. It must be the last measurement.
    pub(super) fn measure_passing(&self) -> f64 {
        const ALL_ADDRESSES: Range<u64> = 0..1 << 47;
        self.ring.start_filter(&ALL_ADDRESSES, depth_left::ZERO);
        (self.state().filter_depth).store(depth_left::UNLIMITED, Relaxed);
        let hook = self.at(DIRECTORY.on_entry as usize);
        let cookie = CallKind::PLAIN.function;
        let batch = |_| [self.time::<0>(hook, cookie), self.time::<1>(hook, cookie)];
        let [bare, hooked] = medians(std::array::from_fn(batch));
        (hooked - bare).max(0.0)
    }

    /// The sum of the durations that the records from `from` on give their calls.
    fn time_inside(&self, from: u64) -> io::Result<u64> {
        let (now, head) = (self.clock.now(), self.ring.head());
        let (mut entered, mut sum, mut calls) = (now, 0, 0);
        for record in self.ring.records().events(from..head) {
            match record.kind() {
                kind::ENTER => entered = record.time(now),
                kind::EXIT => {
                    sum += record.time(now).0.saturating_sub(entered.0);
                    calls += 1;
                }
                _ => {}
            }
        }
        self.ring.release(from..head);
        let sum = (calls == CALLS).then_some(sum);
        Ok(sum.ok_or(io::ErrorKind::InvalidData)?)
    }

    /// The ticks that a batch of calls takes.
    fn time<const IS_HOOKED: u8>(&self, hook: *mut u8, cookie: u32) -> u64 {
        let start = self.clock.now();
        // SAFETY: `new` has set up all that the hooks use.
        unsafe { arch::call_empty_function::<IS_HOOKED>(CALLS, hook, cookie) };
        self.clock.now().0.saturating_sub(start.0)
    }
}

/// The ticks of one call in the middle batch, for each column.
fn medians<const N: usize>(mut batches: [[u64; N]; BATCHES]) -> [f64; N] {
    std::array::from_fn(|column| {
        batches.sort_unstable_by_key(|batch| batch[column]);
        batches[BATCHES / 2][column] as f64 / f64::from(CALLS)
    })
}
