//! What the runtime needs to capture arguments and results. Both sides compile this file.
//!
//! A recording with values gives each address space one more mapping:
//!
//! ```text
//! 0      one `Captures`                                       rw-
//! INDEX  two `u32` for each function: its entry's plan, and   r--
//!        its return's. See `index_entry`
//! OPS    the plans, each a `Begin` and the `Op`s after it     r--
//! ```
//!
//! A plan copies some words, and then blocks of the memory that they lead to, in the form that
//! `fntrace-values` reads. They go into the ring next to the event that they belong to.

pub use crate::arch::abi::spot;
use crate::arch::abi::{MAX_PAGE_SIZE, PageAligned};
use crate::layout::request;
use core::ops::Range;
use core::sync::atomic::AtomicU64;

/// Offset of the index in the mapping.
pub const INDEX: usize = size_of::<Captures>().next_multiple_of(MAX_PAGE_SIZE);
/// Functions with higher numbers have no plan.
pub const MAX_FUNCTIONS: usize = 1 << 22;
/// Offset of the plans in the mapping.
pub const OPS: usize = INDEX + 8 * MAX_FUNCTIONS;
/// How many [`Op`]s there is room for.
pub const MAX_OPS: usize = 1 << 22;
/// Size of the mapping.
pub const SIZE: usize = OPS + MAX_OPS * size_of::<Op>();

/// How many bits of an index entry count the words of a short plan.
pub const SHORT_BITS: u32 = 3;

/// The index entry for the plan that starts at `first_op`, which is never 0.
///
/// A *short* plan copies nothing but the first `short_words` of the [`spot::ARGUMENTS`] or the
/// [`spot::RESULTS`], and the assembly hooks carry it out themselves. Others have 0 there.
pub const fn index_entry(first_op: u32, short_words: u32) -> u32 {
    first_op << SHORT_BITS | short_words
}

/// What the threads of an address space share.
#[repr(C)]
pub struct Captures {
    /// Which memory may be read. The child of a fork finds it all zero, since that child has neither
    /// the other threads nor the mappings that were marked `MADV_DONTFORK`.
    pub access: Access,
    /// The [`hazard`]s that the program's system calls have shown.
    pub hazards: AtomicU64,
    /// For each of the [`FAULT_SIGNALS`], the handler and the flags that were last set.
    pub actions: [[AtomicU64; 2]; 2],
    /// For the tracer: room for one `struct sigaction` of the kernel's.
    pub whole_action: [u64; 4],
    /// By a hash of a call's stack address, the pointer to its result and a check word.
    pub kept: [[AtomicU64; 2]; 1 << 16],
}

/// How readers, unmappers and the tracer keep a read from faulting.
///
/// - A reader names its page in `readers`, and then finds it in `readable` and not in `unmapped`.
/// - An unmapper puts its range in its thread's block and in `unmapped`, and then waits until no
///   reader names a page of it. So one of the two always sees the other.
/// - The tracer reads `unmapped_count`, then the threads' blocks, then the mappings. So it knows of
///   every call whose note it heeds, and that the mappings may not show yet.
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

/// SIGSEGV and SIGBUS.
pub const FAULT_SIGNALS: [i32; 2] = [11, 7];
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

/// What an [`Op`] does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Code {
    /// Ends a plan or a routine.
    #[default]
    End,
    /// Starts a plan that may write `other` bytes. Its `size` is 1 if it needs the registers that
    /// are costly to read, which hold a `long double`.
    Begin,
    /// Keeps the word at `at` until the call returns.
    Keep,
    /// Copies `count` words from `at`.
    Words,
    /// Copies up to `count` bytes from the pointer at `at`, as far as a zero byte.
    CString,
    /// Copies `stride` bytes from `skip` beyond the pointer at `at`, and runs the routine on them.
    Object,
    /// Does the same for as many elements as the word at `other` says, but at most `count`.
    Elements,
    /// Leaves a block for the tracer to fill with the name of the function pointed to at `at`.
    Name,
    /// Skips `link` ops unless the `size` bytes at `at` equal `other`, with `skip` for high half.
    Unless,
    /// Skips `link` ops.
    Skip,
    /// Runs the routine on the memory at `at`, or with a `size` on what the pointer there leads to,
    /// and copies none of it. Its `link` is signed, so that routines can be recursive.
    Visit,
    /// Writes a mark: the object's address, `other`, and the `size` bytes at `at`.
    Mark,
}

/// One step of a plan. Offsets are in the object at hand, which at first is the [`spot`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Op {
    /// What to do, which says what the other fields mean.
    pub code: Code,
    /// A size.
    pub size: u8,
    /// A number or a limit.
    pub count: u16,
    /// An offset.
    pub at: u32,
    /// A second offset, or a number.
    pub other: u32,
    /// What to add to a pointer.
    pub skip: u32,
    /// The size of an element.
    pub stride: u32,
    /// How many ops back the routine starts, or 0 for none. Or how many ops to skip.
    pub link: u32,
}

impl Op {
    /// The op as the runtime reads it.
    pub const fn to_words(self) -> [u64; 3] {
        let head = self.code as u64 | (self.size as u64) << 8 | (self.count as u64) << 16;
        [
            head | (self.at as u64) << 32,
            self.other as u64 | (self.skip as u64) << 32,
            self.stride as u64 | (self.link as u64) << 32,
        ]
    }
}

/// The first word of a block, as the trace has it.
pub mod block {
    /// Where the kind starts. Below it is the address.
    pub const KIND_SHIFT: u32 = 47;
    /// Where the number of bytes starts.
    pub const LENGTH_SHIFT: u32 = 49;
    /// The kind for memory that ends where no more could be read.
    pub const UNREADABLE: u64 = 1;
    /// The kind for a function's name.
    pub const NAME: u64 = 2;
}
