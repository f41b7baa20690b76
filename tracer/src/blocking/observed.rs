//! What we know of a call from before it was woken.

use super::{Call, Direction};
use crate::process::{Memory, ProcStatus, Tid};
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
    progressed: Instant,
    /// When we last looked for progress.
    looked: Instant,
    /// How often the thread had gone to sleep then, with its ptrace stops since.
    sleeps: Option<u64>,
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
            looked: now,
            sleeps: None,
            saved: overwritten.filter(|place| place.0 != 0).and_then(read),
        }
    }

    fn has_steps(&self) -> bool {
        self.call.direction() == Some(Direction::Out) || self.call.number == libc::SYS_recvmmsg
    }

    /// For a call that is still open. Some timeouts count from the last time that the thread ran.
    pub(crate) fn look_for_progress(&mut self, tid: Tid, now: Instant) {
        // A thread that has been blocked for long is looked at seldom.
        let period = PROGRESS_PERIOD.max((now - self.progressed) / 16);
        if self.has_steps() && now - self.looked >= period {
            self.looked = now;
            let status = tid.status();
            if status.get("State").is_some_and(|it| it.starts_with('S')) {
                self.progressed = self.progress_by(&status);
                self.sleeps = sleeps(&status);
            }
        }
    }

    /// The kernel counts a ptrace stop as a sleep.
    pub(crate) fn note_stop(&mut self) {
        self.sleeps = self.sleeps.map(|count| count + 1);
    }

    /// When the call last got further. Ask before the thread makes any call for us.
    pub(crate) fn last_progress(&self, tid: Tid) -> Instant {
        match self.sleeps {
            Some(_) => self.progress_by(&tid.status()),
            None => Instant::now(),
        }
    }

    fn progress_by(&self, status: &ProcStatus) -> Instant {
        match self.sleeps.is_some() && sleeps(status) <= self.sleeps {
            true => self.progressed,
            false => Instant::now(),
        }
    }
}

fn sleeps(status: &ProcStatus) -> Option<u64> {
    status.get("voluntary_ctxt_switches")?.parse().ok()
}
