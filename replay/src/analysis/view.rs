//! [`View`]: a trace together with the options that every view of it shares.
//!
//! With `--async` the trace has an async task in the place of each thread, and views treat it as one.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use fntrace_filter::Policy;
use fntrace_format::{
    Ending, FrameKind, Function, Metadata, Nanos, Reopened, SampledFrames, SiteId, Source, Thread,
    ThreadEvents, ThreadId, Trace, Wait,
};
use fntrace_values::Signature;
use rayon::prelude::*;

use super::compensation::Costs;
use super::escape::escape;
use super::located::Chains;
use super::names::{NameId, Names, shown_source};
use super::options::Options;
use super::time_range::TimeRange;
use crate::analysis::filter_policy;
use crate::heap::Heap;
use crate::weights::Unit;

/// A trace, ready to be shown.
pub struct View<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) options: Options,
    pub(crate) names: Names<'a>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) range: TimeRange,
    /// The time of the trace's first event.
    pub(crate) origin: Nanos,
    pub(crate) bytes_read: AtomicU64,
    /// The kinds of wait that were recorded.
    pub(crate) waits: Vec<Wait>,
    /// Set once a weighed walk has met a place where context switches were lost.
    pub(crate) has_lost_waits: AtomicBool,
    pub(crate) heap: OnceLock<Heap>,
    /// Set if durations are compensated.
    pub(crate) costs: Option<Costs>,
    /// Set if there are inlined or sampled frames to show.
    pub(crate) chains: Option<Chains<'a>>,
    pub(crate) complete: bool,
}

impl<'a> View<'a> {
    /// Demangles the trace's names and applies the rules to them. With a `trace_on`, `trace_off` or
    /// `finish` trigger it reads the whole trace, to learn when they act.
    pub fn new(trace: &'a Trace, options: Options) -> Self {
        let mut view = Self {
            trace,
            names: Names::new(trace.metadata(), options.demangle, options.srcline),
            policy: Arc::new(filter_policy::policy(trace.metadata(), &options)),
            costs: (options.compensate.then(|| Costs::new(trace.metadata()))).flatten(),
            chains: Chains::new(trace.metadata()),
            options,
            range: TimeRange::ALL,
            origin: TimeRange::of_events(trace).map_or(Nanos(0), |all| all.start),
            bytes_read: AtomicU64::new(0),
            waits: filter_policy::recorded_waits(trace.metadata()),
            has_lost_waits: AtomicBool::new(false),
            heap: OnceLock::new(),
            complete: trace.is_complete(),
        };
        let rules = &view.options.rules.functions;
        if rules.iter().any(|rule| rule.actions().switch.is_some()) {
            let threads: Vec<_> = trace.threads().collect();
            (threads.into_par_iter()).for_each(|thread| view.walk(thread, ()).finish());
            *view.bytes_read.get_mut() = 0;
        }
        view.range = view.options.range.resolve(view.origin);
        if let Some(time) = view.policy.switches().finished() {
            view.range.end = view.range.end.min(Nanos(time));
        }
        view
    }

    /// The time of the trace's first event, from which elapsed times count.
    pub fn origin(&self) -> Nanos {
        self.origin
    }

    /// From the first event that can be shown to the last, as far as the chunks' headers tell.
    pub fn span(&self) -> TimeRange {
        let spans = || self.threads().filter_map(|thread| self.trace.span(thread));
        let first = spans().map(|(first, _)| first).min().unwrap_or_default();
        let last = spans().map(|(_, last)| last).max().unwrap_or_default();
        let start = first.max(self.range.start);
        TimeRange {
            start,
            end: last.min(self.range.end).max(start),
        }
    }

    /// Shows only what lies in `range` as well as in the range of the options.
    pub fn within(mut self, range: TimeRange) -> Self {
        self.range = self.range.intersection(range);
        self
    }

