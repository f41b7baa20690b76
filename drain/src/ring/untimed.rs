//! Sets up the part of a thread's state by which the runtime tells which untimed calls have returned.

use super::Ring;
use crate::clock::monotonic;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

impl Ring {
    /// Lets the runtime read the thread's own stack.
    pub fn set_own_stack(&self, stack: &Range<u64>) {
        let untimed = &self.thread().untimed;
        untimed.salt.store(monotonic().0, Relaxed);
        untimed.low.store(stack.start, Relaxed);
        untimed.high.store(stack.end, Relaxed);
    }

    /// For a fork child, whose stack is a copy of its parent's.
    pub fn copy_untimed(&self, parent: &Ring) {
        let (ours, theirs) = (&self.thread().untimed, &parent.thread().untimed);
        let count = theirs.count.load(Relaxed) as usize;
        let frames = ours.frames.iter().zip(&theirs.frames).take(count);
        for (to, from) in frames.chain([
            (&ours.count, &theirs.count),
            (&ours.watch, &theirs.watch),
            (&ours.salt, &theirs.salt),
            (&ours.low, &theirs.low),
            (&ours.high, &theirs.high),
        ]) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }

    /// The thread is to take a signal with this stack pointer. All calls below it have returned.
    pub fn note_interruption(&self, stack: u64) {
        self.thread().untimed.interrupted.store(stack, Relaxed);
    }
}
