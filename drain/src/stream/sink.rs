//! One thread's frames, on their way to its filter.

use crate::extension::{Extension, FrameStage};
use fntrace_filter::Filter;
use fntrace_format::{ChunkEncoder, Ending, PointKind, Reopened, Sink, SiteId, Stall, Ticks};
use std::ops::{Deref, DerefMut};

/// A filter, and what must see every frame before it does.
pub(crate) struct ThreadSink {
    filter: Filter<ChunkEncoder>,
    stage: Option<Box<dyn FrameStage>>,
}

impl ThreadSink {
    pub(crate) fn new(mut filter: Filter<ChunkEncoder>, extensions: &[Box<dyn Extension>]) -> Self {
        let stage = extensions
            .iter()
            .find_map(|extension| extension.frame_stage(&mut filter));
        Self { filter, stage }
    }

    /// The encoder, if every frame goes to it as it is.
    #[inline(always)]
    pub(super) fn unfiltered(&mut self) -> Option<&mut ChunkEncoder> {
        (self.stage.is_none() && self.filter.is_plain()).then(|| self.filter.sink_mut())
    }
}

impl Sink for ThreadSink {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Ticks) {
        match &mut self.stage {
            None => self.filter.enter(site, time),
            Some(stage) => stage.open(&mut self.filter, site, time, None, &[]),
        }
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: Ticks, arguments: &[u8]) {
        match &mut self.stage {
            None => self.filter.enter_with(site, time, arguments),
            Some(stage) => stage.open(&mut self.filter, site, time, None, arguments),
        }
    }

    fn reopen(&mut self, site: SiteId, time: Ticks, why: Reopened) {
        match &mut self.stage {
            None => self.filter.reopen(site, time, why),
            Some(stage) => stage.open(&mut self.filter, site, time, Some(why), &[]),
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Ticks) {
        match &mut self.stage {
            None => self.filter.exit(ending, time),
            Some(stage) => stage.close(&mut self.filter, ending, time, &[]),
        }
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: Ticks, result: &[u8]) {
        match &mut self.stage {
            None => self.filter.exit_with(ending, time, result),
            Some(stage) => stage.close(&mut self.filter, ending, time, result),
        }
    }

    fn stall(&mut self, from: Ticks, to: Ticks, why: Stall) {
        self.filter.stall(from, to, why);
    }

    fn gap(&mut self, time: Ticks) {
        self.filter.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Ticks, payload: &[u8]) {
        self.filter.point(kind, time, payload);
    }
}

/// For all that is no call.
impl Deref for ThreadSink {
    type Target = Filter<ChunkEncoder>;

    fn deref(&self) -> &Self::Target {
        &self.filter
    }
}

impl DerefMut for ThreadSink {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.filter
    }
}
