//! Makes tasks of the steps of all threads, in order of time.
//!
//! A future is pinned from its first poll on, so its address and its type tell it from all others that
//! are alive. Its state tells a first poll, and with it a new task in memory that was another's.

use std::ops::Range;

use fntrace_format::{Metadata, Nanos, ThreadId, Trace};
use fntrace_values::Mark;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::await_stacks::{FutureId, Stack};
use super::freed_futures;
use super::task::{Actor, AsyncTask, AsyncTasks, Poll, TaskState};
use super::thread_steps::{self, PollOutcome, Roles, Step, Thread, ThreadPoll};
use crate::analysis::{TimeRange, complete_since};

/// Each map's key begins with a pid.
#[derive(Default)]
struct Joiner {
    all: AsyncTasks,
    /// Before this, a task may have been polled on a thread whose events were dropped.
    complete_since: Nanos,
    /// By address.
    live: FxHashMap<(u32, u64), usize>,
    /// By their wakers' data.
    wakers: FxHashMap<(u32, u64), usize>,
    /// By type and by what the spawning function returned.
    handles: FxHashMap<(u32, FutureId, u64), Actor>,
    /// By type: how many spawned futures have not been polled, and who spawned them if one did all.
    spawned: FxHashMap<(u32, FutureId), (u64, Option<Actor>)>,
    /// What a drop has shown of a task that is being polled.
    dropped: FxHashMap<usize, TaskState>,
}

impl AsyncTasks {
    /// Reads the whole trace, and keeps about a hundred bytes for each poll.
    pub fn new(trace: &Trace) -> Self {
        if trace.metadata().roles.is_empty() {
            return Self::default();
        }
        let roles = Roles::new(trace.metadata());
        let threads = Vec::from_iter(trace.threads()).into_par_iter();
        let threads = threads.map(|thread| thread_steps::read(trace, &roles, thread));
        join(trace, &roles, threads.collect())
    }
}

