//! The tracer's view of one thread's block and ring. The program can write any value into either.

mod syscall;
mod untimed;

pub(crate) use syscall::NotedCall;

use crate::clock::Clock;
use crate::slabs::Slabs;
use fntrace_format::Ticks;
use fntrace_libmcount::layout::{
    GAVE_UP, RECORD_SIZE, RING_SLABS, SLAB_OFFSET_SHIFT, Thread, WORDS_SHIFT, kind,
};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Clone)]
pub(crate) struct Ring {
    slabs: Arc<Slabs>,
    /// Its thread's, in the window.
    number: u64,
}

impl Ring {
    /// Starts a ring afresh. Gives nothing if the window has no more.
    pub(crate) fn take(slabs: &Arc<Slabs>, clock: Clock) -> Option<Self> {
        let ring = Self {
            number: slabs.take_number()?,
            slabs: Arc::clone(slabs),
        };
        let (thread, geometry) = (ring.thread(), slabs.geometry);
        for field in [
            &thread.head,
            &thread.tail,
            &thread.limit,
            &thread.muted,
            &thread.request,
            &thread.starved,
            &thread.attempt,
            &thread.unmapped,
            &thread.claimed,
            &thread.first_free,
            &thread.tsc_error,
            &thread.turns_to_nap,
            &thread.is_napping,
            &thread.syscall.end,
            &thread.syscall.number,
            &thread.syscall.is_new,
            &thread.syscall.is_in_doubt,
            &thread.syscall.turns,
            &thread.untimed.high,
            &thread.untimed.count,
            &thread.untimed.watch,
            &thread.untimed.interrupted,
        ] {
            field.store(0, Relaxed);
        }
        let from_block = |offset: u64| offset.wrapping_sub(ring.offset());
        let limit_mask = if clock == Clock::Tsc { u64::MAX } else { 0 };
        for (field, value) in [
            (&thread.gate.low, u64::MAX),
            (&thread.turns_to_give_up, u64::MAX),
            (&thread.limit_mask, limit_mask),
            (&thread.number, ring.number),
            (&thread.ring_size, geometry.ring_size),
            (&thread.mask, geometry.slab_size - 1),
            (&thread.slab_shift, geometry.slab_size.ilog2().into()),
            (&thread.header, from_block(0)),
            (&thread.claims, from_block(geometry.claims())),
            (&thread.first_slab, from_block(geometry.slab(0))),
            // Should we die, it writes here even if it has never claimed a slab.
            (&thread.slab, from_block(geometry.slab(0))),
        ] {
            field.store(value, Relaxed);
        }
        // Threads that are born after our death share a block, and their claims can skip a place.
        let first = from_block(geometry.slab(0)) >> SLAB_OFFSET_SHIFT;
        (thread.slabs.iter()).for_each(|slab| slab.store(first as u32, Relaxed));
        Some(ring)
    }

    /// Frees the block and its slabs. The thread must be done with them.
    pub(crate) fn give_back(self) {
        self.slabs.give_back_number(self.number);
    }

    pub(crate) fn slabs(&self) -> &Arc<Slabs> {
        &self.slabs
    }

    /// Lets the runtime pass over calls on an empty stack, for which there is this much room.
    pub(crate) fn start_gate(&self, stack: &Range<u64>, room: u64) {
        let gate = &self.thread().gate;
        gate.top.store(0, Relaxed);
        gate.frames[0].store(stack.end << 16 | room, Relaxed);
        gate.low.store(stack.start, Relaxed);
    }

    /// Says whether we want to look at the thread's code before its next exec. Where we would
    /// withhold a program's privileges, we hear of every exec.
    pub(crate) fn check_before_exec(&self, is_wanted: bool) {
        let announces = is_wanted || fntrace_process::privileges::are_withheld();
        (self.thread().announces_exec).store(announces.into(), Relaxed);
    }

    /// How many calls the gate has let pass since this was last asked.
    pub(crate) fn take_passed(&self) -> u64 {
        self.thread().gate.passed.swap(0, Relaxed)
    }

    /// For a fork child, whose stack is a copy of its parent's.
    pub(crate) fn copy_gate(&self, parent: &Ring) {
        let (ours, theirs) = (&self.thread().gate, &parent.thread().gate);
        let frames = ours.frames.iter().zip(&theirs.frames);
        for (to, from) in frames.chain([(&ours.top, &theirs.top), (&ours.low, &theirs.low)]) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }

