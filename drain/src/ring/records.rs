//! The records in a ring, as the runtime writes them.

use crate::arch;
use fntrace_format::Ticks;
use fntrace_libmcount::layout::{RECORD_SIZE, RING_SLABS, SLAB_OFFSET_SHIFT, WORDS_SHIFT, kind};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// One thread's records, by their positions.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub(super) window: &'a [[AtomicU64; 2]],
    pub(super) slabs: &'a [AtomicU32; RING_SLABS],
    pub(super) block: u64,
    pub(super) slab_shift: u32,
}

impl<'a> Records<'a> {
    #[inline(always)]
    fn place_in_slab(self, position: u64) -> u64 {
        position & ((1 << self.slab_shift) - 1)
    }

    #[inline(always)]
    fn index(self, position: u64) -> usize {
        let listed = &self.slabs[(position >> self.slab_shift) as usize % RING_SLABS];
        let slab = self.block + (u64::from(listed.load(Relaxed)) << SLAB_OFFSET_SHIFT);
        let index = (slab + self.place_in_slab(position)) as usize / RECORD_SIZE;
        index.min(self.window.len() - 1)
    }

    /// The records between two positions, as far as they follow each other in memory.
    #[inline(always)]
    pub(crate) fn until_wrap(self, range: Range<u64>) -> Stretch<'a> {
        let in_slab = (1 << self.slab_shift) - self.place_in_slab(range.start);
        let count = (range.end - range.start).min(in_slab) as usize / RECORD_SIZE;
        Stretch(&self.window[self.index(range.start)..]).at_most(count)
    }

    #[inline(always)]
    pub(crate) fn prefetch(self, position: u64) {
        prefetch_after(&self.window[self.index(position)]);
    }

    /// The record that begins this many bytes after the first that was ever written.
    #[inline(always)]
    pub(crate) fn get(self, position: u64) -> RawRecord {
        RawRecord::load(&self.window[self.index(position)])
    }

    /// The records between two positions, without any values.
    #[inline]
    pub(crate) fn events(self, mut unread: Range<u64>) -> impl Iterator<Item = RawRecord> {
        std::iter::from_fn(move || {
            while !unread.is_empty() {
                let (record, words) = self.get(unread.start).split_words();
                // A branch, so that the next record's place need not wait for this one's load.
                if words == 0 && !has_values(record) {
                    unread.start += RECORD_SIZE as u64;
                    return Some(record);
                }
                std::hint::cold_path();
                if !has_values(record) {
                    unread.start += extent(words);
                    return Some(record);
                }
                unread.start += extent(record.number());
            }
            None
        })
    }
}

/// Asks for the records some way ahead, which are in another core's cache or in none.
#[inline(always)]
fn prefetch_after(record: *const [AtomicU64; 2]) {
    const AHEAD: usize = 128;
    arch::prefetch(record.wrapping_add(AHEAD).cast());
}

/// Records that follow each other in memory.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a>(pub(crate) &'a [[AtomicU64; 2]]);

impl Stretch<'_> {
    pub(crate) fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn first(self) -> Option<RawRecord> {
        prefetch_after(self.0.as_ptr());
        self.0.first().map(RawRecord::load)
    }

    #[inline(always)]
    pub(crate) fn second(self) -> Option<RawRecord> {
        self.0.get(1).map(RawRecord::load)
    }

    #[inline(always)]
    pub(crate) fn skip(&mut self, count: usize) {
        self.0 = &self.0[count..];
    }

    #[inline(always)]
    pub(crate) fn at_most(self, count: usize) -> Self {
        Self(&self.0[..count.min(self.0.len())])
    }
}

/// The times that differ only in their low 32 bits: a second or so.
///
/// Hot loops can't spare the time to put each record's time together. They take the bits above for
/// part of its address, so that a record of another era seems to lie far from any frame.
#[derive(Clone, Copy)]
pub(crate) struct Era {
    start: u64,
}

impl Era {
    pub(crate) fn of(time: Ticks) -> Self {
        let start = time.0 >> 32 << 32;
        Self { start }
    }

    #[inline(always)]
    pub(crate) fn time(self, low: u32) -> Ticks {
        Ticks(self.start + u64::from(low))
    }

    /// The low bits of those of the times that are in this era, but for its very last.
    pub(crate) fn low_times(self, times: &Range<Ticks>) -> Range<u32> {
        let low =
            |time: Ticks| u32::try_from(time.0.saturating_sub(self.start)).unwrap_or(u32::MAX);
        low(times.start)..low(times.end)
    }

