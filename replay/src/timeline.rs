//! Merges what all tasks did into one sequence, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use fntrace_format::{Ending, Nanos, Reopened, SiteId, Stall, TaskId};

use crate::calls::{Call, Frame, Visitor};
use crate::view::View;
use crate::walk::Walk;

/// How many events a task is read ahead. Thousands of tasks may be alive at once.
const BATCH: usize = 256;

/// One thing that a task did.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) time: Nanos,
    pub(crate) depth: usize,
    pub(crate) kind: StepKind,
}

#[derive(Clone, Copy)]
pub(crate) enum StepKind {
    Open {
        site: SiteId,
        reopened: Option<Reopened>,
    },
    Close {
        site: SiteId,
        ending: Option<Ending>,
        duration: u64,
    },
    Stall {
        why: Stall,
        duration: u64,
    },
    Gap,
}

impl Visitor for Vec<Step> {
    #[inline]
    fn open(&mut self, frame: &Frame, depth: usize) {
        let kind = StepKind::Open {
            site: frame.site,
            reopened: frame.reopened,
        };
        self.push(Step {
            time: frame.start,
            depth,
            kind,
        });
    }

    #[inline]
    fn close(&mut self, call: &Call) {
        let kind = StepKind::Close {
            site: call.frame.site,
            ending: call.ending,
            duration: call.duration,
        };
        self.push(Step {
            time: call.end,
            depth: call.depth,
            kind,
        });
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall, depth: usize) {
        self.push(Step {
            time: from,
            depth,
            kind: StepKind::Stall {
                why,
                duration: to.0 - from.0,
            },
        });
    }

    fn gap(&mut self, time: Nanos, depth: usize) {
        self.push(Step {
            time,
            depth,
            kind: StepKind::Gap,
        });
    }
}

/// The steps of one task, read a batch at a time.
pub(crate) struct Cursor<'a> {
    walk: Walk<'a, Vec<Step>>,
    taken: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(view: &'a View<'a>, task: TaskId) -> Self {
        Self {
            walk: view.walk(task, Vec::new()),
            taken: 0,
        }
    }

    /// The steps that are next. There are none only at the end.
    pub(crate) fn peek(&mut self) -> &[Step] {
        if self.taken == self.walk.visitor().len() {
            self.taken = 0;
            self.walk.visitor().clear();
            while self.walk.visitor().is_empty() && self.walk.advance_by(BATCH) {}
        }
        &self.walk.visitor()[self.taken..]
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.taken += count;
    }

    /// At the end: the time of the task's last event.
    pub(crate) fn time(&self) -> Nanos {
        self.walk.events.time()
    }

    /// At the end: the steps that would close the frames left open.
    pub(crate) fn abandon(self, time: Nanos) -> Vec<Step> {
        let mut stack = self.walk.into_stack();
        stack.abandon(time);
        stack.visitor
    }
}

/// Gives `visit` runs of one task's steps, and returns the frames that each task left open.
pub(crate) fn merge(
    view: &View,
    mut visit: impl FnMut(TaskId, &[Step]) -> io::Result<()>,
) -> io::Result<Vec<(TaskId, Vec<Frame>)>> {
    let tasks: Vec<TaskId> = view.tasks().collect();
    // A task takes memory only between its first step and its last.
    let mut cursors: Vec<Option<Box<Cursor>>> = tasks.iter().map(|_| None).collect();
    let mut waiting: BinaryHeap<_> = (tasks.iter().enumerate())
        .map(|(index, &task)| Reverse((view.trace.events(task).earliest(), index)))
        .collect();
    let mut left_open = Vec::new();
    while let Some(Reverse((_, index))) = waiting.pop() {
        let task = tasks[index];
        let mut cursor = cursors[index]
            .take()
            .unwrap_or_else(|| Box::new(Cursor::new(view, task)));
        let until = waiting.peek().map_or(Nanos(u64::MAX), |next| next.0.0);
        let next = loop {
            let steps = cursor.peek();
            let due = match steps.last() {
                Some(last) if last.time <= until => steps.len(),
                _ => steps.iter().take_while(|step| step.time <= until).count(),
            };
            if due == 0 {
                break steps.first().map(|step| step.time);
            }
            visit(task, &steps[..due])?;
            cursor.consume(due);
        };
        if let Some(time) = next {
            waiting.push(Reverse((time, index)));
            cursors[index] = Some(cursor);
        } else if !cursor.walk.stack().frames.is_empty() {
            left_open.push((task, cursor.walk.into_stack().frames));
        }
    }
    left_open.sort_by_key(|&(task, _)| task);
    Ok(left_open)
}
