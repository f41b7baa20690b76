//! What we know of a blocking call from before it was woken.

use super::restart;
use super::transfer::Direction;
use crate::arch::SYS_SELECT;
use crate::memory::Memory;
use crate::status::ProcStatus;
use crate::syscall::Syscall;
use crate::tid::Tid;
use std::io;

use std::time::{Duration, Instant};

/// How often to ask whether a thread that is blocked in a transfer has run.
const PROGRESS_PERIOD: Duration = Duration::from_millis(10);

/// A thread's latest call. Its times are upper bounds, so a deadline from them is never early.
pub struct ObservedCall {
    /// The address after the instruction that made it.
    pub end: u64,
    /// Only its second to fourth argument are known.
    pub call: Syscall,
    /// When it began.
    pub began: Instant,
    /// When the call last got any further.
    progressed: Instant,
    /// When we last looked for progress.
    looked: Instant,
    /// How often the thread had gone to sleep then, with its ptrace stops since.
    sleeps: Option<u64>,
    /// When a timeout ends that the kernel counts down in the program's memory.
    countdown: Option<Instant>,
    /// The address and the contents of memory that the kernel writes over when the call is woken.
    pub saved: Option<(u64, Vec<u8>)>,
}

impl ObservedCall {
    /// `memory` gives `None` if the call has been woken already.
    pub fn new(end: u64, call: Syscall, memory: impl Fn() -> Option<Memory>) -> Self {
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
            countdown: None,
            saved: overwritten.filter(|place| place.0 != 0).and_then(read),
        }
    }

    fn has_steps(&self) -> bool {
        self.call.direction() == Some(Direction::Out) || self.call.number == libc::SYS_recvmmsg
    }

    /// Checks whether a blocked call has progressed. Some timeouts count from the last progress.
    pub fn look_for_progress(&mut self, tid: Tid, now: Instant) {
        // A thread that has been blocked for long is looked at seldom.
        let period = PROGRESS_PERIOD.max((now - self.progressed) / 16);
        if self.has_steps() && now - self.looked >= period {
            self.looked = now;
            let status = tid.status();
            if status.state() == Some('S') {
                self.progressed = self.progress_by(&status);
                self.sleeps = sleeps(&status);
            }
        }
    }

    /// Corrects the timeout in memory that a woken call will read again. The kernel writes the time
    /// left there, but without our stops, and for `recvmmsg` only as of the last message.
    pub fn correct_countdown(
        &mut self,
        tid: Tid,
        call: Syscall,
        result: i64,
        memory: &Memory,
    ) -> io::Result<()> {
        let is_restarted = restart::is_pending(result as u64);
        let [_, _, third, _, fifth, _] = call.arguments;
        let (address, nanos_per_unit, since) = match call.number {
            libc::SYS_ppoll if is_restarted => (third, 1, Instant::now()),
            libc::SYS_pselect6 if is_restarted => (fifth, 1, Instant::now()),
            SYS_SELECT if is_restarted => (fifth, 1000, Instant::now()),
            libc::SYS_recvmmsg if result > 0 => (fifth, 1, self.last_progress(tid)),
            libc::SYS_recvmmsg => (fifth, 1, self.began),
            _ => return Ok(()),
        };
        let left = memory.read_words(address).ok();
        let Some([seconds, fraction]) = left.filter(|&left| left != [0, 0]) else {
            return Ok(());
        };
        let fraction = Duration::from_nanos(fraction.saturating_mul(nanos_per_unit));
        let end = since.checked_add(Duration::from_secs(seconds).saturating_add(fraction));
        self.countdown = self.countdown.or(end);
        let Some(end) = self.countdown else {
            return Ok(());
        };
        // With none left, `recvmmsg` would seem to have ended by itself.
        let left = end.saturating_duration_since(Instant::now()) + Duration::from_micros(1);
        let fraction = u64::from(left.subsec_nanos()) / nanos_per_unit;
        memory.write_words(address, &[left.as_secs(), fraction])
    }

    /// The kernel counts a ptrace stop as a sleep.
    pub fn note_stop(&mut self) {
        self.sleeps = self.sleeps.map(|count| count + 1);
    }

    /// When the call last got further. Ask before the thread makes any call for us.
    pub fn last_progress(&self, tid: Tid) -> Instant {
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
