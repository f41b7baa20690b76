//! Makes tasks of the steps of all threads, in order of time.
//!
//! A future is pinned from its first poll on, so its address and its type tell it from all others that
//! are alive. Its state tells a first poll, and with it a new task in memory that was another's.

use std::ops::Range;

use fntrace_format::{Metadata, Nanos, TaskId, Trace};
use fntrace_values::Mark;
use rustc_hash::FxHashMap;

use super::deallocs;
use super::stacks::{FutureId, Stack};
use super::steps::{After, Polled, Roles, Step, Thread};
use super::{Actor, AsyncTask, AsyncTasks, Fate, Poll};
use crate::horizon::horizon;
use crate::range::TimeRange;

/// Each map's key begins with a pid.
#[derive(Default)]
struct Joiner {
    all: AsyncTasks,
    /// Before this, a task may have been polled on a thread whose events were dropped.
    horizon: Nanos,
    /// By address.
    live: FxHashMap<(u32, u64), usize>,
    /// By their wakers' data.
    wakers: FxHashMap<(u32, u64), usize>,
    /// By type and by what the spawning function returned.
    handles: FxHashMap<(u32, FutureId, u64), Actor>,
    /// By type: how many spawned futures have not been polled, and who spawned them if one did all.
    spawned: FxHashMap<(u32, FutureId), (u64, Option<Actor>)>,
    /// What a drop has shown of a task that is being polled.
    dropped: FxHashMap<usize, Fate>,
}

pub(super) fn join(trace: &Trace, roles: &Roles, threads: Vec<Thread>) -> AsyncTasks {
    let steps = threads.iter().enumerate().flat_map(|(thread, it)| {
        (it.steps.iter().enumerate()).map(move |(index, step)| (step.0, thread, index))
    });
    let mut steps = Vec::from_iter(steps);
    steps.sort();
    let mut joiner = Joiner {
        horizon: horizon(trace),
        ..Joiner::default()
    };
    joiner.all.late_start = late_start(trace.metadata());
    joiner.all.has_gaps = threads.iter().any(|it| it.has_gaps);
    // For each poll of each thread: its task, and how many polls that had with it.
    let mut owners: Vec<Vec<(usize, usize)>> = vec![Vec::new(); threads.len()];
    for (time, thread, index) in steps {
        let (thread, owners) = (&threads[thread], &mut owners[thread]);
        let info = trace.metadata().tasks.get(&thread.id);
        let pid = info.map_or(0, |it| it.task.pid);
        let (_, within, step) = thread.steps[index];
        let owner = within.and_then(|poll| owners.get(poll));
        let actor = owner.map_or(Actor::Thread(thread.id), |it| Actor::Task(it.0));
        match step {
            Step::Begin(poll) => owners.push(joiner.begin(pid, thread, &thread.polls[poll], time)),
            Step::End(poll) => {
                if let Some(&owner) = owners.get(poll) {
                    joiner.end(owner, &thread.polls[poll], time);
                }
            }
            Step::Drop(future, mark) => joiner.drop(pid, future, mark, time),
            Step::Cancel(address, start) => joiner.cancel(pid, address, thread.id, start..time),
            Step::Wake(data) => joiner.wake(pid, data, actor, time),
            Step::Free(start, size) => joiner.free(pid, start, size, time),
            Step::Spawn {
                future,
                result,
                is_outermost,
            } => {
                joiner.handles.insert((pid, future, result), actor);
                if is_outermost {
                    let (count, by) = joiner.spawned.entry((pid, future)).or_default();
                    *by = (*count == 0 || *by == Some(actor)).then_some(actor);
                    *count += 1;
                }
            }
        }
    }
    joiner.lose_freed(trace, roles);
    joiner.finish(trace)
}

fn late_start(metadata: &Metadata) -> Option<&'static str> {
    let was_attached = metadata.session.as_ref().is_some_and(|it| it.attached);
    let trimmed = metadata
        .dropped
        .map(|_| "the trace begins with the latest events that were kept");
    trimmed.or(was_attached.then_some("the trace begins at the attach"))
}

