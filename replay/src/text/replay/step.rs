//! A thread's events as values, so that they can be buffered while threads are merged by time.

use fntrace_format::{Ending, Nanos, PointKind, Reopened, SiteId, Stall};

use crate::analysis::{Call, Frame, Visitor};

/// One thing that a thread did.
pub(crate) struct Step {
    pub(crate) time: Nanos,
    pub(crate) depth: u32,
    /// How many identical calls an opening stands for.
    pub(crate) repeats: u32,
    pub(crate) kind: StepKind,
    /// The arguments, the result, or what a point holds.
    pub(crate) payload: Option<Box<[u8]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepKind {
    Open {
        site: SiteId,
        reopened: Option<Reopened>,
    },
    Close {
        site: SiteId,
        ending: Option<Ending>,
        duration: u64,
    },
    Stall {
        why: Stall,
        duration: u64,
    },
    Gap,
    Point(PointKind),
}

impl Step {
    #[inline(always)]
    fn new(time: Nanos, depth: usize, kind: StepKind, payload: &[u8]) -> Self {
        Self {
            time,
            depth: depth as u32,
            repeats: 1,
            kind,
            payload: (!payload.is_empty()).then(|| payload.into()),
        }
    }
}

impl Visitor for Vec<Step> {
    #[inline(always)]
    fn open_with(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        let Frame { site, reopened, .. } = *frame;
        let kind = StepKind::Open { site, reopened };
        let mut step = Step::new(frame.start, depth, kind, arguments);
        // A call from before the range has no line of its own.
        step.repeats = (!frame.began_earlier).into();
        self.push(step);
    }

    #[inline(always)]
    fn close_with(&mut self, call: &Call, result: &[u8]) {
        let kind = StepKind::Close {
            site: call.frame.site,
            ending: call.ending,
            duration: call.duration,
        };
        self.push(Step::new(call.end, call.depth, kind, result));
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall, depth: usize) {
        let duration = to.0 - from.0;
        let kind = StepKind::Stall { why, duration };
        self.push(Step::new(from, depth, kind, &[]));
    }

    fn gap(&mut self, time: Nanos, depth: usize) {
        self.push(Step::new(time, depth, StepKind::Gap, &[]));
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8], depth: usize) {
        self.push(Step::new(time, depth, StepKind::Point(kind), payload));
    }
}
