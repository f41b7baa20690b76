//! `replay --follow`: remembers how far a growing trace has been printed.

use std::collections::HashMap;
use std::io::{self, Write};

use fntrace_format::{Nanos, ThreadId};
use nix::time::{ClockId, clock_gettime};

use super::merge_threads;
use super::step::Step;
use super::tree::{Layout, Tree};
use crate::analysis::View;

/// How long a recorder takes at most to write an event, on a machine that keeps up.
const WRITING_TIME: u64 = 200_000_000;

/// How far a thread has been printed.
#[derive(Clone, Copy, Default)]
struct Progress {
    time: Nanos,
    /// How many steps at exactly that time have been printed.
    steps: usize,
    /// How many of those steps this round has read again.
    seen: usize,
    /// The size of the thread's events when all of them had been printed.
    finished_at: Option<u64>,
}

/// Prints a trace bit by bit, from views of it that are opened one after another.
#[derive(Default)]
pub struct Follower {
    threads: HashMap<ThreadId, Progress>,
    /// Later steps wait for another round.
    until: Nanos,
    has_begun: bool,
    margins: HashMap<ThreadId, usize>,
}

impl Follower {
    /// Writes what earlier views did not have. Give it one of the finished trace last.
    pub fn write(&mut self, view: &View, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
        let min_duration = view.options.rules.min_duration.0;
        // Whether an open call is long enough shows only after that long.
        self.until = match clock_gettime(ClockId::CLOCK_MONOTONIC) {
            Ok(now) if min_duration > 0 && view.trace.is_recording() => {
                let now = std::time::Duration::from(now).as_nanos() as u64;
                Nanos(now.saturating_sub(min_duration.saturating_add(WRITING_TIME)))
            }
            _ => Nanos(u64::MAX),
        };
        let mut tree = Tree::new(view, layout, out);
        if !std::mem::replace(&mut self.has_begun, true) {
            tree.write_header()?;
        }
        let start = |thread| Some((thread, self.start(view, thread)?));
        let starts = view.threads().filter_map(start).collect();
        tree.margins = std::mem::take(&mut self.margins);
        let left_open = merge_threads::merge_from(view, starts, false, |thread, steps| {
            tree.write_run(thread, self.due(thread, steps))
        })?;
        self.margins = std::mem::take(&mut tree.margins);
        tree.finish(match view.trace.is_recording() {
            true => &[],
            false => &left_open,
        })
    }

    /// From when a thread must be read in this round, if at all.
    fn start(&mut self, view: &View, thread: ThreadId) -> Option<Nanos> {
        let size = view.trace.events(thread).bytes_left();
        let progress = self.threads.entry(thread).or_default();
        let is_unchanged = progress.finished_at.replace(size) == Some(size);
        progress.seen = 0;
        (!is_unchanged || !view.trace.is_recording()).then_some(progress.time)
    }

    /// The part of a thread's next steps that is to be printed now.
    fn due<'s>(&mut self, thread: ThreadId, steps: &'s [Step]) -> &'s [Step] {
        let progress = self.threads.entry(thread).or_default();
        let is_old = |step: &&Step| {
            let is_again = step.time == progress.time && progress.seen < progress.steps;
            progress.seen += usize::from(is_again);
            step.time < progress.time || is_again
        };
        let fresh = &steps[steps.iter().take_while(is_old).count()..];
        let due = &fresh[..fresh.partition_point(|step| step.time <= self.until)];
        if due.len() < fresh.len() {
            progress.finished_at = None;
        }
        for step in due {
            let is_same_time = step.time == progress.time;
            progress.steps = if is_same_time { progress.steps + 1 } else { 1 };
            (progress.time, progress.seen) = (step.time, progress.steps);
        }
        due
    }
}