impl Joiner {
    fn begin(&mut self, pid: u32, thread: &Thread, it: &Polled, time: Nanos) -> (usize, usize) {
        let known = self.live.get(&(pid, it.address)).copied();
        let is_same = |&index: &usize| self.all.tasks[index].future == it.future;
        let index = match known.filter(|index| is_same(index) && !it.before.is_empty()) {
            Some(index) => {
                self.resume(index, &it.before, time);
                index
            }
            None => {
                known.inspect(|&index| self.lose(index, time));
                self.add(pid, it, time)
            }
        };
        for &waker in it.wakers.iter().filter(|&&it| it != 0) {
            self.wakers.insert((pid, waker), index);
        }
        let task = &mut self.all.tasks[index];
        task.fate = Fate::Running;
        task.polls.push(Poll {
            thread: thread.id,
            events: it.events.clone(),
            start: time,
            end: time,
            stalled: it.stalled,
            parked: None,
            woken: None,
        });
        (index, task.polls.len())
    }

    fn add(&mut self, pid: u32, it: &Polled, time: Nanos) -> usize {
        let by_handle = (it.wakers.iter().filter(|&&it| it != 0))
            .find_map(|&waker| self.handles.remove(&(pid, it.future, waker)));
        let waiting = self.spawned.get_mut(&(pid, it.future));
        let by_type = waiting.filter(|it| it.0 > 0).and_then(|(count, by)| {
            *count -= 1;
            *by
        });
        let index = self.all.tasks.len();
        self.live.insert((pid, it.address), index);
        self.all.tasks.push(AsyncTask {
            pid,
            address: it.address,
            future: it.future,
            is_partial: !it.before.is_empty(),
            spawner: by_handle.or(by_type).filter(|_| it.before.is_empty()),
            polls: Vec::with_capacity(1),
            end: time,
            fate: Fate::Running,
        });
        index
    }

    /// Holds the stack that a poll finds against the one that the poll before has left.
    fn resume(&mut self, index: usize, found: &Stack, time: Nanos) {
        let task = &mut self.all.tasks[index];
        let Some(last) = task.polls.last_mut() else {
            return;
        };
        if task.fate == Fate::Running {
            // The other thread has let go of the task, but has not returned yet.
            last.end = time;
        }
        task.is_partial |= last.end < self.horizon;
        match last.parked.as_ref().and_then(|it| it.first()) {
            None => last.parked = Some(found.clone()),
            Some(root) if found.first() == Some(root) => {}
            Some(_) => (last.parked, self.all.has_gaps) = (Some(Stack::default()), true),
        }
    }

    /// Gives up on a parked task if its end may be among the dropped events, and tells whether it did.
    fn doubt(&mut self, index: usize) -> bool {
        let task = &mut self.all.tasks[index];
        let is_doubtful = |last: &&mut Poll| task.fate != Fate::Running && last.end < self.horizon;
        let Some(last) = task.polls.last_mut().filter(is_doubtful) else {
            return false;
        };
        (last.parked, task.end) = (None, last.end);
        (task.fate, task.is_partial) = (Fate::Unknown, true);
        true
    }

    /// A task's memory is no longer its own. When the task ended is not known, so its last wait is void.
    fn lose(&mut self, index: usize, time: Nanos) {
        if self.doubt(index) {
            return;
        }
        let task = &mut self.all.tasks[index];
        if let Some(last) = task.polls.last_mut() {
            if task.fate == Fate::Running {
                last.end = time;
            }
            task.end = last.end;
        }
        task.fate = self.dropped.remove(&index).unwrap_or(Fate::Gone);
    }

    fn end(&mut self, (index, count): (usize, usize), it: &Polled, time: Nanos) {
        let task = &mut self.all.tasks[index];
        if task.polls.len() != count || task.fate != Fate::Running {
            return;
        }
        let poll = &mut task.polls[count - 1];
        (poll.end, task.end) = (time, time);
        task.fate = match (self.dropped.remove(&index), &it.after) {
            (_, After::Panicked) => Fate::Panicked,
            (Some(fate), _) => fate,
            (_, After::Finished) => Fate::Finished,
            (_, After::Gone) => Fate::Gone,
            (_, After::Parked(stack)) => {
                poll.parked = Some(stack.clone());
                Fate::Parked
            }
            (_, After::Unknown) => Fate::Unknown,
        };
        if !task.fate.may_go_on() {
            self.live.remove(&(task.pid, it.address));
        }
    }

