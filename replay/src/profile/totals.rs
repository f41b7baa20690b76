//! Each function's running time, the places where threads blocked, and what tracing added.

use std::cmp::Reverse;

use fntrace_format::{
    Ending, FrameKind, Nanos, SampledFrames, SiteId, Source, Stall, Wait, Weight,
};
use rustc_hash::FxHashMap;

use crate::analysis::{
    Call, Frame, NameId, Origin, Origins, Shares, View, Visitor, fold_on_each_core,
};
use crate::weights::Idle;

/// The slowest call stands out if it ran so many times longer than the mean of the others,
const OUTLIER_FACTOR: u64 = 10;
/// and for a millisecond or more, and for this percentage of all running time.
const OUTLIER_PERCENT: u64 = 1;

/// The times are running times: without waits, and without what tracing added.
#[derive(Clone, Copy, Default)]
pub(super) struct FunctionTime {
    pub(super) self_time: u64,
    pub(super) total: u64,
    pub(super) calls: u64,
    pub(super) is_sampled: bool,
    pub(super) is_estimated: bool,
    /// Of the calls that have no other of the same function around them: how many, and the longest.
    outermost_calls: u64,
    slowest: u64,
    /// How many of its frames are open.
    open: u32,
    /// The waits and hooks inside its outermost frames, and the waits directly inside any. Sampled
    /// ones may be longer than their frames, so they are subtracted only from the sums.
    idle: u64,
    waited_directly: u64,
}

impl FunctionTime {
    /// The running time of the slowest call, if that stands out.
    pub(super) fn outlier(&self, all_running: u64) -> Option<u64> {
        let others = self
            .outermost_calls
            .checked_sub(1)
            .filter(|&count| count > 0)?;
        let mean = self.total.saturating_sub(self.slowest) / others;
        let least = (all_running / 100 * OUTLIER_PERCENT).max(1_000_000);
        (self.slowest >= least.max(mean.saturating_mul(OUTLIER_FACTOR))).then_some(self.slowest)
    }

    fn merge(&mut self, other: &Self) {
        add(&mut self.self_time, other.self_time);
        add(&mut self.total, other.total);
        self.calls += other.calls;
        self.is_estimated |= other.is_estimated;
        self.outermost_calls += other.outermost_calls;
        self.slowest = self.slowest.max(other.slowest);
        add(&mut self.idle, other.idle);
        add(&mut self.waited_directly, other.waited_directly);
    }
}

/// Where a thread blocked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Blocking<'a> {
    /// The innermost function.
    pub(super) name: NameId,
    /// The innermost of the user's, if that is another, and the line that it is at.
    pub(super) caller: Option<(NameId, Option<&'a Source>)>,
}

/// What a sample counts for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Share {
    SelfTime(NameId),
    Total(NameId),
    Hooks,
}

/// Times are in nanoseconds, over all threads.
#[derive(Default)]
pub(super) struct Totals<'a> {
    /// By name.
    pub(super) functions: Vec<FunctionTime>,
    pub(super) running: u64,
    pub(super) blocked: u64,
    pub(super) preempted: u64,
    /// In hooks and stalls.
    pub(super) overhead: u64,
    /// The longest first.
    pub(super) blockings: Vec<(Blocking<'a>, u64)>,
    /// How many samples have found the program's code running.
    pub(super) samples: u64,
}

struct OpenFrame {
    site: SiteId,
    /// The waits and the hooks inside it.
    idle: u64,
    /// What the samples of the program's code inside it stand for.
    sampled: u64,
}

struct Counter<'a, 'o> {
    view: &'a View<'a>,
    origins: &'o Origins<'a>,
    totals: Totals<'a>,
    blockings: FxHashMap<Blocking<'a>, u64>,
    shares: Shares<Share>,
    open: Vec<OpenFrame>,
    /// What the samples in hooks stand for.
    in_hooks: u64,
}

fn add(sum: &mut u64, nanos: u64) {
    *sum = sum.saturating_add(nanos);
}

impl<'a> Counter<'a, '_> {
    fn blocking(&self) -> Option<Blocking<'a>> {
        let view = self.view;
        let calls = self
            .open
            .windows(2)
            .rev()
            .map(|pair| (pair[0].site, pair[1].site));
        let own = calls.filter(|&(site, _)| self.origins.of(site) == Origin::Own);
        let mut own =
            own.map(|(site, callee)| (view.name_index(site), view.call_source_in(site, callee)));
        let innermost = self.open.last()?.site;
        // A static C library passes for the user's code, but has no lines.
        let caller = own.next().map(|first| {
            std::iter::once(first)
                .chain(own.take(8))
                .find(|call| call.1.is_some())
                .unwrap_or(first)
        });
        Some(Blocking {
            name: view.name_index(innermost),
            caller,
        })
    }

    fn join(mut self, other: Self) -> Self {
        let (totals, more) = (&mut self.totals, other.totals);
        (totals.functions.iter_mut().zip(&more.functions)).for_each(|(sum, more)| sum.merge(more));
        add(&mut totals.blocked, more.blocked);
        add(&mut totals.preempted, more.preempted);
        add(&mut totals.overhead, more.overhead);
        totals.samples += more.samples;
        for (place, nanos) in other.blockings {
            add(self.blockings.entry(place).or_default(), nanos);
        }
        self.shares.merge(other.shares);
        add(&mut self.in_hooks, other.in_hooks);
        self
    }

    fn divide_by_samples(&mut self) {
        let functions = &mut self.totals.functions;
        for function in &mut *functions {
            function.self_time = function.self_time.saturating_sub(function.waited_directly);
            function.total = function.total.saturating_sub(function.idle);
        }
        for (owner, share, nanos) in self
            .shares
            .divide(|owner| functions[owner as usize].self_time)
        {
            if let Some(owner) = owner.filter(|_| !matches!(share, Share::Total(_))) {
                let owner = &mut functions[owner as usize];
                owner.self_time = owner.self_time.saturating_sub(nanos);
            }
            match share {
                Share::SelfTime(name) => add(&mut functions[name].self_time, nanos),
                Share::Total(name) => {
                    functions[name].is_sampled = true;
                    add(&mut functions[name].total, nanos);
                }
                Share::Hooks => {}
            }
        }
    }
}

