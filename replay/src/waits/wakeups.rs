//! Joins each blocked wait with the wake-up that ended it. No filter hides a waker.

use std::collections::HashMap;

use fntrace_format::{
    Ending, KernelPlace, Nanos, PointKind, Reopened, Sink, SiteId, ThreadId, Wait,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::{View, complete_since};

/// A thread can be woken while it is still on its way off the processor.
const MAX_EARLY_WAKEUP: u64 = 50_000;

/// A blocked wait of a trace that was recorded with wakers.
pub(crate) struct BlockedWait {
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
    /// `None` if the wait's start is not in the trace.
    pub(crate) place: Option<KernelPlace>,
    pub(crate) waker: Option<Waker>,
    /// Whether it has no waker, and the wake-up may be among the events that are not in the trace.
    pub(crate) is_waker_unknown: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Waker {
    pub(crate) thread: ThreadId,
    pub(crate) time: Nanos,
    pub(crate) kernel_stack: u32,
    /// An index into its thread's stacks.
    pub(crate) stack: u32,
}

impl BlockedWait {
    /// The nanoseconds from being woken to running.
    pub(crate) fn delay(&self) -> Option<u64> {
        Some(self.end.0 - self.waker?.time.max(self.start).0)
    }
}

#[derive(Default)]
pub(crate) struct Wakeups {
    waits: HashMap<ThreadId, Vec<BlockedWait>>,
    stacks: HashMap<ThreadId, Vec<Vec<SiteId>>>,
}

impl Wakeups {
    /// Reads the whole trace, if it has wakers.
    pub(crate) fn new(view: &View) -> Self {
        let mut all = Self::default();
        if view.metadata().kernel_stacks.is_empty() {
            return all;
        }
        let threads = Vec::from_iter(view.trace.threads()).into_par_iter();
        let readers: Vec<_> = threads.map(|thread| Reader::read(view, thread)).collect();
        let mut wakings = HashMap::<u32, Vec<Waker>>::new();
        for reader in readers {
            for (thread, waker) in reader.wakings {
                wakings.entry(thread).or_default().push(waker);
            }
            let mut stacks = Vec::from_iter(reader.stacks);
            stacks.sort_unstable_by_key(|&(_, id)| id);
            let stacks = stacks.into_iter().map(|(stack, _)| stack).collect();
            all.stacks.insert(reader.thread, stacks);
            all.waits.insert(reader.thread, reader.waits);
        }
        (wakings.values_mut())
            .for_each(|list| list.sort_by_key(|waker| (waker.time, waker.thread)));
        let complete_since = complete_since(view.trace);
        for waits in all.waits.values_mut() {
            let mut previous_end = Nanos(0);
            for wait in waits {
                let list = wait.place.and_then(|place| wakings.get(&place.thread));
                let list = list.map_or(&[][..], Vec::as_slice);
                let earlier = &list[..list.partition_point(|waker| waker.time <= wait.end)];
                let earliest =
                    previous_end.max(Nanos(wait.start.0.saturating_sub(MAX_EARLY_WAKEUP)));
                let latest = earlier.last().copied();
                wait.waker = latest.filter(|waker| waker.time > earliest);
                wait.is_waker_unknown =
                    wait.waker.is_none() && (wait.place.is_none() || wait.start < complete_since);
                previous_end = wait.end;
            }
        }
        all
    }

    /// A thread's blocked waits, in order of time.
    pub(crate) fn waits_of(&self, thread: ThreadId) -> &[BlockedWait] {
        self.waits.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// Outermost first.
    pub(crate) fn stack(&self, waker: &Waker) -> &[SiteId] {
        &self.stacks[&waker.thread][waker.stack as usize]
    }
}

struct Reader<'a> {
    view: &'a View<'a>,
    thread: ThreadId,
    open: Vec<SiteId>,
    /// Whether the last of `waits` is the innermost frame.
    is_waiting: bool,
    waits: Vec<BlockedWait>,
    /// Each with the thread that it wakes.
    wakings: Vec<(u32, Waker)>,
    stacks: FxHashMap<Vec<SiteId>, u32>,
}

impl<'a> Reader<'a> {
    fn read(view: &'a View, thread: ThreadId) -> Self {
        let mut reader = Self {
            view,
            thread,
            open: Vec::new(),
            is_waiting: false,
            waits: Vec::new(),
            wakings: Vec::new(),
            stacks: FxHashMap::default(),
        };
        let mut events = view.trace.events(thread);
        while events.feed(&mut reader, usize::MAX) {}
        reader.exit(Ending::Estimated, view.end_of(thread, events.time()));
        reader
    }
}

impl Sink<Nanos> for Reader<'_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.enter_with(site, time, &[]);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.open.push(site);
        if self.view.kind(site).wait() == Some(Wait::Blocked) {
            self.is_waiting = true;
            self.waits.push(BlockedWait {
                start: time,
                end: time,
                place: KernelPlace::from_bytes(arguments),
                waker: None,
                is_waker_unknown: false,
            });
        }
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, _: Reopened) {
        self.enter(site, time);
    }

    fn exit(&mut self, _: Ending, time: Nanos) {
        self.open.pop();
        if std::mem::take(&mut self.is_waiting)
            && let Some(wait) = self.waits.last_mut()
        {
            wait.end = time;
        }
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        let Some(place) = KernelPlace::from_bytes(payload).filter(|_| kind == PointKind::Waking)
        else {
            return;
        };
        let stack = self.stacks.get(&self.open).copied().unwrap_or_else(|| {
            let next = self.stacks.len() as u32;
            self.stacks.insert(self.open.clone(), next);
            next
        });
        let waker = Waker {
            thread: self.thread,
            time,
            kernel_stack: place.stack,
            stack,
        };
        self.wakings.push((place.thread, waker));
    }
}