    fn drop(&mut self, pid: u32, future: FutureId, mark: Mark, time: Nanos) {
        let Some(&index) = self.live.get(&(pid, mark.address)) else {
            return;
        };
        let fate = match mark.state {
            Mark::RETURNED => Fate::Finished,
            Mark::PANICKED => Fate::Panicked,
            _ => Fate::Dropped,
        };
        let task = &mut self.all.tasks[index];
        if task.fate == Fate::Running {
            // A future that it awaits may have its address.
            if task.future == future {
                self.dropped.entry(index).or_insert(fate);
            }
            return;
        }
        // Types whose drop glue is alike share it, so here the state must speak for the type.
        let root = task.polls.last().and_then(|it| it.parked.as_ref()?.first());
        if root.map_or(task.future == future, |root| root.state == mark.state) {
            if task.fate == Fate::Parked {
                task.is_partial |= task.end < self.horizon;
                task.end = time;
            }
            task.fate = fate;
            self.live.remove(&(pid, mark.address));
        }
    }

    /// A call on this thread has dropped the future at an address, with no call of its drop.
    fn cancel(&mut self, pid: u32, address: u64, thread: TaskId, call: Range<Nanos>) {
        let Some(&index) = self.live.get(&(pid, address)) else {
            return;
        };
        let task = &mut self.all.tasks[index];
        // A later poll on another thread may be of a new task in the same memory.
        let is_same = |last: &Poll| last.thread == thread || last.end <= call.start;
        if task.fate == Fate::Parked && task.polls.last().is_some_and(is_same) {
            task.is_partial |= task.end < self.horizon;
            (task.fate, task.end) = (Fate::Dropped, call.end);
            self.live.remove(&(pid, address));
        }
    }

    /// Ends the parked tasks whose memory went back to the allocator.
    fn lose_freed(&mut self, trace: &Trace, roles: &Roles) {
        let tasks = self
            .live
            .iter()
            .map(|(&key, &index)| (key, &self.all.tasks[index]));
        let parked = tasks.filter(|(_, task)| task.fate == Fate::Parked);
        let parked = parked.map(|(key, task)| (key, task.end)).collect();
        for (key, time) in deallocs::freed(trace, roles, &parked) {
            if let Some(index) = self.live.remove(&key) {
                self.lose(index, time);
            }
        }
    }

    fn free(&mut self, pid: u32, start: u64, size: u64, time: Nanos) {
        /// Executors keep a future right after a short header.
        const SEARCHED: u64 = 1 << 10;
        let addresses = (start..start.saturating_add(size.min(SEARCHED))).step_by(8);
        let mut tasks = addresses.filter_map(|address| self.live.get(&(pid, address)).copied());
        if let Some(index) = tasks.find(|&it| self.all.tasks[it].fate != Fate::Running) {
            self.live.remove(&(pid, self.all.tasks[index].address));
            self.lose(index, time);
        }
    }

    /// The first wake-up since a poll began is the one that leads to the next.
    fn wake(&mut self, pid: u32, data: u64, by: Actor, time: Nanos) {
        let task = (self.wakers.get(&(pid, data))).map(|&index| &mut self.all.tasks[index]);
        let task = task.filter(|it| it.fate.may_go_on());
        if let Some(poll) = task.and_then(|it| it.polls.last_mut()) {
            poll.woken.get_or_insert((by, time));
        }
    }

    /// The tasks that are left last until their process ends, or replaces its program.
    fn finish(mut self, trace: &Trace) -> AsyncTasks {
        let metadata = trace.metadata();
        let last_event = TimeRange::of_events(trace).map(|it| it.end);
        let over = metadata.end.as_ref().filter(|_| trace.is_complete());
        let over = over.map(|it| it.time).or(last_event).unwrap_or_default();
        let mut processes: FxHashMap<u32, (Nanos, Vec<Nanos>)> = FxHashMap::default();
        for (id, info) in &metadata.tasks {
            let (end, execs) = processes.entry(info.task.pid).or_default();
            *end = info.ended.unwrap_or(over).min(over).max(*end);
            execs.extend(metadata.execs.get(id).into_iter().flatten().map(|it| it.0));
        }
        for index in std::mem::take(&mut self.live).into_values() {
            self.doubt(index);
            let task = &mut self.all.tasks[index];
            let future = metadata.futures.get(&task.future);
            if task.fate == Fate::Parked && future.is_some_and(|of| of.may_be_dropped_unseen) {
                task.fate = Fate::Unknown;
                self.all.parked_or_dropped += 1;
            }
            let Some(last) = task.polls.last_mut().filter(|_| task.fate != Fate::Unknown) else {
                continue;
            };
            let end = processes.get(&task.pid).map_or(over, |(end, execs)| {
                let later = execs.iter().filter(|&&exec| exec > last.start);
                later.fold(*end, |end, &exec| end.min(exec))
            });
            task.end = end.max(last.end);
            if task.fate == Fate::Running {
                last.end = task.end;
            }
        }
        self.all
    }
}
