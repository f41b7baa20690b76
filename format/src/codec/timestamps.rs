//! Turns a chunk's deltas into times, a batch ahead of the events that they belong to.
//!
//! If this ran in the loop that decodes events, its state would take most of the registers.

use crate::codec::chunk::{ChunkHeader, LONG, Scale};
use crate::codec::column::Cursor;
use crate::model::Nanos;
use crate::varint;

/// Few enough to stay in the nearest cache.
const BATCH: usize = 2048;

#[derive(Debug)]
pub(crate) struct Timestamps {
    deltas: Cursor,
    long_deltas: Cursor,
    /// The ticks from the chunk's first event to the last time in `batch`.
    ticks: u64,
    /// The ticks of the chunk's last event.
    span: u64,
    scale: Scale,
    batch: Vec<Nanos>,
    used: usize,
}

impl Timestamps {
    /// `None` unless there is a delta for each event.
    pub(crate) fn new(header: &ChunkHeader, deltas: Cursor, long_deltas: Cursor) -> Option<Self> {
        (deltas.rest().len() as u64 == header.events).then(|| Self {
            deltas,
            long_deltas,
            ticks: 0,
            span: header.span(),
            scale: header.scale(),
            batch: Vec::new(),
            used: 0,
        })
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.used == self.batch.len() && self.deltas.rest().is_empty()
    }

    /// The next times, up to `limit`. `None` if the first is malformed.
    #[inline]
    pub(crate) fn peek(&mut self, limit: usize) -> Option<&[Nanos]> {
        if self.used == self.batch.len() && !self.deltas.rest().is_empty() {
            self.refill();
        }
        let ready = &self.batch[self.used..];
        (!ready.is_empty() || self.is_finished()).then(|| &ready[..limit.min(ready.len())])
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.used += count;
    }

    fn refill(&mut self) {
        let (deltas, mut long_deltas) = (self.deltas.rest(), self.long_deltas.rest());
        let (mut ticks, span, scale) = (self.ticks, self.span, self.scale);
        self.batch.resize(deltas.len().min(BATCH), Nanos(0));
        let mut count = 0;
        for (time, &delta) in self.batch.iter_mut().zip(deltas) {
            let mut rest = long_deltas;
            let Some(later) = add(ticks, delta, &mut rest).filter(|&later| later <= span) else {
                break;
            };
            (ticks, long_deltas, *time) = (later, rest, scale.nanos(later));
            count += 1;
        }
        self.batch.truncate(count);
        let left = (deltas.len() - count, long_deltas.len());
        self.deltas.leave(left.0);
        self.long_deltas.leave(left.1);
        (self.ticks, self.used) = (ticks, 0);
    }
}

#[inline(always)]
fn add(ticks: u64, delta: u8, long_deltas: &mut &[u8]) -> Option<u64> {
    let ticks = ticks.checked_add(delta.into())?;
    match delta {
        LONG => ticks.checked_add(varint::take(long_deltas)?),
        _ => Some(ticks),
    }
}
