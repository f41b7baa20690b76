//! A trace together with the choices that every view of it shares.

use std::sync::atomic::{AtomicU64, Ordering};

use fntrace_format::{Function, Metadata, Nanos, SiteId, Task, TaskEvents, TaskId, Trace};
use fntrace_symbols::Demangle;

use crate::calls::Visitor;
use crate::names::Names;
use crate::range::TimeRange;
use crate::walk::Walk;

/// What to show of a trace, and how.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Hide shorter calls.
    pub min_duration: Nanos,
    /// Hide deeper calls.
    pub max_depth: Option<u32>,
    /// How to spell names.
    pub demangle: Demangle,
    /// Whether text may hold colour codes.
    pub color: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            min_duration: Nanos(0),
            max_depth: None,
            demangle: Demangle::Simple,
            color: false,
        }
    }
}

/// A trace, ready to be shown.
pub struct View<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) options: Options,
    pub(crate) names: Names<'a>,
    pub(crate) range: TimeRange,
    pub(crate) bytes_read: AtomicU64,
    complete: bool,
}

impl<'a> View<'a> {
    /// Demangles the trace's names.
    pub fn new(trace: &'a Trace, options: Options) -> Self {
        let names = Names::new(trace.metadata(), options.demangle);
        Self {
            trace,
            options,
            names,
            range: TimeRange::ALL,
            bytes_read: AtomicU64::new(0),
            complete: trace.is_complete(),
        }
    }

    /// Everything but the events.
    pub fn metadata(&self) -> &'a Metadata {
        self.trace.metadata()
    }

    /// The tasks that are shown, in order of id.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.trace.tasks()
    }

    /// Begins to read what is shown of a task. Tasks may be read in parallel.
    pub fn walk<V: Visitor>(&'a self, task: TaskId, visitor: V) -> Walk<'a, V> {
        self.walk_range(task, TimeRange::ALL, visitor)
    }

    /// Like [`walk`](Self::walk), for a part of the time. It costs by the range, not by the trace.
    pub fn walk_range<V: Visitor>(
        &'a self,
        task: TaskId,
        range: TimeRange,
        visitor: V,
    ) -> Walk<'a, V> {
        let range = TimeRange {
            start: range.start.max(self.range.start),
            end: range.end.min(self.range.end),
        };
        Walk::new(self, task, self.events(task, range), range, visitor)
    }

    fn events(&self, task: TaskId, range: TimeRange) -> TaskEvents<'a> {
        self.trace.events_from(task, range.start)
    }

    /// How many bytes of events the walks of this view have got through. Any thread may ask.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// What [`bytes_read`](Self::bytes_read) grows by when each task is walked once.
    pub fn bytes_total(&self) -> u64 {
        let sizes = (self.tasks()).map(|task| self.events(task, self.range).bytes_left());
        sizes.sum()
    }

    /// The name of a site's function: demangled, and safe to print. `?` if its record is lost.
    #[inline]
    pub fn name(&self, site: SiteId) -> &str {
        self.names.text(site)
    }

    /// Where a site's name is in [`names`](Self::names). Functions that are spelt alike share it.
    #[inline]
    pub fn name_index(&self, site: SiteId) -> usize {
        self.names.index(site)
    }

    /// Every name, once.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.all().iter().map(|name| name.text.as_str())
    }

    /// A site's function, unless its record is lost.
    pub fn function(&self, site: SiteId) -> Option<&'a Function> {
        self.names.function(site)
    }

    /// A task, unless its record is lost. Its name is not escaped.
    pub fn task(&self, id: TaskId) -> Option<&'a Task> {
        self.trace.metadata().tasks.get(&id).map(|info| &info.task)
    }

    /// A task's tid, or if its record is lost `?` and a number that tells it from others.
    pub fn tid(&self, id: TaskId) -> String {
        self.task(id)
            .map_or_else(|| format!("?{}", id.0), |task| task.tid.to_string())
    }

    /// Until when the frames that a task left open are known to have lasted.
    pub(crate) fn end_of(&self, id: TaskId, last_event: Nanos) -> Nanos {
        let metadata = self.trace.metadata();
        let ended = metadata.tasks.get(&id).and_then(|info| info.ended);
        let ended = ended.or(metadata.end.as_ref().map(|end| end.time));
        ended
            .filter(|_| self.complete)
            .map_or(last_event, |ended| ended.max(last_event))
    }
}
