//! `replay --follow`: remembers how far a growing trace has been printed.

use std::collections::HashMap;
use std::io::{self, Write};

use fntrace_format::{Nanos, TaskId};
use nix::time::{ClockId, clock_gettime};

use crate::step::Step;
use crate::timeline;
use crate::tree::{Layout, Tree};
use crate::view::View;

/// How long a recorder takes at most to write an event, on a machine that keeps up.
const WRITING_TIME: u64 = 200_000_000;

/// How far a task has been printed.
#[derive(Clone, Copy, Default)]
struct Place {
    time: Nanos,
    /// How many steps at that very time have been.
    steps: usize,
    /// How many of those this round has come across again.
    seen: usize,
    /// The size of the task's events when all of them had been printed.
    finished_at: Option<u64>,
}

/// Prints a trace bit by bit, from views of it that are opened one after another.
#[derive(Default)]
pub struct Follower {
    places: HashMap<TaskId, Place>,
    /// Later steps wait for another round.
    until: Nanos,
    has_begun: bool,
    margins: HashMap<TaskId, usize>,
}

impl Follower {
    /// Writes what earlier views did not have. Give it one of the finished trace last.
    pub fn write(&mut self, view: &View, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
        let min_duration = view.options.rules.min_duration.0;
        // Whether an open call is long enough shows only after that long.
        self.until = match clock_gettime(ClockId::CLOCK_MONOTONIC) {
            Ok(now) if min_duration > 0 && view.trace.is_recording() => {
                let now = std::time::Duration::from(now).as_nanos() as u64;
                Nanos(
                    now.saturating_sub(min_duration)
                        .saturating_sub(WRITING_TIME),
                )
            }
            _ => Nanos(u64::MAX),
        };
        let mut tree = Tree::new(view, layout, out);
        if !std::mem::replace(&mut self.has_begun, true) {
            tree.write_header()?;
        }
        let start = |task| Some((task, self.start(view, task)?));
        let starts = view.tasks().filter_map(start).collect();
        tree.margins = std::mem::take(&mut self.margins);
        let left_open = timeline::merge_from(view, starts, false, |task, steps| {
            tree.write_run(task, self.due(task, steps))
        })?;
        self.margins = std::mem::take(&mut tree.margins);
        tree.finish(match view.trace.is_recording() {
            true => &[],
            false => &left_open,
        })
    }

    /// From when a task must be read in this round, if at all.
    fn start(&mut self, view: &View, task: TaskId) -> Option<Nanos> {
        let size = view.trace.events(task).bytes_left();
        let place = self.places.entry(task).or_default();
        let is_unchanged = place.finished_at.replace(size) == Some(size);
        place.seen = 0;
        (!is_unchanged || !view.trace.is_recording()).then_some(place.time)
    }

    /// Those of a task's next steps that are to be printed now.
    fn due<'s>(&mut self, task: TaskId, steps: &'s [Step]) -> &'s [Step] {
        let place = self.places.entry(task).or_default();
        let is_old = |step: &&Step| {
            let is_again = step.time == place.time && place.seen < place.steps;
            place.seen += usize::from(is_again);
            step.time < place.time || is_again
        };
        let fresh = &steps[steps.iter().take_while(is_old).count()..];
        let due = &fresh[..fresh.partition_point(|step| step.time <= self.until)];
        if due.len() < fresh.len() {
            place.finished_at = None;
        }
        for step in due {
            place.steps = if step.time == place.time {
                place.steps + 1
            } else {
                1
            };
            (place.time, place.seen) = (step.time, place.steps);
        }
        due
    }
}
