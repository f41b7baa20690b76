//! Finds the functions that are so tiny and so hot that tracing them is not worth its cost.
//!
//! It reads the records a second time, with a rough stack of its own, so that the drain's everyday
//! loop knows nothing of it. A call that it pairs wrongly only spoils an average.

use fntrace_drain::{Batch, Cost, RawEvent};

/// A function is hot with this many calls in one window.
const HOT_CALLS: u64 = 1000;
/// A function is tiny if its mean self time is less than this many times the hooks' cost.
const TINY: i64 = 4;
/// A function is small up to this many times the cost.
const SMALL: i64 = 16;
/// A small function is judged only after this many calls.
const PROOF_CALLS: u64 = 8000;
/// A small function with this percentage of the time is a hot spot, which the user wants to see.
const HOT_SPOT_PERCENT: i64 = 1;
/// With samples, a function stays whose calls take this many times the cost, with all inside them.
/// A sample copies only the top of the stack, and the calls inside would lose their place.
const SHORT: i64 = 100;
/// A large program spreads its calls over thousands of functions, none of which is hot. With samples
/// to take their place, this many calls in a window are enough while the hooks of the functions that
/// stay cost more than this percentage of the time.
const WARM_CALLS: u64 = 50;
const BUDGET_PERCENT: i64 = 5;
/// A time counts up to this many times the cost. The rest is taken for a wait or a pre-emption.
const LONGEST_WORK: i64 = 2048;
/// How many calls to count between two verdicts.
const CALLS_PER_ROUND: u64 = 1 << 14;
/// A chain of tail calls can grow for ever.
const MAX_DEPTH: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Verdict {
    #[default]
    Traced,
    /// Something depends on its calls.
    Needed,
    Chosen,
}

/// Times are in ticks, and are sums over the whole recording: a verdict is final, so one spell of
/// quick calls must not decide it.
#[derive(Clone, Copy, Default)]
struct FunctionStats {
    /// With the calls that have not returned, and those after it was chosen.
    ever: u64,
    verdict: Verdict,
    calls: u64,
    /// The calls in the present window.
    recent: u64,
    total: i64,
    /// Without the hooks' cost, and with the time of the chosen functions that it calls.
    own: i64,
    /// `CallStatistics::work` at its first call.
    since: i64,
}

/// The calls from one site.
#[derive(Clone, Copy, Default)]
struct Edge {
    function: u32,
    /// The latest caller, or 0.
    caller: u32,
    calls: u64,
}

struct Frame {
    stack: u64,
    start: u64,
    /// The part of its time that is not its own.
    foreign: i64,
    function: u32,
    site: u32,
    /// The nearest function around it that is not chosen, or 0.
    caller: u32,
    /// The `caller` of the calls that this one makes.
    charged_to: u32,
}

/// One thread's open calls.
#[derive(Default)]
pub(super) struct RoughStack {
    frames: Vec<Frame>,
    last: u64,
    stalled: u64,
}

pub(super) struct CallStatistics {
    /// The hooks' cost, as in [`Cost`].
    inside: i64,
    outside: i64,
    has_samples: bool,
    /// By the runtime's number.
    functions: Vec<FunctionStats>,
    /// The numbers of those that have returned in this window.
    active: Vec<u32>,
    /// By site.
    edges: Vec<Edge>,
    /// The time that all threads have spent on the program's own work.
    work: i64,
    /// `work` when the window began.
    work_before: i64,
    /// Whether the last window was over [`BUDGET_PERCENT`].
    is_over_budget: bool,
    unjudged: u64,
}

#[inline(always)]
fn grown<T: Default + Clone>(list: &mut Vec<T>, index: u32) -> &mut T {
    if list.len() <= index as usize {
        std::hint::cold_path();
        list.resize(index as usize + 1, T::default());
    }
    &mut list[index as usize]
}

impl CallStatistics {
    pub(super) fn new(cost: Cost, has_samples: bool) -> Self {
        Self {
            inside: cost.inside.round() as i64,
            outside: cost.outside.round() as i64,
            has_samples,
            functions: vec![FunctionStats::default()],
            active: Vec::new(),
            edges: Vec::new(),
            work: 0,
            work_before: 0,
            is_over_budget: false,
            unjudged: 0,
        }
    }

    #[inline(always)]
    fn whole_cost(&self) -> i64 {
        self.inside + self.outside
    }

    /// Takes in a thread's next records.
    pub(super) fn count(&mut self, thread: &mut RoughStack, batch: Batch) {
        batch.for_each(
            #[inline(always)]
            |event, time, address| {
                let time = time.0.wrapping_sub(thread.stalled);
                match event {
                    RawEvent::Exit => self.exit(thread, address, time),
                    RawEvent::Enter {
                        function,
                        site,
                        is_tail_call,
                    } => {
                        // A tail call shares its return address with the frame before it.
                        let dead_below = address + u64::from(!is_tail_call);
                        while (thread.frames.pop_if(|top| top.stack < dead_below)).is_some() {}
                        self.enter(thread, (function, site.0), address, time);
                    }
                    RawEvent::Stall(ticks) => thread.stalled = thread.stalled.wrapping_add(ticks),
                }
            },
        );
    }

