//! The slabs that the rings of one window are made of. `fntrace_libmcount::layout` describes it.
//!
//! Threads claim slabs by themselves, so one that turns busy never waits for a larger ring, and
//! nothing ever has to be taken from one that has gone idle.

use fntrace_libmcount::layout::{Header, RING_SLABS, SLAB_OFFSET_SHIFT, Thread};
use fntrace_process::{Mapping, page_size};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

/// A thread takes the slow path once for each slab, and an idle one holds one.
const SLAB_SIZE: u64 = 32 << 10;
/// A thread's number must fit below the size of the smallest slab.
const SLAB_COUNTS: Range<u64> = 32..4096;
const BLOCK_SIZE: u64 = size_of::<Thread>() as u64;
/// A claim is a position, which is a multiple of this, plus a thread's number.
const CLAIM_UNIT: u64 = 4096;
/// Our own claim, on a slab whose pages are being given back. It has no thread's number.
const BEING_EMPTIED: u64 = CLAIM_UNIT;
/// A slab's pages go back at the second sweep after its last use.
const SWEEPS_TO_EMPTY: u8 = 2;

/// The sizes of a window's parts.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub(crate) ring_size: u64,
    pub(crate) slab_size: u64,
    slab_count: u64,
    /// The most slabs that a thread holds when its ring has been read.
    slabs_held: u64,
    /// The header takes up one page.
    header_size: u64,
}

impl Geometry {
    /// For rings of this size, a power of two, or smaller ones if a window must fit in `room` bytes.
    pub fn new(ring_size: u64, has_values: bool, room: u64) -> Self {
        let slabs_for = |ring_size: u64| {
            let slab_size = SLAB_SIZE.min(ring_size / 4);
            slab_size.max(ring_size / (RING_SLABS as u64 / 2))
        };
        let mut ring_size = ring_size;
        while slabs_for(ring_size) > SLAB_SIZE && ring_size * 4 > room {
            ring_size /= 2;
        }
        let slab_size = slabs_for(ring_size);
        let slab_count = room / (slab_size + BLOCK_SIZE);
        let slab_count = slab_count.clamp(SLAB_COUNTS.start, SLAB_COUNTS.end);
        Self {
            ring_size: ring_size.min(slab_size << (slab_count / 4).ilog2()),
            slab_size,
            slab_count,
            // An event's values are written beyond the head, and may be two slabs long.
            slabs_held: if has_values { 3 } else { 1 },
            header_size: page_size(),
        }
    }

    /// How many slabs stay free when every ring has been read, so that no thread waits for ever.
    fn spare_slabs(self) -> u64 {
        self.slab_count / 8
    }

    fn most_threads(self) -> u64 {
        (self.slab_count - self.spare_slabs()) / self.slabs_held
    }

    /// How many slabs so many threads may use. It bounds their resident memory.
    fn open_slabs(self, threads: u64) -> u64 {
        (threads * self.slabs_held + self.spare_slabs()).max(self.slab_count / 2)
    }

    /// The offset of a thread's block. Numbers begin at 1.
    pub(crate) fn block(self, number: u64) -> u64 {
        self.header_size + (number - 1) * BLOCK_SIZE
    }

    pub(crate) fn claims(self) -> u64 {
        self.block(self.most_threads() + 1)
    }

    pub(crate) fn slab(self, index: u64) -> u64 {
        (self.claims() + 8 * self.slab_count).next_multiple_of(page_size()) + index * self.slab_size
    }

    /// How far each window begins after the one before it.
    pub fn stride(self) -> u64 {
        self.slab(self.slab_count)
    }

    /// A window includes the first page of the next one, which can be mapped from there.
    pub fn window_size(self) -> u64 {
        self.stride() + page_size()
    }
}

/// Our own mapping of a window. The program can write any value into it.
pub struct Slabs {
    mapping: Arc<Mapping>,
    pub(crate) geometry: Geometry,
    /// For each slab, how many more sweeps its pages are kept.
    sweeps_left: Box<[AtomicU8]>,
    numbers: Mutex<Numbers>,
    /// When the free slabs were last counted, and whether they were few.
    shortage: Mutex<Option<(Instant, bool)>>,
}

