//! Takes the hooks' cost out of durations.
//!
//! The cost is passed on as stalls, which every view leaves out of durations already. A stall lies
//! between two events and is no longer than the time between them. So no duration becomes negative
//! or shorter than those inside it, and timestamps stay true.

use fntrace_format::{
    Ending, FrameKind, Metadata, Nanos, Overhead, PointKind, Reopened, Sink, SiteId, Stall,
    TaskEvents,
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
                FrameKind::Wait(_) | FrameKind::AsyncTask | FrameKind::Await => Overhead::default(),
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

/// The state of compensating one task. It must see the task from its first event.
pub(crate) struct Compensation<'a> {
    costs: &'a Costs,
    /// For each open frame, the picoseconds that are still to be taken from its own time.
    debts: Vec<u64>,
    last: Nanos,
}

impl<'a> Compensation<'a> {
    pub(crate) fn new(costs: &'a Costs) -> Self {
        Self {
            costs,
            debts: Vec::new(),
            last: Nanos(0),
        }
    }

    /// As [`TaskEvents::feed`].
    pub(crate) fn feed(
        &mut self,
        events: &mut TaskEvents,
        sink: &mut dyn Sink<Nanos>,
        limit: usize,
    ) -> bool {
        events.feed(&mut Pipe { state: self, sink }, limit)
    }
}

struct Pipe<'p, 'a> {
    state: &'p mut Compensation<'a>,
    sink: &'p mut dyn Sink<Nanos>,
}

impl Pipe<'_, '_> {
    /// Takes what the innermost frame owes from the time up to `time`.
    fn pay(&mut self, time: Nanos) {
        let since = std::mem::replace(&mut self.state.last, time);
        let Some(debt) = self.state.debts.last_mut() else {
            return;
        };
        let paid = (*debt / PICOSECONDS).min(time.0.saturating_sub(since.0));
        if paid > 0 {
            *debt -= paid * PICOSECONDS;
            self.sink.stall(Nanos(time.0 - paid), time, Stall::Hooks);
        }
    }

    /// A clock that moves in steps makes single calls seem quicker than their hooks, so a little
    /// debt may wait for later time. More would eat into real work.
    fn owe(&mut self, picoseconds: u64, most_so_far: Overhead) {
        let most = u64::from(most_so_far.inside_ps) + u64::from(most_so_far.outside_ps);
        if let Some(debt) = self.state.debts.last_mut() {
            *debt = most.min(*debt) + picoseconds;
        }
    }

    fn call(&mut self, site: SiteId, time: Nanos) {
        let Costs { plain, others } = self.state.costs;
        let cost = others.get(&site).unwrap_or(plain);
        self.owe(cost.outside_ps.into(), *plain);
        self.pay(time);
        self.state.debts.push(cost.inside_ps.into());
    }

    /// The line between a call's two parts is less sure than their sum, so the caller takes on
    /// what the call was too short for.
    fn close(&mut self, time: Nanos) {
        self.pay(time);
        if let (Some(left), Some(debt)) = (self.state.debts.pop(), self.state.debts.last_mut()) {
            *debt += left.min(self.state.costs.plain.inside_ps.into());
        }
    }
}

impl Sink<Nanos> for Pipe<'_, '_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.call(site, time);
        self.sink.enter(site, time);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.call(site, time);
        self.sink.enter_with(site, time, arguments);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.pay(time);
        self.state.debts.push(0);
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
        self.pay(from);
        self.state.last = to;
        self.sink.stall(from, to, why);
    }

    fn gap(&mut self, time: Nanos) {
        self.pay(time);
        self.sink.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        self.pay(time);
        self.sink.point(kind, time, payload);
    }
}
