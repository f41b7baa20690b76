//! Reads the program's memory, but only where the tracer has found that harmless.
//!
//! A fault is the last resort: it is caught only while the tracer lives, and if SIGSEGV is blocked
//! the kernel resets its handler first.

use super::unmapping::what_is_left;
use crate::plan::{Captures, MAX_READABLE, MAX_UNMAPPED, block, pages_of};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

pub(super) const PAGE: u64 = 4096;
/// Going through more notes of unmapped memory at every event costs more than asking for a new list.
const MANY_NOTES: u64 = 128;

#[repr(C)]
struct Loaded {
    word: u64,
    is_good: u64,
}

unsafe extern "C" {
    /// The address must be aligned, and one that the tracer has vouched for.
    fn load_word(address: u64) -> Loaded;
}

/// The tracer must look at the program's mappings first.
pub(super) struct MustAsk;

pub(super) struct Memory {
    /// `None` once the tracer is gone.
    pub(super) captures: Option<&'static Captures>,
    pub(super) may_ask: bool,
    /// The range that held the last address.
    pub(super) known: Range<u64>,
}

/// Whether a block can have this address. Null and its neighbours never hold anything.
pub(super) fn is_plausible(address: u64) -> bool {
    (PAGE..1 << block::KIND_SHIFT).contains(&address)
}

impl Memory {
    /// Reads from 1 to 8 bytes. Gives them, and how many of them could be read.
    #[inline(always)]
    pub(super) fn read(&mut self, address: u64, size: u64) -> Result<(u64, u64), MustAsk> {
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
    fn word(&mut self, address: u64) -> Result<Option<u64>, MustAsk> {
        if !self.known.contains(&address) && !self.look_up(address)? {
            return Ok(None);
        }
        // SAFETY: the address is aligned and in a range that the tracer has vouched for.
        let Loaded { word, is_good } = unsafe { load_word(address) };
        Ok((is_good != 0).then_some(word))
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64) -> Result<bool, MustAsk> {
        let Some(captures) = self.captures.filter(|_| is_plausible(address)) else {
            return Ok(false);
        };
        // An old count with a new list only takes too much away.
        let notes = captures.heeded_count.load(Acquire)..captures.unmapped_count.load(Acquire);
        let (page, unheeded) = (address / PAGE, notes.end.wrapping_sub(notes.start));
        if self.may_ask && unheeded > MANY_NOTES {
            return Err(MustAsk);
        }
        let listed = listed(captures, page).filter(|_| unheeded < MAX_UNMAPPED as u64);
        if let Some(pages) = listed.and_then(|pages| what_is_left(captures, notes, pages, page)) {
            self.known = pages.start * PAGE..pages.end * PAGE;
            return Ok(true);
        }
        // A function that is given a bad pointer at every call must not wait at every call.
        let refusals = &captures.refusals[(address / PAGE) as usize % captures.refusals.len()];
        let count = refusals.load(Relaxed);
        if self.may_ask && (count < 16 || count.is_multiple_of(64)) {
            return Err(MustAsk);
        }
        refusals.store(count.wrapping_add(1), Relaxed);
        Ok(false)
    }
}

/// The range of the tracer's list that holds a page.
fn listed(captures: &Captures, page: u64) -> Option<Range<u64>> {
    // The tracer may be rewriting the list, but each word is a range by itself.
    let count = (captures.readable_count.load(Relaxed) as usize).min(MAX_READABLE);
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        let pages = pages_of(captures.readable[middle % MAX_READABLE].load(Relaxed));
        if page < pages.start {
            high = middle;
        } else if page >= pages.end {
            low = middle + 1;
        } else {
            return Some(pages);
        }
    }
    None
}
