//! Merges the steps of all threads into one sequence, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use fntrace_format::{Nanos, ThreadId};

use super::fold::CallFolder;
use super::step::Step;
use crate::analysis::{Frame, View, Walk};

/// How many events a thread is read ahead. Thousands of threads may be alive at once.
const BATCH: usize = 256;

/// The steps of one thread, read a batch at a time.
struct Cursor<'a> {
    walk: Walk<'a, Vec<Step>>,
    folder: Option<CallFolder<'a>>,
    taken: usize,
}

impl<'a> Cursor<'a> {
    /// The steps that are next. There are none only at the end.
    fn peek(&mut self) -> &[Step] {
        if self.taken == self.walk.visitor().len() {
            self.taken = 0;
            self.walk.visitor().clear();
            let mut has_more = true;
            while has_more && self.walk.visitor().is_empty() {
                has_more = self.walk.advance_by(BATCH);
                if let Some(folder) = &mut self.folder {
                    folder.exchange(self.walk.visitor(), has_more);
                }
            }
        }
        &self.walk.visitor()[self.taken..]
    }
}

/// Gives `visit` runs of one thread's steps, and returns the frames that each thread left open.
pub(crate) fn merge(
    view: &View,
    fold: bool,
    visit: impl FnMut(ThreadId, &[Step]) -> io::Result<()>,
) -> io::Result<Vec<(ThreadId, Vec<Frame>)>> {
    let threads = view.threads().map(|thread| (thread, Nanos(0))).collect();
    merge_from(view, threads, fold, visit)
}

/// Like [`merge`], for the given threads. Reading each begins at or before the time given with it.
pub(crate) fn merge_from(
    view: &View,
    threads: Vec<(ThreadId, Nanos)>,
    fold: bool,
    mut visit: impl FnMut(ThreadId, &[Step]) -> io::Result<()>,
) -> io::Result<Vec<(ThreadId, Vec<Frame>)>> {
    // A thread takes memory only between its first step and its last.
    let mut cursors: Vec<Option<Box<Cursor>>> = threads.iter().map(|_| None).collect();
    let mut waiting: BinaryHeap<_> = (threads.iter().enumerate())
        .map(|(index, &(thread, _))| Reverse((view.trace.events(thread).earliest(), index)))
        .collect();
    let mut left_open = Vec::new();
    while let Some(Reverse((_, index))) = waiting.pop() {
        let (thread, start) = threads[index];
        let mut cursor = cursors[index].take().unwrap_or_else(|| {
            Box::new(Cursor {
                folder: fold.then(|| CallFolder::new(view)),
                walk: view.walk_from(thread, start, Vec::new()),
                taken: 0,
            })
        });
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
            visit(thread, &steps[..due])?;
            cursor.taken += due;
        };
        if let Some(time) = next {
            waiting.push(Reverse((time, index)));
            cursors[index] = Some(cursor);
        } else if !cursor.walk.stack().frames.is_empty() {
            left_open.push((thread, cursor.walk.into_stack().frames));
        }
    }
    left_open.sort_by_key(|&(thread, _)| thread);
    Ok(left_open)
}
