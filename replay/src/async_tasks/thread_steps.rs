//! Reads what one thread did with futures: its polls, drops, wake-ups and spawns.
//!
//! A poll within another is a part of it, unless an executor runs it or it has a waker of its own.

use std::ops::Range;

use fntrace_format::{
    Ending, Metadata, Nanos, PointKind, Reopened, Sink, SiteId, Stall, ThreadId, Trace,
};
use fntrace_values::{Mark, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use super::await_stacks::{FutureId, Node, Stack};

/// Only a damaged trace has stacks this large.
const MAX_NODES: usize = 1024;

pub(super) struct Roles(FxHashMap<SiteId, (Role, u32)>);

impl Roles {
    pub(super) fn new(metadata: &Metadata) -> Self {
        let sites = metadata.sites.values();
        let roles = sites.filter_map(|site| Some((site.id, *metadata.roles.get(&site.function)?)));
        Self(roles.collect())
    }

    pub(super) fn of(&self, site: SiteId) -> Option<Role> {
        self.0.get(&site).map(|&(role, _)| role)
    }

    pub(super) fn has(&self, wanted: Role) -> bool {
        self.0.values().any(|&(role, _)| role == wanted)
    }
}

pub(super) struct Thread {
    pub(super) id: ThreadId,
    pub(super) pid: u32,
    pub(super) polls: Vec<ThreadPoll>,
    /// In order of time, each with the poll that it lies in.
    pub(super) steps: Vec<(Nanos, Option<usize>, Step)>,
    pub(super) has_gaps: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    /// A poll begins, by its index.
    Begin(usize),
    End(usize),
    Drop(FutureId, Mark),
    /// The future at an address is no longer there, after a call that began at this time.
    Cancel(u64, Nanos),
    Wake(u64),
    /// An address and a size.
    Free(u64, u64),
    Spawn {
        future: FutureId,
        result: u64,
        is_outermost: bool,
    },
}

/// A poll of a task.
pub(super) struct ThreadPoll {
    pub(super) address: u64,
    pub(super) future: FutureId,
    /// Empty at a first poll.
    pub(super) before: Stack,
    pub(super) after: PollOutcome,
    /// What may be its waker's data, or 0.
    pub(super) wakers: [u64; 3],
    pub(super) events: Range<u64>,
    pub(super) stalled: u64,
}

pub(super) enum PollOutcome {
    Parked(Stack),
    Finished,
    Panicked,
    Gone,
    Unknown,
}

/// An open frame that has a role.
struct OpenFrame {
    depth: usize,
    role: Role,
    table: u32,
    pointer: u64,
    /// The index of its poll if it is a task's, or of its step if it is a spawn.
    index: Option<usize>,
    start: Nanos,
    /// The futures that it may cancel.
    held: Vec<Mark>,
}

struct Reader<'a> {
    roles: &'a Roles,
    thread: Thread,
    events: u64,
    depth: usize,
    open: Vec<OpenFrame>,
    /// The open polls of tasks, each with its waker if that is sure.
    within: Vec<(usize, Option<u64>)>,
    /// The depth of the outermost open poll whose entry is not in the trace, as after an attach.
    unseen: Option<usize>,
    /// By address, what the inner polls have left suspended. They tell what a trait object is.
    inner: FxHashMap<u64, Stack>,
    stacks: FxHashSet<Stack>,
    nodes: Vec<Node>,
}

/// 0 if the thread's record is lost.
pub(super) fn pid_of(trace: &Trace, thread: ThreadId) -> u32 {
    let info = trace.metadata().threads.get(&thread);
    info.map_or(0, |info| info.thread.pid)
}

pub(super) fn read(trace: &Trace, roles: &Roles, id: ThreadId) -> Thread {
    let mut reader = Reader {
        roles,
        thread: Thread {
            id,
            pid: pid_of(trace, id),
            polls: Vec::new(),
            steps: Vec::new(),
            has_gaps: false,
        },
        events: 0,
        depth: 0,
        open: Vec::new(),
        within: Vec::new(),
        unseen: None,
        inner: FxHashMap::default(),
        stacks: FxHashSet::default(),
        nodes: Vec::new(),
    };
    let mut events = trace.events(id);
    while events.feed(&mut reader, 1 << 16) {}
    reader.thread
}

