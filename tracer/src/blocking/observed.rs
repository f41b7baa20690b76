//! What we know of a call from before it was woken.

use super::{Call, Direction};
use crate::process::{Memory, Tid};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How often to ask whether a thread that is blocked in a transfer has run.
const PROGRESS_PERIOD: Duration = Duration::from_millis(10);

/// A thread's latest call. Each time is one by which the thing had surely happened, so a deadline
/// that counts from it is never early.
pub(crate) struct Observed {
    /// The address after the `syscall` instruction.
    pub(crate) end: u64,
    /// Only its second to fourth argument are known.
    pub(crate) call: Call,
    pub(crate) began: Instant,
    /// When the call last got any further.
    pub(crate) progressed: Instant,
    /// When we last looked for progress, and what the scheduler then said of the thread.
    looked: (Instant, String),
    /// The address and the contents of memory that the kernel writes over when the call is woken.
    pub(crate) saved: Option<(u64, Vec<u8>)>,
}

impl Observed {
    /// `memory` gives nothing if the call has been woken already.
    pub(crate) fn new(end: u64, call: Call, memory: impl Fn() -> Option<Rc<Memory>>) -> Self {
        const CONTROL_LENGTH: u64 = std::mem::offset_of!(libc::msghdr, msg_controllen) as u64;
        let [_, second, _, fourth, ..] = call.arguments;
        let overwritten = match call.number {
            libc::SYS_nanosleep => Some((second, 16)),
            libc::SYS_clock_nanosleep => Some((fourth, 16)),
            libc::SYS_recvmsg if call.has(libc::MSG_WAITALL) => {
                Some((second.wrapping_add(CONTROL_LENGTH), 8))
            }
            _ => None,
        };
        let read = |(address, size)| Some((address, memory()?.read(address, size).ok()?));
        let now = Instant::now();
        Self {
            end,
            call,
            began: now,
            progressed: now,
            looked: (now, String::new()),
            saved: overwritten.filter(|place| place.0 != 0).and_then(read),
        }
    }

    /// For a call that is still open. Some timeouts count from the last time that the thread ran.
    pub(crate) fn look_for_progress(&mut self, tid: Tid, now: Instant) {
        let has_steps =
            self.call.direction() == Some(Direction::Out) || self.call.number == libc::SYS_recvmmsg;
        // A thread that has been blocked for long is looked at seldom.
        let period = PROGRESS_PERIOD.max((now - self.progressed) / 16);
        if has_steps && now - self.looked.0 >= period {
            let statistics = tid.proc_text("schedstat").unwrap_or_default();
            if statistics != self.looked.1 || statistics.is_empty() {
                self.progressed = Instant::now();
            }
            self.looked = (now, statistics);
        }
    }

    /// When the call last got further, for a thread that has just been woken and stopped.
    pub(crate) fn last_progress(&self, tid: Tid) -> Instant {
        let turns = |statistics: &str| statistics.split_whitespace().nth(2)?.parse::<u64>().ok();
        let now = tid.proc_text("schedstat").unwrap_or_default();
        match (turns(&self.looked.1), turns(&now)) {
            // It has had one turn on a processor since we looked, in which it stopped.
            (Some(then), Some(now)) if now <= then + 1 => self.progressed,
            _ => Instant::now(),
        }
    }
}