    #[inline(always)]
    fn capped(&self, ticks: i64) -> i64 {
        let most = LONGEST_WORK * self.whole_cost();
        ticks.min(most).max(-most)
    }

    #[inline(always)]
    fn advance(&mut self, thread: &mut RoughStack, time: u64) {
        let passed = time.saturating_sub(std::mem::replace(&mut thread.last, time));
        self.work += self.capped(passed as i64);
    }

    #[inline(always)]
    fn enter(
        &mut self,
        thread: &mut RoughStack,
        (function, site): (u32, u32),
        stack: u64,
        time: u64,
    ) {
        self.advance(thread, time);
        self.work -= self.whole_cost();
        self.unjudged += 1;
        let stats = grown(&mut self.functions, function);
        stats.ever += 1;
        let caller = thread.frames.last().map_or(0, |top| top.charged_to);
        let charged_to = match stats.verdict {
            Verdict::Chosen => caller,
            _ => function,
        };
        if thread.frames.len() == MAX_DEPTH {
            thread.frames.clear();
        }
        thread.frames.push(Frame {
            stack,
            start: time,
            foreign: self.inside,
            function,
            site,
            caller,
            charged_to,
        });
    }

    #[inline(always)]
    fn exit(&mut self, thread: &mut RoughStack, stack: u64, time: u64) {
        self.advance(thread, time);
        while let [outer @ .., frame] = &mut thread.frames[..]
            && frame.stack <= stack
        {
            if frame.stack == stack {
                let lost = self.add(frame, time.saturating_sub(frame.start) as i64);
                if let Some(parent) = outer.last_mut() {
                    parent.foreign = parent.foreign.wrapping_add(lost).wrapping_add(self.outside);
                }
            }
            thread.frames.truncate(thread.frames.len() - 1);
        }
    }

    /// Counts a call that has returned. Returns how much of its time is not its caller's own.
    #[inline(always)]
    fn add(&mut self, frame: &Frame, duration: i64) -> i64 {
        let total = self.capped(duration);
        let own = self.capped(duration.wrapping_sub(frame.foreign));
        let stats = &mut self.functions[frame.function as usize];
        if stats.verdict == Verdict::Chosen {
            return frame.foreign;
        }
        if stats.recent == 0 {
            std::hint::cold_path();
            self.active.push(frame.function);
            if stats.calls == 0 {
                stats.since = self.work - total;
            }
        }
        (stats.calls, stats.recent) = (stats.calls + 1, stats.recent + 1);
        (stats.total, stats.own) = (stats.total + total, stats.own + own);
        let edge = grown(&mut self.edges, frame.site);
        (edge.function, edge.caller) = (frame.function, frame.caller);
        edge.calls += 1;
        duration
    }

    /// Whether enough has been counted for another verdict.
    pub(super) fn is_due(&self) -> bool {
        self.unjudged >= CALLS_PER_ROUND
    }

    fn is_tiny_and_hot(&self, function: u32) -> bool {
        let stats = &self.functions[function as usize];
        let cost = self.whole_cost() * stats.calls as i64;
        let is_minor = stats.own < SMALL * cost
            && stats.calls >= PROOF_CALLS
            && stats.own < (self.work - stats.since) / 100 * HOT_SPOT_PERCENT;
        let is_hot = stats.recent >= HOT_CALLS && (stats.own < TINY * cost || is_minor);
        stats.verdict == Verdict::Traced
            && (is_hot || (self.is_over_budget && stats.recent >= WARM_CALLS))
            && (!self.has_samples || stats.total < SHORT * cost)
    }

    /// Gives the functions to unpatch. Each is given once at most.
    ///
    /// The time of one that goes becomes its callers' own, which may make a hot spot of a caller.
    /// So the shortest are judged first.
    pub(super) fn choose(&mut self, is_dispensable: impl Fn(u32) -> bool) -> Vec<u32> {
        self.unjudged = 0;
        let mut chosen = self.active.clone();
        chosen.retain(|&function| self.is_tiny_and_hot(function));
        if chosen.is_empty() {
            return chosen;
        }
        chosen.sort_by_key(|&function| {
            let stats = &self.functions[function as usize];
            stats.total / stats.calls as i64
        });
        let mut edges = Vec::from_iter(self.edges.iter().copied().filter(|edge| edge.calls > 0));
        edges.sort_unstable_by_key(|edge| edge.function);
        chosen.retain(|&function| {
            if !self.is_tiny_and_hot(function) {
                return false;
            }
            let stats = &mut self.functions[function as usize];
            if !is_dispensable(function) {
                stats.verdict = Verdict::Needed;
                return false;
            }
            stats.verdict = Verdict::Chosen;
            let mean = stats.own / stats.calls as i64;
            let first = edges.partition_point(|edge| edge.function < function);
            let later = edges[first..].iter();
            for edge in later.take_while(|edge| edge.function == function) {
                self.functions[edge.caller as usize].own += mean * edge.calls as i64;
            }
            true
        });
        chosen
    }