fn join(trace: &Trace, roles: &Roles, threads: Vec<Thread>) -> AsyncTasks {
    let steps = threads.iter().enumerate().flat_map(|(thread, read)| {
        (read.steps.iter().enumerate()).map(move |(index, step)| (step.0, thread, index))
    });
    let mut steps = Vec::from_iter(steps);
    steps.sort();
    let mut joiner = Joiner {
        complete_since: complete_since(trace),
        ..Joiner::default()
    };
    joiner.all.late_start = late_start(trace.metadata());
    joiner.all.has_gaps = threads.iter().any(|thread| thread.has_gaps);
    // For each poll of each thread: its task, and how many polls that had with it.
    let mut owners: Vec<Vec<(usize, usize)>> = vec![Vec::new(); threads.len()];
    for (time, thread, index) in steps {
        let (thread, owners) = (&threads[thread], &mut owners[thread]);
        let pid = thread.pid;
        let (_, within, step) = thread.steps[index];
        let owner = within.and_then(|poll| owners.get(poll));
        let actor = owner.map_or(Actor::Thread(thread.id), |owner| Actor::Task(owner.0));
        match step {
            Step::Begin(poll) => owners.push(joiner.begin(thread, &thread.polls[poll], time)),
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
    joiner.end_freed(trace, roles);
    joiner.finish(trace)
}

fn late_start(metadata: &Metadata) -> Option<&'static str> {
    if metadata.dropped.is_some() {
        return Some("the trace begins with the latest events that were kept");
    }
    let was_attached = metadata.session.as_ref()?.attached;
    was_attached.then_some("the trace begins at the attach")
}

impl Joiner {
    fn begin(&mut self, thread: &Thread, polled: &ThreadPoll, time: Nanos) -> (usize, usize) {
        let pid = thread.pid;
        let known = self.live.get(&(pid, polled.address)).copied();
        let is_same = |&index: &usize| self.all.tasks[index].future == polled.future;
        let index = match known.filter(|index| is_same(index) && !polled.before.is_empty()) {
            Some(index) => {
                self.resume(index, &polled.before, time);
                index
            }
            None => {
                known.inspect(|&index| self.end_unseen(index, time));
                self.add(pid, polled, time)
            }
        };
        for &waker in polled.wakers.iter().filter(|&&waker| waker != 0) {
            self.wakers.insert((pid, waker), index);
        }
        let task = &mut self.all.tasks[index];
        task.state = TaskState::Running;
        task.polls.push(Poll {
            thread: thread.id,
            events: polled.events.clone(),
            start: time,
            end: time,
            stalled: polled.stalled,
            parked: None,
            woken: None,
        });
        (index, task.polls.len())
    }

    fn add(&mut self, pid: u32, polled: &ThreadPoll, time: Nanos) -> usize {
        let by_handle = (polled.wakers.iter().filter(|&&waker| waker != 0))
            .find_map(|&waker| self.handles.remove(&(pid, polled.future, waker)));
        let mut by_type = None;
        if let Some((count @ 1.., by)) = self.spawned.get_mut(&(pid, polled.future)) {
            *count -= 1;
            by_type = *by;
        }
        let index = self.all.tasks.len();
        self.live.insert((pid, polled.address), index);
        self.all.tasks.push(AsyncTask {
            pid,
            address: polled.address,
            future: polled.future,
            is_partial: !polled.before.is_empty(),
            spawner: by_handle.or(by_type).filter(|_| polled.before.is_empty()),
            polls: Vec::with_capacity(1),
            end: time,
            state: TaskState::Running,
        });
        index
    }

    /// Compares the stack that a poll finds with the one that the poll before has left.
    fn resume(&mut self, index: usize, found: &Stack, time: Nanos) {
        let task = &mut self.all.tasks[index];
        let Some(last) = task.polls.last_mut() else {
            return;
        };
        if task.state == TaskState::Running {
            // The other thread has let go of the task, but has not returned yet.
            last.end = time;
        }
        task.is_partial |= last.end < self.complete_since;
        match last.parked.as_ref().and_then(|stack| stack.first()) {
            None => last.parked = Some(found.clone()),
            Some(root) if found.first() == Some(root) => {}
            Some(_) => (last.parked, self.all.has_gaps) = (Some(Stack::default()), true),
        }
    }

    /// Marks a parked task as unknown if its end may be among the dropped events. Tells whether it did.
    fn mark_unknown(&mut self, index: usize) -> bool {
        let task = &mut self.all.tasks[index];
        let may_have_ended =
            |last: &&mut Poll| task.state != TaskState::Running && last.end < self.complete_since;
        let Some(last) = task.polls.last_mut().filter(may_have_ended) else {
            return false;
        };
        (last.parked, task.end) = (None, last.end);
        (task.state, task.is_partial) = (TaskState::Unknown, true);
        true
    }

    /// Ends a task whose memory was freed or reused. When it ended is not known, so its last wait takes no time.
    fn end_unseen(&mut self, index: usize, time: Nanos) {
        if self.mark_unknown(index) {
            return;
        }
        let task = &mut self.all.tasks[index];
        if let Some(last) = task.polls.last_mut() {
            if task.state == TaskState::Running {
                last.end = time;
            }
            task.end = last.end;
        }
        task.state = self.dropped.remove(&index).unwrap_or(TaskState::Gone);
    }

    fn end(&mut self, (index, count): (usize, usize), polled: &ThreadPoll, time: Nanos) {
        let task = &mut self.all.tasks[index];
        if task.polls.len() != count || task.state != TaskState::Running {
            return;
        }
        let poll = &mut task.polls[count - 1];
        (poll.end, task.end) = (time, time);
        task.state = match (self.dropped.remove(&index), &polled.after) {
            (_, PollOutcome::Panicked) => TaskState::Panicked,
            (Some(state), _) => state,
            (_, PollOutcome::Finished) => TaskState::Finished,
            (_, PollOutcome::Gone) => TaskState::Gone,
            (_, PollOutcome::Parked(stack)) => {
                poll.parked = Some(stack.clone());
                TaskState::Parked
            }
            (_, PollOutcome::Unknown) => TaskState::Unknown,
        };
        if !task.state.may_go_on() {
            self.live.remove(&(task.pid, polled.address));
        }
    }

    fn drop(&mut self, pid: u32, future: FutureId, mark: Mark, time: Nanos) {
        let Some(&index) = self.live.get(&(pid, mark.address)) else {
            return;
        };
        let state = match mark.state {
            Mark::RETURNED => TaskState::Finished,
            Mark::PANICKED => TaskState::Panicked,
            _ => TaskState::Dropped,
        };
        let task = &mut self.all.tasks[index];
        if task.state == TaskState::Running {
            // A future that it awaits may have its address.
            if task.future == future {
                self.dropped.entry(index).or_insert(state);
            }
            return;
        }
        // Types whose drop glue is alike share it, so the state is compared in place of the type.
        let last = task.polls.last();
        let root = last.and_then(|poll| poll.parked.as_ref()?.first());
        if root.map_or(task.future == future, |root| root.state == mark.state) {
            if task.state == TaskState::Parked {
                task.is_partial |= task.end < self.complete_since;
                task.end = time;
            }
            task.state = state;
            self.live.remove(&(pid, mark.address));
        }
    }

    /// A call on this thread has dropped the future at an address, with no call of its drop.
    fn cancel(&mut self, pid: u32, address: u64, thread: ThreadId, call: Range<Nanos>) {
        let Some(&index) = self.live.get(&(pid, address)) else {
            return;
        };
        let task = &mut self.all.tasks[index];
        // A later poll on another thread may be of a new task in the same memory.
        let is_same = |last: &Poll| last.thread == thread || last.end <= call.start;
        if task.state == TaskState::Parked && task.polls.last().is_some_and(is_same) {
            task.is_partial |= task.end < self.complete_since;
            (task.state, task.end) = (TaskState::Dropped, call.end);
            self.live.remove(&(pid, address));
        }
    }

    /// Ends the parked tasks whose memory went back to the allocator.
    fn end_freed(&mut self, trace: &Trace, roles: &Roles) {
        let live = self.live.iter();
        let tasks = live.map(|(&key, &index)| (key, &self.all.tasks[index]));
        let parked = tasks.filter(|(_, task)| task.state == TaskState::Parked);
        let parked = parked.map(|(key, task)| (key, task.end)).collect();
        for (key, time) in freed_futures::freed(trace, roles, &parked) {
            if let Some(index) = self.live.remove(&key) {
                self.end_unseen(index, time);
            }
        }
    }

    fn free(&mut self, pid: u32, start: u64, size: u64, time: Nanos) {
        /// Executors keep a future right after a short header.
        const SEARCHED: u64 = 1 << 10;
        let addresses = (start..start.saturating_add(size.min(SEARCHED))).step_by(8);
        let mut tasks = addresses.filter_map(|address| self.live.get(&(pid, address)).copied());
        if let Some(index) = tasks.find(|&index| self.all.tasks[index].state != TaskState::Running)
        {
            self.live.remove(&(pid, self.all.tasks[index].address));
            self.end_unseen(index, time);
        }
    }

    /// The first wake-up since a poll began is the one that leads to the next.
    fn wake(&mut self, pid: u32, data: u64, by: Actor, time: Nanos) {
        let task = (self.wakers.get(&(pid, data))).map(|&index| &mut self.all.tasks[index]);
        let task = task.filter(|task| task.state.may_go_on());
        if let Some(poll) = task.and_then(|task| task.polls.last_mut()) {
            poll.woken.get_or_insert((by, time));
        }
    }

    /// The tasks that are left last until their process ends, or replaces its program.
    fn finish(mut self, trace: &Trace) -> AsyncTasks {
        let metadata = trace.metadata();
        let last_event = TimeRange::of_events(trace).map(|events| events.end);
        let over = metadata.end.as_ref().filter(|_| trace.is_complete());
        let over = over.map(|end| end.time).or(last_event).unwrap_or_default();
        let mut processes: FxHashMap<u32, (Nanos, Vec<Nanos>)> = FxHashMap::default();
        for (id, info) in &metadata.threads {
            let (end, execs) = processes.entry(info.thread.pid).or_default();
            *end = info.ended.unwrap_or(over).min(over).max(*end);
            let of_thread = metadata.execs.get(id).into_iter().flatten();
            execs.extend(of_thread.map(|&(time, _)| time));
        }
        for index in std::mem::take(&mut self.live).into_values() {
            self.mark_unknown(index);
            let task = &mut self.all.tasks[index];
            let future = metadata.futures.get(&task.future);
            if task.state == TaskState::Parked && future.is_some_and(|of| of.may_be_dropped_unseen)
            {
                task.state = TaskState::Unknown;
                self.all.parked_or_dropped += 1;
            }
            let is_known = task.state != TaskState::Unknown;
            let Some(last) = task.polls.last_mut().filter(|_| is_known) else {
                continue;
            };
            let end = processes.get(&task.pid).map_or(over, |(end, execs)| {
                let later = execs.iter().filter(|&&exec| exec > last.start);
                later.fold(*end, |end, &exec| end.min(exec))
            });
            task.end = end.max(last.end);
            if task.state == TaskState::Running {
                last.end = task.end;
            }
        }
        self.all
    }
}
