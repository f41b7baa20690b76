//! Measures what the hooks add to a call, by running them in our own process.
//!
//! That happens on a thread of its own while the program's patches are planned, so the program
//! neither waits for it nor sees anything of it.

mod rig;

use crate::clock::{Clock, Timebase};
use fntrace_capture::{Plan, Planned};
use fntrace_filter::{Rule, Rules, Scope, Switch};
use fntrace_format::{Nanos, Overhead, Record, TraceWriter};
use rig::{Rig, Specimen};
use std::io;
use std::thread::{self, JoinHandle};

/// Overhead is worth a warning from this share of the program's time on,
const DOMINANT_SHARE: f64 = 0.25;
/// and from this many nanoseconds in all.
const NOTICEABLE: f64 = 50e6;

/// The two parts of an [`Overhead`], in ticks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) inside: f64,
    pub(crate) outside: f64,
}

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
        let rig = Rig::new(clock, has_values)?;
        let plain = rig.measure(Specimen::PLAIN)?;
        let mut values = [[Cost::default(); 2]; 2];
        let specimens = Specimen::WITH_VALUES.into_iter().filter(|_| has_values);
        for (specimen, extra) in specimens.zip(values.as_flattened_mut()) {
            let cost = rig.measure(specimen)?;
            extra.inside = (cost.inside - plain.inside).max(0.0);
            extra.outside = (cost.outside - plain.outside).max(0.0);
        }
        Ok(Self {
            plain,
            passed: rig.measure_passing(),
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
            inside_ps: sum(|it| it.inside),
            outside_ps: sum(|it| it.outside),
        }
    }
}

/// A measurement that may still be under way. Whoever first needs it waits for it.
#[derive(Default)]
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

    /// Gives nothing where we may not map code, or so much memory. The trace then has no figure.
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
        planned: Option<&Planned>,
        writer: &mut TraceWriter,
    ) -> Option<Overhead> {
        let costs = self.costs(writer)?;
        planned.map(|it| costs.of([it.entry, it.exit]))
    }
}

pub(crate) fn limits_depth(rules: &Rules) -> bool {
    rules.max_depth.is_some() || (rules.functions.iter()).any(|it| it.actions().depth.is_some())
}

/// Whether calls that are hooked may be left out, inside calls that are kept. `patches_hidden` says
/// whether the functions that the rules merely hide are hooked.
pub(crate) fn drops_inner_calls(rules: &Rules, patches_hidden: bool) -> bool {
    let actions = || rules.functions.iter().map(|rule| rule.actions());
    let hides = rules.needs_sources() || actions().any(|it| it.hide);
    let drops = actions().any(|it| {
        let has_limit = it.time.is_some() || it.size.is_some();
        it.caller || it.scope == Some(Scope::Notrace) || has_limit
    });
    let drops = drops || hides && (patches_hidden || !rules.functions.iter().all(Rule::only_hides));
    let by_calls = rules.functions.iter().filter_map(|it| it.actions().switch);
    let mut switches = by_calls.chain(rules.signals.iter().map(|it| it.1));
    let drops = drops || switches.any(|it| it == Switch::Off);
    drops || rules.min_duration.0 > 0 || limits_depth(rules)
}

/// What to tell the user if the hooks took a large part of the program's `time`: `lost` nanoseconds.
pub(crate) fn warning(
    calls: HookedCalls,
    lost: f64,
    time: Nanos,
    rules: &Rules,
    unpatches: bool,
) -> Option<String> {
    let share = (lost / time.0 as f64).min(1.0);
    let remedy = match unpatches {
        // Those calls are never seen, so they are not judged either.
        _ if calls.passed > calls.timed => {
            "leave out the calls that -F, -N or -D hides with -U or -P, which costs nothing"
        }
        true => "record fewer values and functions",
        // Under a limit of depth, no function that makes calls would be unpatched.
        false if limits_depth(rules) => "record fewer levels, or fewer functions with -P or -U",
        false => "record with --auto-unpatch",
    };
    let victims = match drops_inner_calls(rules, false) {
        true => "the callers of small functions",
        false => "small functions",
    };
    let calls = calls.timed.saturating_add(calls.passed);
    (lost >= NOTICEABLE && share >= DOMINANT_SHARE).then(|| {
        format!(
            "warning: tracing {calls} calls took about {:.0}% of the program's time, so {victims} \
             look slower than they are\n  {remedy}",
            100.0 * share
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_switch_to_off_drops_inner_calls() {
        let drops = |switch| {
            drops_inner_calls(
                &Rules {
                    signals: vec![(libc::SIGUSR1, switch)],
                    ..Rules::default()
                },
                false,
            )
        };
        let switches = [Switch::On, Switch::Off, Switch::Finish];
        assert_eq!(switches.map(drops), [false, true, false]);
    }

    #[test]
    fn only_a_large_share_of_a_noticeable_time_is_warned_of() {
        let warn = |timed, millis: u64| {
            let (calls, time) = (HookedCalls { timed, passed: 0 }, Nanos(millis * 1_000_000));
            warning(calls, 25.0 * timed as f64, time, &Rules::default(), false)
        };
        assert!(warn(4_000_000, 200).unwrap().contains("about 50%"));
        assert_eq!(warn(4_000_000, 500), None);
        assert_eq!(warn(1_000_000, 30), None);
    }
}
