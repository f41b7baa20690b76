//! The table in which plans name the page that they are reading, so that it is not unmapped
//! meanwhile.

use crate::arch::load;
use crate::layout::Thread;
use crate::readable::{
    Access, FIRST_READERS, MAX_READERS, idle_reader, page_of_reader, reader_word, readers_in_use,
};
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// How often an unmapper spins for one reader: about a second. A reader takes that long only if it
/// can't run until the unmapper has gone on, or has been left by a signal handler with the tracer
/// dead.
const MOST_TURNS: u32 = 1 << 25;
/// After finding so many places taken, a reader has more of the table used.
const CROWDED: usize = 3;

/// A place in the table. If a signal ends the plan, the tracer frees it.
pub(super) struct Claim {
    pub(super) index: usize,
    word: &'static AtomicU64,
    attempt: u64,
}

fn places_in_use(access: &Access) -> usize {
    readers_in_use(access.more_readers.load(SeqCst))
}

impl Claim {
    #[inline(always)]
    pub(super) fn take(access: &'static Access, page: u64) -> Option<Self> {
        let attempt = load(offset_of!(Thread, attempt));
        // Threads have different stacks, so each tends to keep a place and its cache line.
        let hash = ((attempt >> 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        for tried in 0..2 * MAX_READERS {
            let places = places_in_use(access);
            let index = (hash + tried) & (places - 1) & (MAX_READERS - 1);
            let word = &access.readers[index].0;
            let claimed = word.compare_exchange(0, reader_word(page, attempt), SeqCst, Relaxed);
            if claimed.is_ok() {
                return Some(Self {
                    index,
                    word,
                    attempt,
                });
            }
            if tried % CROWDED == CROWDED - 1 && places < MAX_READERS {
                let more = 2 * places - FIRST_READERS;
                access.more_readers.fetch_max(more as u64, SeqCst);
            }
        }
        None
    }

    /// A page of 0 stands for none.
    pub(super) fn move_to(&self, page: u64) {
        self.word.store(reader_word(page, self.attempt), SeqCst);
    }

    pub(super) fn give_up(self) {
        self.word.store(0, Release);
    }
}

/// Waits for the plans that are reading one of these pages. Later ones must find it noted as
/// unmapped.
pub(super) fn wait_for_readers(access: &Access, pages: Range<u64>) {
    let pages = pages.start.max(1)..pages.end;
    for reader in access.readers.iter().take(places_in_use(access)) {
        let seen = reader.0.load(SeqCst);
        if !pages.contains(&page_of_reader(seen)) {
            continue;
        }
        let has_moved = (0..MOST_TURNS).any(|_| {
            core::hint::spin_loop();
            reader.0.load(SeqCst) != seen
        });
        if !has_moved {
            // The place stays taken, but holds nobody up again.
            let _ = (reader.0).compare_exchange(seen, idle_reader(seen), Relaxed, Relaxed);
        }
    }
}
