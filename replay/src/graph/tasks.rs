//! `graph --task`: which process made which threads and processes.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use fntrace_format::{Task, TaskId};
use rayon::prelude::*;

use super::fields::{GraphField, Row, write_header, write_row};
use crate::calls::{Call, Visitor};
use crate::escape::escape;
use crate::measure::Unit;
use crate::output::Output;
use crate::view::View;

/// The tasks of a view, each under the first thread of the process that made it.
pub struct TaskGraph<'a> {
    view: &'a View<'a>,
    /// The nanoseconds that each task spent in the calls that are shown.
    busy: HashMap<TaskId, u64>,
    /// The tasks that nothing shown has made are under `None`.
    children: BTreeMap<Option<TaskId>, Vec<&'a Task>>,
}

struct OutermostTime(u64);

impl Visitor for OutermostTime {
    #[inline(always)]
    fn close(&mut self, call: &Call) {
        if call.depth == 0 {
            self.0 += call.duration;
        }
    }
}

impl<'a> TaskGraph<'a> {
    /// Reads all that the view shows, in parallel.
    pub fn new(view: &'a View<'a>) -> Self {
        let shown: Vec<_> = view.tasks().collect();
        // A task without a traced call is still part of the family, unless some were picked.
        let shows_all = shown.len() == view.trace.tasks().count();
        let busy: HashMap<_, _> = (shown.into_par_iter())
            .map(|task| (task, view.walk(task, OutermostTime(0)).finish().0))
            .collect();
        let mut children = BTreeMap::<_, Vec<_>>::new();
        // For each task, the one that its children are shown under.
        let mut heads: HashMap<TaskId, Option<TaskId>> = HashMap::new();
        for task in view.metadata().tasks.values().map(|info| &info.task) {
            let above = task.parent.and_then(|parent| *heads.get(&parent)?);
            let is_shown = shows_all || busy.contains_key(&task.id);
            if is_shown {
                children.entry(above).or_default().push(task);
            }
            let leads = is_shown && is_process(task);
            heads.insert(task.id, if leads { Some(task.id) } else { above });
        }
        Self {
            view,
            busy,
            children,
        }
    }

    /// Prints it in uftrace's layout, where a process has a longer branch than a thread.
    pub fn write(&self, fields: &[GraphField], out: &mut dyn Write) -> io::Result<()> {
        let mut out = Output::new(out, self.view.options.color);
        out.text(&self.view.preface());
        out.line("========== TASK GRAPH ==========")?;
        write_header(fields, None, "TASK NAME", &mut out)?;
        let mut indent = String::new();
        // A list of siblings, the place of the next in it, and how much of `indent` they have.
        let mut pending = vec![(self.below(None), 0, 0)];
        while let Some((siblings, place, width)) = pending.pop() {
            let Some(task) = siblings.get(place) else {
                continue;
            };
            indent.truncate(width);
            let (branch, stem) = match (pending.is_empty(), is_process(task)) {
                (true, _) => ("", ""),
                (false, true) => (" +----", " |    "),
                (false, false) => (" +-", " | "),
            };
            let follows_process = siblings[..place].last().is_some_and(|it| is_process(it));
            if !pending.is_empty() && (is_process(task) || follows_process) {
                write_row(fields, &Row::default(), &mut out);
                out.line(&format!("{indent}{stem}"))?;
            }
            self.write_columns(fields, task, &mut out);
            out.line(&format!("{indent}{branch}{}", escape(&task.name)))?;
            match place + 1 == siblings.len() {
                true => indent += &" ".repeat(stem.len()),
                false => indent += stem,
            }
            pending.push((siblings, place + 1, width));
            pending.push((self.below(Some(task.id)), 0, indent.len()));
        }
        out.end_line()?;
        out.flush()
    }

    fn below(&self, task: Option<TaskId>) -> &[&'a Task] {
        self.children.get(&task).map_or(&[], Vec::as_slice)
    }

    fn write_columns(&self, fields: &[GraphField], task: &Task, out: &mut Output) {
        let span = self.view.trace.span(task.id);
        let end = (self.view).end_of(task.id, span.map_or(task.started, |(_, last)| last));
        let range = self.view.range;
        let row = Row {
            unit: Unit::Nanos,
            total: (end.min(range.end).0).saturating_sub(task.started.max(range.start).0),
            self_time: self.busy.get(&task.id).copied().unwrap_or(0),
            id: &format!("[{:6}]", task.tid),
        };
        write_row(fields, &row, out);
    }
}

fn is_process(task: &Task) -> bool {
    task.tid == task.pid
}