impl Reader<'_> {
    fn step(&mut self, time: Nanos, step: Step) -> usize {
        let within = self.within.last().map(|poll| poll.0);
        self.thread.steps.push((time, within, step));
        self.thread.steps.len() - 1
    }

    fn stack(&mut self, table: u32, bytes: &[u8], has_inner_polls: bool) -> Stack {
        self.nodes.clear();
        for mark in Mark::all(bytes).1 {
            if mark.is_suspended() {
                self.nodes.push(Node {
                    level: mark.level,
                    future: (table, mark.id),
                    state: mark.state,
                });
            } else if mark.id == Mark::ERASED
                && has_inner_polls
                && let Some(inner) = self.inner.get(&mark.address)
            {
                self.nodes.extend(inner.iter().map(|&node| Node {
                    level: node.level.saturating_add(mark.level),
                    ..node
                }));
            }
            self.nodes.truncate(MAX_NODES);
        }
        if Mark::all(bytes).1.count() >= Mark::MOST {
            self.nodes.push(Node::cut(table));
        }
        if let Some(known) = self.stacks.get(&self.nodes[..]) {
            return known.clone();
        }
        let stack = Stack::from(&self.nodes[..]);
        self.stacks.insert(stack.clone());
        stack
    }

    /// Gives the poll's index if it is a task's.
    fn begin(&mut self, role: Role, table: u32, time: Nanos, bytes: &[u8]) -> Option<usize> {
        let (pointer, marks) = Mark::all(bytes);
        let first = Mark::all(bytes).1.next();
        let Some(root) = first.filter(|mark| mark.id < Mark::WAKER) else {
            self.unseen.get_or_insert(self.depth);
            return None;
        };
        let waker = marks.last().filter(|mark| mark.id == Mark::WAKER);
        let waker = waker.map(|mark| mark.address);
        let is_run = matches!(role, Role::Run { .. });
        let sure = match role {
            Role::Poll { is_waker_sure } if is_waker_sure => waker,
            _ => None,
        };
        if self.unseen.is_some() && !is_run {
            return None;
        }
        if let Some(&(outer, outers)) = self.within.last()
            && !is_run
            && sure.zip(outers).is_none_or(|(own, outers)| own == outers)
        {
            // The optimiser may have taken the context from the outer poll's arguments.
            let spare = &mut self.thread.polls[outer].wakers[2];
            *spare = sure.filter(|_| *spare == 0).unwrap_or(*spare);
            return None;
        }
        let (index, before) = (self.thread.polls.len(), self.stack(table, bytes, false));
        self.thread.polls.push(ThreadPoll {
            address: root.address,
            future: (table, root.id),
            before,
            after: PollOutcome::Unknown,
            wakers: [waker.unwrap_or(0), if is_run { pointer } else { 0 }, 0],
            events: self.events..u64::MAX,
            stalled: 0,
        });
        self.step(time, Step::Begin(index));
        self.within.push((index, sure));
        Some(index)
    }

    fn cancel(&mut self, open: &OpenFrame, time: Nanos, bytes: &[u8]) {
        if Mark::all(bytes).0 != open.pointer {
            return;
        }
        let innermost = self.within.last();
        let polled = innermost.map(|&(poll, _)| self.thread.polls[poll].address);
        for &held in &open.held {
            if Mark::all(bytes).1.any(|mark| mark.address == held.address) {
                continue;
            }
            // Inside the task's own poll, the state at the entry tells whether it had finished.
            let step = match polled == Some(held.address) {
                true => Step::Drop((open.table, held.id), held),
                false => Step::Cancel(held.address, open.start),
            };
            self.step(time, step);
        }
    }

    fn outcome(
        &mut self,
        open: &OpenFrame,
        index: usize,
        ending: Ending,
        bytes: &[u8],
    ) -> PollOutcome {
        let (pointer, mut marks) = Mark::all(bytes);
        if ending == Ending::Unwound {
            return PollOutcome::Panicked;
        } else if ending != Ending::Returned || pointer != open.pointer {
            return PollOutcome::Unknown;
        }
        let poll = &self.thread.polls[index];
        let is_root = |mark: &Mark| (mark.address, mark.id) == (poll.address, poll.future.1);
        match marks.next().filter(is_root).map(|mark| mark.state) {
            Some(Mark::UNRESUMED) => PollOutcome::Unknown,
            Some(Mark::RETURNED) => PollOutcome::Finished,
            Some(Mark::PANICKED) => PollOutcome::Panicked,
            Some(_) => PollOutcome::Parked(self.stack(open.table, bytes, true)),
            None if open.role == (Role::Run { lets_go: true }) => PollOutcome::Gone,
            None => PollOutcome::Finished,
        }
    }
}

