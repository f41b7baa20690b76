//! Holds frames back until it is known whether they are shown, and keeps all else in its place.

use std::collections::VecDeque;

use fntrace_format::{Ending, HiddenCall, PointKind, Reopened, Sink, SiteId, Stall, Time, Weight};

/// How a frame opens.
#[derive(Clone, Copy)]
pub(crate) struct Opening<T> {
    pub(crate) site: SiteId,
    pub(crate) time: T,
    pub(crate) reopened: Option<Reopened>,
    /// What led to it from the shown frame around it.
    pub(crate) through: Option<HiddenCall>,
}

#[inline(always)]
fn send_hidden_call<T>(call: Option<HiddenCall>, time: T, sink: &mut impl Sink<T>) {
    if let Some(call) = call {
        std::hint::cold_path();
        sink.point(PointKind::HiddenCall, time, &call.to_payload());
    }
}

impl<T: Time> Opening<T> {
    #[inline(always)]
    fn send(self, arguments: &[u8], sink: &mut impl Sink<T>) {
        send_hidden_call(self.through, self.time, sink);
        match (self.reopened, arguments) {
            (None, []) => sink.enter(self.site, self.time),
            (None, _) => sink.enter_with(self.site, self.time, arguments),
            (Some(why), _) => sink.reopen(self.site, self.time, why),
        }
    }
}

struct Held<T> {
    opening: Opening<T>,
    arguments: Option<Box<[u8]>>,
    /// How many events had been queued before it.
    queued_before: usize,
    has_points: bool,
}

/// An event that waits for the held frames before it.
enum Queued<T> {
    Stall(T, T, Stall),
    Gap(T),
    Point(PointKind, T, Box<[u8]>),
    /// The two ends of a leaf frame, which outlives the frame around it.
    LeafOpens(Opening<T>, Box<[u8]>),
    LeafCloses(Ending, T),
    /// A point that outlives its frame, and what led to it from the frame that it is in by now.
    Lasting(PointKind, T, Box<[u8]>, Option<HiddenCall>),
    /// Likewise a weight.
    Weight(Weight, T, Option<HiddenCall>),
}

pub(crate) struct Pending<S, T> {
    pub(crate) sink: S,
    /// The innermost of the frames that may be shown. The sink has not seen them.
    frames: VecDeque<Held<T>>,
    /// What happened since the outermost held frame opened, and so must wait for it.
    queue: VecDeque<Queued<T>>,
    /// How many events have left the queue.
    passed: usize,
    /// Whether the sink is to be told of hidden calls.
    pub(crate) names_hidden_calls: bool,
}

impl<T: Time, S: Sink<T>> Pending<S, T> {
    pub(crate) fn new(sink: S) -> Self {
        Self {
            sink,
            frames: VecDeque::new(),
            queue: VecDeque::new(),
            passed: 0,
            names_hidden_calls: false,
        }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.frames.len()
    }

    pub(crate) fn since(&self) -> Option<T> {
        self.frames.front().map(|held| held.opening.time)
    }

    /// Passes on a frame that is sure to be shown, and with it those around it.
    #[inline(always)]
    pub(crate) fn pass(&mut self, opening: Opening<T>, arguments: &[u8]) {
        self.release_all();
        opening.send(arguments, &mut self.sink);
    }

    #[inline(always)]
    pub(crate) fn hold(&mut self, opening: Opening<T>, arguments: &[u8]) {
        self.frames.push_back(Held {
            opening,
            arguments: (!arguments.is_empty()).then(|| arguments.into()),
            queued_before: self.passed + self.queue.len(),
            has_points: false,
        });
    }

    #[inline(always)]
    pub(crate) fn release_all(&mut self) {
        if !self.frames.is_empty() {
            self.release_all_but(0);
        }
    }

    pub(crate) fn release_all_but(&mut self, innermost: usize) {
        while self.frames.len() > innermost
            && let Some(held) = self.frames.pop_front()
        {
            let arguments = held.arguments.as_deref().unwrap_or_default();
            held.opening.send(arguments, &mut self.sink);
            self.pass_queued();
        }
    }