    /// What the view was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Everything but the events.
    pub fn metadata(&self) -> &'a Metadata {
        self.trace.metadata()
    }

    /// The threads that are shown, in order of id.
    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        let tids = &self.options.tids;
        let is_chosen = |id| {
            self.thread(id)
                .is_some_and(|thread| tids.contains(&thread.tid))
        };
        (self.trace.threads()).filter(move |&id| tids.is_empty() || is_chosen(id))
    }

    /// What the amounts in its call trees are.
    pub fn unit(&self) -> Unit {
        let measure = self.options.weight;
        measure.map_or(Unit::Nanos, |measure| measure.unit)
    }

    /// What a site's frames stand for.
    #[inline]
    pub fn kind(&self, site: SiteId) -> FrameKind {
        self.names.kind(site)
    }

    /// Whether the view has async tasks in place of threads.
    pub(crate) fn has_async_tasks(&self) -> bool {
        self.metadata().has_async_tasks
    }

    /// Whether such waits were recorded, and the options don't hide them.
    pub fn shows(&self, wait: Wait) -> bool {
        self.has_recorded(wait) && !self.options.hides(wait)
    }

    pub(crate) fn has_recorded(&self, wait: Wait) -> bool {
        self.waits.contains(&wait)
    }

    /// Whether a thread must be read from its first event for any of its frames to be right.
    pub(crate) fn needs_history(&self) -> bool {
        self.costs.is_some() || self.options.rules.needs_history()
    }

    /// Reads the whole trace the first time, if allocations were recorded.
    pub fn heap(&self) -> &Heap {
        self.heap.get_or_init(|| Heap::new(self.trace))
    }

    /// A thread's events from `start` on, or from earlier if the rules need that.
    pub(crate) fn events(&self, thread: ThreadId, start: Nanos) -> ThreadEvents<'a> {
        match self.needs_history() {
            true => self.trace.events(thread),
            false => self.trace.events_from(thread, start),
        }
    }

    /// How many bytes of events the walks of this view have got through. Any thread may ask.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// What [`bytes_read`](Self::bytes_read) grows by when each thread is walked once.
    pub fn bytes_total(&self) -> u64 {
        let size = |thread| self.events(thread, self.range.start).bytes_left();
        self.threads().map(size).sum()
    }

    /// The name of a site's function: demangled, and safe to print. `?` if its record is lost.
    #[inline]
    pub fn name(&self, site: SiteId) -> &str {
        self.name_at(self.name_index(site))
    }

    /// Where a site's name is in [`names`](Self::names). Functions that are spelt alike share it,
    /// unless [`Options::srcline`] separates them.
    #[inline]
    pub fn name_index(&self, site: SiteId) -> NameId {
        self.names.index(site)
    }

    /// The name at a [`name_index`](Self::name_index).
    #[inline]
    pub fn name_at(&self, name: NameId) -> &str {
        &self.names.all()[name].text
    }

    /// The name at a [`name_index`](Self::name_index), marked if it is that of an inlined function.
    pub fn label_at(&self, name: NameId) -> &str {
        self.names.all()[name].label()
    }

    /// Whether the name is that of an inlined function. The same function where it is called has another.
    pub fn is_inlined(&self, name: NameId) -> bool {
        self.names.all()[name].is_inlined()
    }

    /// Whether inlined functions are shown, if there are any.
    pub(crate) fn is_located(&self) -> bool {
        !self.metadata().located_sites.of_activities.is_empty()
    }

    /// Whether samples divide self times.
    pub fn is_sampled(&self) -> bool {
        self.is_located() && self.metadata().sampling.is_some()
    }

    /// Whether waits are known from samples, and have no frames.
    pub fn has_sampled_waits(&self) -> bool {
        (self.metadata().sampling).is_some_and(|sampling| sampling.has_waits)
    }

    /// The name whose self time a sample is, unless that is the innermost open frame's. Also each
    /// name that the sample adds to the stack, once, for their totals.
    pub(crate) fn sampled_names(
        &self,
        sample: &SampledFrames,
        is_open: impl Fn(NameId) -> bool,
    ) -> (Option<NameId>, Vec<NameId>) {
        let mut names = Vec::from_iter(sample.frames.iter().map(|&site| self.name_index(site)));
        let innermost = names.last().copied();
        names.retain(|&name| !is_open(name));
        names.sort_unstable();
        names.dedup();
        (innermost, names)
    }

    /// Every name, by its index.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.all().iter().map(|name| name.text.as_str())
    }

    /// Whether a function with the name at this [`name_index`](Self::name_index) was unpatched while
    /// recording, so that its count and its times lack the later calls.
    pub fn is_partial(&self, name: NameId) -> bool {
        let found = self.names.all().get(name);
        found.is_some_and(|found| found.is_partial)
    }

    /// A site's function, unless its record is lost.
    pub fn function(&self, site: SiteId) -> Option<&'a Function> {
        self.names.function(site)
    }

    /// Where a site's function is defined, unless others have been merged with it.
    pub fn source(&self, site: SiteId) -> Option<&'a Source> {
        shown_source(self.function(site)?)
    }

    /// The line that a site's calls come from. That of a tail call is not known.
    pub fn call_source(&self, site: SiteId) -> Option<&'a Source> {
        let is_located = self.kind(site).is_located();
        let site = self.metadata().sites.get(&site)?;
        (site.source.as_ref()).filter(|_| !site.tail_call && !is_located)
    }

    /// The line at which the function of the site `caller` leads to a site's calls. It is not known
    /// if untraced calls lie between the two, or if `caller` has made a tail call.
    pub(crate) fn call_source_in(&self, caller: SiteId, site: SiteId) -> Option<&'a Source> {
        if self.kind(caller).is_located() {
            return self.located_line(caller);
        } else if self.kind(site).is_located() {
            return self.chains.as_ref()?.line_in(caller, site);
        }
        let (site, function) = (self.metadata().sites.get(&site)?, self.function(caller)?);
        let (module, address) = site.caller.filter(|_| function.merged.is_empty())?;
        let is_inside =
            function.holds_return_address(address) || site.part_of == Some(function.address);
        let is_its_own = function.kind.module() == Some(module) && is_inside;
        site.source.as_ref().filter(|_| is_its_own)
    }

    /// The line that a frame is at, if it is known from a location.
    pub(crate) fn located_line(&self, site: SiteId) -> Option<&'a Source> {
        let line = self.metadata().sites.get(&site)?.source.as_ref();
        line.filter(|_| self.kind(site).is_located())
    }

    /// The name of the generated code that a site's calls come from, safe to print.
    pub(crate) fn generated_caller(&self, site: SiteId) -> Option<Cow<'a, str>> {
        Some(escape(self.metadata().generated_callers.get(&site)?))
    }

    /// How to read a site's arguments and results, unless they are not to be shown.
    #[inline]
    pub fn signature(&self, site: SiteId) -> Option<&'a Signature> {
        let signature = self.names.signature(site);
        signature.filter(|_| !self.options.no_values)
    }

    /// How to read the arguments of a frame, if a call opened it. With no bytes they show as `?`.
    #[inline]
    pub(crate) fn arguments_of(
        &self,
        site: SiteId,
        reopened: Option<Reopened>,
    ) -> Option<&'a Signature> {
        self.signature(site).filter(|_| reopened.is_none())
    }

    /// The text of a frame's result, if it returned and has one to show.
    #[inline]
    pub(crate) fn result_text(
        &self,
        site: SiteId,
        ending: Option<Ending>,
        bytes: &[u8],
    ) -> Option<String> {
        let has_returned = ending == Some(Ending::Returned);
        let signature = self.signature(site).filter(|_| has_returned)?;
        signature.result(&self.metadata().types, bytes)
    }

    /// A thread, unless its record is lost. Its name is not escaped.
    pub fn thread(&self, id: ThreadId) -> Option<&'a Thread> {
        self.trace
            .metadata()
            .threads
            .get(&id)
            .map(|info| &info.thread)
    }

    /// A thread's name, safe to print. `?` if its record is lost.
    pub(crate) fn thread_name(&self, id: ThreadId) -> Cow<'a, str> {
        escape(self.thread(id).map_or("?", |thread| &thread.name))
    }

    /// What a thread was called at a time, not escaped.
    pub(crate) fn thread_name_at(&self, id: ThreadId, time: Nanos) -> Option<&'a str> {
        let info = self.metadata().threads.get(&id)?;
        Some(info.names.at(time).unwrap_or(&info.thread.name))
    }

    /// A thread's tid, or if its record is lost `?` and a number that tells it from others.
    pub fn tid(&self, id: ThreadId) -> String {
        self.thread(id)
            .map_or_else(|| format!("?{}", id.0), |thread| thread.tid.to_string())
    }

    /// The width of a column of [`tid`](Self::tid)s.
    pub(crate) fn tid_width(&self) -> usize {
        let widths = self.threads().map(|thread| self.tid(thread).len());
        widths.fold(6, usize::max)
    }

    /// Until when the frames that a thread left open are known to have lasted.
    pub(crate) fn end_of(&self, id: ThreadId, last_event: Nanos) -> Nanos {
        let metadata = self.trace.metadata();
        let ended = metadata.threads.get(&id).and_then(|info| info.ended);
        let ended = ended.or(metadata.end.as_ref().map(|end| end.time));
        let ended = ended.filter(|_| self.complete);
        ended.map_or(last_event, |ended| ended.max(last_event))
    }
}
