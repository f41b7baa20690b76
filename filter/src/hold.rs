//! Holds frames back until it is known whether they are shown, and keeps all else in its place.

use std::collections::VecDeque;

use fntrace_format::{Ending, HiddenCall, PointKind, Reopened, Sink, SiteId, Stall, Time};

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
        sink.point(HiddenCall::KIND, time, &call.to_payload());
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
    /// How many marks came before it.
    marks_before: usize,
    has_points: bool,
}

enum Mark<T> {
    Stall(T, T, Stall),
    Gap(T),
    Point(PointKind, T, Box<[u8]>),
    /// The two ends of a wait, which outlives its frame.
    Waits(Opening<T>, Box<[u8]>),
    Waited(Ending, T),
    /// A point that outlives its frame, and what led to it from the frame that it is in by now.
    Lasting(PointKind, T, Box<[u8]>, Option<HiddenCall>),
}

pub(crate) struct Hold<S, T> {
    pub(crate) sink: S,
    /// The innermost of the frames that may be shown. The sink has not seen them.
    frames: VecDeque<Held<T>>,
    /// What happened since the outermost held frame opened, and so must wait for it.
    marks: VecDeque<Mark<T>>,
    marks_passed: usize,
    /// Whether the sink is to be told of hidden calls.
    pub(crate) names_hidden_calls: bool,
}

impl<T: Time, S: Sink<T>> Hold<S, T> {
    pub(crate) fn new(sink: S) -> Self {
        Self {
            sink,
            frames: VecDeque::new(),
            marks: VecDeque::new(),
            marks_passed: 0,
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
            marks_before: self.marks_passed + self.marks.len(),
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
            self.pass_marks();
        }
    }

    /// Forgets the innermost held frame, and its points. Stalls and gaps are never dropped.
    #[inline(always)]
    pub(crate) fn drop_innermost(&mut self) {
        if let Some(held) = self.frames.pop_back()
            && !self.marks.is_empty()
        {
            if held.has_points {
                self.drop_points(held.marks_before);
            }
            if self.names_hidden_calls {
                let call = held
                    .opening
                    .through
                    .unwrap_or(HiddenCall(held.opening.site));
                self.lead_through(call, held.marks_before);
            }
            self.pass_marks();
        }
    }

    fn lead_through(&mut self, call: HiddenCall, first: usize) {
        for mark in self.marks.range_mut(first - self.marks_passed..) {
            if let Mark::Lasting(.., through) | Mark::Waits(Opening { through, .. }, _) = mark {
                *through = Some(call);
            }
        }
    }

    #[cold]
    fn drop_points(&mut self, first: usize) {
        let later = self.marks.split_off(first - self.marks_passed).into_iter();
        (self.marks).extend(later.filter(|mark| !matches!(mark, Mark::Point(..))));
    }

    pub(crate) fn stall(&mut self, mut from: T, to: T, why: Stall) {
        let Some(innermost) = self.frames.back() else {
            return self.sink.stall(from, to, why);
        };
        // There are as many of these as calls, and only their sum matters.
        while why == Stall::Hooks
            && self.marks_passed + self.marks.len() > innermost.marks_before
            && let Some(&Mark::Stall(start, end, Stall::Hooks)) = self.marks.back()
        {
            from = T::from_count(from.count() - (end.count() - start.count()));
            self.marks.pop_back();
        }
        self.marks.push_back(Mark::Stall(from, to, why));
    }

    pub(crate) fn gap(&mut self, time: T) {
        self.marks.push_back(Mark::Gap(time));
        self.pass_marks();
    }

    pub(crate) fn point(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        let Some(owner) = self.frames.back_mut() else {
            return self.sink.point(kind, time, payload);
        };
        owner.has_points = true;
        self.marks
            .push_back(Mark::Point(kind, time, payload.into()));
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
        (self.marks).push_back(Mark::Lasting(kind, time, payload.into(), through));
    }

    pub(crate) fn open_wait(&mut self, opening: Opening<T>, arguments: &[u8]) {
        self.marks.push_back(Mark::Waits(opening, arguments.into()));
        self.pass_marks();
    }

    pub(crate) fn close_wait(&mut self, ending: Ending, time: T) {
        self.marks.push_back(Mark::Waited(ending, time));
        self.pass_marks();
    }

    /// Passes on the marks that no held frame precedes.
    fn pass_marks(&mut self) {
        let limit = self.frames.front().map_or(usize::MAX, |it| it.marks_before);
        while self.marks_passed < limit {
            match self.marks.pop_front() {
                Some(Mark::Stall(from, to, why)) => self.sink.stall(from, to, why),
                Some(Mark::Gap(time)) => self.sink.gap(time),
                Some(Mark::Point(kind, time, payload)) => self.sink.point(kind, time, &payload),
                Some(Mark::Lasting(kind, time, payload, through)) => {
                    send_hidden_call(through, time, &mut self.sink);
                    self.sink.point(kind, time, &payload);
                }
                Some(Mark::Waits(opening, arguments)) => opening.send(&arguments, &mut self.sink),
                Some(Mark::Waited(ending, time)) => self.sink.exit(ending, time),
                None => return,
            }
            self.marks_passed += 1;
        }
    }
}
