//! Lets the runtime estimate the time where it must not ask for it.
//!
//! With a clock source such as hpet, the vDSO's `clock_gettime` makes a system call, for which a
//! seccomp filter may kill. Its coarse clock never does. The runtime reads that, and fills in between
//! its ticks from the processor's counter, by a line that we keep fitted to the true time.

use super::Clock;
use super::timebase::read_both;
use fntrace_format::{Nanos, Ticks};
use fntrace_libmcount::layout::Header;
use nix::time::{ClockId, clock_getres, clock_gettime};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::thread;
use std::time::Duration;

/// The shortest time to measure the counter's rate over.
const SHORTEST_FIT: Duration = Duration::from_millis(2);
const LONGEST_USE: Duration = Duration::from_millis(100);

/// Whether reading `CLOCK_MONOTONIC` takes a system call here. A thread of ours finds out by
/// forbidding itself that call, since a clock source's name does not tell.
pub fn clock_enters_kernel() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let try_out = || !forbid_clock_call() || clock_gettime(ClockId::CLOCK_MONOTONIC).is_err();
        let thread = thread::Builder::new().spawn(try_out);
        thread.map_or(true, |thread| thread.join().unwrap_or(true))
    });
    *ANSWER
}

/// Makes the call fail for this thread alone. Gives whether that could be done.
fn forbid_clock_call() -> bool {
    let instruction = |code: u32, jf, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let denial = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
    let number = libc::SYS_clock_gettime as u32;
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, 1, number),
        instruction(libc::BPF_RET, 0, denial),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    nix::sys::prctl::set_no_new_privs().is_ok()
        // SAFETY: the kernel only reads the program, which is whole.
        && unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) } == 0
}

/// How far an estimate can be off: the kernel moves the coarse clock on by whole ticks, at a tick.
pub fn worst_estimate_error() -> Duration {
    const LONGEST_TICK: Duration = Duration::from_millis(10);
    2 * clock_getres(ClockId::CLOCK_MONOTONIC_COARSE).map_or(LONGEST_TICK, Duration::from)
}

/// The line from the processor's counter to `CLOCK_MONOTONIC`.
pub(crate) struct CounterLine {
    first: (Ticks, Nanos),
    /// When it is to be fitted anew.
    due: Nanos,
    /// As in `Header::counter_lines`.
    line: [u64; 2],
}

impl CounterLine {
    pub(crate) fn new() -> Self {
        Self {
            first: read_both(Clock::Counter),
            due: Nanos(0),
            line: [0; 2],
        }
    }

    /// Fits the line anew if that is due, and gives whether it was.
    pub(crate) fn refit(&mut self, now: Nanos) -> bool {
        if now < self.due {
            return false;
        }
        let passed = Duration::from_nanos(now.0.saturating_sub(self.first.1.0));
        thread::sleep(SHORTEST_FIT.saturating_sub(passed));
        let (ticks, nanos) = read_both(Clock::Counter);
        let length = nanos.0.saturating_sub(self.first.1.0);
        let counted = ticks.0.saturating_sub(self.first.0.0).max(1);
        let slope = ((u128::from(length) << 32) / u128::from(counted)) as u64;
        let scaled = ((u128::from(ticks.0) * u128::from(slope)) >> 32) as u64;
        self.line = [slope, nanos.0.wrapping_sub(scaled)];
        self.due = Nanos(nanos.0 + length.min(LONGEST_USE.as_nanos() as u64));
        true
    }

    /// Threads may be reading the line before it meanwhile.
    pub(crate) fn publish(&self, header: &Header) {
        let next = !header.counter_line.load(Relaxed) % 2;
        for (word, value) in header.counter_lines[next as usize].iter().zip(self.line) {
            word.store(value, Relaxed);
        }
        (header.coarse_lag).store(worst_estimate_error().as_nanos() as u64, Relaxed);
        header.counter_line.store(next, Release);
    }
}
