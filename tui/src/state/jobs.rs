//! Work that may take longer than a key may wait. The state only lists it: the caller runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::App;

/// A new job cancels the one before it in the same slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Tree,
    Survey,
    /// Whatever the user asked for and is waiting on.
    Answer,
    Holes,
    Strips,
    Source,
    Info,
}

/// Set once the job is cancelled.
type Ticket = Arc<AtomicBool>;
pub(crate) type Update<'t> = Box<dyn FnOnce(&mut App<'t>) + Send + 't>;

/// What a job sends back, for [`App::receive`].
pub(crate) struct Reply<'t> {
    ticket: Ticket,
    /// `None` says that the job is over.
    update: Option<Update<'t>>,
}

/// A running job's connection to the state.
pub(crate) struct Link<'a, 't> {
    ticket: Ticket,
    send: &'a (dyn Fn(Reply<'t>) + Sync),
}

impl<'t> Link<'_, 't> {
    pub(super) fn is_cancelled(&self) -> bool {
        self.ticket.load(Ordering::Relaxed)
    }

    /// The update is dropped if the job is cancelled before it arrives.
    pub(super) fn update(&self, update: impl FnOnce(&mut App<'t>) + Send + 't) {
        self.reply(Some(Box::new(update)));
    }

    fn reply(&self, update: Option<Update<'t>>) {
        let ticket = Arc::clone(&self.ticket);
        (self.send)(Reply { ticket, update });
    }
}

pub(crate) struct Job<'t> {
    ticket: Ticket,
    work: Box<dyn FnOnce(&Link<'_, 't>) + Send + 't>,
}

impl<'t> Job<'t> {
    pub(crate) fn run(self, send: &(dyn Fn(Reply<'t>) + Sync)) {
        let ticket = self.ticket;
        let link = Link { ticket, send };
        (self.work)(&link);
        link.reply(None);
    }
}

#[derive(Default)]
pub(crate) struct Jobs<'t> {
    unstarted: Vec<Job<'t>>,
    unfinished: Vec<(Slot, Ticket)>,
}

impl<'t> Jobs<'t> {
    pub(super) fn add(&mut self, slot: Slot, work: impl FnOnce(&Link<'_, 't>) + Send + 't) {
        self.cancel(slot);
        let (ticket, work) = (Ticket::default(), Box::new(work));
        self.unfinished.push((slot, Arc::clone(&ticket)));
        self.unstarted.push(Job { ticket, work });
    }

    /// Returns whether there was a job.
    pub(super) fn cancel(&mut self, slot: Slot) -> bool {
        let job = self.unfinished.extract_if(.., |job| job.0 == slot).next();
        (job.inspect(|(_, ticket)| ticket.store(true, Ordering::Relaxed))).is_some()
    }

    pub(crate) fn has(&self, slot: Slot) -> bool {
        self.unfinished.iter().any(|job| job.0 == slot)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Whether any job is of a kind that is mostly done in a few milliseconds.
    pub(crate) fn has_quick_one(&self) -> bool {
        (self.unfinished.iter()).any(|job| !matches!(job.0, Slot::Tree | Slot::Survey))
    }

    pub(crate) fn take_unstarted(&mut self) -> Vec<Job<'t>> {
        std::mem::take(&mut self.unstarted)
    }

    pub(super) fn accept(&mut self, Reply { ticket, update }: Reply<'t>) -> Option<Update<'t>> {
        let mut tickets = self.unfinished.iter().map(|job| &job.1);
        let index = tickets.position(|it| Arc::ptr_eq(it, &ticket))?;
        if update.is_none() {
            self.unfinished.remove(index);
        }
        update
    }
}

/// The threads that run the jobs are waited for, so they must be told to stop.
impl Drop for Jobs<'_> {
    fn drop(&mut self) {
        for (_, ticket) in &self.unfinished {
            ticket.store(true, Ordering::Relaxed);
        }
    }
}
