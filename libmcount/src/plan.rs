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

use crate::arch::abi::MAX_PAGE_SIZE;
pub use crate::arch::abi::spot;
use crate::readable::Access;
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
    /// The [`hazard`](crate::readable::hazard)s that the program's system calls have shown.
    pub hazards: AtomicU64,
    /// For each of the [`FAULT_SIGNALS`], the handler and the flags that were last set.
    pub actions: [[AtomicU64; 2]; 2],
    /// For the tracer: room for one `struct sigaction` of the kernel's.
    pub whole_action: [u64; 4],
    /// By a hash of a call's stack address, the pointer to its result and a check word.
    pub kept: [[AtomicU64; 2]; 1 << 16],
}

/// SIGSEGV and SIGBUS.
pub const FAULT_SIGNALS: [i32; 2] = [11, 7];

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
