//! Context switches, from a perf event on each traced thread, and who woke whom.
//!
//! The supervisor has [`WaitRecorder::watch`] open a thread's events while the thread is stopped. The
//! drain merges the [`Waits`] that this gives into the thread's calls.

mod events;
mod kernel;
mod switches;

use super::perf::{Buffer, clock_offset};
use fntrace_drain::{Drain, Waits};
use fntrace_format::{Record, Sampling, ThreadId, Wait};
use fntrace_process::{ResumeLog, Tid, page_size};
use kernel::Kernel;
use parking_lot::Mutex;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fs, io};
use switches::{Switches, ThreadIds};

/// What to record of the scheduler.
#[derive(Clone, Copy, Debug, Default)]
pub struct WaitOptions {
    /// The times that a thread was blocked. Without this nothing is recorded.
    pub blocked: bool,
    /// The times that it was pre-empted.
    pub preempted: bool,
    /// Who woke it, and the kernel's stacks.
    pub wakers: bool,
}

impl WaitOptions {
    /// Finds out whether the kernel allows it. The error gives the cause, then the way out.
    pub fn check(self) -> Result<(), String> {
        let mut wait_recorder = WaitRecorder::start(self)
            .map_err(|error| format!("no thread can be started ({error})\n  raise ulimit -u"))?;
        wait_recorder.get_ready();
        let Some(prepared) = wait_recorder.prepared else {
            return Ok(());
        };
        if let Err(error) = &prepared.first {
            let (cause, remedy) = cause_and_remedy(error);
            return Err(format!("{cause}\n  {remedy}"));
        }
        let loaded = prepared.kernel.transpose().err();
        match loaded.or(prepared.tracepoints.into_iter().find_map(Result::err)) {
            Some(error) => Err(format!("{error}\n  {WAKERS_NEED}")),
            None => Ok(()),
        }
    }
}

const WAKERS_NEED: &str = "--wakers needs root and tracefs";

pub(crate) struct WaitRecorder {
    wanted: WaitOptions,
    preparing: Option<JoinHandle<Prepared>>,
    prepared: Option<Prepared>,
}

struct Prepared {
    /// While this event is open, the kernel opens further events at once.
    first: io::Result<OwnedFd>,
    kernel: Option<io::Result<Arc<Mutex<Kernel>>>>,
    /// Closing a tracepoint's last event takes RCU grace periods. These stay open, so that no
    /// thread's end or exec waits for that.
    tracepoints: Vec<io::Result<OwnedFd>>,
    clock_offset: i64,
    threads: ThreadIds,
}

impl WaitRecorder {
    /// A machine's first perf event takes an RCU grace period to open, some 10 to 20 ms. That passes
    /// on another thread, while the program is being analysed.
    pub(crate) fn start(wanted: WaitOptions) -> io::Result<Self> {
        let prepared = move || Prepared::new(wanted);
        let preparing =
            (wanted.blocked).then(|| thread::Builder::new().name("perf".into()).spawn(prepared));
        Ok(Self {
            wanted,
            preparing: preparing.transpose()?,
            prepared: None,
        })
    }

    /// Waits until [`watch`](Self::watch) is quick.
    pub(crate) fn get_ready(&mut self) {
        if let Some(preparing) = self.preparing.take() {
            self.prepared = preparing.join().ok();
        }
    }

