//! `graph --task`: which process made which threads and processes.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use fntrace_format::{Thread, ThreadId};
use rayon::prelude::*;

use super::fields::{GraphField, Row, write_header, write_row};
use crate::analysis::{Call, View, Visitor, escape};
use crate::text::Output;
use crate::weights::Unit;

/// The threads of a view, each under the main thread of the process that made it.
pub struct ThreadGraph<'a> {
    view: &'a View<'a>,
    /// The nanoseconds that each thread spent in the calls that are shown.
    busy: HashMap<ThreadId, u64>,
    /// By parent. A thread whose ancestors are all hidden is under `None`.
    children: BTreeMap<Option<ThreadId>, Vec<&'a Thread>>,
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

impl<'a> ThreadGraph<'a> {
    /// Reads all that the view shows, in parallel.
    pub fn new(view: &'a View<'a>) -> Self {
        let shown: Vec<_> = view.threads().collect();
        // A thread without a traced call is shown too, unless `--tid` has picked some.
        let shows_all = shown.len() == view.trace.threads().count();
        let busy: HashMap<_, _> = (shown.into_par_iter())
            .map(|thread| (thread, view.walk(thread, OutermostTime(0)).finish().0))
            .collect();
        let mut children = BTreeMap::<_, Vec<_>>::new();
        // For each thread, the one that its children are shown under.
        let mut heads: HashMap<ThreadId, Option<ThreadId>> = HashMap::new();
        for thread in view.metadata().threads.values().map(|info| &info.thread) {
            let above = thread.parent.and_then(|parent| *heads.get(&parent)?);
            let is_shown = shows_all || busy.contains_key(&thread.id);
            if is_shown {
                children.entry(above).or_default().push(thread);
            }
            let leads = is_shown && is_process(thread);
            heads.insert(thread.id, if leads { Some(thread.id) } else { above });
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
            let Some(thread) = siblings.get(place) else {
                continue;
            };
            indent.truncate(width);
            let (branch, stem) = match (pending.is_empty(), is_process(thread)) {
                (true, _) => ("", ""),
                (false, true) => (" +----", " |    "),
                (false, false) => (" +-", " | "),
            };
            let follows_process = place > 0 && is_process(siblings[place - 1]);
            if !pending.is_empty() && (is_process(thread) || follows_process) {
                write_row(fields, &Row::default(), &mut out);
                out.line(&format!("{indent}{stem}"))?;
            }
            self.write_columns(fields, thread, &mut out);
            out.line(&format!("{indent}{branch}{}", escape(&thread.name)))?;
            match place + 1 == siblings.len() {
                true => indent += &" ".repeat(stem.len()),
                false => indent += stem,
            }
            pending.push((siblings, place + 1, width));
            pending.push((self.below(Some(thread.id)), 0, indent.len()));
        }
        out.end_line()?;
        out.flush()
    }

    fn below(&self, thread: Option<ThreadId>) -> &[&'a Thread] {
        self.children.get(&thread).map_or(&[], Vec::as_slice)
    }

    fn write_columns(&self, fields: &[GraphField], thread: &Thread, out: &mut Output) {
        let span = self.view.trace.span(thread.id);
        let end = (self.view).end_of(thread.id, span.map_or(thread.started, |(_, last)| last));
        let range = self.view.range;
        let row = Row {
            unit: Unit::Nanos,
            total: (end.min(range.end).0).saturating_sub(thread.started.max(range.start).0),
            self_time: self.busy.get(&thread.id).copied().unwrap_or(0),
            id: &format!("[{:6}]", thread.tid),
        };
        write_row(fields, &row, out);
    }
}

fn is_process(thread: &Thread) -> bool {
    thread.tid == thread.pid
}
