//! Regroups a trace so that each async task is a thread, so that every view can show them.
//!
//! A task's frame holds its polls, with the calls that they made, and between them its awaits.

use std::io;

use fntrace_format::{
    ChunkEncoder, Ending, FrameKind, Function, Nanos, PointKind, Reopened, Sink, Site, SiteId,
    Stall, Thread, ThreadEvents, ThreadId, ThreadInfo, Ticks, Trace, TraceBuilder,
};
use rustc_hash::FxHashMap;

use super::await_stacks;
use super::task::{Actor, AsyncTask, AsyncTasks, TaskState};
use super::task_frames::TaskFrames;

/// Enough for some ten million events. Any more go to a temporary file.
const MEMORY_FOR_EVENTS: usize = 32 << 20;

/// Makes a trace in which each async task is a thread, and task N has N for its thread's id.
///
/// The new trace takes the old one's metadata, and leaves it only enough to report its damage.
pub fn as_threads(trace: &mut Trace, tasks: &AsyncTasks) -> io::Result<Trace> {
    let mut builder = TraceBuilder::new(MEMORY_FOR_EVENTS)?;
    let added = sort_by_task(trace, tasks, &mut builder)?;
    let mut metadata = std::mem::take(trace.metadata_mut());
    trace.metadata_mut().dropped = metadata.dropped.take();
    for (function, site) in added {
        metadata.functions.insert(function.id, function);
        metadata.sites.insert(site.id, site);
    }
    let describe = |(index, task): (usize, &AsyncTask)| {
        let id = ThreadId(index as u32);
        let info = ThreadInfo {
            names: Default::default(),
            thread: Thread {
                id,
                pid: task.pid,
                tid: id.0 + 1,
                parent: match task.spawner {
                    Some(Actor::Task(parent)) => Some(ThreadId(parent as u32)),
                    _ => None,
                },
                name: await_stacks::name(&metadata, task.future).to_owned(),
                started: task.polls[0].start,
            },
            ended: Some(task.end),
            status: None,
        };
        (id, info)
    };
    let described = tasks.tasks.iter().enumerate().map(describe).collect();
    for ThreadInfo { thread, .. } in
        std::mem::replace(&mut metadata.threads, described).into_values()
    {
        metadata
            .process_names
            .entry(thread.pid)
            .or_insert(thread.name);
    }
    metadata.execs.clear();
    metadata.has_async_tasks = true;
    Ok(builder.finish(metadata))
}

/// Gives the functions and sites that it has added for tasks, polls and awaits.
fn sort_by_task(
    trace: &Trace,
    tasks: &AsyncTasks,
    builder: &mut TraceBuilder,
) -> io::Result<Vec<(Function, Site)>> {
    // In order for each task and for each thread: a poll within another begins at a later event.
    let mut edges = Vec::new();
    for (index, task) in tasks.tasks.iter().enumerate() {
        for (number, poll) in task.polls.iter().enumerate() {
            edges.push((poll.start, index, number, false));
            edges.push((poll.end, index, number, true));
        }
    }
    edges.sort();
    let mut encoders = ThreadEncoders {
        frames: TaskFrames::new(trace.metadata()),
        all: tasks,
        builder,
        encoders: FxHashMap::default(),
    };
    let mut threads: FxHashMap<ThreadId, ThreadCursor> = FxHashMap::default();
    for (_, index, number, is_end) in edges {
        let poll = &tasks.tasks[index].polls[number];
        let cursor = threads.entry(poll.thread).or_insert_with(|| ThreadCursor {
            events: trace.events(poll.thread),
            read: 0,
            polls: Vec::new(),
        });
        let until = [poll.events.start, poll.events.end][usize::from(is_end)];
        cursor.copy(until, &mut encoders)?;
        if is_end {
            cursor.polls.retain(|open| open.0 != index);
            encoders.end(index, number)?;
        } else {
            cursor.polls.push((index, poll.end));
            encoders.begin(index, number);
        }
    }
    Ok(encoders.frames.added)
}

/// Reads a thread, and gives its events to the task that it is polling.
struct ThreadCursor<'a> {
    events: ThreadEvents<'a>,
    read: u64,
    /// The open polls, as their tasks and their ends.
    polls: Vec<(usize, Nanos)>,
}

impl ThreadCursor<'_> {
    fn copy(&mut self, until: u64, to: &mut ThreadEncoders) -> io::Result<()> {
        let (task, end) = self.polls.last().copied().unzip();
        let mut copier = PollCopier {
            encoder: task.and_then(|task| to.encoders.get_mut(&task)),
            end: end.unwrap_or_default(),
            read: &mut self.read,
        };
        while let Some(left @ 1..) = until.checked_sub(*copier.read)
            && self.events.feed(&mut copier, left.min(1 << 12) as usize)
        {
            if let Some(encoder) = copier.encoder.as_mut().filter(|encoder| encoder.is_full()) {
                to.builder.add_chunk(encoder)?;
            }
        }
        Ok(())
    }
}

struct PollCopier<'a> {
    encoder: Option<&'a mut ChunkEncoder>,
    end: Nanos,
    read: &'a mut u64,
}