#[derive(Default)]
struct Numbers {
    highest: u64,
    /// Those of ended threads.
    free: BTreeSet<u64>,
}

impl Slabs {
    /// The mapping must be a whole, new window.
    pub fn new(mapping: Arc<Mapping>, geometry: Geometry) -> Arc<Self> {
        assert!(mapping.size() >= geometry.window_size());
        Arc::new(Self {
            mapping,
            geometry,
            sweeps_left: (0..geometry.slab_count).map(|_| 0.into()).collect(),
            numbers: Mutex::default(),
            shortage: Mutex::default(),
        })
    }

    pub(crate) fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    fn at<T>(&self, offset: u64) -> *mut T {
        self.mapping.start().wrapping_add(offset as usize).cast()
    }

    pub(crate) fn header(&self) -> &Header {
        // SAFETY: it opens the mapping, which `self` keeps. Every field that is used is atomic.
        unsafe { &*self.at(0) }
    }

    #[inline(always)]
    pub(crate) fn thread(&self, number: u64) -> &Thread {
        assert!((1..=self.geometry.slab_count).contains(&number));
        // SAFETY: blocks are aligned, and smaller than slabs, so this one is in the mapping. Every
        // field that either side uses is atomic.
        unsafe { &*self.at(self.geometry.block(number)) }
    }

    /// The whole window, as records.
    #[inline(always)]
    pub(crate) fn records(&self) -> &[[AtomicU64; 2]] {
        let count = self.mapping.size() as usize / size_of::<[AtomicU64; 2]>();
        // SAFETY: that is the mapping, which `self` keeps, and any bytes are valid words.
        unsafe { std::slice::from_raw_parts(self.at(0), count) }
    }

    fn claims(&self) -> &[AtomicU64] {
        let first = self.geometry.claims() as usize / 8;
        &self.records().as_flattened()[first..][..self.geometry.slab_count as usize]
    }

    /// Gives nothing if the window has all the threads that it has slabs for.
    pub(crate) fn take_number(&self) -> Option<u64> {
        let mut numbers = self.numbers.lock();
        if numbers.free.is_empty() && numbers.highest < self.geometry.most_threads() {
            numbers.highest += 1;
            let open = self.geometry.open_slabs(numbers.highest);
            self.header().open_slabs.store(open, Relaxed);
            return Some(numbers.highest);
        }
        numbers.free.pop_first()
    }

    pub(crate) fn give_back_number(&self, number: u64) {
        let mut numbers = self.numbers.lock();
        self.free_all_of(number);
        numbers.free.insert(number);
    }

    pub(crate) fn free_all_of(&self, number: u64) {
        for (index, claim) in self.claims().iter().enumerate() {
            let claim = claim.load(Relaxed);
            if claim % CLAIM_UNIT == number {
                self.free(index, claim);
            }
        }
    }

    /// The index of the slab that a thread lists for a position.
    fn listed(&self, number: u64, position: u64) -> usize {
        let geometry = self.geometry;
        let place = (position / geometry.slab_size) as usize % RING_SLABS;
        let offset = u64::from(self.thread(number).slabs[place].load(Relaxed));
        let offset = geometry.block(number) + (offset << SLAB_OFFSET_SHIFT);
        (offset.wrapping_sub(geometry.slab(0)) / geometry.slab_size) as usize
    }

    /// Frees the slab that begins at this position of a thread's ring.
    pub(crate) fn free_at(&self, number: u64, position: u64) {
        let index = self.listed(number, position);
        if self.free(index, position + number) {
            // The fewer slabs a thread goes round, the fewer pages it faults in.
            (self.thread(number).first_free).fetch_min(index as u64, Relaxed);
        }
    }

    fn free(&self, index: usize, claim: u64) -> bool {
        let swap = |word: &AtomicU64| word.compare_exchange(claim, 0, Release, Relaxed).is_ok();
        let is_freed = self.claims().get(index).is_some_and(swap);
        if is_freed {
            self.sweeps_left[index].store(SWEEPS_TO_EMPTY, Relaxed);
        }
        is_freed
    }

