//! `--compensate`: takes the hooks' cost out of durations.
//!
//! The cost is passed on as stalls, which every view leaves out of durations already. A stall lies
//! between two events and is no longer than the time between them. So no duration becomes negative
//! or shorter than those inside it, and timestamps stay true.

use fntrace_format::{
    Ending, FrameKind, Metadata, Nanos, Overhead, PointKind, Reopened, Sink, SiteId, Stall,
};
use rustc_hash::FxHashMap;

const PICOSECONDS: u64 = 1000;

/// What each call of a trace cost.
pub(crate) struct Costs {
    pub(crate) plain: Overhead,
    /// The sites of frames without hooks, and of functions with values.
    others: FxHashMap<SiteId, Overhead>,
}

impl Costs {
    pub(crate) fn new(metadata: &Metadata) -> Option<Self> {
        let others = metadata.sites.values().filter_map(|site| {
            let function = metadata.functions.get(&site.function)?;
            let cost = match function.kind {
                FrameKind::Wait(_)
                | FrameKind::Inlined(_)
                | FrameKind::Untraced(_)
                | FrameKind::Hooks
                | FrameKind::AsyncTask
                | FrameKind::Await => Overhead::default(),
                // A poll stands for the call of a hooked function.
                FrameKind::Function(_)
                | FrameKind::LibraryCall(_)
                | FrameKind::Probe(_)
                | FrameKind::Poll
                | FrameKind::Unknown => function.overhead?,
            };
            Some((site.id, cost))
        });
        Some(Self {
            plain: metadata.overhead?,
            others: others.collect(),
        })
    }
}

/// The state of compensating one thread. It must see the thread from its first event.
pub(crate) struct Compensation<'a> {
    costs: &'a Costs,
    /// For each open frame, the picoseconds that are still to be taken from its own time.
    remaining: Vec<u64>,
    last: Nanos,
}

impl<'a> Compensation<'a> {
    pub(crate) fn new(costs: &'a Costs) -> Self {
        Self {
            costs,
            remaining: Vec::new(),
            last: Nanos(0),
        }
    }

    /// A sink that passes the events on, with stalls added.
    pub(crate) fn before<'p>(&'p mut self, sink: &'p mut dyn Sink<Nanos>) -> Compensator<'p, 'a> {
        Compensator { state: self, sink }
    }
}

pub(crate) struct Compensator<'p, 'a> {
    state: &'p mut Compensation<'a>,
    sink: &'p mut dyn Sink<Nanos>,
}

impl Compensator<'_, '_> {
    /// Takes the innermost frame's remaining cost out of the time since the last event.
    fn subtract_cost(&mut self, time: Nanos) {
        let since = std::mem::replace(&mut self.state.last, time);
        let Some(remaining_cost) = self.state.remaining.last_mut() else {
            return;
        };
        let nanos = (*remaining_cost / PICOSECONDS).min(time.0.saturating_sub(since.0));
        if nanos > 0 {
            *remaining_cost -= nanos * PICOSECONDS;
            self.sink.stall(Nanos(time.0 - nanos), time, Stall::Hooks);
        }
    }

    /// A clock that moves in steps makes single calls seem quicker than their hooks, so up to one
    /// call's cost is carried over to later time. Carrying more would take time from real work.
    fn add_cost(&mut self, picoseconds: u64, most_so_far: Overhead) {
        let most = u64::from(most_so_far.inside_ps) + u64::from(most_so_far.outside_ps);
        if let Some(remaining_cost) = self.state.remaining.last_mut() {
            *remaining_cost = most.min(*remaining_cost) + picoseconds;
        }
    }

    fn call(&mut self, site: SiteId, time: Nanos) {
        let Costs { plain, others } = self.state.costs;
        let cost = others.get(&site).unwrap_or(plain);
        self.add_cost(cost.outside_ps.into(), *plain);
        self.subtract_cost(time);
        self.state.remaining.push(cost.inside_ps.into());
    }

    /// The line between a call's two parts is less sure than their sum, so any cost that the
    /// call was too short for is taken from its caller.
    fn close(&mut self, time: Nanos) {
        self.subtract_cost(time);
        if let Some(left) = self.state.remaining.pop()
            && let Some(remaining_cost) = self.state.remaining.last_mut()
        {
            *remaining_cost += left.min(self.state.costs.plain.inside_ps.into());
        }
    }
}

impl Sink<Nanos> for Compensator<'_, '_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.call(site, time);
        self.sink.enter(site, time);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.call(site, time);
        self.sink.enter_with(site, time, arguments);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.subtract_cost(time);
        self.state.remaining.push(0);
        self.sink.reopen(site, time, why);
    }

    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.close(time);
        self.sink.exit(ending, time);
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        self.close(time);
        self.sink.exit_with(ending, time, result);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.subtract_cost(from);
        self.state.last = to;
        self.sink.stall(from, to, why);
    }

    fn gap(&mut self, time: Nanos) {
        self.subtract_cost(time);
        self.sink.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        self.subtract_cost(time);
        self.sink.point(kind, time, payload);
    }
}