/// The frames of a task and of its poll.
const OWN_FRAMES: usize = 2;

impl PollCopier<'_> {
    fn pass(&mut self, time: Nanos, event: impl FnOnce(&mut ChunkEncoder, Ticks)) {
        *self.read += 1;
        if let Some(encoder) = self.encoder.as_mut().filter(|_| time <= self.end) {
            event(encoder, Ticks(time.0));
        }
    }
}

impl Sink<Nanos> for PollCopier<'_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.pass(time, |to, time| to.enter(site, time));
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.pass(time, |to, time| to.enter_with(site, time, arguments));
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.pass(time, |to, time| to.reopen(site, time, why));
    }

    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.exit_with(ending, time, &[]);
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        self.pass(time, |to, time| match result {
            _ if to.depth() <= OWN_FRAMES => {}
            [] => to.exit(ending, time),
            _ => to.exit_with(ending, time, result),
        });
    }

    fn stall(&mut self, from: Nanos, time: Nanos, why: Stall) {
        self.pass(time, |to, time| to.stall(Ticks(from.0), time, why));
    }

    fn gap(&mut self, time: Nanos) {
        self.pass(time, ChunkEncoder::gap);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        // These must be matched with frees and waits from outside the polls, which are left out.
        let is_paired = [PointKind::Heap, PointKind::Waking].contains(&kind);
        self.pass(time, |to, time| {
            if !is_paired {
                to.point(kind, time, payload);
            }
        });
    }
}

struct ThreadEncoders<'a> {
    frames: TaskFrames<'a>,
    all: &'a AsyncTasks,
    builder: &'a mut TraceBuilder,
    /// By index, for the tasks that have begun and not ended.
    encoders: FxHashMap<usize, ChunkEncoder>,
}

impl ThreadEncoders<'_> {
    fn begin(&mut self, index: usize, number: usize) {
        let task = &self.all.tasks[index];
        let time = Ticks(task.polls[number].start.0);
        let new = || ChunkEncoder::new(ThreadId(index as u32));
        let encoder = self.encoders.entry(index).or_insert_with(new);
        if number > 0 {
            close_to(encoder, 1, Ending::Returned, time);
        } else {
            let root = self.frames.root(task.future);
            if task.is_partial {
                encoder.reopen(root, time, Reopened::Resumed);
                note(encoder, time, "async:partial");
            } else {
                encoder.enter(root, time);
            }
            if let Some(by) = task.spawner {
                let by = self.all.actor_text(self.frames.metadata, by);
                note(encoder, time, &format!("async:spawned by {by}"));
            }
        }
        let poll = self.frames.site(FrameKind::Poll, "async:poll".into(), None);
        encoder.enter(poll, time);
    }

    fn end(&mut self, index: usize, number: usize) -> io::Result<()> {
        let task = &self.all.tasks[index];
        let (poll, next) = (&task.polls[number], task.polls.get(number + 1));
        let Some(encoder) = self.encoders.get_mut(&index) else {
            return Ok(());
        };
        let (time, until) = (Ticks(poll.end.0), next.map_or(task.end, |poll| poll.start));
        let ending = match task.state {
            _ if next.is_some() => Some(Ending::Returned),
            TaskState::Finished | TaskState::Dropped => Some(Ending::Returned),
            TaskState::Panicked => Some(Ending::Unwound),
            TaskState::Gone | TaskState::Unknown => Some(Ending::Estimated),
            TaskState::Parked | TaskState::Running => None,
        };
        if next.is_some() || task.state != TaskState::Running {
            close_to(encoder, OWN_FRAMES, Ending::Estimated, time);
            let has_panicked = ending == Some(Ending::Unwound);
            let own = ending.filter(|_| has_panicked);
            close_to(encoder, 1, own.unwrap_or(Ending::Returned), time);
        }
        if let Some(stack) = &poll.parked {
            let sites = self.frames.awaits(task.future, stack);
            sites.iter().for_each(|&site| encoder.enter(site, time));
            if let Some((by, when)) = poll.woken {
                let by = self.all.actor_text(self.frames.metadata, by);
                let when = Ticks(when.min(until).0);
                note(encoder, when, &format!("async:woken by {by}"));
            }
        }
        if next.is_none() {
            if task.state == TaskState::Dropped {
                note(encoder, Ticks(until.0), "async:dropped unfinished");
            }
            ending.inspect(|&ending| close_to(encoder, 0, ending, Ticks(until.0)));
            self.builder.add_chunk(encoder)?;
            self.encoders.remove(&index);
        } else if encoder.is_full() {
            self.builder.add_chunk(encoder)?;
        }
        Ok(())
    }
}

fn note(encoder: &mut ChunkEncoder, time: Ticks, text: &str) {
    encoder.point(PointKind::AsyncNote, time, text.as_bytes());
}

fn close_to(encoder: &mut ChunkEncoder, depth: usize, ending: Ending, time: Ticks) {
    while encoder.depth() > depth {
        encoder.exit(ending, time);
    }
}
