//! Inserts located frames into a thread's events, before the filter.

use fntrace_format::{
    Activity, Ending, HiddenCall, Hit, Nanos, PointKind, Reopened, Sample, Sink, SiteId, Stall,
};

use rustc_hash::FxHashMap;

use super::chains::{Between, Chains};

/// The state of inserting into one thread.
pub(in crate::analysis) struct Inserter<'a> {
    chains: &'a Chains<'a>,
    /// Each open recorded frame, and how many frames were inserted just outside it.
    open: Vec<(SiteId, u32)>,
    /// How many frames were inserted for a call that the recorder left out, and that leads to the next event.
    ahead: Option<u32>,
    /// Whether such calls and the hits of probes get frames. A thread must then be read in one part,
    /// since the stack at the start of a chunk does not have those calls.
    pub(in crate::analysis) follows_points: bool,
    /// Whether the hooks' cost has been taken out of the times already.
    is_compensated: bool,
    /// By the sites of a frame and of a call inside it.
    through_unpatched: FxHashMap<(SiteId, SiteId), Vec<SiteId>>,
}

impl<'a> Inserter<'a> {
    pub(in crate::analysis) fn new(chains: &'a Chains<'a>, is_compensated: bool) -> Self {
        Self {
            chains,
            open: Vec::new(),
            ahead: None,
            follows_points: false,
            is_compensated,
            through_unpatched: FxHashMap::default(),
        }
    }

    /// A sink that passes the events on, with frames added.
    pub(in crate::analysis) fn before<'p>(
        &'p mut self,
        sink: &'p mut dyn Sink<Nanos>,
    ) -> InsertingSink<'p, 'a> {
        InsertingSink { state: self, sink }
    }
}

pub(in crate::analysis) struct InsertingSink<'p, 'a> {
    state: &'p mut Inserter<'a>,
    sink: &'p mut dyn Sink<Nanos>,
}

impl InsertingSink<'_, '_> {
    /// Opens the frames that lead to a site's call, and tells how many there are.
    #[inline(always)]
    fn lead_to(&mut self, site: SiteId, time: Nanos) -> u32 {
        if let Some(count) = self.state.ahead.take() {
            return count;
        }
        let Some(&(caller, _)) = self.state.open.last() else {
            return 0;
        };
        let (chains, mut count) = (self.state.chains, 0);
        let open = |frame| {
            self.sink.reopen(frame, time, Reopened::Located);
            count += 1;
        };
        match chains.between(caller, site) {
            Between::Frames(frames) => frames.map(SiteId).for_each(open),
            Between::Unpatched => {
                let known = self.state.through_unpatched.entry((caller, site));
                let frames = known.or_insert_with(|| chains.through_unpatched(caller, site));
                frames.iter().copied().for_each(open);
            }
        }
        count
    }

    #[inline(always)]
    fn open(&mut self, site: SiteId, time: Nanos) {
        let inserted = self.lead_to(site, time);
        self.state.open.push((site, inserted));
    }

    #[inline(always)]
    fn close_inserted(&mut self, count: Option<u32>, ending: Ending, time: Nanos) {
        (0..count.unwrap_or(0)).for_each(|_| self.sink.exit(ending, time));
    }

    #[inline(always)]
    fn close(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        let ahead = self.state.ahead.take();
        self.close_inserted(ahead, Ending::Returned, time);
        match result {
            [] => self.sink.exit(ending, time),
            _ => self.sink.exit_with(ending, time, result),
        }
        let inserted = self.state.open.pop().map(|(_, inserted)| inserted);
        self.close_inserted(inserted, ending, time);
    }

    fn pass_sample(&mut self, sample: &Sample, time: Nanos) {
        let caller = self.state.open.last().map(|&(site, _)| site);
        let is_wanted = !(self.state.is_compensated && sample.activity == Activity::InHooks);
        if let Some(frames) = (self.state.chains.frames_of(sample, caller)).filter(|_| is_wanted) {
            self.sink.sample(frames, time);
        }
    }
}

impl Sink<Nanos> for InsertingSink<'_, '_> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.open(site, time);
        self.sink.enter(site, time);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.open(site, time);
        self.sink.enter_with(site, time, arguments);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.open(site, time);
        self.sink.reopen(site, time, why);
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.close(ending, time, &[]);
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        self.close(ending, time, result);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.sink.stall(from, to, why);
    }

    fn gap(&mut self, time: Nanos) {
        self.sink.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        let hidden = HiddenCall::from_point(kind, payload).map(|call| call.0);
        let place = hidden.or(Hit::from_point(kind, payload).map(|hit| hit.site));
        if let Some(site) = place.filter(|_| self.state.follows_points) {
            self.state.ahead = Some(self.lead_to(site, time));
        }
        match Sample::from_point(kind, payload) {
            Some(sample) => self.pass_sample(&sample, time),
            None => self.sink.point(kind, time, payload),
        }
        let ahead = self.state.ahead.take_if(|_| hidden.is_none());
        self.close_inserted(ahead, Ending::Returned, time);
    }
}