    /// Opens the events of a thread that is in a ptrace stop, or tells the user what will be missing.
    pub(crate) fn watch(
        &mut self,
        tid: Tid,
        thread_id: ThreadId,
        sampling: Option<Sampling>,
        drain: &Drain,
    ) -> Waits {
        self.get_ready();
        let Some(prepared) = &self.prepared else {
            return Waits::default();
        };
        let kinds: &[_] = match self.wanted.preempted {
            true => &[Wait::Blocked, Wait::Preempted],
            false => &[Wait::Blocked],
        };
        if prepared.first.is_err() && sampling.is_some_and(|sampling| sampling.has_waits) {
            drain.notice("perf events are denied here, so waits are estimated from samples".into());
            return Waits::sampled(kinds);
        }
        if let Err(error) = &prepared.first {
            drain.notice(format!("waits are not recorded: {}", why_forbidden(error)));
            return Waits::default();
        }
        prepared.threads.lock().insert(tid, thread_id);
        match (prepared.open(tid, sampling.is_some(), drain), sampling) {
            (Ok(switches), _) => Waits::new(Some(Box::new(switches)), kinds),
            (Err(cause), Some(sampling)) => {
                drain.describe(&Record::Sampling(Sampling {
                    has_waits: true,
                    ..sampling
                }));
                drain.notice(format!(
                    "the waits of some threads are estimated from samples: {cause}"
                ));
                Waits::sampled(kinds)
            }
            (Err(cause), None) => {
                drain.notice(format!(
                    "the waits of some threads are not recorded: {cause}"
                ));
                Waits::new(None, kinds)
            }
        }
    }
}

impl Prepared {
    fn new(wanted: WaitOptions) -> Self {
        let (first, clock_offset) = (events::switches(Tid(0)), clock_offset());
        let kernel = wanted.wakers.then(Kernel::load);
        let ids = kernel.iter().flatten().flat_map(|kernel| kernel.ids);
        Self {
            first,
            // What fails here fails for each thread too, and is reported there.
            tracepoints: ids.map(events::hold_tracepoint).collect(),
            kernel: kernel.map(|loaded| loaded.map(|kernel| Arc::new(Mutex::new(kernel)))),
            clock_offset,
            threads: ThreadIds::default(),
        }
    }

    fn open(&self, tid: Tid, has_samples: bool, drain: &Drain) -> Result<Switches, String> {
        let event = events::switches(tid).map_err(|error| why_forbidden(&error))?;
        // The memory is locked, and an ordinary user has about 9 MiB of that for all threads.
        // Samples take half of it.
        let size = match ResumeLog::count() {
            _ if matches!(self.kernel, Some(Ok(_))) => 1 << 20,
            ..8 if has_samples => 128 << 10,
            8..40 if has_samples => 32 << 10,
            ..8 => 256 << 10,
            8..40 => 64 << 10,
            _ => 8 << 10,
        };
        let buffer = Buffer::map(&event, size, page_size())
            .map_err(|error| format!("no locked memory is left ({error}); raise ulimit -l"))?;
        let mut tracepoints = Vec::new();
        let mut no_wakers = |error: &io::Error| {
            drain.notice(format!("wakers are not recorded: {error}; {WAKERS_NEED}"));
        };
        let kernel =
            (self.kernel.as_ref()).and_then(|loaded| loaded.as_ref().map_err(&mut no_wakers).ok());
        for id in kernel.iter().flat_map(|kernel| kernel.lock().ids) {
            let opened = events::tracepoint(tid, id, &event);
            tracepoints.extend(opened.map_err(|error| no_wakers(&error)));
        }
        let wakers = kernel.map(|kernel| (Arc::clone(kernel), tracepoints));
        let (offset, threads) = (self.clock_offset, Arc::clone(&self.threads));
        Ok(Switches::new(tid, buffer, wakers, offset, threads))
    }
}

fn why_forbidden(error: &io::Error) -> String {
    let (cause, remedy) = cause_and_remedy(error);
    format!("{cause}; {remedy}, or add --no-sched")
}

/// Why a perf event could not be opened, and the way out.
fn cause_and_remedy(error: &io::Error) -> (String, &'static str) {
    let setting = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    match (error.raw_os_error(), setting.trim().parse()) {
        (Some(libc::EACCES | libc::EPERM), Ok(level @ 3..=i32::MAX)) => (
            format!("kernel.perf_event_paranoid is {level}"),
            "set it to 2",
        ),
        (Some(libc::EMFILE), _) => (
            "fntrace has run out of descriptors".into(),
            "raise the hard limit of ulimit -n",
        ),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), Ok(_)) => (
            format!("perf_event_open is forbidden here ({error})"),
            "allow it",
        ),
        _ => (
            format!("perf events are not to be had ({error})"),
            "use a kernel with them",
        ),
    }
}
