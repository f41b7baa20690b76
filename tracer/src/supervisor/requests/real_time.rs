//! Keeps a real-time thread from spinning for us on the processor that we need in order to answer.
//!
//! Once it spins we may not get to run, so each thread is told beforehand how long to spin without
//! a sign of us, and whether it may then sleep (*nap*). One that may not gives up, and runs on
//! untraced.

use super::full_ring::MANY_THREADS;
use crate::address_space::Region;
use crate::arch;
use crate::supervisor::{Supervisor, Thread};
use fntrace_drain::{Drain, Ring};
use fntrace_process::Tid;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

/// About as long as a nap costs.
const BEFORE_NAP: Duration = Duration::from_micros(20);
/// Longer than a loaded machine keeps us waiting for another processor.
const BEFORE_GIVING_UP: Duration = Duration::from_millis(200);
/// Enough ordinary threads can keep us from running too.
const BEFORE_NAP_AMONG_MANY: Duration = Duration::from_micros(200);
/// For a thread that had no real-time priority at the last check, but may have got it since.
const BEFORE_UNEXPECTED_NAP: Duration = Duration::from_millis(300);
const BEFORE_GIVING_UP_UNEXPECTEDLY: Duration = Duration::from_secs(3);
const REVIEW_PERIOD: Duration = Duration::from_millis(20);

impl Supervisor<'_> {
    /// Tells a thread how to wait, by its priority and its seccomp filters as they are now.
    pub(crate) fn set_spin_limits(&self, tid: Tid) {
        if let Some((ring, region)) = self.ring_and_region(tid) {
            self.write_spin_limits(ring, tid, may_nap(tid, &region));
        }
    }

    fn ring_and_region(&self, tid: Tid) -> Option<(&Ring, Region)> {
        let thread = self.threads.get(&tid)?;
        Some((thread.ring.as_ref()?, thread.region()?))
    }

    fn write_spin_limits(&self, ring: &Ring, tid: Tid, may_nap: bool) {
        let (to_nap, to_give_up) = match tid.is_real_time() {
            true => (BEFORE_NAP, BEFORE_GIVING_UP),
            false if self.threads.len() > MANY_THREADS => {
                (BEFORE_NAP_AMONG_MANY, BEFORE_GIVING_UP_UNEXPECTEDLY)
            }
            false => (BEFORE_UNEXPECTED_NAP, BEFORE_GIVING_UP_UNEXPECTEDLY),
        };
        ring.set_wait_limits(may_nap.then(|| turns(to_nap)), turns(to_give_up));
    }

    /// Rechecks the priority of the threads that wait for us, and finds those that have given up.
    pub(crate) fn review_spin_limits(&mut self) {
        if self.spin_limits_reviewed.elapsed() < REVIEW_PERIOD {
            return;
        }
        self.spin_limits_reviewed = Instant::now();
        for thread in self.threads.values() {
            if let Some(ring) = thread.ring.as_ref().filter(|_| !thread.wait.has_given_up)
                && !ring.has_given_up()
                && ring.is_waiting()
            {
                self.write_spin_limits(ring, thread.tid, ring.may_nap());
            }
        }
        (self.threads.values_mut()).for_each(|thread| thread.note_if_given_up(self.drain));
    }

    /// Ends a thread's nap and forbids further ones, since its seccomp filters are about to change.
    pub(crate) fn forbid_naps(&self, tid: Tid) {
        /// A signal handler that never returns can leave a thread marked as napping.
        const LONGEST_NAP: Duration = Duration::from_secs(1);
        let Some((ring, region)) = self.ring_and_region(tid) else {
            return;
        };
        self.write_spin_limits(ring, tid, false);
        let (nap, since) = (region.nap(), Instant::now());
        while ring.is_napping() && since.elapsed() < LONGEST_NAP {
            match tid.registers() {
                // The thread is stopped in its nap, and the kernel would restart that call.
                Ok(mut registers) if (nap.start..=nap.end).contains(&registers.pc()) => {
                    registers.set_pc(nap.start);
                    registers.set_syscall_number(None);
                    // It fails only for a thread that has been killed.
                    let _ = tid.set_registers(&registers);
                    return;
                }
                Ok(_) => return,
                Err(_) => thread::sleep(Duration::from_micros(50)),
            }
        }
    }
}

impl Thread {
    /// Ends the recording of a thread that has given up, with a gap. Its ring is not reused yet.
    pub(crate) fn note_if_given_up(&mut self, drain: &Drain) {
        let (Some(ring), Some(space)) = (&self.ring, &self.space) else {
            return;
        };
        if self.wait.has_given_up || !ring.has_given_up() {
            return;
        }
        self.wait.has_given_up = true;
        drain.abandon(self.id, space.borrow().id);
        drain.explain_missing_calls(format!(
            "calls in {} are missing: a thread had to wait for fntrace, which could not run, and its \
             seccomp filter may forbid it to sleep\n  \
             if it has real-time priority, give fntrace another processor, or more priority with chrt",
            self.name
        ));
    }
}

/// Whether seccomp allows a nap, and the `restart_syscall` that follows a stop during one.
fn may_nap(tid: Tid, region: &Region) -> bool {
    let (filters, end) = (tid.seccomp_filters(), region.nap().end);
    // The third argument is a pointer, which a filter can't follow, so any address will do.
    let arguments = [libc::CLOCK_MONOTONIC as u64, 0, end, 0, 0, 0];
    let allows = |number| filters.allows(number, arguments, end);
    allows(libc::SYS_clock_nanosleep) && allows(libc::SYS_restart_syscall)
}

/// The spin count that lasts at least `time`. It is measured, since processors differ tenfold.
fn turns(time: Duration) -> u64 {
    const SAMPLE: u32 = 256;
    static SAMPLE_TIME: LazyLock<Duration> = LazyLock::new(|| {
        let measure = || {
            let start = Instant::now();
            arch::spin(SAMPLE);
            start.elapsed()
        };
        measure().min(measure()).min(measure())
    });
    (time.as_nanos() * u128::from(SAMPLE) / SAMPLE_TIME.as_nanos().max(1)) as u64 + 1
}
