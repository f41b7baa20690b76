//! Work that may take longer than a key may wait. It is only listed here: the event loop runs it.
//!
//! `S` is the state that a job updates.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A new job cancels the one before it in the same slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Tree,
    Index,
    /// Whatever the user asked for and is waiting on.
    Lookup,
    Holes,
    Strips,
    Source,
    LineShares,
    Info,
}

/// Set once the job is cancelled. Its address tells one job from another.
type CancelFlag = Arc<AtomicBool>;
type Work<'t, S> = Box<dyn FnOnce(&RunningJob<'_, 't, S>) + Send + 't>;
type Update<'t, S> = Box<dyn FnOnce(&mut S) + Send + 't>;

/// What a job sends back, for [`Jobs::accept`].
pub(crate) struct Reply<'t, S> {
    flag: CancelFlag,
    /// `None` says that the job is over.
    update: Option<Update<'t, S>>,
}

/// A running job's connection to the state.
pub(crate) struct RunningJob<'a, 't, S> {
    flag: CancelFlag,
    send: &'a (dyn Fn(Reply<'t, S>) + Sync),
}

impl<'t, S> RunningJob<'_, 't, S> {
    pub(crate) fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    /// The update is dropped if the job is cancelled before it arrives.
    pub(crate) fn update(&self, update: impl FnOnce(&mut S) + Send + 't) {
        self.reply(Some(Box::new(update)));
    }

    fn reply(&self, update: Option<Update<'t, S>>) {
        let flag = Arc::clone(&self.flag);
        (self.send)(Reply { flag, update });
    }
}

pub(crate) struct Job<'t, S> {
    flag: CancelFlag,
    work: Work<'t, S>,
}

impl<'t, S> Job<'t, S> {
    pub(crate) fn run(self, send: &(dyn Fn(Reply<'t, S>) + Sync)) {
        let flag = self.flag;
        let job = RunningJob { flag, send };
        (self.work)(&job);
        job.reply(None);
    }
}

pub(crate) struct Jobs<'t, S> {
    unstarted: Vec<Job<'t, S>>,
    unfinished: Vec<(Slot, CancelFlag)>,
}

impl<'t, S> Jobs<'t, S> {
    pub(crate) fn new() -> Self {
        Self {
            unstarted: Vec::new(),
            unfinished: Vec::new(),
        }
    }

    pub(crate) fn add(
        &mut self,
        slot: Slot,
        work: impl FnOnce(&RunningJob<'_, 't, S>) + Send + 't,
    ) {
        self.cancel(slot);
        let (flag, work) = (CancelFlag::default(), Box::new(work));
        self.unfinished.push((slot, Arc::clone(&flag)));
        self.unstarted.push(Job { flag, work });
    }

    /// Returns whether there was a job.
    pub(crate) fn cancel(&mut self, slot: Slot) -> bool {
        let job = self.unfinished.extract_if(.., |job| job.0 == slot).next();
        (job.inspect(|(_, flag)| flag.store(true, Ordering::Relaxed))).is_some()
    }

    pub(crate) fn has(&self, slot: Slot) -> bool {
        self.unfinished.iter().any(|job| job.0 == slot)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Whether any job is of a kind that is mostly done in a few milliseconds.
    pub(crate) fn has_quick_one(&self) -> bool {
        (self.unfinished.iter())
            .any(|job| !matches!(job.0, Slot::Tree | Slot::Index | Slot::LineShares))
    }

    pub(crate) fn take_unstarted(&mut self) -> Vec<Job<'t, S>> {
        std::mem::take(&mut self.unstarted)
    }

    pub(crate) fn accept(&mut self, Reply { flag, update }: Reply<'t, S>) -> Option<Update<'t, S>> {
        let mut flags = self.unfinished.iter().map(|job| &job.1);
        let index = flags.position(|known| Arc::ptr_eq(known, &flag))?;
        if update.is_none() {
            self.unfinished.remove(index);
        }
        update
    }
}

/// The threads that run the jobs are waited for, so they must be told to stop.
impl<S> Drop for Jobs<'_, S> {
    fn drop(&mut self) {
        for (_, flag) in &self.unfinished {
            flag.store(true, Ordering::Relaxed);
        }
    }
}