    #[inline(always)]
    pub(crate) fn address(self, record: RawRecord) -> u64 {
        record.high ^ self.start << 16
    }

    /// A record at this address that is of no kind, and of no thunk.
    #[inline(always)]
    pub(crate) fn no_entry_at(self, address: u64) -> RawRecord {
        RawRecord {
            low: u64::MAX,
            high: address ^ self.start << 16,
        }
    }
}

/// Whether the record holds the values of the next event.
#[inline(always)]
pub(crate) fn has_values(record: RawRecord) -> bool {
    matches!(record.kind(), kind::ARGUMENTS | kind::RESULT)
}

/// How many bytes of the ring a record takes up together with the words that follow it.
#[inline(always)]
pub(crate) fn extent(words: u32) -> u64 {
    RECORD_SIZE as u64 * (1 + u64::from(words).div_ceil(2))
}

/// A record as the runtime wrote it. See [`RECORD_SIZE`].
#[derive(Clone, Copy, Default)]
pub(crate) struct RawRecord {
    low: u64,
    high: u64,
}

impl RawRecord {
    #[inline(always)]
    fn load([low, high]: &[AtomicU64; 2]) -> Self {
        Self {
            low: low.load(Relaxed),
            high: high.load(Relaxed),
        }
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> u32 {
        (self.low >> 32) as u32 & kind::MASK
    }

    #[inline(always)]
    pub(crate) fn number(self) -> u32 {
        (self.low >> 36) as u32
    }

    /// The record as the plain hooks write it, and how many words of a short plan follow it.
    #[inline(always)]
    pub(crate) fn split_words(self) -> (Self, u32) {
        if !matches!(self.kind(), kind::ENTER | kind::TAIL | kind::EXIT) {
            return (self, 0);
        }
        self.as_event()
    }

    /// Like [`split_words`](Self::split_words), for a caller that goes on to check the kind.
    #[inline(always)]
    pub(crate) fn as_event(self) -> (Self, u32) {
        let low = self.low & ((1 << (32 + WORDS_SHIFT)) - 1);
        (
            Self { low, ..self },
            (self.low >> (32 + WORDS_SHIFT)) as u32,
        )
    }

    /// The 48 bits that are a time in most records.
    pub(crate) fn time_field(self) -> u64 {
        self.low & 0xffff_ffff | self.high >> 48 << 32
    }

    #[inline(always)]
    pub(crate) fn address(self) -> u64 {
        self.high << 16 >> 16
    }

    #[inline(always)]
    pub(crate) fn low_time(self) -> u32 {
        self.low as u32
    }

    /// Whether this return is that of `entry`, in the same era, and `entry` is of this kind.
    #[inline(always)]
    pub(crate) fn is_return_of(self, entry: &Self, kind: u32) -> bool {
        let tag = |record: &Self| (record.low >> 32) as u32;
        self.high == entry.high && tag(&self) - (kind::EXIT - kind) == tag(entry)
    }

    /// How far its address is below the other's. That is huge if their eras differ.
    #[inline(always)]
    pub(crate) fn distance_below(self, other: &Self) -> u64 {
        other.high.wrapping_sub(self.high)
    }

    /// What some kinds of record have in the place of a time.
    pub(crate) fn cookie(self) -> u32 {
        self.low_time()
    }

    #[inline(always)]
    pub(crate) fn to_words(self) -> [[u8; 8]; 2] {
        [self.low.to_le_bytes(), self.high.to_le_bytes()]
    }

    /// A record holds 48 bits of its time. This is the nearest time to `now` that has them.
    #[inline(always)]
    pub(crate) fn time(self, now: Ticks) -> Ticks {
        let bits = self.low & 0xffff_ffff | self.high >> 48 << 32;
        let ahead = (bits.wrapping_sub(now.0) << 16) as i64 >> 16;
        Ticks(now.0.wrapping_add_signed(ahead))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_right_across_a_wrap_of_its_48_bits() {
        let record = RawRecord {
            low: 0xffff_fff0,
            high: 0xffff << 48,
        };
        assert_eq!(record.time(Ticks(5 << 48 | 7)), Ticks((5 << 48) - 16));
        let record = RawRecord { low: 3, high: 0 };
        assert_eq!(record.time(Ticks((5 << 48) - 1)), Ticks(5 << 48 | 3));
    }
}
