//! Seizes and stops all threads of a running process, those being born included.

use crate::blocking::restart;
use crate::tid::Tid;
use crate::wait::Change;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{io, thread};

/// How long a thread may take to stop. One that waits for a disk or for its `vfork` child can't.
pub const STOP_LIMIT: Duration = Duration::from_secs(5);
/// How long the other threads are kept waiting for a thread that can't stop.
const LONGEST_HOLD: Duration = Duration::from_millis(20);
const POLL_PERIOD: Duration = Duration::from_micros(50);

/// A process whose threads are all stopped. Dropping it lets them go.
pub struct Frozen {
    /// Each with its stop, once it has one.
    threads: BTreeMap<Tid, Option<Change>>,
    may_wait: fn(u32) -> bool,
}

impl Frozen {
    /// Stops the process. `may_wait` says which system calls can be changed by being woken.
    ///
    /// While one thread of a process is traced, the signals that it ignores are sent all the same,
    /// and may wake any other. So the threads in such calls are seized first and detached last.
    pub fn stop(pid: Tid, may_wait: fn(u32) -> bool) -> io::Result<Self> {
        let threads = BTreeMap::new();
        let mut this = Self { threads, may_wait };
        let mut since = Instant::now();
        let deadline = since + STOP_LIMIT;
        loop {
            // A stopped thread starts no others, so a list read with all stopped is complete.
            let was_still = this.threads.values().all(Option::is_some);
            let found = pid.threads()?;
            if was_still && found.iter().all(|tid| this.is_settled(*tid)) {
                return match this.threads.is_empty() {
                    true => Err(io::Error::from_raw_os_error(libc::ESRCH)),
                    false => Ok(this),
                };
            }
            this.seize(&found)?;
            if !this.collect_stops() {
                thread::sleep(POLL_PERIOD);
                if since.elapsed() > LONGEST_HOLD && this.has_uninterruptible_thread() {
                    this.await_running_threads(deadline);
                    since = Instant::now();
                }
            }
            if Instant::now() > deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }

    fn has_uninterruptible_thread(&self) -> bool {
        let mut running = self.threads.iter().filter(|(_, stop)| stop.is_none());
        running.any(|(tid, _)| tid.is_uninterruptible())
    }

    /// Lets the stopped threads run until the others have stopped.
    fn await_running_threads(&mut self, deadline: Instant) {
        let stopped = self.threads.extract_if(.., |_, stop| stop.is_some());
        let (threads, may_wait) = (stopped.collect(), self.may_wait);
        drop(Self { threads, may_wait });
        while !self.collect_stops() && Instant::now() < deadline {
            thread::sleep(POLL_PERIOD);
        }
    }

    fn is_settled(&self, tid: Tid) -> bool {
        self.threads.contains_key(&tid) || tid.has_ended()
    }

    fn seize(&mut self, found: &[Tid]) -> io::Result<()> {
        let new = found.iter().filter(|tid| !self.threads.contains_key(tid));
        let mut new: Vec<Tid> = new.copied().collect();
        new.sort_by_cached_key(|&tid| !tid.current_syscall().is_some_and(self.may_wait));
        for tid in new {
            match tid.seize_alone().and_then(|()| tid.interrupt()) {
                Ok(()) => _ = self.threads.insert(tid, None),
                Err(_) if tid.has_ended() => {}
                // A thread that we hold has called exec, and so taken the leader's id.
                Err(_) if tid.interrupt().is_ok() => _ = self.threads.insert(tid, None),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Returns whether all have stopped.
    fn collect_stops(&mut self) -> bool {
        self.threads.retain(|&tid, stop| match tid.change() {
            Ok(None) => stop.is_some() || !tid.has_ended(),
            Ok(Some(ended @ Change::Ended(_))) => {
                tid.acknowledge(ended);
                false
            }
            Ok(Some(change)) => {
                // A failure means that the thread has been killed, which the next look shows.
                let _ = keep_waiting(tid).and_then(|()| tid.abort_rseq());
                if let Change::Signal(signal) = change {
                    let _ = tid.interrupt().and(tid.resume(signal));
                } else {
                    tid.acknowledge(change);
                    *stop = Some(change);
                }
                true
            }
            Err(_) => false,
        });
        self.threads.values().all(Option::is_some)
    }

    /// The threads, in the order of their ids.
    pub fn threads(&self) -> Vec<Tid> {
        self.threads.keys().copied().collect()
    }

    /// Leaves the threads stopped, for the caller to resume.
    pub fn into_stops(mut self) -> Vec<(Tid, Change)> {
        let threads = std::mem::take(&mut self.threads).into_iter();
        Vec::from_iter(threads.filter_map(|(tid, stop)| Some((tid, stop?))))
    }
}

/// Has a call that our stop has woken begin again.
fn keep_waiting(tid: Tid) -> io::Result<()> {
    let mut registers = tid.registers()?;
    match restart::restart(&mut registers) {
        true => tid.set_registers(&registers),
        false => Ok(()),
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.collect_stops();
        // One that has not stopped is let go when our thread ends.
        let mut threads = self.threads();
        threads.sort_by_cached_key(|&tid| tid.current_syscall().is_some_and(self.may_wait));
        for tid in threads {
            let _ = tid.detach(0);
        }
    }
}
