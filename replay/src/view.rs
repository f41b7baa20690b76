//! A trace together with the choices that every view of it shares.

use fntrace_format::{Filter, Nanos, Task, TaskId, Trace};
use fntrace_symbols::Demangle;

use crate::calls::{Stack, Visitor};
use crate::names::Names;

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
    complete: bool,
}

/// What a task's events pass through on their way to a view.
pub(crate) type Pipeline<V> = Filter<Stack<V>, Nanos>;

impl<'a> View<'a> {
    /// Demangles the trace's names.
    pub fn new(trace: &'a Trace, options: Options) -> Self {
        let names = Names::new(trace.metadata(), options.demangle);
        Self {
            trace,
            options,
            names,
            complete: trace.is_complete(),
        }
    }

    pub(crate) fn pipeline<V: Visitor>(&self, visitor: V) -> Pipeline<V> {
        Filter::new(
            Stack::new(visitor),
            self.options.min_duration.0,
            self.options.max_depth,
        )
    }

    pub(crate) fn task(&self, id: TaskId) -> Option<&'a Task> {
        self.trace.metadata().tasks.get(&id).map(|info| &info.task)
    }

    /// A task's tid, or `?` if its record is lost.
    pub(crate) fn tid(&self, id: TaskId) -> String {
        self.task(id)
            .map_or_else(|| "?".into(), |task| task.tid.to_string())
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
