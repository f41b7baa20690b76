//! Inserts weights into a thread's events before the filter, and takes out the frames of waits.

use std::sync::atomic::Ordering::Relaxed;

use fntrace_filter::Filter;
use fntrace_format::{
    Ending, FrameKind, HiddenCall, Hit, Nanos, PointKind, Reopened, SampledFrames, Sink, SiteId,
    Stall, Wait,
};

use super::weigher::{Event, WeighFn};
use crate::analysis::{TimeRange, View};

pub(crate) struct WeightInserter<'a> {
    view: &'a View<'a>,
    weigh: WeighFn<'a>,
    /// The wait that is under way, and when it began.
    wait: Option<(Wait, Nanos)>,
    /// When the await that is under way began. Unlike a wait, it keeps its frames.
    awaited_since: Option<Nanos>,
    /// The hidden call that has led to the next event, or to the wait that is under way.
    hidden: Option<HiddenCall>,
}

impl<'a> WeightInserter<'a> {
    pub(crate) fn new(view: &'a View<'a>, weigh: WeighFn<'a>) -> Self {
        Self {
            view,
            weigh,
            wait: None,
            awaited_since: None,
            hidden: None,
        }
    }

    pub(crate) fn before<'p, S>(
        &'p mut self,
        filter: &'p mut Filter<S, Nanos>,
    ) -> InsertingSink<'p, 'a, S> {
        InsertingSink {
            inserter: self,
            filter,
        }
    }

    /// Tells whether the frame that opens is a wait's.
    #[inline(always)]
    fn begin_wait(&mut self, site: SiteId, time: Nanos) -> bool {
        match self.view.kind(site) {
            FrameKind::Await => self.awaited_since = Some(time),
            // Only a damaged trace has frames inside a wait. They pass as they are, to keep the nesting.
            FrameKind::Wait(wait) if self.wait.is_none() => {
                self.wait = Some((wait, time));
                return true;
            }
            _ => {}
        }
        false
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
        if from <= until && wait.is_none_or(|wait| self.view.shows(wait)) {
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
        if let Some(weight) = (self.weigh)(event, time) {
            self.pass_hidden(time, to);
            // A probe becomes a frame of no length, which no filter hides, so that trees tell probes apart.
            let has_frame = matches!(event, Event::Hit(site) if to.open_leaf(site, time, &[]));
            to.weight(weight, time);
            if has_frame {
                to.close_leaf(Ending::Returned, time);
            }
        }
    }
}

pub(crate) struct InsertingSink<'p, 'a, S> {
    inserter: &'p mut WeightInserter<'a>,
    filter: &'p mut Filter<S, Nanos>,
}

impl<S: Sink<Nanos>> Sink<Nanos> for InsertingSink<'_, '_, S> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.enter_with(site, time, &[]);
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        if !self.inserter.begin_wait(site, time) {
            self.inserter.pass_hidden(time, self.filter);
            self.filter.enter_with(site, time, arguments);
        }
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        if !self.inserter.begin_wait(site, time) {
            self.inserter.pass_hidden(time, self.filter);
            self.filter.reopen(site, time, why);
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.exit_with(ending, time, &[]);
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        if !self.inserter.end_wait(time, self.filter) {
            self.filter.exit_with(ending, time, result);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.filter.stall(from, to, why);
    }

    fn gap(&mut self, time: Nanos) {
        self.filter.gap(time);
    }

    /// A sample of a wait is weighed as a wait of the time that it stands for.
    fn sample(&mut self, sample: SampledFrames, time: Nanos) {
        let view = self.inserter.view;
        let nanos = sample.time.0;
        match sample.frames.first().map(|&site| view.kind(site)) {
            Some(FrameKind::Wait(wait)) if view.shows(wait) => {
                (self.inserter).weigh(Event::Waited(wait, nanos), time, self.filter);
            }
            Some(FrameKind::Wait(_)) => {}
            kind => {
                if kind == Some(FrameKind::Hooks) {
                    (self.inserter).weigh(Event::InHooks(nanos), time, self.filter);
                }
                self.filter.sample(sample, time);
            }
        }
        self.inserter.hidden = None;
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        if kind == PointKind::WaitsLost {
            self.inserter.view.has_lost_waits.store(true, Relaxed);
        }
        let hit = Hit::from_point(kind, payload).map(|hit| Event::Hit(hit.site));
        let event = hit.unwrap_or(Event::Point(kind, payload));
        self.inserter.weigh(event, time, self.filter);
        self.inserter.hidden = HiddenCall::from_point(kind, payload);
    }
}
