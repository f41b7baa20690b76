//! What a sample is checked against: the innermost frame, and where on the stack it lies.

use super::Stack;

/// The call that a thread is in, by its records.
#[derive(Clone, Copy)]
pub(crate) struct Innermost {
    /// Where its return address is.
    pub(crate) stack: u64,
    /// As `Call::entry`.
    pub(crate) entry: u64,
    pub(crate) thunk: u32,
}

impl Stack {
    pub(crate) fn innermost(&self) -> Option<Innermost> {
        self.frames[1..].last().map(|frame| Innermost {
            stack: frame.stack,
            entry: frame.entry,
            thunk: frame.thunk,
        })
    }

    /// Whether code with this stack pointer may run inside the innermost call: it is below that
    /// call, or on a stack that the call may have switched to.
    pub(crate) fn may_hold(&self, sp: u64) -> bool {
        let top = self.top_address();
        self.is_empty() || sp <= top || self.home.contains(&top) && !self.home.contains(&sp)
    }

    /// Whether a return address at `stack` surely is off the stack, given the stack pointer.
    pub(crate) fn is_popped(&self, stack: u64, sp: u64) -> bool {
        stack < sp && self.home.contains(&stack) && self.home.contains(&sp)
    }
}
