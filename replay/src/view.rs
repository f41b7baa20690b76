//! A trace together with the choices that every view of it shares.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use fntrace_filter::{Policy, Rules};
use fntrace_format::{
    Ending, FrameKind, Function, Metadata, Nanos, Reopened, SiteId, Source, Task, TaskEvents,
    TaskId, Trace, Wait,
};
use fntrace_symbols::Demangle;
use fntrace_values::Signature;

use crate::heap::Heap;
use crate::measure::{Measure, Unit};
use crate::names::{NameId, Names, shown_source};
use crate::overhead::Costs;
use crate::range::{RangeSpec, TimeRange};

/// What to show of a trace, and how. The default shows all of it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The filters and triggers.
    pub rules: Rules,
    /// Show only the threads with these ids, if there are any.
    pub tids: Vec<u32>,
    /// Show only this part of the time.
    pub range: RangeSpec,
    /// How to spell names.
    pub demangle: Demangle,
    /// Whether text may hold colour codes.
    pub color: bool,
    /// Whether to leave out arguments and results.
    pub no_values: bool,
    /// Whether to leave out points, such as what `read=` found.
    pub no_events: bool,
    /// Whether to leave out waits. `no_events` does too.
    pub no_waits: bool,
    /// Whether to leave out the waits of pre-empted threads.
    pub no_preemptions: bool,
    /// Whether text says where functions are defined. Functions of one name are then separated by source.
    pub srcline: bool,
    /// Whether to take the hooks' cost out of durations, if the trace knows it.
    pub compensate: bool,
    /// What call trees hold in place of time.
    pub weight: Option<&'static Measure>,
}

impl Options {
    pub(crate) fn hides(&self, wait: Wait) -> bool {
        self.no_events || self.no_waits || (self.no_preemptions && wait == Wait::Preempted)
    }
}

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
    pub(crate) complete: bool,
}

