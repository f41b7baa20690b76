//! `--flight`: writes snapshots of a flight recording while the program runs on.

use fntrace_drain::{Drain, monotonic};
use fntrace_format::{CreateError, End};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

/// A function that is slow all the time must not fill the disk.
const MOST_AUTOMATIC: u32 = 32;

pub(crate) struct Snapshots<'a> {
    drain: &'a Drain,
    say: &'a dyn Fn(String),
    /// The trace's directory, after which snapshots are named.
    trace: PathBuf,
    taken: u32,
    automatic: u32,
    /// How many `snapshot=` triggers we have seen.
    triggers: u64,
    /// Why the next one is wanted.
    wanted: Option<&'static str>,
    /// One at a time, since each keeps its chunks in memory.
    writing: Option<JoinHandle<Result<String, CreateError>>>,
}

impl<'a> Snapshots<'a> {
    pub(crate) fn new(trace: &Path, drain: &'a Drain, say: &'a dyn Fn(String)) -> Self {
        Self {
            drain,
            say,
            trace: trace.components().collect(),
            taken: 0,
            automatic: 0,
            triggers: 0,
            wanted: None,
            writing: None,
        }
    }

    pub(crate) fn ask(&mut self) {
        self.wanted = Some("on request");
    }

    /// Asks for a snapshot because of something that the program did.
    pub(crate) fn note(&mut self, reason: &'static str) {
        if self.automatic == MOST_AUTOMATIC && self.taken > 0 {
            self.drain.notice(format!(
                "after {MOST_AUTOMATIC} snapshots, further ones were taken only on SIGUSR1"
            ));
        } else if self.wanted.is_none() {
            self.automatic += 1;
            self.wanted = Some(reason);
        }
    }

    pub(crate) fn poll(&mut self) {
        let triggers = self.drain.policy().switches().snapshot_requests();
        if std::mem::replace(&mut self.triggers, triggers) < triggers {
            self.note("after a slow call");
        }
        if self.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            self.await_writing();
        }
        let Some(reason) = self.wanted.take_if(|_| self.writing.is_none()) else {
            return;
        };
        let Some(snapshot) = self.drain.snapshot() else {
            return;
        };
        let end = End {
            time: monotonic(),
            ..End::default()
        };
        let dir = loop {
            self.taken += 1;
            let dir = self.trace.with_added_extension(self.taken.to_string());
            if dir.symlink_metadata().is_err() {
                break dir;
            }
        };
        let write = move || {
            snapshot.write(&dir, end)?;
            Ok(format!("wrote a snapshot {reason}: {}", dir.display()))
        };
        match thread::Builder::new().name("snapshot".into()).spawn(write) {
            Ok(writing) => self.writing = Some(writing),
            Err(error) => (self.say)(format!("a snapshot is lost: {error}")),
        }
    }

    pub(crate) fn finish(&mut self) {
        self.await_writing();
        self.poll();
        self.await_writing();
    }

    fn await_writing(&mut self) {
        // A panic there has been printed.
        if let Some(Ok(written)) = self.writing.take().map(JoinHandle::join) {
            (self.say)(written.unwrap_or_else(|error| format!("a snapshot is lost: {error}")));
        }
    }
}
