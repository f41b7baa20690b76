//! Reads the program's memory where that can't fault, and has the tracer read the rest.
//!
//! A fault is caught only while the tracer lives, and if SIGSEGV is blocked the kernel resets its
//! handler first.

use super::readers::Claim;
use super::{Event, Need, captures};
use crate::arch::{load, page_size, store};
use crate::layout::Thread;
use crate::plan::block;
use crate::readable::{
    Access, COPY_SIZE, INDIRECT, MAX_READABLE, MAX_READERS, MAX_UNMAPPED, pages_of, read_request,
};
use crate::ring;
use crate::waiting::wait;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

/// Going through more notes of unmapped memory at every event costs more than asking for a new list.
const MANY_NOTES: u64 = 128;

#[repr(C)]
struct Loaded {
    word: u64,
    is_good: u64,
}

unsafe extern "C" {
    /// The address must be aligned, and safe to read.
    fn load_word(address: u64) -> Loaded;
}

/// The word at an aligned address, or `None` if reading it faults. The tracer must be alive for that.
#[inline(always)]
pub(crate) fn try_load(address: u64) -> Option<u64> {
    // SAFETY: it only reads, and the tracer leads the thread past a fault.
    let Loaded { word, is_good } = unsafe { load_word(address) };
    (is_good != 0).then_some(word)
}

pub(super) struct Memory {
    /// `None` once the tracer is gone.
    access: Option<&'static Access>,
    may_ask: bool,
    has_waited: bool,
    may_wait: bool,
    /// The page of the call's return address, which the thread has just used.
    stack_page: u64,
    claim: Option<Claim>,
    /// The addresses that can be read now, and what to add to one to find it or its copy.
    known: Range<u64>,
    shift: u64,
    /// The entry of the tracer's list that held the last page, and how many notes it heeds.
    entry: u64,
    heeded: u64,
}

/// Whether a block can have this address. Null and its neighbours never hold anything.
pub(super) fn is_plausible(address: u64) -> bool {
    (page_size()..1 << block::KIND_SHIFT).contains(&address)
}

fn addresses_of(page: u64) -> Range<u64> {
    page * page_size()..(page + 1) * page_size()
}

impl Memory {
    pub(super) fn new(event: &Event) -> Self {
        let captures = captures().filter(|_| ring::is_tracer_alive());
        Self {
            access: captures.map(|captures| &captures.access),
            may_ask: !event.has_asked,
            has_waited: event.has_waited,
            may_wait: event.waits_left != 0,
            stack_page: event.stack / page_size(),
            claim: None,
            known: addresses_of(event.stack / page_size()),
            shift: 0,
            entry: 0,
            heeded: 0,
        }
    }

    /// To be called after the last read.
    pub(super) fn finish(&mut self) {
        if let Some(claim) = self.claim.take() {
            claim.give_up();
        }
    }

    /// Reads from 1 to 8 bytes. Gives them, and how many of them could be read.
    #[inline(always)]
    pub(super) fn read(&mut self, address: u64, size: u64) -> Result<(u64, u64), Need> {
        let (first, skipped) = (address & !7, address & 7);
        let Some(low) = self.word(first)? else {
            return Ok((0, 0));
        };
        let (mut value, mut count) = (low >> (8 * skipped), size.min(8 - skipped));
        if count < size
            && let Some(high) = self.word(first + 8)?
        {
            (value, count) = (value | high << (8 * count), size);
        }
        Ok((value & u64::MAX >> (64 - 8 * count), count))
    }

    #[inline(always)]
    fn word(&mut self, address: u64) -> Result<Option<u64>, Need> {
        if !self.known.contains(&address) && !self.look_up(address)? {
            return Ok(None);
        }
        // It leads to the stack, to a copy, or to a page that the tracer has listed and that our
        // claim keeps mapped.
        Ok(try_load(address.wrapping_add(self.shift)))
    }