    /// Forgets the innermost held frame, and its points. Stalls and gaps are never dropped.
    #[inline(always)]
    pub(crate) fn drop_innermost(&mut self) {
        if let Some(held) = self.frames.pop_back()
            && !self.queue.is_empty()
        {
            if held.has_points {
                self.drop_points(held.queued_before);
            }
            if self.names_hidden_calls {
                let call = held
                    .opening
                    .through
                    .unwrap_or(HiddenCall(held.opening.site));
                self.lead_through(call, held.queued_before);
            }
            self.pass_queued();
        }
    }

    fn lead_through(&mut self, call: HiddenCall, first: usize) {
        for event in self.queue.range_mut(first - self.passed..) {
            if let Queued::Lasting(.., through)
            | Queued::Weight(.., through)
            | Queued::LeafOpens(Opening { through, .. }, _) = event
            {
                *through = Some(call);
            }
        }
    }

    #[cold]
    fn drop_points(&mut self, first: usize) {
        let later = self.queue.split_off(first - self.passed).into_iter();
        (self.queue).extend(later.filter(|event| !matches!(event, Queued::Point(..))));
    }

    pub(crate) fn stall(&mut self, mut from: T, to: T, why: Stall) {
        let Some(innermost) = self.frames.back() else {
            return self.sink.stall(from, to, why);
        };
        // There are as many of these as calls, and only their sum matters.
        while why == Stall::Hooks
            && self.passed + self.queue.len() > innermost.queued_before
            && let Some(&Queued::Stall(start, end, Stall::Hooks)) = self.queue.back()
        {
            from = T::from_count(from.count() - (end.count() - start.count()));
            self.queue.pop_back();
        }
        self.queue.push_back(Queued::Stall(from, to, why));
    }

    pub(crate) fn gap(&mut self, time: T) {
        self.push(Queued::Gap(time));
    }

    pub(crate) fn point(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        let Some(owner) = self.frames.back_mut() else {
            return self.sink.point(kind, time, payload);
        };
        owner.has_points = true;
        self.queue
            .push_back(Queued::Point(kind, time, payload.into()));
    }

    pub(crate) fn mark(
        &mut self,
        kind: PointKind,
        time: T,
        payload: &[u8],
        through: Option<HiddenCall>,
    ) {
        if self.frames.is_empty() {
            send_hidden_call(through, time, &mut self.sink);
            return self.sink.point(kind, time, payload);
        }
        (self.queue).push_back(Queued::Lasting(kind, time, payload.into(), through));
    }

    pub(crate) fn weight(&mut self, weight: Weight, time: T, through: Option<HiddenCall>) {
        self.push(Queued::Weight(weight, time, through));
    }

    pub(crate) fn open_leaf(&mut self, opening: Opening<T>, arguments: &[u8]) {
        self.push(Queued::LeafOpens(opening, arguments.into()));
    }

    pub(crate) fn close_leaf(&mut self, ending: Ending, time: T) {
        self.push(Queued::LeafCloses(ending, time));
    }

    fn push(&mut self, event: Queued<T>) {
        self.queue.push_back(event);
        self.pass_queued();
    }

    /// Passes on the queued events that no held frame precedes.
    fn pass_queued(&mut self) {
        let limit = self
            .frames
            .front()
            .map_or(usize::MAX, |it| it.queued_before);
        while self.passed < limit {
            match self.queue.pop_front() {
                Some(Queued::Stall(from, to, why)) => self.sink.stall(from, to, why),
                Some(Queued::Gap(time)) => self.sink.gap(time),
                Some(Queued::Point(kind, time, payload)) => self.sink.point(kind, time, &payload),
                Some(Queued::Lasting(kind, time, payload, through)) => {
                    send_hidden_call(through, time, &mut self.sink);
                    self.sink.point(kind, time, &payload);
                }
                Some(Queued::LeafOpens(opening, arguments)) => {
                    opening.send(&arguments, &mut self.sink)
                }
                Some(Queued::LeafCloses(ending, time)) => self.sink.exit(ending, time),
                Some(Queued::Weight(weight, time, through)) => {
                    send_hidden_call(through, time, &mut self.sink);
                    self.sink.weight(weight, time);
                }
                None => return,
            }
            self.passed += 1;
        }
    }
}
