//! Rebuilds a thread's stack: pairs each exit with its entry, and takes stalls out of durations.

use fntrace_format::{
    Ending, Nanos, PlainEvent, PointKind, Reopened, Run, SampledFrames, Sink, SiteId, Stall,
    ThreadEvents, Weight,
};

use super::visitor::{Call, Frame, Visitor};

/// A run with fewer events costs more to set up than it saves.
const SHORT_RUN: usize = 4;

/// The open frames of one thread, outermost first.
pub(crate) struct StackBuilder<V> {
    pub(crate) visitor: V,
    pub(crate) frames: Vec<Frame>,
    stalled: u64,
    /// By depth in the run that is under way.
    recent: [RunFrame; Run::MAX_DEPTH],
}

/// A frame that a run has opened.
#[derive(Clone, Copy, Default)]
struct RunFrame {
    site: SiteId,
    start: Nanos,
    /// The durations of the frames that had closed directly inside its parent by then.
    earlier_siblings: u64,
}

impl<V: Visitor> StackBuilder<V> {
    pub(crate) fn new(visitor: V) -> Self {
        Self {
            visitor,
            frames: Vec::new(),
            stalled: 0,
            recent: [RunFrame::default(); _],
        }
    }

    /// Reads about `limit` events of the chunk that is loaded, as many as it can in runs.
    pub(crate) fn read(&mut self, events: &mut ThreadEvents, mut limit: usize) {
        let mut singly = 1;
        while limit > 0
            && let Some(taken) = events.lend_run(limit, |run| self.take_run(run))
        {
            singly = if taken < SHORT_RUN { 2 * singly } else { 1 };
            let more = singly.min(limit - taken);
            events.feed(self, more);
            limit -= taken + more;
        }
    }

    /// The fast path. These frames have no values and no unusual ending, so the visitor's tests
    /// for those are compiled away.
    #[inline(never)]
    fn take_run<'a>(&mut self, lent: Run<'a>) -> Run<'a> {
        // A copy can stay in registers.
        let mut run = lent.clone();
        let outside = self.frames.len();
        let mut children = self.frames.last().map_or(0, |top| top.children);
        for event in &mut run {
            match event {
                PlainEvent::Call { site, time, depth } => {
                    self.recent[depth] = RunFrame {
                        site,
                        start: time,
                        earlier_siblings: std::mem::take(&mut children),
                    };
                    let frame = self.frame(site, time, None);
                    self.visitor.open_with(&frame, outside + depth, &[]);
                }
                PlainEvent::Return { time, depth } => {
                    let opened = self.recent[depth % Run::MAX_DEPTH];
                    let call = Call {
                        frame: Frame {
                            children,
                            ..self.frame(opened.site, opened.start, None)
                        },
                        depth: outside + depth,
                        end: time,
                        duration: time.0 - opened.start.0,
                        ending: Some(Ending::Returned),
                    };
                    children = opened.earlier_siblings + call.duration;
                    self.visitor.close_with(&call, &[]);
                }
            }
        }
        for opened in &self.recent[..run.depth()] {
            if let Some(parent) = self.frames.last_mut() {
                parent.children = opened.earlier_siblings;
            }
            self.frames
                .push(self.frame(opened.site, opened.start, None));
        }
        if let Some(top) = self.frames.last_mut() {
            top.children = children;
        }
        run
    }

    /// Closes the frames that never ended.
    pub(crate) fn abandon(&mut self, time: Nanos) {
        while !self.frames.is_empty() {
            self.close(None, time, &[]);
        }
    }

    /// Opens at `start` a frame that was open before.
    pub(crate) fn open_earlier(
        &mut self,
        site: SiteId,
        start: Nanos,
        reopened: Option<Reopened>,
        arguments: &[u8],
    ) {
        let mut frame = self.frame(site, start, reopened);
        frame.began_earlier = true;
        self.open(frame, arguments);
    }

    #[inline(always)]
    fn frame(&self, site: SiteId, start: Nanos, reopened: Option<Reopened>) -> Frame {
        Frame {
            site,
            reopened,
            began_earlier: false,
            start,
            children: 0,
            stalled_before: self.stalled,
        }
    }

    #[inline(always)]
    fn open(&mut self, frame: Frame, arguments: &[u8]) {
        self.visitor.open_with(&frame, self.frames.len(), arguments);
        self.frames.push(frame);
    }

    #[inline(always)]
    fn close(&mut self, ending: Option<Ending>, end: Nanos, result: &[u8]) {
        let Some(top) = self.frames.last() else {
            return;
        };
        // A plain copy would load the small fields as one word, which stalls so soon after their stores.
        let frame = Frame {
            site: top.site,
            reopened: top.reopened,
            began_earlier: top.began_earlier,
            ..*top
        };
        self.frames.truncate(self.frames.len() - 1);
        // Times never decrease and stalls lie within their frames, so none of this can overflow.
        let duration = end.0 - frame.start.0 - (self.stalled - frame.stalled_before);
        if let Some(parent) = self.frames.last_mut() {
            parent.children += duration;
        }
        let call = Call {
            frame,
            depth: self.frames.len(),
            end,
            duration,
            ending,
        };
        self.visitor.close_with(&call, result);
    }
}

impl<V: Visitor> Sink<Nanos> for StackBuilder<V> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.open(self.frame(site, time, None), &[]);
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.open(self.frame(site, time, None), arguments);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.open(self.frame(site, time, Some(why)), &[]);
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.close(Some(ending), time, &[]);
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        self.close(Some(ending), time, result);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        self.visitor.point(kind, time, payload, self.frames.len());
    }

    fn weight(&mut self, weight: Weight, time: Nanos) {
        self.visitor.weight(weight, time, self.frames.len());
    }

    fn sample(&mut self, sample: SampledFrames, time: Nanos) {
        self.visitor.sample(&sample, time, &self.frames);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.stalled += to.0 - from.0;
        // A stall outside all frames changes no duration that is shown.
        if !matches!(why, Stall::Hooks | Stall::Hidden) && !self.frames.is_empty() {
            self.visitor.stall(from, to, why, self.frames.len());
        }
    }

    fn gap(&mut self, time: Nanos) {
        self.visitor.gap(time, self.frames.len());
    }
}
