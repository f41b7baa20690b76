//! Measures what the hooks add to a call, by running them in our own process.
//!
//! That happens on a thread of its own while the program's patches are planned, so the program
//! neither waits for it nor sees anything of it.

use super::hook_bench::{CallKind, Cost, HookBench};
use crate::clock::{Clock, Timebase};
use fntrace_capture::{FunctionPlan, Plan};
use fntrace_format::{Overhead, Record, TraceWriter};
use std::io;
use std::thread::{self, JoinHandle};

/// How many calls have gone through a hook.
#[derive(Clone, Copy)]
pub(crate) struct HookedCalls {
    pub(crate) timed: u64,
    /// Those that the filters left out without reading the clock.
    pub(crate) passed: u64,
}

struct Costs {
    plain: Cost,
    /// The ticks that a call takes more if it is let pass.
    passed: f64,
    /// What arguments, then a result, add: by a short plan, then by any other.
    values: [[Cost; 2]; 2],
    picoseconds_per_tick: f64,
}

impl Costs {
    fn measure(clock: Clock, has_values: bool) -> io::Result<Self> {
        let mut timebase = Timebase::new(clock);
        let bench = HookBench::new(clock, has_values)?;
        let plain = bench.measure(CallKind::PLAIN)?;
        let mut values = [[Cost::default(); 2]; 2];
        let kinds = CallKind::WITH_VALUES.into_iter().filter(|_| has_values);
        for (call_kind, extra) in kinds.zip(values.as_flattened_mut()) {
            let cost = bench.measure(call_kind)?;
            extra.inside = (cost.inside - plain.inside).max(0.0);
            extra.outside = (cost.outside - plain.outside).max(0.0);
        }
        Ok(Self {
            plain,
            passed: bench.measure_passing(),
            values,
            picoseconds_per_tick: 1e12 / timebase.ticks_per_second().max(1) as f64,
        })
    }

    fn of(&self, plans: [Option<Plan>; 2]) -> Overhead {
        let extras = (plans.iter().zip(&self.values))
            .filter_map(|(plan, costs)| Some(costs[usize::from(!plan.as_ref()?.is_short())]));
        let parts = extras.chain([self.plain]);
        let sum = |part: fn(Cost) -> f64| {
            (parts.clone().map(part).sum::<f64>() * self.picoseconds_per_tick) as u32
        };
        Overhead {
            inside_ps: sum(|cost| cost.inside),
            outside_ps: sum(|cost| cost.outside),
        }
    }
}

/// A measurement that may still be under way. Whoever first needs it waits for it.
pub(crate) struct Calibration {
    thread: Option<JoinHandle<io::Result<Costs>>>,
    costs: Option<Costs>,
}

impl Calibration {
    pub(crate) fn start(clock: Clock, has_values: bool) -> Self {
        let thread = thread::Builder::new().name("calibrate".into());
        Self {
            thread: thread.spawn(move || Costs::measure(clock, has_values)).ok(),
            costs: None,
        }
    }

    /// Gives nothing if fntrace may not map code, or lacks the memory. The trace then has no figure.
    fn costs(&mut self, writer: &mut TraceWriter) -> Option<&Costs> {
        if let Some(Ok(Ok(costs))) = self.thread.take().map(JoinHandle::join) {
            writer.describe(&Record::Overhead(costs.of([None; 2])));
            self.costs = Some(costs);
        }
        self.costs.as_ref()
    }

    /// The cost of a call without values.
    pub(crate) fn plain(&mut self, writer: &mut TraceWriter) -> Option<Cost> {
        Some(self.costs(writer)?.plain)
    }

    /// The time that these calls have lost, without their values.
    pub(crate) fn nanos_of(&mut self, calls: HookedCalls, writer: &mut TraceWriter) -> Option<f64> {
        let costs = self.costs(writer)?;
        let passing = costs.passed * costs.picoseconds_per_tick / 1000.0;
        Some(calls.timed as f64 * costs.of([None; 2]).nanos() + calls.passed as f64 * passing)
    }

    /// The cost of a function's calls, if they have values.
    pub(crate) fn with_values(
        &mut self,
        planned: Option<&FunctionPlan>,
        writer: &mut TraceWriter,
    ) -> Option<Overhead> {
        let costs = self.costs(writer)?;
        planned.map(|planned| costs.of([planned.entry, planned.exit]))
    }
}
