//! Each function's running time, the places where threads blocked, and what tracing added.

use std::cmp::Reverse;

use fntrace_format::{Ending, FrameKind, Nanos, SampledFrames, SiteId, Source, Stall, Wait};
use rustc_hash::FxHashMap;

use crate::analysis::{
    Call, Frame, NameId, Origin, Origins, Shares, TimeRange, View, Visitor, fold_on_each_core,
};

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
    /// The hooks and the waits that samples have found inside its outermost frames.
    sampled_idle: u64,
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
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.total = self.total.saturating_add(other.total);
        self.calls += other.calls;
        self.is_estimated |= other.is_estimated;
        self.outermost_calls += other.outermost_calls;
        self.slowest = self.slowest.max(other.slowest);
        self.sampled_idle = self.sampled_idle.saturating_add(other.sampled_idle);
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
enum Share<'a> {
    SelfTime(NameId),
    Total(NameId),
    Blocked(Option<Blocking<'a>>),
    Preempted,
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
    /// From the start of the recording to its end, without `setup`.
    pub(super) wall: u64,
    /// What it took to start and patch the program.
    pub(super) setup: u64,
}

struct OpenFrame {
    site: SiteId,
    /// The waits that were recorded inside it.
    waited: u64,
    /// What the samples inside it stand for: those of the program's code, and all others.
    sampled_running: u64,
    sampled_idle: u64,
}

struct Counter<'a, 'o> {
    view: &'a View<'a>,
    origins: &'o Origins<'a>,
    totals: Totals<'a>,
    blockings: FxHashMap<Blocking<'a>, u64>,
    shares: Shares<Share<'a>>,
    open: Vec<OpenFrame>,
    /// What the samples in hooks stand for.
    in_hooks: u64,
    /// When the first frame opened, and what the samples before it stand for.
    first_frame: Option<Nanos>,
    sampled_before: u64,
}

impl<'a> Counter<'a, '_> {
    fn blocking(&self) -> Option<Blocking<'a>> {
        let (view, open) = (self.view, &self.open);
        let own = (open.iter()).rposition(|frame| self.origins.of(frame.site) == Origin::Own);
        let caller = own.and_then(|index| {
            let (site, callee) = (open[index].site, open.get(index + 1)?.site);
            Some((view.name_index(site), view.call_source_in(site, callee)))
        });
        let name = view.name_index(open.last()?.site);
        Some(Blocking { name, caller })
    }

    fn add_blocked(&mut self, place: Option<Blocking<'a>>, nanos: u64) {
        self.totals.blocked = self.totals.blocked.saturating_add(nanos);
        if let Some(sum) = place.map(|place| self.blockings.entry(place).or_default()) {
            *sum = sum.saturating_add(nanos);
        }
    }

    fn join(mut self, other: Self) -> Self {
        let (totals, more) = (&mut self.totals, other.totals);
        (totals.functions.iter_mut().zip(&more.functions)).for_each(|(sum, more)| sum.merge(more));
        totals.preempted = totals.preempted.saturating_add(more.preempted);
        totals.overhead = totals.overhead.saturating_add(more.overhead);
        self.add_blocked(None, more.blocked);
        for (place, nanos) in other.blockings {
            let sum = self.blockings.entry(place).or_default();
            *sum = sum.saturating_add(nanos);
        }
        self.shares.merge(other.shares);
        self.in_hooks = self.in_hooks.saturating_add(other.in_hooks);
        if other
            .first_frame
            .is_some_and(|time| self.first_frame.is_none_or(|own| time < own))
        {
            (self.first_frame, self.sampled_before) = (other.first_frame, other.sampled_before);
        }
        self
    }

    fn divide_by_samples(&mut self) {
        let parts = (self.shares).divide(|owner| self.totals.functions[owner as usize].self_time);
        for (owner, share, nanos) in parts {
            let functions = &mut self.totals.functions;
            if let Some(owner) = owner.filter(|_| !matches!(share, Share::Total(_))) {
                let owner = &mut functions[owner as usize];
                owner.self_time = owner.self_time.saturating_sub(nanos);
            }
            let sum = match share {
                Share::SelfTime(name) => &mut functions[name].self_time,
                Share::Total(name) => {
                    functions[name].is_sampled = true;
                    &mut functions[name].total
                }
                Share::Preempted => &mut self.totals.preempted,
                Share::Blocked(place) => {
                    self.add_blocked(place, nanos);
                    continue;
                }
                // `in_hooks` has these at the time that they stand for, which even few samples give truly.
                Share::Hooks => continue,
            };
            *sum = sum.saturating_add(nanos);
        }
    }
}

