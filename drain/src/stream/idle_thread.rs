//! Reads the stack of a thread that has stopped writing records inside calls whose returns are estimated.
//!
//! Such a return leaves no record. Without this check, a call that returned at once would be charged for
//! all the untraced work and the waits that follow it.

use super::{SpaceState, Stream};
use crate::output::Output;
use crate::stack::{Event, Stack};
use fntrace_format::Ticks;
use fntrace_process::Memory;

/// The first check comes after this part of a second, and each later one twice as late.
const FIRST_CHECK: u64 = 2000;
/// How many frames to look at.
const FRAMES: usize = 16;

/// A stretch of time in which a thread has written no record.
#[derive(Default)]
pub(super) struct IdlePeriod {
    /// How far the ring had been read.
    position: u64,
    /// When the stack was last looked at.
    checked: Ticks,
    /// Whether a checkpoint has seen the waits in it, and may have opened one.
    pub(super) has_settled: bool,
}

impl Stream {
    /// Whether it is time for [`close_if_returned`](Self::close_if_returned).
    pub(crate) fn is_due_for_check(&mut self, now: Ticks, output: &mut Output) -> bool {
        // The return address of a call that was found at an attach is not kept.
        let top = self.stack.untimed().next();
        let is_untimed = top.is_some_and(|top| top.thunk != 0);
        if !is_untimed || self.position != self.head {
            return false;
        }
        self.renew_idle_period();
        let ticks_per_second = output.rough_rate();
        let waited = self.idle.checked.0.saturating_sub(self.last.0);
        let pause = waited.clamp(ticks_per_second / FIRST_CHECK, ticks_per_second);
        now.0 >= self.idle.checked.max(self.last).0 + pause
    }

    pub(super) fn renew_idle_period(&mut self) {
        if self.idle.position != self.position {
            self.idle = IdlePeriod {
                position: self.position,
                ..IdlePeriod::default()
            };
        }
    }

    /// Closes the untimed frames whose return addresses have been written over.
    pub(crate) fn close_if_returned(
        &mut self,
        memory: Option<&Memory>,
        shared: &mut SpaceState,
        output: &mut Output,
    ) {
        let overwritten = self.stack.untimed().take(FRAMES).filter(|frame| {
            let expected = shared.code.return_address(frame.thunk);
            let word = memory.and_then(|memory| memory.read_word(frame.stack).ok());
            expected != 0 && word.is_some_and(|word| word != expected)
        });
        let outermost = overwritten.last();
        let now = output.timebase.now();
        self.idle.checked = now;
        let Some(frame) = outermost.filter(|_| self.refresh(now, output) == 0) else {
            return;
        };
        let close =
            |stack: &mut Stack, event: &mut Event<_>| stack.close_returned(frame.stack, event);
        if self.idle.has_settled {
            return self.at(now, shared, close);
        }
        // A wait that has not ended began after the return, so it stays outside.
        self.settle_waits(now);
        let is_waiting = self.waits.due() <= now;
        let time = if is_waiting { self.last } else { now };
        self.change(time, shared, close);
    }
}
