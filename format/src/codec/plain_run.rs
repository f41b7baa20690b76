//! A fast path for calls and returns without values, which nearly all events are.

use crate::codec::chunk::op;
use crate::model::{Ending, Nanos, SiteId};
use crate::varint;

/// A call or a return, without values. `depth` counts the run's own frames around it.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields speak for themselves")]
pub enum PlainEvent {
    /// A call.
    Call {
        site: SiteId,
        time: Nanos,
        depth: usize,
    },
    /// The return of the run's latest call at that depth.
    Return { time: Nanos, depth: usize },
}

/// The next events of a chunk, for as long as they are calls and the returns of those calls.
///
/// It ends before any other event, and before one that is malformed.
#[derive(Clone, Debug)]
pub struct Run<'a> {
    pub(crate) ops: &'a [u8],
    pub(crate) times: &'a [Nanos],
    pub(crate) depth: usize,
}

impl Run<'_> {
    /// A run also ends before a call at this depth.
    pub const MAX_DEPTH: usize = 64;

    /// How many of its calls have not returned.
    pub fn depth(&self) -> usize {
        self.depth
    }
}

impl Iterator for Run<'_> {
    type Item = PlainEvent;

    #[inline(always)]
    fn next(&mut self) -> Option<PlainEvent> {
        const RETURN: u64 = Ending::Returned as u64;
        let (&time, times) = self.times.split_first()?;
        let (mut ops, depth) = (self.ops, self.depth);
        let (event, depth) = match varint::take(&mut ops)? {
            RETURN => {
                let depth = depth.checked_sub(1)?;
                (PlainEvent::Return { time, depth }, depth)
            }
            code if depth < Self::MAX_DEPTH => {
                let site = SiteId(code.checked_sub(op::ENTER)?.try_into().ok()?);
                (PlainEvent::Call { site, time, depth }, depth + 1)
            }
            _ => return None,
        };
        (self.ops, self.times, self.depth) = (ops, times, depth);
        Some(event)
    }
}
