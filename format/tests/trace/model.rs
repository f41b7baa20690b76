//! Events as plain values, and random programs made of them.

use std::path::Path;

use fastrand::Rng;
use fntrace_format::{
    ChunkEncoder, End, Ending, Nanos, PointKind, Record, Reopened, Sink, SiteId, Stall,
    ThreadEvents, ThreadId, Ticks, Time, TraceWriter,
};

pub(crate) const THREAD: ThreadId = ThreadId(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    Open(SiteId, u64, Option<Reopened>),
    Exit(Ending, u64),
    Stall(u64, u64, Stall),
    Gap(u64),
    OpenWith(SiteId, u64, u8),
    ExitWith(Ending, u64, u8),
    Point(PointKind, u64, u8),
}

/// The payload that an event's last number stands for.
fn bytes(seed: u8) -> Vec<u8> {
    (0..seed).collect()
}

fn seed(payload: &[u8]) -> u8 {
    assert_eq!(payload, bytes(payload.len() as u8));
    payload.len() as u8
}

impl Event {
    pub(crate) fn send(self, sink: &mut impl Sink) {
        match self {
            Self::Open(site, time, None) => sink.enter(site, Ticks(time)),
            Self::Open(site, time, Some(why)) => sink.reopen(site, Ticks(time), why),
            Self::Exit(ending, time) => sink.exit(ending, Ticks(time)),
            Self::Stall(from, to, why) => sink.stall(Ticks(from), Ticks(to), why),
            Self::Gap(time) => sink.gap(Ticks(time)),
            Self::OpenWith(site, time, seed) => sink.enter_with(site, Ticks(time), &bytes(seed)),
            Self::ExitWith(ending, time, seed) => sink.exit_with(ending, Ticks(time), &bytes(seed)),
            Self::Point(kind, time, seed) => sink.point(kind, Ticks(time), &bytes(seed)),
        }
    }

    pub(crate) fn time(self) -> u64 {
        let (Self::Open(_, time, _)
        | Self::Exit(_, time)
        | Self::Stall(_, time, _)
        | Self::OpenWith(_, time, _)
        | Self::ExitWith(_, time, _)
        | Self::Point(_, time, _)
        | Self::Gap(time)) = self;
        time
    }
}

#[derive(Default)]
pub(crate) struct Log(pub(crate) Vec<Event>);

impl<T: Time> Sink<T> for Log {
    fn enter(&mut self, site: SiteId, time: T) {
        self.0.push(Event::Open(site, time.count(), None));
    }
    fn reopen(&mut self, site: SiteId, time: T, why: Reopened) {
        self.0.push(Event::Open(site, time.count(), Some(why)));
    }
    fn exit(&mut self, ending: Ending, time: T) {
        self.0.push(Event::Exit(ending, time.count()));
    }
    fn stall(&mut self, from: T, to: T, why: Stall) {
        self.0.push(Event::Stall(from.count(), to.count(), why));
    }
    fn gap(&mut self, time: T) {
        self.0.push(Event::Gap(time.count()));
    }
    fn enter_with(&mut self, site: SiteId, time: T, arguments: &[u8]) {
        self.0
            .push(Event::OpenWith(site, time.count(), seed(arguments)));
    }
    fn exit_with(&mut self, ending: Ending, time: T, result: &[u8]) {
        self.0
            .push(Event::ExitWith(ending, time.count(), seed(result)));
    }
    fn point(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        self.0.push(Event::Point(kind, time.count(), seed(payload)));
    }
}

/// Gives some calls arguments and results, and turns gaps into points.
pub(crate) fn add_payloads(events: &mut [Event], rng: &mut Rng) {
    for event in events {
        *event = match (*event, rng.u8(..)) {
            _ if rng.bool() => continue,
            (Event::Open(site, time, None), seed) => Event::OpenWith(site, time, seed),
            (Event::Exit(ending, time), seed) => Event::ExitWith(ending, time, seed),
            (Event::Gap(time), seed) => Event::Point(PointKind::Unknown(rng.u32(64..)), time, seed),
            (other, _) => other,
        };
    }
}