    /// Whether so few slabs are free that a thread that waits for one had better stay stopped.
    pub fn is_short(&self) -> bool {
        /// A thousand threads may be asked about in a row.
        const FRESH: Duration = Duration::from_micros(200);
        let mut shortage = self.shortage.lock();
        if let Some((_, is_short)) = shortage.filter(|(counted, _)| counted.elapsed() < FRESH) {
            return is_short;
        }
        let threads = self.numbers.lock().highest;
        let open = self.geometry.open_slabs(threads);
        let claims = self.claims()[..open as usize].iter();
        let free = claims.filter(|claim| claim.load(Relaxed) == 0).count() as u64;
        let is_short = free < (open - threads * self.geometry.slabs_held) / 2;
        *shortage = Some((Instant::now(), is_short));
        is_short
    }

    /// Shows waiting threads that the drain is running.
    pub(crate) fn heartbeat(&self) {
        let heartbeat = &self.header().heartbeat;
        heartbeat.store(heartbeat.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Frees the slabs that no thread lists, and gives back the pages of those that have been free
    /// for a while. No ring may be read meanwhile.
    pub(crate) fn sweep(&self) {
        self.free_unlisted();
        let claims = self.claims();
        let mut unused = Vec::new();
        for (index, (claim, left)) in claims.iter().zip(&self.sweeps_left).enumerate() {
            let before = left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
            // With a claim of our own on it, no thread can be writing there.
            if before == Ok(1)
                && (claim.compare_exchange(0, BEING_EMPTIED, AcqRel, Relaxed)).is_ok()
            {
                unused.push(index);
            }
        }
        for run in unused.chunk_by(|index, next| index + 1 == *next) {
            let slab = |index: usize| self.geometry.slab(index as u64);
            self.free_pages(slab(run[0])..slab(run[0] + run.len()));
            (run.iter()).for_each(|&index| claims[index].store(0, Release));
        }
    }

    fn free_unlisted(&self) {
        let numbers = self.numbers.lock();
        let open = self.geometry.open_slabs(numbers.highest);
        self.header().open_slabs.store(open, Relaxed);
        for (index, claim) in self.claims().iter().enumerate() {
            let claim = claim.load(Acquire);
            let (number, position) = (claim % CLAIM_UNIT, claim / CLAIM_UNIT * CLAIM_UNIT);
            let is_held = || {
                let thread = self.thread(number);
                let claimed = thread.claimed.load(Acquire);
                let is_unread = position / self.geometry.slab_size
                    >= thread.tail.load(Relaxed) / self.geometry.slab_size;
                position == claimed || is_unread && self.listed(number, position) == index
            };
            if claim != 0 && !((1..=numbers.highest).contains(&number) && is_held()) {
                self.free(index, claim);
            }
        }
    }

    /// Gives all pages but the header's back. No thread may need one any more.
    pub fn empty(&self) {
        self.free_pages(page_size()..self.geometry.stride());
    }

    fn free_pages(&self, offsets: Range<u64>) {
        let length = (offsets.end - offsets.start) as usize;
        // SAFETY: the range is in our mapping, and zeroes are valid for all that lies there.
        unsafe { libc::madvise(self.at(offsets.start), length, libc::MADV_REMOVE) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ring_size_is_kept_unless_room_is_short() {
        for ring_size in (14..=30).map(|bits| 1 << bits) {
            for has_values in [false, true] {
                let ample = Geometry::new(ring_size, has_values, u64::MAX);
                assert_eq!(ample.ring_size, ring_size);
                assert!((1000..CLAIM_UNIT).contains(&ample.most_threads()));
                assert!(ample.open_slabs(ample.most_threads()) <= ample.slab_count);
                let tight = Geometry::new(ring_size, has_values, 4 << 20);
                assert!(tight.stride() <= (4 << 20) + 2 * page_size(), "{tight:?}");
                assert!(tight.ring_size.is_power_of_two());
                assert!(tight.ring_size >= 4 * tight.slab_size, "{tight:?}");
            }
        }
    }
}