impl Visitor for Counter<'_, '_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        self.totals.functions[self.view.name_index(frame.site)].open += 1;
        self.open.push(OpenFrame {
            site: frame.site,
            idle: 0,
            sampled: 0,
        });
    }

    fn close(&mut self, call: &Call) {
        let Some(frame) = self.open.pop() else {
            return;
        };
        let function = &mut self.totals.functions[self.view.name_index(frame.site)];
        let is_call = call.frame.reopened.is_none();
        function.is_estimated |= call.ending == Some(Ending::Estimated);
        function.calls += u64::from(is_call);
        add(&mut function.self_time, call.self_time());
        function.open -= 1;
        if function.open == 0 {
            add(&mut function.total, call.duration);
            add(&mut function.idle, frame.idle);
            function.outermost_calls += u64::from(is_call);
            // The thread may have been off the processor unseen, as when a hypervisor took it.
            let running = call.duration.saturating_sub(frame.idle);
            let is_sure = match self.view.is_sampled() {
                true => frame.sampled >= running / 2,
                false => self.view.shows(Wait::Preempted),
            };
            if is_call && is_sure {
                function.slowest = function.slowest.max(running);
            }
        }
        if let Some(caller) = self.open.last_mut() {
            add(&mut caller.idle, frame.idle);
            add(&mut caller.sampled, frame.sampled);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _: Stall, _: usize) {
        add(&mut self.totals.overhead, to.0 - from.0);
    }

    fn weight(&mut self, weight: Weight, _: Nanos, _: usize) {
        let (idle, nanos) = (Idle::of(weight), weight.amount);
        match idle {
            Idle::Blocked | Idle::Awaiting => {
                add(&mut self.totals.blocked, nanos);
                if let Some(place) = self.blocking() {
                    add(self.blockings.entry(place).or_default(), nanos);
                }
            }
            Idle::Preempted => add(&mut self.totals.preempted, nanos),
            Idle::InHooks => add(&mut self.in_hooks, nanos),
        }
        if let Some(frame) = self.open.last_mut() {
            add(&mut frame.idle, nanos);
            // Hooks get their part of the self time when the samples divide it.
            if idle != Idle::InHooks {
                add(
                    &mut self.totals.functions[self.view.name_index(frame.site)].waited_directly,
                    nanos,
                );
            }
        }
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, _: &[Frame]) {
        let view = self.view;
        let owner = (self.open.last()).map(|frame| view.name_index(frame.site) as u32);
        if (sample.frames.first()).is_some_and(|&site| view.kind(site) == FrameKind::Hooks) {
            return self.shares.add(owner, sample.time, [Share::Hooks]);
        }
        self.totals.samples += 1;
        if let Some(frame) = self.open.last_mut() {
            add(&mut frame.sampled, sample.time.0);
        }
        let is_open = |name: NameId| self.totals.functions[name].open > 0;
        let (innermost, added) = view.sampled_names(sample, is_open);
        let keys = (added.into_iter().map(Share::Total)).chain(innermost.map(Share::SelfTime));
        self.shares.add(owner, sample.time, keys);
    }
}

impl<'a> Totals<'a> {
    pub(super) fn new(view: &'a View<'a>, origins: &Origins<'a>) -> Self {
        let empty = || Counter {
            view,
            origins,
            totals: Self {
                functions: vec![FunctionTime::default(); view.names().len()],
                ..Self::default()
            },
            blockings: FxHashMap::default(),
            shares: Shares::default(),
            open: Vec::new(),
            in_hooks: 0,
        };
        let read = |counter, thread| view.weigh_idle(thread, counter).finish();
        let mut counter = fold_on_each_core(view.threads(), empty, read, Counter::join);
        counter.divide_by_samples();
        let mut totals = counter.totals;
        for function in &mut totals.functions {
            function.total = function.total.max(function.self_time);
            add(&mut totals.running, function.self_time);
        }
        // The measured cost is that of hooks in the cache. Samples see the true cost, if there are enough.
        let calls: u64 = totals.functions.iter().map(|function| function.calls).sum();
        let least = (view.metadata().overhead).map_or(0.0, |cost| calls as f64 * cost.nanos());
        add(&mut totals.overhead, counter.in_hooks.max(least as u64));
        totals.blockings = Vec::from_iter(counter.blockings);
        (totals.blockings).sort_by_key(|(place, nanos)| (Reverse(*nanos), place.name));
        totals
    }
}
