//! What a sample is checked against: the open frames, and where on the stack they lie.

use super::{Event, Stack};
use fntrace_format::{Ending, Sink};

/// A call that a thread is in, by its records.
#[derive(Clone, Copy)]
pub(crate) struct OpenFrame {
    /// Where its return address is.
    pub(crate) stack: u64,
    /// As `Call::entry`.
    pub(crate) entry: u64,
    pub(crate) thunk: u32,
    /// How many frames before this one share its return address.
    chain: u8,
}

impl Stack {
    /// The innermost of the first `depth` frames.
    pub(crate) fn frame_at(&self, depth: usize) -> Option<OpenFrame> {
        self.frames[1..=depth].last().map(|frame| OpenFrame {
            stack: frame.stack,
            entry: frame.entry,
            thunk: frame.thunk,
            chain: frame.chain,
        })
    }

    /// Whether code with this stack pointer may run inside the innermost call: it is below that
    /// call, or on a stack that the call may have switched to.
    pub(crate) fn may_hold(&self, sp: u64) -> bool {
        let top = self.top_address();
        self.is_empty() || sp <= top || self.home.contains(&top) && !self.home.contains(&sp)
    }

    /// Whether the address is known to be on the thread's own stack.
    pub(crate) fn is_home(&self, address: u64) -> bool {
        self.home.contains(&address)
    }

    /// How many frames are left without the innermost ones that seem to be over. `None` if they all
    /// are left, or if the thread is on another stack, whose frames may only be suspended.
    pub(crate) fn depth_without(&self, seems_over: impl Fn(OpenFrame) -> bool) -> Option<usize> {
        let mut depth = self.depth();
        while let Some(frame) = self.frame_at(depth).filter(|&frame| seems_over(frame)) {
            depth = depth.saturating_sub(usize::from(frame.chain) + 1);
        }
        (depth < self.depth() && !self.has_guests()).then_some(depth)
    }

    /// The thread has been found in the first `depth` frames alone. Closes the others, unless fibers
    /// take turns on this stack.
    pub(crate) fn close_left(&mut self, depth: usize, event: &mut Event<impl Sink>) {
        if !event.parked.is_shared(true) {
            self.close(depth + 1, Ending::Unwound, event);
        }
    }
}