    /// Gives whether `known` now holds the address.
    #[inline(never)]
    fn look_up(&mut self, address: u64) -> Result<bool, Need> {
        let page = address / page_size();
        if page == self.stack_page {
            (self.known, self.shift) = (addresses_of(page), 0);
            return Ok(true);
        }
        let Some(access) = self.access.filter(|_| is_plausible(address)) else {
            return Ok(false);
        };
        (self.known, self.shift) = (0..0, 0);
        match &self.claim {
            Some(claim) => claim.move_to(page),
            None => self.claim = Claim::take(access, page),
        }
        if self.claim.is_none() {
            return Ok(false);
        }
        if !pages_of(self.entry).contains(&page) {
            // An old count with a new list only takes too much away.
            self.heeded = access.heeded_count.load(Acquire);
            self.entry = listed(access, page);
        }
        if self.entry == 0 {
            return self.refuse(access, page);
        }
        let limit = if self.may_ask {
            MANY_NOTES
        } else {
            MAX_UNMAPPED as u64
        };
        let is_in_doubt = may_be_unmapped(access, self.heeded, limit, page);
        if is_in_doubt && self.may_ask {
            Err(Need::Mappings)
        } else if is_in_doubt || self.entry & INDIRECT != 0 {
            match self.has_waited {
                true => Ok(self.have_copied(access, address)),
                false => Err(Need::Copies),
            }
        } else {
            self.known = addresses_of(page);
            Ok(true)
        }
    }

    /// A function that is given a bad pointer at every call must not wait at every call.
    fn refuse(&self, access: &Access, page: u64) -> Result<bool, Need> {
        let refusals = &access.refusals[page as usize % access.refusals.len()];
        let count = refusals.load(Relaxed);
        if self.may_ask && (count < 16 || count.is_multiple_of(64)) {
            return Err(Need::Mappings);
        }
        refusals.store(count.wrapping_add(1), Relaxed);
        if count == 0 {
            access.has_refusals.store(1, Relaxed);
        }
        Ok(false)
    }

    /// If a signal comes meanwhile, the tracer takes the request back with the claim.
    #[cold]
    fn have_copied(&mut self, access: &Access, address: u64) -> bool {
        const REQUEST: usize = offset_of!(Thread, request);
        let Some(claim) = self.claim.as_ref().filter(|_| self.may_wait) else {
            return false;
        };
        claim.move_to(0);
        let is_answered = || load(REQUEST) == 0;
        // This may be a signal handler, whose thread has a request of its own.
        if !wait(is_answered) {
            return false;
        }
        store(REQUEST, read_request(claim.index, address));
        if !wait(is_answered) {
            return false;
        }
        let copy = &access.copies[claim.index % MAX_READERS];
        self.known = address..address + copy.size.load(Acquire).min(COPY_SIZE);
        self.shift = (copy.words.as_ptr() as u64).wrapping_sub(address);
        // The tracer may have looked at the mappings again.
        self.entry = 0;
        !self.known.is_empty()
    }
}

/// The entry of the tracer's list that holds a page, or 0.
fn listed(access: &Access, page: u64) -> u64 {
    // The tracer may be rewriting the list, but each word is a range by itself.
    let count = (access.readable_count.load(Relaxed) as usize).min(MAX_READABLE);
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        let entry = access.readable[middle % MAX_READABLE].load(Relaxed);
        let pages = pages_of(entry);
        if page < pages.start {
            high = middle;
        } else if page >= pages.end {
            low = middle + 1;
        } else {
            return entry;
        }
    }
    0
}

/// Whether the notes from `first` on have the page, or are at least `limit` in number.
fn may_be_unmapped(access: &Access, first: u64, limit: u64, page: u64) -> bool {
    let count = || access.unmapped_count.load(SeqCst).wrapping_sub(first);
    let has_page = |offset: u64| {
        let note = &access.unmapped[first.wrapping_add(offset) as usize % MAX_UNMAPPED];
        pages_of(note.load(SeqCst)).contains(&page)
    };
    match count() {
        0 => false,
        // Newer notes may take the place of these while they are being read.
        notes => notes >= limit || (0..notes).any(has_page) || count() >= limit,
    }
}