    /// Begins another window.
    pub(super) fn start_window(&mut self) {
        let mut calls = 0;
        for function in self.active.drain(..) {
            let stats = &mut self.functions[function as usize];
            calls += i64::from(stats.verdict == Verdict::Traced)
                * std::mem::take(&mut stats.recent) as i64;
        }
        let work = self.work - std::mem::replace(&mut self.work_before, self.work);
        // A window in which the program hardly ran says nothing.
        self.is_over_budget = self.has_samples
            && calls >= CALLS_PER_ROUND as i64
            && calls * self.whole_cost() > work / 100 * BUDGET_PERCENT;
    }

    /// How often a function has been called since the recording began.
    pub(super) fn calls_of(&self, function: u32) -> u64 {
        (self.functions.get(function as usize)).map_or(0, |stats| stats.ever)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COST: Cost = Cost {
        inside: 10.0,
        outside: 15.0,
    };

    /// A function's number, the ticks of its own work, and the calls that it makes.
    struct Work(u32, u64, &'static [Work]);

    fn run(
        work: &Work,
        stack: u64,
        time: &mut u64,
        statistics: &mut CallStatistics,
        thread: &mut RoughStack,
    ) {
        *time += COST.outside as u64;
        statistics.enter(thread, (work.0, work.0), stack, *time);
        *time += COST.inside as u64 + work.1;
        for inner in work.2 {
            run(inner, stack - 16, time, statistics, thread);
        }
        statistics.exit(thread, stack, *time);
    }

    fn chosen(rounds: u64, round: &[Work], needed: u32) -> Vec<u32> {
        chosen_with(false, rounds, round, needed)
    }

    fn chosen_with(has_samples: bool, rounds: u64, round: &[Work], needed: u32) -> Vec<u32> {
        let (mut statistics, mut thread, mut time) = (
            CallStatistics::new(COST, has_samples),
            RoughStack::default(),
            0,
        );
        for work in (0..rounds).flat_map(|_| round) {
            run(work, 1 << 20, &mut time, &mut statistics, &mut thread);
        }
        let chosen = statistics.choose(|function| function != needed);
        assert!(statistics.choose(|_| true).is_empty());
        chosen
    }

    #[test]
    fn only_what_is_tiny_and_hot_and_not_needed_is_chosen() {
        let round = [Work(1, 5, &[]), Work(2, 40_000, &[]), Work(3, 300, &[])];
        assert_eq!(chosen(PROOF_CALLS, &round, 0), [1, 3]);
        assert_eq!(chosen(PROOF_CALLS, &round, 1), [3]);
        assert_eq!(chosen(HOT_CALLS, &round, 0), [1]);
        assert!(chosen(HOT_CALLS - 1, &round, 0).is_empty());
    }

    #[test]
    fn a_hot_spot_stays_though_it_is_small() {
        let round = [Work(1, 5, &[]), Work(2, 20_000, &[]), Work(3, 300, &[])];
        assert_eq!(chosen(PROOF_CALLS, &round, 0), [1]);
    }

    #[test]
    fn with_samples_a_thin_wrapper_around_heavy_work_stays() {
        let round = [Work(1, 5, &[Work(2, 40_000, &[])]), Work(3, 5, &[])];
        assert_eq!(chosen(HOT_CALLS, &round, 0), [3, 1]);
        assert_eq!(chosen_with(true, HOT_CALLS, &round, 0), [3]);
    }

    #[test]
    fn with_samples_short_functions_go_while_their_hooks_cost_too_much() {
        let in_second_window = |has_samples, own: u64| {
            let (mut statistics, mut thread, mut time) = (
                CallStatistics::new(COST, has_samples),
                RoughStack::default(),
                0,
            );
            let mut window = |rounds| {
                statistics.start_window();
                for function in (0..rounds).flat_map(|_| 1..=40) {
                    run(
                        &Work(function, own, &[]),
                        1 << 20,
                        &mut time,
                        &mut statistics,
                        &mut thread,
                    );
                }
                statistics.choose(|_| true).len()
            };
            assert_eq!(window(HOT_CALLS / 2), 0);
            window(WARM_CALLS)
        };
        let cost = (COST.inside + COST.outside) as u64;
        assert_eq!(in_second_window(true, 10 * cost), 40);
        assert_eq!(in_second_window(true, 30 * cost), 0);
        assert_eq!(in_second_window(false, 10 * cost), 0);
    }

    #[test]
    fn a_caller_stays_if_its_tiny_callees_add_up() {
        const CALLEES: &[Work] = &[Work(2, 60, &[]), Work(3, 70, &[]), Work(4, 80, &[])];
        assert_eq!(chosen(HOT_CALLS, &[Work(1, 1, CALLEES)], 0), [2, 3, 4]);
        assert_eq!(chosen(HOT_CALLS, &[Work(1, 1, &CALLEES[..1])], 0), [2, 1]);
    }
}
