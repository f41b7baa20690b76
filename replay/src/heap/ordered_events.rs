//! The heap events of a process's threads, in the order in which they happened.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use fntrace_format::{HeapEvent, Nanos, PointKind, Sink, ThreadEvents, ThreadId, Trace};

/// A thread is read from this long before its first event. Threads' times disagree by far less.
const LEAD: u64 = 1_000_000;
const BATCH: usize = 256;

/// Identifies a heap event: its thread, and how many of the thread's precede it.
pub(super) type EventId = (ThreadId, u64);

#[derive(Clone, Copy)]
pub(super) struct TimedEvent {
    pub(super) id: EventId,
    pub(super) time: Nanos,
    pub(super) event: HeapEvent,
}

struct Cursor<'a> {
    events: ThreadEvents<'a>,
    found: EventQueue,
}

struct EventQueue {
    next_id: EventId,
    queue: VecDeque<TimedEvent>,
    gaps: u64,
}

impl Sink<Nanos> for EventQueue {
    fn gap(&mut self, _: Nanos) {
        self.gaps += 1;
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        if let Some(event) = HeapEvent::from_point(kind, payload) {
            let id = self.next_id;
            self.queue.push_back(TimedEvent { id, time, event });
            self.next_id.1 += 1;
        }
    }
}

impl Cursor<'_> {
    fn peek(&mut self) -> Option<&TimedEvent> {
        while self.found.queue.is_empty() && self.events.feed(&mut self.found, BATCH) {}
        self.found.queue.front()
    }
}

/// Shows every heap event of the threads to `visit`, and gives the number of gaps among them. One
/// chunk of each thread that is alive is in memory.
pub(super) fn in_order(
    trace: &Trace,
    threads: &[ThreadId],
    mut visit: impl FnMut(TimedEvent),
) -> u64 {
    let starts = (threads.iter()).filter_map(|&thread| Some((trace.span(thread)?.0, thread)));
    let mut not_started = Vec::from_iter(starts);
    not_started.sort_unstable_by_key(|&start| Reverse(start));
    let mut cursors: Vec<Option<Box<Cursor>>> = Vec::new();
    // Each live cursor's next event: its order and its time, and the cursor's index.
    let mut next = BinaryHeap::<Reverse<(u64, Nanos, usize)>>::new();
    let mut gaps = 0;
    loop {
        let until = next.peek().map_or(u64::MAX, |Reverse((_, time, _))| {
            time.0.saturating_add(LEAD)
        });
        let index = if let Some((_, thread)) = not_started.pop_if(|(start, _)| start.0 <= until) {
            cursors.push(Some(Box::new(Cursor {
                events: trace.events(thread),
                found: EventQueue {
                    next_id: (thread, 0),
                    queue: VecDeque::new(),
                    gaps: 0,
                },
            })));
            cursors.len() - 1
        } else if let Some(Reverse((_, _, index))) = next.pop() {
            let cursor = cursors[index].as_mut();
            let first = cursor.and_then(|cursor| cursor.found.queue.pop_front());
            first.into_iter().for_each(&mut visit);
            index
        } else {
            return gaps;
        };
        match cursors[index].as_mut().and_then(|cursor| cursor.peek()) {
            Some(first) => next.push(Reverse((first.event.order, first.time, index))),
            None => gaps += cursors[index].take().map_or(0, |cursor| cursor.found.gaps),
        }
    }
}
