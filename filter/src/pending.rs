//! Holds frames back until it is known whether they are shown, and keeps the other events in order.

use std::collections::VecDeque;

use fntrace_format::{
    Ending, HiddenCall, PointKind, Reopened, SampledFrames, Sink, SiteId, Stall, Time, Weight,
};

/// How a frame opens.
#[derive(Clone, Copy)]
pub(crate) struct FrameEntry<T> {
    pub(crate) site: SiteId,
    pub(crate) time: T,
    pub(crate) reopened: Option<Reopened>,
    /// What led to it from the shown frame around it.
    pub(crate) hidden_call: Option<HiddenCall>,
}

#[inline(always)]
fn send_hidden_call<T>(call: Option<HiddenCall>, time: T, sink: &mut impl Sink<T>) {
    if let Some(call) = call {
        std::hint::cold_path();
        sink.point(PointKind::HiddenCall, time, &call.to_payload());
    }
}

impl<T: Time> FrameEntry<T> {
    #[inline(always)]
    fn send(self, arguments: &[u8], sink: &mut impl Sink<T>) {
        send_hidden_call(self.hidden_call, self.time, sink);
        match (self.reopened, arguments) {
            (None, []) => sink.enter(self.site, self.time),
            (None, _) => sink.enter_with(self.site, self.time, arguments),
            (Some(why), _) => sink.reopen(self.site, self.time, why),
        }
    }
}

struct HeldFrame<T> {
    entry: FrameEntry<T>,
    arguments: Option<Box<[u8]>>,
    /// How many events had been queued before it.
    queued_before: usize,
    has_points: bool,
}

/// An event that waits for the held frames before it.
pub(crate) enum Queued<T> {
    Stall(T, T, Stall),
    Gap(T),
    Point(PointKind, T, Box<[u8]>),
    /// The two ends of a leaf frame, which is kept even if the frame around it is dropped.
    LeafOpens(FrameEntry<T>, Box<[u8]>),
    LeafCloses(Ending, T),
    /// A point that is kept even if its frame is dropped, and the hidden call that now leads to it.
    KeptPoint(PointKind, T, Box<[u8]>, Option<HiddenCall>),
    /// A weight, which is kept in the same way.
    Weight(Weight, T, Option<HiddenCall>),
    /// A sample. If its frame is dropped, it is kept without the frames that it found.
    Sample(SampledFrames, T),
}

pub(crate) struct Pending<S, T> {
    pub(crate) sink: S,
    /// The innermost of the frames that may be shown. The sink has not seen them.
    frames: VecDeque<HeldFrame<T>>,
    /// What happened since the outermost held frame opened, and so must wait for it.
    queue: VecDeque<Queued<T>>,
    /// How many events have left the queue.
    passed: usize,
    /// Whether the sink is to be told of hidden calls.
    pub(crate) names_hidden_calls: bool,
    has_samples: bool,
}

impl<T: Time, S: Sink<T>> Pending<S, T> {
    pub(crate) fn new(sink: S) -> Self {
        Self {
            sink,
            frames: VecDeque::new(),
            queue: VecDeque::new(),
            passed: 0,
            names_hidden_calls: false,
            has_samples: false,
        }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.frames.len()
    }

    pub(crate) fn since(&self) -> Option<T> {
        self.frames.front().map(|held| held.entry.time)
    }

    /// Passes on a frame that is sure to be shown, and with it those around it.
    #[inline(always)]
    pub(crate) fn pass(&mut self, entry: FrameEntry<T>, arguments: &[u8]) {
        self.release_all();
        entry.send(arguments, &mut self.sink);
    }

    #[inline(always)]
    pub(crate) fn hold(&mut self, entry: FrameEntry<T>, arguments: &[u8]) {
        self.frames.push_back(HeldFrame {
            entry,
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
            held.entry.send(arguments, &mut self.sink);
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
            if self.names_hidden_calls || self.has_samples {
                let entry = held.entry;
                let call = entry.hidden_call.unwrap_or(HiddenCall(entry.site));
                self.lead_through(call, held.queued_before);
            }
            self.pass_queued();
        }
    }

    fn lead_through(&mut self, call: HiddenCall, first: usize) {
        for event in self.queue.range_mut(first - self.passed..) {
            match event {
                Queued::KeptPoint(.., hidden_call)
                | Queued::Weight(.., hidden_call)
                | Queued::LeafOpens(FrameEntry { hidden_call, .. }, _)
                    if self.names_hidden_calls =>
                {
                    *hidden_call = Some(call);
                }
                Queued::Sample(sample, _) => {
                    (sample.position, sample.frames) = (Some(call.0), Vec::new());
                }
                _ => {}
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
        // Compensation adds a stall for every call. Only their sum matters, so they are merged.
        while why == Stall::Hooks
            && self.passed + self.queue.len() > innermost.queued_before
            && let Some(&Queued::Stall(start, end, Stall::Hooks)) = self.queue.back()
        {
            from = T::from_count(from.count() - (end.count() - start.count()));
            self.queue.pop_back();
        }
        self.queue.push_back(Queued::Stall(from, to, why));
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
        hidden_call: Option<HiddenCall>,
    ) {
        if self.frames.is_empty() {
            send_hidden_call(hidden_call, time, &mut self.sink);
            return self.sink.point(kind, time, payload);
        }
        (self.queue).push_back(Queued::KeptPoint(kind, time, payload.into(), hidden_call));
    }

    pub(crate) fn sample(&mut self, sample: SampledFrames, time: T) {
        self.has_samples = true;
        self.push(Queued::Sample(sample, time));
    }

    /// Passes an event on, at once if no frame is held.
    pub(crate) fn push(&mut self, event: Queued<T>) {
        self.queue.push_back(event);
        self.pass_queued();
    }

    /// Passes on the queued events that no held frame precedes.
    fn pass_queued(&mut self) {
        let outermost = self.frames.front();
        let limit = outermost.map_or(usize::MAX, |held| held.queued_before);
        while self.passed < limit {
            match self.queue.pop_front() {
                Some(Queued::Stall(from, to, why)) => self.sink.stall(from, to, why),
                Some(Queued::Gap(time)) => self.sink.gap(time),
                Some(Queued::Point(kind, time, payload)) => self.sink.point(kind, time, &payload),
                Some(Queued::KeptPoint(kind, time, payload, hidden_call)) => {
                    send_hidden_call(hidden_call, time, &mut self.sink);
                    self.sink.point(kind, time, &payload);
                }
                Some(Queued::LeafOpens(entry, arguments)) => entry.send(&arguments, &mut self.sink),
                Some(Queued::LeafCloses(ending, time)) => self.sink.exit(ending, time),
                Some(Queued::Weight(weight, time, hidden_call)) => {
                    send_hidden_call(hidden_call, time, &mut self.sink);
                    self.sink.weight(weight, time);
                }
                Some(Queued::Sample(sample, time)) => self.sink.sample(sample, time),
                None => return,
            }
            self.passed += 1;
        }
    }
}