/// `count` events that nest, at least `min_step` apart, with sites and pauses of every magnitude.
pub(crate) fn random_events(rng: &mut Rng, count: usize, min_step: u64) -> Vec<Event> {
    use Ending::{Estimated, Replaced, Returned, Suspended, TailCalled, Unwound};
    let (mut time, mut depth) = (rng.u64(1..1 << 50), 0);
    let pause = |rng: &mut Rng| {
        let bits = rng.choice([0, 1, 6, 8, 9, 9, 16, 36]).unwrap();
        min_step + rng.u64(..1 << bits)
    };
    let event = |_| {
        time += pause(rng);
        let site = SiteId(rng.u32(..) >> rng.u32(..32));
        match rng.u32(..40) {
            0 => Event::Gap(time),
            1 | 2 => {
                let from = time;
                time += pause(rng);
                let why = rng.choice([Stall::RingFull, Stall::Patching]).unwrap();
                Event::Stall(from, time, why)
            }
            3..21 if depth > 0 => {
                depth -= 1;
                let endings = [
                    Returned, Unwound, Suspended, Estimated, TailCalled, Replaced,
                ];
                Event::Exit(rng.choice(endings).unwrap(), time)
            }
            choice => {
                depth += 1;
                let reopened = [Reopened::Inherited, Reopened::Resumed].get(39 - choice as usize);
                Event::Open(site, time, reopened.copied())
            }
        }
    };
    (0..count).map(event).collect()
}

/// Writes a finished trace of one thread, with a chunk for each slice of events.
pub(crate) fn write<'a>(
    dir: &Path,
    chunks: impl IntoIterator<Item = &'a [Event]>,
    to_nanos: impl Fn(Ticks) -> Nanos,
) {
    let mut writer = TraceWriter::create(dir, fntrace_format::Keep::All).unwrap();
    let mut encoder = ChunkEncoder::new(THREAD);
    for chunk in chunks {
        chunk.iter().for_each(|event| event.send(&mut encoder));
        writer.write_chunk(&mut encoder, &to_nanos).unwrap();
    }
    writer.describe(&Record::End(End::default()));
    writer.flush().unwrap();
}

pub(crate) fn one_to_one(ticks: Ticks) -> Nanos {
    Nanos(ticks.0)
}

pub(crate) fn read(mut events: ThreadEvents) -> Vec<Event> {
    let mut log = Log::default();
    while events.feed(&mut log, 7) {}
    log.0
}

/// A frame, as a plain model of the stack sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Call {
    /// The indices of its events.
    pub(crate) open: usize,
    pub(crate) exit: Option<usize>,
    pub(crate) depth: usize,
    /// Without stalls.
    pub(crate) duration: u64,
}

/// Pairs events up. Panics unless they nest and are in order of time.
pub(crate) fn calls(events: &[Event]) -> Vec<Call> {
    assert!(events.is_sorted_by_key(|event| event.time()));
    let (mut calls, mut stack, mut stalled) = (Vec::new(), Vec::new(), 0);
    for (index, &event) in events.iter().enumerate() {
        match event {
            Event::Open(_, time, _) | Event::OpenWith(_, time, _) => {
                calls.push(Call {
                    open: index,
                    exit: None,
                    depth: stack.len(),
                    duration: 0,
                });
                stack.push((calls.len() - 1, time - stalled));
            }
            Event::Exit(_, time) | Event::ExitWith(_, time, _) => {
                let (call, start) = stack.pop().unwrap();
                (calls[call].exit, calls[call].duration) = (Some(index), time - stalled - start);
            }
            Event::Stall(from, to, _) => stalled += to - from,
            Event::Gap(_) | Event::Point(..) => {}
        }
    }
    calls
}

/// The opening event and the duration of each frame whose end is certain.
pub(crate) fn certain_calls(events: &[Event]) -> Vec<(Event, u64)> {
    let is_certain = |exit: usize| !matches!(events[exit], Event::Exit(Ending::Estimated, _));
    let mut calls = calls(events);
    calls.retain(|call| call.exit.is_some_and(is_certain));
    Vec::from_iter(calls.iter().map(|call| (events[call.open], call.duration)))
}