impl Sink<Nanos> for Reader<'_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.enter_with(site, time, &[]);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, bytes: &[u8]) {
        (self.events, self.depth) = (self.events + 1, self.depth + 1);
        let Some(&(role, table)) = self.roles.0.get(&site) else {
            return;
        };
        let (pointer, marks) = Mark::all(bytes);
        let mut held = Vec::new();
        let index = match role {
            Role::Poll { .. } | Role::Run { .. } => self.begin(role, table, time, bytes),
            Role::Relay => None,
            Role::Cancel => {
                held.extend(marks);
                None
            }
            // There are too many to keep. They are read later, if a task is left that they may end.
            Role::Dealloc => return,
            Role::Drop => {
                for mark in marks {
                    self.inner.remove(&mark.address);
                    self.step(time, Step::Drop((table, mark.id), mark));
                }
                return;
            }
            Role::Wake => {
                self.step(time, Step::Wake(pointer));
                return;
            }
            Role::Free { size } => {
                self.step(time, Step::Free(pointer, size));
                return;
            }
            Role::Spawn { future } => {
                let outer = self.open.last().map(|open| open.role);
                let step = Step::Spawn {
                    future: (table, future),
                    result: 0,
                    is_outermost: outer != Some(role),
                };
                Some(self.step(time, step))
            }
        };
        self.open.push(OpenFrame {
            depth: self.depth,
            role,
            table,
            pointer,
            index,
            start: time,
            held,
        });
    }

    fn reopen(&mut self, site: SiteId, _: Nanos, _: Reopened) {
        (self.events, self.depth) = (self.events + 1, self.depth + 1);
        if let Some((Role::Poll { .. } | Role::Run { .. }, _)) = self.roles.0.get(&site) {
            self.unseen.get_or_insert(self.depth);
        }
    }

    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.exit_with(ending, time, &[]);
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, bytes: &[u8]) {
        self.unseen.take_if(|depth| *depth == self.depth);
        let number = self.events;
        let open = self.open.pop_if(|open| open.depth == self.depth);
        (self.events, self.depth) = (self.events + 1, self.depth.saturating_sub(1));
        let Some(open) = open else { return };
        match (open.role, open.index) {
            (Role::Spawn { .. }, Some(index)) => {
                if let Step::Spawn { result, .. } = &mut self.thread.steps[index].2 {
                    *result = Mark::all(bytes).0;
                }
            }
            (Role::Cancel, _) => self.cancel(&open, time, bytes),
            (_, Some(index)) => {
                let after = self.outcome(&open, index, ending, bytes);
                let poll = &mut self.thread.polls[index];
                (poll.after, poll.events.end) = (after, number);
                self.within.pop();
                self.step(time, Step::End(index));
                if self.within.is_empty() {
                    self.inner.clear();
                }
            }
            (_, None) if self.within.is_empty() => {}
            (_, None) => {
                let stack = self.stack(open.table, bytes, true);
                self.inner.insert(open.pointer, stack);
            }
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _: Stall) {
        self.events += 1;
        for &(index, _) in &self.within {
            self.thread.polls[index].stalled += to.0.saturating_sub(from.0);
        }
    }

    fn gap(&mut self, _: Nanos) {
        self.events += 1;
        self.thread.has_gaps = true;
    }

    fn point(&mut self, _: PointKind, _: Nanos, _: &[u8]) {
        self.events += 1;
    }
}