impl Visitor for Counter<'_, '_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        self.first_frame = Some(
            self.first_frame
                .map_or(frame.start, |first| first.min(frame.start)),
        );
        self.totals.functions[self.view.name_index(frame.site)].open += 1;
        self.open.push(OpenFrame {
            site: frame.site,
            waited: 0,
            sampled_running: 0,
            sampled_idle: 0,
        });
    }

    fn close(&mut self, call: &Call) {
        let Some(mut frame) = self.open.pop() else {
            return;
        };
        let function = &mut self.totals.functions[self.view.name_index(frame.site)];
        function.open -= 1;
        if let Some(wait) = self.view.kind(frame.site).wait() {
            frame.waited = call.duration;
            match wait {
                Wait::Blocked => self.add_blocked(self.blocking(), call.duration),
                Wait::Preempted => {
                    self.totals.preempted = self.totals.preempted.saturating_add(call.duration)
                }
            }
        } else {
            let is_call = call.frame.reopened.is_none();
            function.is_estimated |= call.ending == Some(Ending::Estimated);
            function.calls += u64::from(is_call);
            function.self_time = function.self_time.saturating_add(call.self_time());
            if function.open == 0 {
                let running = call.duration.saturating_sub(frame.waited);
                function.total = function.total.saturating_add(running);
                function.sampled_idle = function.sampled_idle.saturating_add(frame.sampled_idle);
                function.outermost_calls += u64::from(is_call);
                // The thread may have been off the processor unseen, as when a hypervisor took it.
                let running = running.saturating_sub(frame.sampled_idle);
                let is_sure = match self.view.is_sampled() {
                    true => frame.sampled_running >= running / 2,
                    false => self.view.shows(Wait::Preempted),
                };
                function.slowest =
                    function
                        .slowest
                        .max(if is_call && is_sure { running } else { 0 });
            }
        }
        if let Some(caller) = self.open.last_mut() {
            caller.waited = caller.waited.saturating_add(frame.waited);
            caller.sampled_running = caller.sampled_running.saturating_add(frame.sampled_running);
            caller.sampled_idle = caller.sampled_idle.saturating_add(frame.sampled_idle);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _: Stall, _: usize) {
        self.totals.overhead = self.totals.overhead.saturating_add(to.0 - from.0);
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, _: &[Frame]) {
        let (view, nanos) = (self.view, sample.time.0);
        let idle = match sample.frames.first().map(|&site| view.kind(site)) {
            Some(FrameKind::Wait(Wait::Blocked)) => Some(Share::Blocked(self.blocking())),
            Some(FrameKind::Wait(Wait::Preempted)) => Some(Share::Preempted),
            Some(FrameKind::Hooks) => Some(Share::Hooks),
            _ => None,
        };
        if idle == Some(Share::Hooks) {
            self.in_hooks = self.in_hooks.saturating_add(nanos);
        }
        if self.first_frame.is_none() {
            self.sampled_before = self.sampled_before.saturating_add(nanos);
        }
        let owner = self.open.last_mut().map(|frame| {
            let sum = match idle {
                Some(_) => &mut frame.sampled_idle,
                None => &mut frame.sampled_running,
            };
            *sum = sum.saturating_add(nanos);
            view.name_index(frame.site) as u32
        });
        if idle.is_some() {
            return self.shares.add(owner, sample.time, idle);
        }
        let is_open = |name: NameId| self.totals.functions[name].open > 0;
        let (innermost, others) = view.sampled_names(sample, is_open);
        let keys = (innermost.map(Share::SelfTime).into_iter())
            .chain(others.into_iter().map(Share::Total));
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
            first_frame: None,
            sampled_before: 0,
        };
        let read = |counter, thread| view.walk(thread, counter).finish();
        let mut counter = fold_on_each_core(view.threads(), empty, read, Counter::join);
        counter.divide_by_samples();
        let mut totals = counter.totals;
        for function in &mut totals.functions {
            let total = function.total.saturating_sub(function.sampled_idle);
            function.total = total.max(function.self_time);
            totals.running = totals.running.saturating_add(function.self_time);
        }
        // The measured cost is that of hooks in the cache. Samples see the true cost, if there are enough.
        let calls: u64 = totals.functions.iter().map(|function| function.calls).sum();
        let least = (view.metadata().overhead).map_or(0.0, |cost| calls as f64 * cost.nanos());
        totals.overhead = (totals.overhead).saturating_add(counter.in_hooks.max(least as u64));
        totals.blockings = Vec::from_iter(counter.blockings);
        (totals.blockings).sort_by_key(|(place, nanos)| (Reverse(*nanos), place.name));
        let (span, metadata) = (view.span(), view.metadata());
        let is_whole = view.range == TimeRange::ALL && view.options.tids.is_empty();
        let session = metadata
            .session
            .as_ref()
            .filter(|_| is_whole && metadata.dropped.is_none());
        let first = counter
            .first_frame
            .filter(|_| session.is_some() && view.options.rules.is_empty());
        let start = first.map_or(span.start.0, |first| {
            first.0.saturating_sub(counter.sampled_before)
        });
        let end = (metadata.end.as_ref().filter(|_| is_whole)).map_or(span.end, |end| end.time);
        totals.wall = end.0.saturating_sub(start);
        totals.setup = session.map_or(0, |session| start.saturating_sub(session.started.0));
        totals
    }
}
