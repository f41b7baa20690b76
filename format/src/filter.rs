//! The `-t` and `-D` limits. The recorder and every view use this one filter, so they agree.

use std::collections::VecDeque;

use crate::event::{Ending, Reopened, Sink, Stall};
use crate::point::PointKind;
use crate::units::{SiteId, Ticks, Time};

/// Passes on the frames of one task that last long enough and are not too deep.
///
/// A frame is held back until it is known to last. Stalls don't count towards its duration. Stalls
/// and gaps are always passed on, in their place among the frames.
#[derive(Debug)]
pub struct Filter<S, T = Ticks> {
    sink: S,
    min_duration: u64,
    max_depth: u64,
    /// Open frames, the hidden and the held included.
    depth: u64,
    /// The innermost open frames within the depth limit, which the sink has not seen.
    held: VecDeque<Held<T>>,
    /// What happened since the outermost held frame opened, and so must wait for it.
    interruptions: VecDeque<Interruption<T>>,
    interruptions_passed: u64,
    stalled: u64,
}

#[derive(Debug)]
struct Held<T> {
    arguments: Option<Box<[u8]>>,
    site: SiteId,
    reopened: Option<Reopened>,
    start: T,
    stalled_before: u64,
    interruptions_before: u64,
}

#[derive(Clone, Copy, Debug)]
enum Interruption<T> {
    Stall(T, T, Stall),
    Gap(T),
}

impl<T: Time, S: Sink<T>> Filter<S, T> {
    /// Keeps frames that last at least `min_duration`, in the unit of `T`, and are among the
    /// outermost `max_depth`.
    pub fn new(sink: S, min_duration: u64, max_depth: Option<u32>) -> Self {
        Self {
            sink,
            min_duration,
            max_depth: max_depth.map_or(u64::MAX, u64::from),
            depth: 0,
            held: VecDeque::new(),
            interruptions: VecDeque::new(),
            interruptions_passed: 0,
            stalled: 0,
        }
    }

    /// Changes the threshold, as the rate of the clock becomes better known.
    pub fn set_min_duration(&mut self, min_duration: u64) {
        self.min_duration = min_duration;
        if min_duration == 0 {
            self.release_all();
        }
    }

    /// The sink.
    pub fn sink(&self) -> &S {
        &self.sink
    }

    /// The sink, to take from it what it has gathered.
    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.sink
    }

    /// Gives up the sink. Frames that are still held back are dropped.
    pub fn into_sink(self) -> S {
        self.sink
    }

    /// When the outermost frame that is held back opened.
    pub fn held_since(&self) -> Option<T> {
        self.held.front().map(|held| held.start)
    }

    /// Passes on the open frames that have already lasted long enough at `now`.
    pub fn release(&mut self, now: T) {
        while self.held.front().is_some_and(|held| self.lasted(held, now)) {
            self.release_outermost();
        }
    }

    /// Passes on every open frame, however young: the task has ended inside them.
    pub fn release_all(&mut self) {
        while !self.held.is_empty() {
            self.release_outermost();
        }
    }

    #[inline]
    fn lasted(&self, held: &Held<T>, now: T) -> bool {
        let elapsed = now.count().saturating_sub(held.start.count());
        elapsed.saturating_sub(self.stalled - held.stalled_before) >= self.min_duration
    }

    fn release_outermost(&mut self) {
        if let Some(held) = self.held.pop_front() {
            match (held.reopened, held.arguments) {
                (None, None) => self.sink.enter(held.site, held.start),
                (None, Some(bytes)) => self.sink.enter_with(held.site, held.start, &bytes),
                (Some(why), _) => self.sink.reopen(held.site, held.start, why),
            }
            self.pass_interruptions();
        }
    }

    /// Passes on the interruptions that no held frame precedes.
    fn pass_interruptions(&mut self) {
        let limit = self
            .held
            .front()
            .map_or(u64::MAX, |held| held.interruptions_before);
        while self.interruptions_passed < limit {
            match self.interruptions.pop_front() {
                Some(Interruption::Stall(from, to, why)) => self.sink.stall(from, to, why),
                Some(Interruption::Gap(time)) => self.sink.gap(time),
                None => return,
            }
            self.interruptions_passed += 1;
        }
    }

    #[inline]
    fn hold(&mut self, site: SiteId, start: T, reopened: Option<Reopened>) {
        self.held.push_back(Held {
            arguments: None,
            site,
            reopened,
            start,
            stalled_before: self.stalled,
            interruptions_before: self.interruptions_passed + self.interruptions.len() as u64,
        });
    }

    /// Settles the innermost held frame, and returns whether it was passed on.
    #[inline]
    fn settle(&mut self, end: T) -> bool {
        if self.held.back().is_some_and(|held| self.lasted(held, end)) {
            self.release_all();
            return true;
        }
        self.held.pop_back();
        if !self.interruptions.is_empty() {
            self.pass_interruptions();
        }
        false
    }
}

impl<T: Time, S: Sink<T>> Sink<T> for Filter<S, T> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: T) {
        self.depth += 1;
        if self.depth > self.max_depth {
            return;
        }
        if self.min_duration == 0 {
            self.sink.enter(site, time);
        } else {
            self.hold(site, time, None);
        }
    }

    fn reopen(&mut self, site: SiteId, time: T, why: Reopened) {
        self.depth += 1;
        if self.depth > self.max_depth {
            return;
        }
        if self.min_duration == 0 {
            self.sink.reopen(site, time, why);
        } else {
            self.hold(site, time, Some(why));
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: T) {
        let depth = self.depth;
        self.depth = depth.saturating_sub(1);
        if depth <= self.max_depth && (self.held.is_empty() || self.settle(time)) {
            self.sink.exit(ending, time);
        }
    }

    fn enter_with(&mut self, site: SiteId, time: T, arguments: &[u8]) {
        self.depth += 1;
        if self.depth > self.max_depth {
            return;
        }
        if self.min_duration == 0 {
            return self.sink.enter_with(site, time, arguments);
        }
        self.hold(site, time, None);
        if let Some(held) = self.held.back_mut() {
            held.arguments = Some(arguments.into());
        }
    }

    fn exit_with(&mut self, ending: Ending, time: T, result: &[u8]) {
        let depth = self.depth;
        self.depth = depth.saturating_sub(1);
        if depth <= self.max_depth && (self.held.is_empty() || self.settle(time)) {
            self.sink.exit_with(ending, time, result);
        }
    }

    fn point(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        self.release(time);
        if self.depth <= self.max_depth && self.held.is_empty() {
            self.sink.point(kind, time, payload);
        }
    }

    fn stall(&mut self, from: T, to: T, why: Stall) {
        self.stalled = self
            .stalled
            .saturating_add(to.count().saturating_sub(from.count()));
        self.interruptions
            .push_back(Interruption::Stall(from, to, why));
        self.pass_interruptions();
    }

    fn gap(&mut self, time: T) {
        self.interruptions.push_back(Interruption::Gap(time));
        self.pass_interruptions();
    }
}
