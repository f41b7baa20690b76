//! Frames whose return is not seen: closing those that are shown to have returned.

use super::{Event, Stack};
use fntrace_format::{Ending, Sink};

/// A frame whose return will not be seen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Untimed {
    pub(crate) thunk: u32,
    /// Where its return address is.
    pub(crate) stack: u64,
    /// As `Call::entry`.
    pub(crate) entry: u64,
    /// How many frames before this one share its return address.
    pub(crate) chain: u8,
}

impl Stack {
    /// The frames inside the innermost one whose return will be seen, from the inside out.
    pub(crate) fn untimed(&self) -> impl Iterator<Item = Untimed> {
        let frames = self.frames[1..].iter().rev();
        let untimed = frames.take_while(|frame| !frame.timed);
        untimed.map(|frame| Untimed {
            thunk: frame.thunk,
            stack: frame.stack,
            entry: frame.entry,
            chain: frame.chain,
        })
    }

    /// The call whose return address was at `stack` has returned. Closes it and all inside it,
    /// unless the return of one of them will be seen.
    pub(crate) fn close_returned(&mut self, stack: u64, event: &mut Event<impl Sink>) {
        let is_home = self.home.contains(&stack);
        let holds_it = |&level: &usize| {
            let outermost = self.level(level)[0].stack;
            level == 0 || outermost >= stack && self.home.contains(&outermost) == is_home
        };
        let level = (0..=self.guests.len()).rfind(holds_it).unwrap_or(0);
        let frames = self.level(level);
        let alive = frames.partition_point(|frame| frame.stack > stack);
        if alive < frames.len() && !frames[alive..].iter().any(|frame| frame.timed) {
            self.leave_guests(level, false, event);
            self.close((self.base(level) + alive).max(1), Ending::Estimated, event);
        }
    }
}
