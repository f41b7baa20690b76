//! `--fold`: a call that repeats the one before it, with everything inside, is added to that one.

use fntrace_format::SiteId;

use super::step::{Step, StepKind};
use crate::analysis::View;

/// A thread's folded steps wait for their repeats until there are twice this many.
const WINDOW: usize = 1 << 14;

/// Positions count all the folded steps of the thread, including those already passed on.
#[derive(Clone, Copy, Default)]
struct Level {
    /// Where its opening is.
    start: usize,
    /// Where the call opens that closed last inside it.
    last_child: Option<usize>,
}

pub(crate) struct CallFolder<'a> {
    view: &'a View<'a>,
    waiting: Vec<Step>,
    /// How many steps have been passed on.
    passed: usize,
    /// The open frames, after one that stands for the thread.
    levels: Vec<Level>,
}

impl<'a> CallFolder<'a> {
    pub(crate) fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            waiting: Vec::new(),
            passed: 0,
            levels: vec![Level::default()],
        }
    }

    /// Takes the steps, and leaves in their place those that nothing more can be added to.
    pub(crate) fn exchange(&mut self, steps: &mut Vec<Step>, has_more: bool) {
        steps.drain(..).for_each(|step| self.push(step));
        let ready = match self.waiting.len() {
            all if !has_more => all,
            many if many >= 2 * WINDOW => many - WINDOW,
            _ => 0,
        };
        steps.extend(self.waiting.drain(..ready));
        self.passed += ready;
    }

    fn push(&mut self, step: Step) {
        let (kind, start) = (step.kind, self.passed + self.waiting.len());
        self.waiting.push(step);
        match kind {
            StepKind::Open { .. } => self.levels.push(Level {
                start,
                last_child: None,
            }),
            StepKind::Close { .. } => {
                if let Some(closed) = self.levels.pop()
                    && let Some(&Level { last_child, .. }) = self.levels.last()
                    && !last_child.is_some_and(|earlier| self.merge(earlier, closed.start))
                    && let Some(parent) = self.levels.last_mut()
                {
                    parent.last_child = Some(closed.start);
                }
            }
            _ => {}
        }
    }

    /// Adds the last call, which opens at `later`, to the one at `earlier` if the two are alike.
    fn merge(&mut self, earlier: usize, later: usize) -> bool {
        let Some(earlier) = earlier.checked_sub(self.passed) else {
            return false;
        };
        let later = later - self.passed;
        let (first, second) = self.waiting[earlier..].split_at_mut(later - earlier);
        let inner = || first.iter().zip(&*second).skip(1);
        if first.len() != second.len()
            || !(1..u32::MAX).contains(&first[0].repeats)
            || !are_alike(self.view, &first[0], &second[0])
            || !inner().all(|(a, b)| a.repeats == b.repeats && are_alike(self.view, a, b))
        {
            return false;
        }
        first[0].repeats += 1;
        for (kept, added) in first.iter_mut().zip(second) {
            if let (StepKind::Close { duration, .. }, StepKind::Close { duration: more, .. }) =
                (&mut kept.kind, added.kind)
            {
                *duration += more;
            }
        }
        self.waiting.truncate(later);
        true
    }
}

/// Whether two steps would give the same line, times aside. Marks are never folded away.
fn are_alike(view: &View, first: &Step, second: &Step) -> bool {
    let line_of = |step: &Step| {
        let name = |site: SiteId| view.name_index(site);
        match step.kind {
            StepKind::Open { site, reopened } => Some((true, name(site), reopened, None)),
            StepKind::Close { site, ending, .. } => Some((false, name(site), None, ending)),
            _ => None,
        }
    };
    line_of(first).is_some_and(|shown| line_of(second) == Some(shown))
        && (view.options.no_values || first.payload == second.payload)
}
