//! The tracer's view of one thread's block and ring. The program can write any value into either.

mod records;
mod slabs;
mod syscall;
mod untimed;
mod windows;

pub(crate) use records::{Era, RawRecord, Records, Stretch, extent, has_values};
pub use slabs::{Geometry, Slabs};
pub use syscall::NotedCall;
pub(crate) use windows::Windows;

use crate::clock::Clock;
use fntrace_libmcount::layout::{GAVE_UP, SLAB_OFFSET_SHIFT, Thread};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

/// One thread's ring, and the block of its state in the runtime.
#[derive(Clone)]
pub struct Ring {
    slabs: Arc<Slabs>,
    /// Its thread's, in the window.
    number: u64,
}

impl Ring {
    /// Starts a ring afresh. Gives nothing if the window has no more.
    pub fn take(slabs: &Arc<Slabs>, clock: Clock) -> Option<Self> {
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
            &thread.counter_error,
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
        let limit_mask = if clock == Clock::Counter { u64::MAX } else { 0 };
        for (field, value) in [
            (&thread.filter.low, u64::MAX),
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
    pub fn give_back(self) {
        self.slabs.give_back_number(self.number);
    }

    /// The window that it lies in.
    pub fn slabs(&self) -> &Arc<Slabs> {
        &self.slabs
    }

    /// Lets the runtime pass over calls on an empty stack, for which there is this much room.
    pub fn start_filter(&self, stack: &Range<u64>, depth: u64) {
        let filter = &self.thread().filter;
        filter.top.store(0, Relaxed);
        filter.frames[0].store(stack.end << 16 | depth, Relaxed);
        filter.low.store(stack.start, Relaxed);
    }

    /// Says whether we want to look at the thread's code before its next exec. Where we would
    /// withhold a program's privileges, we hear of every exec.
    pub fn check_before_exec(&self, is_wanted: bool) {
        let announces = is_wanted || fntrace_process::privileges::are_withheld();
        (self.thread().announces_exec).store(announces.into(), Relaxed);
    }

    /// How many calls the filter has let pass since this was last asked.
    pub(crate) fn take_passed(&self) -> u64 {
        self.thread().filter.passed.swap(0, Relaxed)
    }

    /// For a fork child, whose stack is a copy of its parent's.
    pub fn copy_filter(&self, parent: &Ring) {
        let (ours, theirs) = (&self.thread().filter, &parent.thread().filter);
        let frames = ours.frames.iter().zip(&theirs.frames);
        for (to, from) in frames.chain([(&ours.top, &theirs.top), (&ours.low, &theirs.low)]) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }

    /// Where the thread's block is in its window.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.slabs.geometry.block(self.number)
    }

    pub(crate) fn size(&self) -> u64 {
        self.slabs.geometry.ring_size
    }

    /// The thread's state in the runtime.
    #[inline(always)]
    pub fn thread(&self) -> &Thread {
        self.slabs.thread(self.number)
    }

    /// How many bytes the thread has ever written.
    pub fn head(&self) -> u64 {
        self.thread().head.load(Acquire)
    }

    /// Resets the fields of the block that the program has written over. Gives whether there were any.
    pub(crate) fn repair(&self) -> bool {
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
            self.slabs.heartbeat();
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
    pub fn set_wait_limits(&self, to_nap: Option<u64>, to_give_up: u64) {
        let thread = self.thread();
        thread.has_napped.store(0, Relaxed);
        thread.turns_to_give_up.store(to_give_up, Relaxed);
        thread.turns_to_nap.store(to_nap.unwrap_or(0), SeqCst);
    }

    /// Whether the thread has been allowed to sleep while it waits.
    pub fn may_nap(&self) -> bool {
        self.thread().turns_to_nap.load(Relaxed) != 0
    }

    /// Whether the thread is asleep in the runtime.
    pub fn is_napping(&self) -> bool {
        self.thread().is_napping.load(SeqCst) != 0
    }

    /// Whether the thread waits for an answer, or for room.
    pub fn is_waiting(&self) -> bool {
        self.request() != 0 || self.thread().starved.load(Relaxed) != 0
    }

    /// Whether the thread has stopped waiting, and records nothing more.
    pub fn has_given_up(&self) -> bool {
        self.thread().muted.load(Acquire) == GAVE_UP
    }

    /// What the thread is waiting for, or 0.
    pub fn request(&self) -> u64 {
        self.thread().request.load(Acquire)
    }

    /// If the thread is spinning for room that it has yet to get, how far it has written.
    pub fn blocked_on_room_at(&self) -> Option<u64> {
        let thread = self.thread();
        let head = (thread.starved.load(Relaxed) != 0).then(|| self.head())?;
        let unread = head.wrapping_sub(thread.tail.load(Relaxed));
        let is_full = (self.size() / 2..=self.size()).contains(&unread);
        (is_full || self.slabs.is_short()).then_some(head)
    }

    /// Tells the thread that its request has been served.
    pub fn answer(&self) {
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