    /// Where the thread's block is in its window.
    #[inline(always)]
    pub(crate) fn offset(&self) -> u64 {
        self.slabs.geometry.block(self.number)
    }

    pub(crate) fn size(&self) -> u64 {
        self.slabs.geometry.ring_size
    }

    #[inline(always)]
    pub(crate) fn thread(&self) -> &Thread {
        self.slabs.thread(self.number)
    }

    pub(crate) fn head(&self) -> u64 {
        self.thread().head.load(Acquire)
    }

    /// Puts right what the program has written over in the block. Gives whether there was any.
    pub(crate) fn mend(&self) -> bool {
        const FAR: u64 = 1 << 62;
        let thread = self.thread();
        let (mask, head) = (self.slabs.geometry.slab_size - 1, self.head());
        let is_sound =
            thread.mask.load(Relaxed) == mask && matches!(thread.muted.load(Relaxed), 0 | GAVE_UP);
        if is_sound && head < FAR {
            return false;
        }
        for (field, value) in [(&thread.limit, 0), (&thread.mask, mask), (&thread.muted, 0)] {
            field.store(value, Relaxed);
        }
        thread.head.fetch_and(FAR - 1, Relaxed);
        true
    }

    /// Frees the slabs that end in what has just been read, and lets the thread write as much more.
    pub(crate) fn release(&self, read: Range<u64>) {
        let size = self.slabs.geometry.slab_size;
        let start_of = |position: u64| position & !(size - 1);
        for start in (start_of(read.start)..start_of(read.end)).step_by(size as usize) {
            self.slabs.free_at(self.number, start);
            self.slabs.beat();
        }
        self.thread().tail.store(read.end, Release);
    }

    /// Has the thread go on at `position` in new slabs, after the program has written over its block.
    pub(crate) fn restart_at(&self, position: u64) {
        let thread = self.thread();
        thread.limit.store(0, Relaxed);
        self.slabs.free_all_of(self.number);
        let slab_start = position & !(self.slabs.geometry.slab_size - 1);
        thread.claimed.store(slab_start, Relaxed);
        thread.tail.store(position, Release);
    }

    /// Says after how many turns without a sign of us the thread naps, if it may, or else gives up.
    pub(crate) fn set_patience(&self, to_nap: Option<u64>, to_give_up: u64) {
        let thread = self.thread();
        thread.has_napped.store(0, Relaxed);
        thread.turns_to_give_up.store(to_give_up, Relaxed);
        thread.turns_to_nap.store(to_nap.unwrap_or(0), SeqCst);
    }

    pub(crate) fn may_nap(&self) -> bool {
        self.thread().turns_to_nap.load(Relaxed) != 0
    }

    pub(crate) fn is_napping(&self) -> bool {
        self.thread().is_napping.load(SeqCst) != 0
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.request() != 0 || self.thread().starved.load(Relaxed) != 0
    }

    pub(crate) fn has_given_up(&self) -> bool {
        self.thread().muted.load(Acquire) == GAVE_UP
    }

    /// What the thread is waiting for, or 0.
    pub(crate) fn request(&self) -> u64 {
        self.thread().request.load(Acquire)
    }

    /// If the thread is spinning for room that it has yet to get, how far it has written.
    pub(crate) fn starved_at(&self) -> Option<u64> {
        let thread = self.thread();
        let head = (thread.starved.load(Relaxed) != 0).then(|| self.head())?;
        let unread = head.wrapping_sub(thread.tail.load(Relaxed));
        let is_full = (self.size() / 2..=self.size()).contains(&unread);
        (is_full || self.slabs.is_short()).then_some(head)
    }

    pub(crate) fn answer(&self) {
        self.thread().request.store(0, Release);
    }

    #[inline(always)]
    pub(crate) fn records(&self) -> Records<'_> {
        Records {
            window: self.slabs.records(),
            slabs: &self.thread().slabs,
            block: self.offset(),
            slab_shift: self.slabs.geometry.slab_size.trailing_zeros(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    window: &'a [[AtomicU64; 2]],
    slabs: &'a [AtomicU32; RING_SLABS],
    block: u64,
    slab_shift: u32,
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
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    const AHEAD: usize = 128;
    // SAFETY: every x86-64 processor has the instruction, and it reads nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(record.wrapping_add(AHEAD).cast()) };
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

/// Whether it is no event, but the values of the next one.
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
