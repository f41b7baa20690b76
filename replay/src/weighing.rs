//! Shows a task's events to a scale on their way to the filter, and sends the weights after them.

use std::sync::atomic::Ordering::Relaxed;

use fntrace_filter::Filter;
use fntrace_format::{
    Ending, HiddenCall, Hit, Nanos, PointKind, Reopened, Sink, SiteId, Stall, Wait,
};

use crate::range::TimeRange;
use crate::scale::{Event, Scale, Weight};
use crate::view::View;

pub(crate) struct Weighing<'a> {
    view: &'a View<'a>,
    scale: Scale<'a>,
    /// The wait that is under way, and when it began.
    wait: Option<(Wait, Nanos)>,
    /// When the await that is under way began. Unlike a wait, it keeps its frames.
    awaited_since: Option<Nanos>,
    /// What the recorder says has led to the next event, or to the wait that is under way.
    hidden: Option<HiddenCall>,
}

impl<'a> Weighing<'a> {
    pub(crate) fn new(view: &'a View<'a>, scale: Scale<'a>) -> Self {
        Self {
            view,
            scale,
            wait: None,
            awaited_since: None,
            hidden: None,
        }
    }

    pub(crate) fn before<'p, S>(&'p mut self, filter: &'p mut Filter<S, Nanos>) -> Pipe<'p, 'a, S> {
        Pipe {
            weighing: self,
            filter,
        }
    }

    /// Tells whether the frame that opens is a wait's.
    #[inline(always)]
    fn begin_wait(&mut self, site: SiteId, time: Nanos) -> bool {
        if self.view.is_await(site) {
            self.awaited_since = Some(time);
        }
        // Only a damaged trace has frames inside a wait. They pass as they are, to keep the nesting.
        let wait = self.view.wait(site).filter(|_| self.wait.is_none());
        wait.inspect(|&wait| self.wait = Some((wait, time)))
            .is_some()
    }

    /// Ends the wait or the await that is under way, and tells whether there was a wait.
    pub(crate) fn end_wait(
        &mut self,
        time: Nanos,
        to: &mut Filter<impl Sink<Nanos>, Nanos>,
    ) -> bool {
        let (wait, since) = match (self.wait.take(), self.awaited_since.take()) {
            (Some((wait, since)), _) => (Some(wait), since),
            (None, Some(since)) => (None, since),
            (None, None) => return false,
        };
        let TimeRange { start, end } = self.view.range;
        let (from, until) = (since.max(start), time.min(end));
        if from <= until && wait.is_none_or(|it| self.view.shows(it)) {
            let nanos = until.0 - from.0;
            let event = wait.map_or(Event::Awaited(nanos), |wait| Event::Waited(wait, nanos));
            self.weigh(event, until, to);
        }
        self.hidden = None;
        wait.is_some()
    }

    #[inline(always)]
    fn pass_hidden(&mut self, time: Nanos, to: &mut Filter<impl Sink<Nanos>, Nanos>) {
        if let Some(call) = self.hidden.take() {
            to.lead_through(call, time);
        }
    }

    #[inline(always)]
    fn weigh(&mut self, event: Event, time: Nanos, to: &mut Filter<impl Sink<Nanos>, Nanos>) {
        if let Some(weight) = (self.scale)(event, time) {
            // A probe becomes a frame of no length, which no filter hides, so that trees tell probes apart.
            let hit = match event {
                Event::Point(kind, payload) => Hit::from_point(kind, payload),
                _ => None,
            };
            self.pass_hidden(time, to);
            let has_frame = hit.is_some_and(|hit| to.open_wait(hit.site, time, &[]));
            to.mark(Weight::KIND, time, &weight.to_payload());
            if has_frame {
                to.close_wait(Ending::Returned, time);
            }
        }
    }
}

pub(crate) struct Pipe<'p, 'a, S> {
    weighing: &'p mut Weighing<'a>,
    filter: &'p mut Filter<S, Nanos>,
}

impl<S: Sink<Nanos>> Sink<Nanos> for Pipe<'_, '_, S> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.enter_with(site, time, &[]);
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        if !self.weighing.begin_wait(site, time) {
            self.weighing.pass_hidden(time, self.filter);
            self.filter.enter_with(site, time, arguments);
        }
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        if !self.weighing.begin_wait(site, time) {
            self.weighing.pass_hidden(time, self.filter);
            self.filter.reopen(site, time, why);
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.exit_with(ending, time, &[]);
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        if !self.weighing.end_wait(time, self.filter) {
            self.filter.exit_with(ending, time, result);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.filter.stall(from, to, why);
    }

    fn gap(&mut self, time: Nanos) {
        self.filter.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        if kind == PointKind::WAITS_LOST {
            self.weighing.view.has_lost_waits.store(true, Relaxed);
        }
        (self.weighing).weigh(Event::Point(kind, payload), time, self.filter);
        self.weighing.hidden = HiddenCall::from_point(kind, payload);
    }
}
