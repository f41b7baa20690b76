//! How readers, unmappers and the tracer keep a read of the program's memory from faulting. Both
//! sides compile this file.
//!
//! - A reader names its page in `readers`, and then finds it in `readable` and not in `unmapped`.
//! - An unmapper puts its range in its thread's block and in `unmapped`, and then waits until no
//!   reader names a page of it. So one of the two always sees the other.
//! - The tracer reads `unmapped_count`, then the threads' blocks, then the mappings. So it knows of
//!   every call whose note it heeds, and that the mappings may not show yet.

use crate::arch::abi::PageAligned;
use crate::layout::request;
use core::ops::Range;
use core::sync::atomic::AtomicU64;

/// Which memory may be read, and who is reading it.
#[repr(C)]
pub struct Access {
    /// `MADV_WIPEONFORK` takes whole pages.
    _alignment: [PageAligned; 0],
    /// What `unmapped_count` was before the tracer looked. It writes this last.
    pub heeded_count: AtomicU64,
    /// How many ranges the program has noted as unmapped.
    pub unmapped_count: AtomicU64,
    /// How many of `readers` are in use beyond [`FIRST_READERS`].
    pub more_readers: AtomicU64,
    /// Not 0 if any of `refusals` may be.
    pub has_refusals: AtomicU64,
    /// How many of `readable` are in use.
    pub readable_count: AtomicU64,
    /// The memory that the tracer last found readable, sorted. Each is a [`page_range`], perhaps
    /// with [`INDIRECT`].
    pub readable: [AtomicU64; MAX_READABLE],
    /// The latest notes, each a [`page_range`] at its number modulo the length.
    pub unmapped: [AtomicU64; MAX_UNMAPPED],
    /// By a hash of the page, how often the tracer was asked about it in vain.
    pub refusals: [AtomicU64; 256],
    /// A plan that reads memory holds one of these until it ends or is abandoned.
    pub readers: [Reader; MAX_READERS],
    /// For each reader, what the tracer last read for it.
    pub copies: [Copied; MAX_READERS],
}

/// How many of the `readers` are in use. It is a power of two.
pub fn readers_in_use(more_readers: u64) -> usize {
    FIRST_READERS + (more_readers as usize).min(MAX_READERS - FIRST_READERS)
}

/// A [`reader_word`], or 0 if the place is free. Each has a cache line of its own.
#[repr(C, align(64))]
pub struct Reader(pub AtomicU64);

/// The answer to a [`read_request`].
#[repr(C)]
pub struct Copied {
    /// How many bytes could be read.
    pub size: AtomicU64,
    /// The bytes.
    pub words: [AtomicU64; COPY_SIZE as usize / 8],
}

/// Why the list of mappings alone does not tell what is safe to read.
pub mod hazard {
    /// Some mappings have a protection key, or a userfaultfd serves them.
    pub const SPECIAL_MAPPINGS: u64 = 1;
    /// Some pages are guard regions.
    pub const GUARD_REGIONS: u64 = 2;
    /// Pages become unreadable in a way that the tracer can't follow.
    pub const UNSEEN: u64 = 4;
}

/// How many readable ranges there is room for.
pub const MAX_READABLE: usize = 1 << 14;
/// How many unmapped ranges are remembered.
pub const MAX_UNMAPPED: usize = 1 << 10;
/// How many places for readers are in use at first. Unmappers look at all that are.
pub const FIRST_READERS: usize = 64;
/// How many threads can be in the middle of reading.
pub const MAX_READERS: usize = 1 << READER_BITS;
/// The most bytes that the tracer reads for one request.
pub const COPY_SIZE: u64 = 504;
/// In a readable range: a read might fault, so the tracer must do it.
pub const INDIRECT: u64 = 1 << (PAGE_SHIFT - 1);
/// The most pages that a [`page_range`] counts. Any more stand for all that follow.
pub const MOST_PAGES: u64 = ENDLESS - 1;
/// In a thread's `unmapper`: a signal may have come between the hook and the system call, so
/// nothing that the thread does further down its stack shows that the call is over.
pub const INTERRUPTED: u64 = 1;

const PAGE_SHIFT: u32 = 29;
const ENDLESS: u64 = INDIRECT - 1;
const REQUEST_BITS: u32 = 8;
const READER_BITS: u32 = 12;

/// A range of pages in one word, so that a thread never sees half of one.
pub fn page_range(pages: Range<u64>) -> u64 {
    pages.start << PAGE_SHIFT | pages.end.saturating_sub(pages.start).min(ENDLESS)
}

/// The page numbers in a [`page_range`].
pub fn pages_of(word: u64) -> Range<u64> {
    let first = word >> PAGE_SHIFT;
    match word & ENDLESS {
        ENDLESS => first..1 << (64 - PAGE_SHIFT),
        count => first..first + count,
    }
}

/// Says that the plan with this `attempt` reads a page, or with a page of 0 none.
pub fn reader_word(page: u64, attempt: u64) -> u64 {
    page << PAGE_SHIFT | attempt.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PAGE_SHIFT) | 1
}

/// The same plan's [`reader_word`] for no page.
pub fn idle_reader(word: u64) -> u64 {
    word % (1 << PAGE_SHIFT)
}

/// The page in a [`reader_word`].
pub fn page_of_reader(word: u64) -> u64 {
    word >> PAGE_SHIFT
}

/// Asks the tracer to fill a reader's [`Copied`] from an aligned address.
pub fn read_request(reader: usize, address: u64) -> u64 {
    request::READ | (reader as u64 | address >> 3 << READER_BITS) << REQUEST_BITS
}

/// The reader and the address, if a request is a [`read_request`].
pub fn wanted_read(request: u64) -> Option<(usize, u64)> {
    let details = request >> REQUEST_BITS;
    let is_read = request ^ details << REQUEST_BITS == request::READ;
    is_read.then_some((details as usize % MAX_READERS, details >> READER_BITS << 3))
}
