//! Keeps a thread at real-time priority from spinning for us on the processor that we need.
//!
//! We may not get to run once it does, so each thread is told beforehand how long to spin without a
//! sign of us, and whether it may then nap. One that may not gives up, and runs on untraced.

use super::Supervisor;
use super::admission::CROWD;
use crate::space::Region;
use fntrace_drain::Ring;
use fntrace_process::Tid;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

/// About as long as a nap costs.
const BEFORE_NAP: Duration = Duration::from_micros(20);
/// Longer than a loaded machine keeps us waiting for another processor.
const BEFORE_GIVING_UP: Duration = Duration::from_millis(200);
/// In a crowd, ordinary threads too keep us from running, by their number.
const BEFORE_NAP_IN_CROWD: Duration = Duration::from_micros(200);
/// For a thread that had no real-time priority when we last looked, but may have got one since.
const BEFORE_UNEXPECTED_NAP: Duration = Duration::from_millis(300);
const BEFORE_GIVING_UP_UNEXPECTEDLY: Duration = Duration::from_secs(3);
const REVIEW_PERIOD: Duration = Duration::from_millis(20);

impl Supervisor<'_> {
    /// Tells a thread how to wait, by its priority and its seccomp filters as they are now.
    pub(super) fn set_patience(&self, tid: Tid) {
        if let Some((ring, region)) = self.ring_and_region(tid) {
            self.tell_how_to_wait(ring, tid, may_nap(tid, region));
        }
    }

    fn ring_and_region(&self, tid: Tid) -> Option<(&Ring, Region)> {
        let task = self.tasks.get(&tid)?;
        Some((task.ring.as_ref()?, task.space.as_ref()?.borrow().region))
    }

    fn tell_how_to_wait(&self, ring: &Ring, tid: Tid, may_nap: bool) {
        let (to_nap, to_give_up) = match tid.is_real_time() {
            true => (BEFORE_NAP, BEFORE_GIVING_UP),
            false if self.tasks.len() > CROWD => {
                (BEFORE_NAP_IN_CROWD, BEFORE_GIVING_UP_UNEXPECTEDLY)
            }
            false => (BEFORE_UNEXPECTED_NAP, BEFORE_GIVING_UP_UNEXPECTEDLY),
        };
        ring.set_patience(may_nap.then(|| turns(to_nap)), turns(to_give_up));
    }

    /// Looks again at the priority of the threads that wait for us, and notes those that gave up.
    pub(super) fn review_patience(&mut self) {
        if self.patience_reviewed.elapsed() < REVIEW_PERIOD {
            return;
        }
        self.patience_reviewed = Instant::now();
        let mut given_up = Vec::new();
        for (&tid, task) in self.tasks.iter().filter(|(_, task)| !task.has_given_up) {
            match &task.ring {
                Some(ring) if ring.has_given_up() => given_up.push(tid),
                Some(ring) if ring.is_waiting() => self.tell_how_to_wait(ring, tid, ring.may_nap()),
                _ => {}
            }
        }
        for tid in given_up {
            if let Some(mut task) = self.tasks.remove(&tid) {
                self.note_if_given_up(&mut task);
                self.tasks.insert(tid, task);
            }
        }
    }

    /// Ends the recording of a thread that has given up, with a gap. It keeps its block.
    pub(super) fn note_if_given_up(&mut self, task: &mut super::Task) {
        let (Some(ring), Some(space)) = (&task.ring, &task.space) else {
            return;
        };
        if task.has_given_up || !ring.has_given_up() {
            return;
        }
        task.has_given_up = true;
        self.drain.abandon(task.id, space.borrow().id);
        self.drain.notice(format!(
            "calls in {} are missing: a thread had to wait for fntrace, which could not run, and its \
             seccomp filter may forbid it to sleep\n  \
             if it has real-time priority, give fntrace another processor, or more priority with chrt",
            task.name
        ));
    }

    /// Makes sure that a thread whose filters are about to change is in no nap, and begins none.
    pub(super) fn forbid_naps(&self, tid: Tid) {
        /// A signal handler that never returns can leave a thread marked as napping.
        const LONGEST_NAP: Duration = Duration::from_secs(1);
        let Some((ring, region)) = self.ring_and_region(tid) else {
            return;
        };
        self.tell_how_to_wait(ring, tid, false);
        let (nap, since) = (region.nap(), Instant::now());
        while ring.is_napping() && since.elapsed() < LONGEST_NAP {
            match tid.registers() {
                // It is stopped, and the kernel would restart its call.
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

/// A stop in the middle of a nap has the kernel make the second of these calls.
fn may_nap(tid: Tid, region: Region) -> bool {
    let (confinement, end) = (tid.confinement(), region.nap().end);
    // The third is a pointer, of which a filter can make no sense.
    let arguments = [libc::CLOCK_MONOTONIC as u64, 0, end, 0, 0, 0];
    [libc::SYS_clock_nanosleep, libc::SYS_restart_syscall]
        .into_iter()
        .all(|number| confinement.allows(number, arguments, end))
}

/// At least how many turns a thread spins in that time. Processors differ tenfold in this.
fn turns(time: Duration) -> u64 {
    const SAMPLE: u32 = 256;
    static SAMPLE_TIME: LazyLock<Duration> = LazyLock::new(|| {
        let measure = || {
            let start = Instant::now();
            // SAFETY: it only counts down a register of its own.
            unsafe {
                std::arch::asm!("2: pause", "dec {0:e}", "jnz 2b", inout(reg) SAMPLE => _, options(nomem, nostack));
            }
            start.elapsed()
        };
        measure().min(measure()).min(measure())
    });
    (time.as_nanos() * u128::from(SAMPLE) / SAMPLE_TIME.as_nanos().max(1)) as u64 + 1
}