impl<'a> View<'a> {
    /// What the view was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Everything but the events.
    pub fn metadata(&self) -> &'a Metadata {
        self.trace.metadata()
    }

    /// The threads that are shown, in order of id.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        let tids = &self.options.tids;
        let is_chosen = |id| self.task(id).is_some_and(|task| tids.contains(&task.tid));
        (self.trace.tasks()).filter(move |&id| tids.is_empty() || is_chosen(id))
    }

    /// What the amounts in its call trees are.
    pub fn unit(&self) -> Unit {
        self.options
            .weight
            .map_or(Unit::Nanos, |measure| measure.unit)
    }

    /// What a site's frames stand for.
    #[inline]
    pub fn kind(&self, site: SiteId) -> FrameKind {
        self.names.kind(site)
    }

    pub(crate) fn is_await(&self, site: SiteId) -> bool {
        self.kind(site) == FrameKind::Await
    }

    /// Whether the view has async tasks in place of threads.
    pub fn has_async_tasks(&self) -> bool {
        self.metadata().has_async_tasks
    }

    /// Once the trace has been weighed by `measure`: what may make the figures wrong, a message each.
    pub fn doubts(&self, measure: Option<&Measure>) -> Vec<String> {
        let is_time = measure.is_some_and(|measure| measure.unit == Unit::Nanos);
        let waits = self.missing_waits().filter(|_| is_time);
        self.heap_doubts().iter().cloned().chain(waits).collect()
    }

    /// Whether such waits were recorded, and the options don't hide them.
    pub(crate) fn shows(&self, wait: Wait) -> bool {
        self.has_recorded(wait) && !self.options.hides(wait)
    }

    pub(crate) fn has_recorded(&self, wait: Wait) -> bool {
        self.waits.contains(&wait)
    }

    /// Once waits have been weighed: why some count as running time, if they do.
    pub fn missing_waits(&self) -> Option<String> {
        match self.has_recorded(Wait::Blocked) {
            true => self.miscounted_waits().map(String::from),
            false => Some(Measure::BLOCKED.lack()),
        }
    }

    fn miscounted_waits(&self) -> Option<&'static str> {
        if !self.shows(Wait::Blocked) {
            Some("waits are hidden, and count as running\n  leave out --no-sched and --no-event")
        } else if self.has_lost_waits.load(Ordering::Relaxed) {
            Some(
                "some context switches were lost, and those waits count as running; replay marks the gaps",
            )
        } else if !self.has_recorded(Wait::Preempted) {
            Some(
                "the trace was recorded with --no-sched-preempt, so pre-empted time counts as running",
            )
        } else if !self.shows(Wait::Preempted) {
            Some("pre-empted time is hidden, and counts as running\n  leave out --no-sched-preempt")
        } else {
            None
        }
    }

    /// Whether a thread must be read from its first event for any of its frames to be right.
    pub fn needs_history(&self) -> bool {
        self.costs.is_some() || self.options.rules.needs_history()
    }

    /// Reads the whole trace the first time, if allocations were recorded.
    pub fn heap(&self) -> &Heap {
        self.heap.get_or_init(|| Heap::new(self.trace))
    }

    /// Once allocations have been weighed: what may make the figures wrong, a message each.
    pub fn heap_doubts(&self) -> &[String] {
        self.heap.get().map_or(&[], |heap| &heap.doubts)
    }

    pub(crate) fn events(&self, task: TaskId, range: TimeRange) -> TaskEvents<'a> {
        match self.needs_history() {
            true => self.trace.events(task),
            false => self.trace.events_from(task, range.start),
        }
    }

    /// How many bytes of events the walks of this view have got through. Any thread may ask.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// What [`bytes_read`](Self::bytes_read) grows by when each thread is walked once.
    pub fn bytes_total(&self) -> u64 {
        let sizes = (self.tasks()).map(|task| self.events(task, self.range).bytes_left());
        sizes.sum()
    }

    /// The name of a site's function: demangled, and safe to print. `?` if its record is lost.
    #[inline]
    pub fn name(&self, site: SiteId) -> &str {
        self.names.text(site)
    }

    /// Where a site's name is in [`names`](Self::names). Functions that are spelt alike share it,
    /// unless [`Options::srcline`] separates them.
    #[inline]
    pub fn name_index(&self, site: SiteId) -> NameId {
        self.names.index(site)
    }

    /// The name at a [`name_index`](Self::name_index).
    pub fn name_at(&self, name: NameId) -> &str {
        &self.names.all()[name].text
    }

    /// Every name, by its index.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.all().iter().map(|name| name.text.as_str())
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
        let site = self.metadata().sites.get(&site)?;
        site.source.as_ref().filter(|_| !site.tail_call)
    }

    /// The line at which the function of the site `caller` leads to a site's calls. It is not known
    /// if untraced calls lie between the two, or if `caller` has made a tail call.
    pub(crate) fn call_source_in(&self, caller: SiteId, site: SiteId) -> Option<&'a Source> {
        let (site, function) = (self.metadata().sites.get(&site)?, self.function(caller)?);
        let (module, address) = site.caller.filter(|_| function.merged.is_empty())?;
        let is_inside =
            function.holds_return_address(address) || site.part_of == Some(function.address);
        site.source
            .as_ref()
            .filter(|_| function.kind.module() == Some(module) && is_inside)
    }

    /// The name of the generated code that a site's calls come from, safe to print.
    pub fn generated_caller(&self, site: SiteId) -> Option<Cow<'a, str>> {
        Some(crate::escape(self.metadata().generated_callers.get(&site)?))
    }

    /// How to read a site's arguments and results, unless they are not to be shown.
    #[inline]
    pub fn signature(&self, site: SiteId) -> Option<&'a Signature> {
        let signature = self.names.signature(site);
        signature.filter(|_| !self.options.no_values)
    }

    /// How to read the arguments of a frame, if a call opened it. With no bytes they show as `?`.
    #[inline]
    pub fn arguments_of(&self, site: SiteId, reopened: Option<Reopened>) -> Option<&'a Signature> {
        self.signature(site).filter(|_| reopened.is_none())
    }

    /// The text of a frame's result, if it returned and has one to show.
    #[inline]
    pub fn result_text(
        &self,
        site: SiteId,
        ending: Option<Ending>,
        bytes: &[u8],
    ) -> Option<String> {
        let signature = self
            .signature(site)
            .filter(|_| ending == Some(Ending::Returned))?;
        signature.result(&self.metadata().types, bytes)
    }

    /// A thread, unless its record is lost. Its name is not escaped.
    pub fn task(&self, id: TaskId) -> Option<&'a Task> {
        self.trace.metadata().tasks.get(&id).map(|info| &info.task)
    }

    /// What a thread was called at a time, not escaped.
    pub(crate) fn task_name_at(&self, id: TaskId, time: Nanos) -> Option<&'a str> {
        let info = self.metadata().tasks.get(&id)?;
        Some(info.names.at(time).unwrap_or(&info.task.name))
    }

    /// A thread's tid, or if its record is lost `?` and a number that tells it from others.
    pub fn tid(&self, id: TaskId) -> String {
        self.task(id)
            .map_or_else(|| format!("?{}", id.0), |task| task.tid.to_string())
    }

    /// Until when the frames that a thread left open are known to have lasted.
    pub(crate) fn end_of(&self, id: TaskId, last_event: Nanos) -> Nanos {
        let metadata = self.trace.metadata();
        let ended = metadata.tasks.get(&id).and_then(|info| info.ended);
        let ended = ended.or(metadata.end.as_ref().map(|end| end.time));
        ended
            .filter(|_| self.complete)
            .map_or(last_event, |ended| ended.max(last_event))
    }
}
