//! What the scheduler has done with a thread, from its files in /proc.

use crate::resume_log::monotonic;
use crate::status::ProcStatus;
use crate::tid::Tid;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// Whether a thread wants a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// It has one, or waits for one.
    Runnable,
    /// It waits for something else.
    Blocked,
    /// It is stopped, or is ending. A thread that dumps core counts too, since a stop would cut the dump.
    Stopped,
}

/// A thread's totals in the scheduler. They lag while the thread is runnable.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunTimes {
    /// The time on a processor.
    pub ran: Duration,
    /// The time in which it has waited for one.
    pub queued: Duration,
    /// How often it has been given one.
    pub turns: u64,
}

/// A thread's account with the scheduler at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// When it was read, by [`monotonic`].
    pub time: Duration,
    /// The thread's state.
    pub state: RunState,
    /// How often it has blocked. A ptrace stop counts too.
    pub sleeps: u64,
    /// `None` if the kernel keeps no such totals.
    pub times: Option<RunTimes>,
}

/// The files stay open, since they are read many times a second.
pub struct ScheduleFiles {
    status: File,
    schedstat: Option<File>,
}

fn text_of(file: &File) -> Option<String> {
    let mut bytes = vec![0; 4096];
    loop {
        let length = file.read_at(&mut bytes, 0).ok()?;
        if length < bytes.len() {
            return Some(String::from_utf8_lossy(&bytes[..length]).into_owned());
        }
        bytes.resize(2 * length, 0);
    }
}

impl ScheduleFiles {
    /// Opens the files of a thread.
    pub fn open(tid: Tid) -> io::Result<Self> {
        let open = |name| File::open(tid.proc_path(&format!("task/{tid}/{name}")));
        Ok(Self {
            status: open("status")?,
            schedstat: open("schedstat").ok(),
        })
    }

    /// `None` if the thread is gone.
    pub fn read(&self) -> Option<Schedule> {
        let (times, time) = (self.times(), monotonic());
        let status = ProcStatus(text_of(&self.status)?);
        let sleeps = status.get("voluntary_ctxt_switches");
        Some(Schedule {
            time,
            state: match status.state()? {
                _ if status.get("CoreDumping") == Some("1") => RunState::Stopped,
                'R' => RunState::Runnable,
                'S' | 'D' | 'I' => RunState::Blocked,
                _ => RunState::Stopped,
            },
            sleeps: sleeps.and_then(|count| count.parse().ok()).unwrap_or(0),
            times,
        })
    }

    fn times(&self) -> Option<RunTimes> {
        let text = text_of(self.schedstat.as_ref()?)?;
        let mut numbers = text.split_whitespace().map_while(|word| word.parse().ok());
        Some(RunTimes {
            ran: Duration::from_nanos(numbers.next()?),
            queued: Duration::from_nanos(numbers.next()?),
            turns: numbers.next().filter(|&turns| turns > 0)?,
        })
    }
}
