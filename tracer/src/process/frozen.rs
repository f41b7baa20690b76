//! Seizes and stops all threads of a running process, those being born included.

use super::{Change, Memory, Tid, restarts};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{io, thread};

/// How long a thread may take to stop. One that waits for a disk or for its `vfork` child can't.
pub(crate) const STOP_LIMIT: Duration = Duration::from_secs(5);
/// How long the other threads are kept waiting for such a one.
const PATIENCE: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(50);

/// Dropping it lets the threads go.
pub(crate) struct Frozen {
    /// Each with its stop, once it has one.
    threads: BTreeMap<Tid, Option<Change>>,
}

impl Frozen {
    pub(crate) fn stop(pid: Tid) -> io::Result<Self> {
        let mut this = Self {
            threads: BTreeMap::new(),
        };
        let mut since = Instant::now();
        let deadline = since + STOP_LIMIT;
        loop {
            // A stopped thread makes no more, so a look with all of them stopped is the last.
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
                thread::sleep(NAP);
                if since.elapsed() > PATIENCE && this.stop_of_one_is_far() {
                    this.await_laggards(deadline);
                    since = Instant::now();
                }
            }
            if Instant::now() > deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }

    fn stop_of_one_is_far(&self) -> bool {
        let mut running = self.threads.iter().filter(|(_, stop)| stop.is_none());
        running.any(|(tid, _)| tid.is_uninterruptible())
    }

    /// Lets the stopped threads run until the others have stopped.
    fn await_laggards(&mut self, deadline: Instant) {
        let threads = self
            .threads
            .extract_if(.., |_, stop| stop.is_some())
            .collect();
        drop(Self { threads });
        while !self.collect_stops() && Instant::now() < deadline {
            thread::sleep(NAP);
        }
    }

    fn is_settled(&self, tid: Tid) -> bool {
        self.threads.contains_key(&tid) || tid.has_ended()
    }

    fn seize(&mut self, found: &[Tid]) -> io::Result<()> {
        let new = found.iter().filter(|tid| !self.threads.contains_key(tid));
        let mut new: Vec<Tid> = new.copied().collect();
        new.sort_by_cached_key(|&tid| !restarts::is_in_fragile_call(tid));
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

    /// Gives whether all have stopped.
    fn collect_stops(&mut self) -> bool {
        self.threads.retain(|&tid, stop| match tid.change() {
            Ok(None) => stop.is_some() || !tid.has_ended(),
            Ok(Some(ended @ Change::Ended(_))) => {
                tid.acknowledge(ended);
                false
            }
            Ok(Some(change)) => {
                // A failure means that the thread has been killed, which the next look shows.
                let _ = keep_waiting(tid).and_then(|()| abort_rseq(tid));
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

    pub(crate) fn threads(&self) -> Vec<Tid> {
        self.threads.keys().copied().collect()
    }

    /// Leaves the threads stopped, for the caller to resume.
    pub(crate) fn into_stops(mut self) -> Vec<(Tid, Change)> {
        let threads = std::mem::take(&mut self.threads).into_iter();
        threads
            .filter_map(|(tid, stop)| Some((tid, stop?)))
            .collect()
    }
}

/// Has a call that our stop has woken begin again.
fn keep_waiting(tid: Tid) -> io::Result<()> {
    let mut registers = tid.registers()?;
    match restarts::restart(&mut registers) {
        true => tid.set_registers(&registers),
        false => Ok(()),
    }
}

/// Takes a thread out of a restartable sequence, as the kernel would when it runs again. If it first
/// runs a system call of ours, the kernel forgets that it was in one.
fn abort_rseq(tid: Tid) -> io::Result<()> {
    let (area @ 1.., mut registers) = (tid.rseq_area(), tid.registers()?) else {
        return Ok(());
    };
    let memory = Memory::open(tid)?;
    let section @ 1.. = memory.read_word(area + 8)? else {
        return Ok(());
    };
    let [start, length, abort] =
        [8, 16, 24].map(|field| memory.read_word(section.wrapping_add(field)));
    if registers.rip.wrapping_sub(start?) < length? {
        registers.rip = abort?;
    }
    tid.set_registers(&registers)
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.collect_stops();
        // One that has not stopped is let go when our thread ends.
        let mut threads = self.threads();
        threads.sort_by_cached_key(|&tid| restarts::is_in_fragile_call(tid));
        for tid in threads {
            let _ = tid.detach(0);
        }
    }
}
