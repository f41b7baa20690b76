//! The whole contract between the runtime and the tracer. Both compile this file.
//!
//! Nothing here is promised to anyone: the two sides are always built together.
//!
//! Each address space has one private *region*, placed above the executable:
//!
//! ```text
//! 0        the runtime's image                          r-x
//! DETOURS  where interrupted stubs seem to stand        r-x   written by the tracer on demand
//! POOL     one thunk per (call site, function)          r-x   written by the tracer ahead of use
//! SLOTS    one `Slot` per thunk, at the same offset     rw-
//! BUCKETS  the heads of the slots' hash chains          rw-
//! STATE    one `State`                                  rw-
//! TABLES   program headers and the unwind table         r--
//! ```
//!
//! The rings lie in *windows* of memory that is shared with the tracer:
//!
//! ```text
//! 0        a `Header`
//! a page   one `Thread` for each thread. A reserved register of the thread points there
//!          one word for each slab: 0, or who has claimed it
//!          the slabs
//! ```
//!
//! A ring is a row of slabs. Its thread claims them as it writes, and the tracer frees them as it
//! reads, so an idle thread holds just the one that it is in.

use crate::arch::abi::MAX_PAGE_SIZE;
pub use crate::arch::abi::{
    CONTEXT_PC, CONTEXT_RESUME_MAP, DISPATCH_DEPTH, DISPATCH_SIZE, THUNK_RETURN, THUNK_SIZE,
};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// Offset of the [`Directory`] in the image, as the linker script has it.
pub const DIRECTORY: usize = 0x200;
/// Offset of the detours in the region.
pub const DETOURS: usize = 0x1_0000;
/// Offset of the thunks in the region.
pub const POOL: usize = DETOURS + 0x20_0000;
/// Size of the pool when it is full.
pub const POOL_SIZE: usize = THUNK_SIZE << 21;
/// Offset of the slots in the region.
pub const SLOTS: usize = POOL + POOL_SIZE;
/// Offset of the hash buckets in the region. Each is the offset of a thunk in the pool, or 0.
pub const BUCKETS: usize = SLOTS + POOL_SIZE;
/// Number of hash buckets.
pub const BUCKET_COUNT: usize = 1 << 20;
/// Offset of the [`State`] in the region.
pub const STATE: usize = BUCKETS + 4 * BUCKET_COUNT;
/// Offset of the tables for loaders and unwinders, which end the region.
pub const TABLES: usize = STATE + size_of::<State>().next_multiple_of(MAX_PAGE_SIZE);

/// What the hook does for a stub. It stands in the top bits of the stub's cookie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u32)]
pub enum Mode {
    /// Record the entry, and the exit through a thunk.
    Timed,
    /// Like `Timed`, and the thread's [`Filter`] records the calls inside it, as for `-F`.
    Opens,
    /// Like `Timed`, and the filter records no call inside it.
    Seals,
    /// Record the entry, and let the function see its true return address.
    EntryOnly,
    /// The function asks which module called it. A thunk seems to lie in the executable, so this
    /// is `Timed` for callers there and `EntryOnly` for others.
    CallerModule,
    /// The loader has mapped or unmapped a module: wait for the tracer.
    ModulesChanged,
    /// `_Unwind_Backtrace`: keep our frames from its callback.
    Backtrace,
    /// `_Unwind_GetCFA`: take back what the unwind table of a thunk adds.
    FrameAddress,
    /// A sanitizer stores a stack that it has walked by frame pointers: take the thunks out.
    SanitizerStack,
}

/// The bits of a cookie below its mode hold the function's number, or 0 to record nothing.
pub const FUNCTION_BITS: u32 = 27;
/// The mask of a cookie's function number.
pub const FUNCTION_MASK: u32 = (1 << FUNCTION_BITS) - 1;

/// In a slot's cookie, marks a thunk that only names a call site. No stub's cookie has this bit, so
/// the assembly hook never sends a call through such a thunk.
pub const UNTIMED: u32 = 1 << 31;

/// With [`UNTIMED`]: the call was to be timed, but its caller is generated code.
pub const GENERATED: u32 = 1 << 30;

/// The hash bucket of a call site and a function. It must agree with the entry hook.
///
/// Call sites that are near each other share cache lines and pages of the table, which a scattering
/// hash would not give.
pub fn bucket(return_address: u64, cookie: u32) -> usize {
    (return_address as u32 >> 2).wrapping_add(cookie) as usize % BUCKET_COUNT
}

/// What a thunk needs. Filled once, before the thunk is published.
#[repr(C)]
pub struct Slot {
    /// Where the call really returns to. Unwinders read it too.
    pub return_address: AtomicU64,
    /// The function's number, and perhaps [`UNTIMED`] and [`GENERATED`].
    pub cookie: AtomicU32,
    /// The next thunk in the hash chain, or 0.
    pub next: AtomicU32,
}

/// The addresses of one module, or of its stubs.
#[repr(C)]
pub struct CodeRange {
    /// The first address.
    pub start: AtomicU64,
    /// The address after the last.
    pub end: AtomicU64,
    /// For stubs, their module's `_Unwind_GetIP`, or 0.
    pub get_ip: AtomicU64,
}

/// How many [`CodeRange`]s there is room for. Callers in further modules count as generated code.
pub const MAX_CODE_RANGES: usize = 8192;

/// Who in the process knows of the region.
pub mod visibility {
    /// Unwinders would stop at a thunk, so no call may return through one.
    pub const UNKNOWN: u64 = 0;
    /// Unwinders know of it.
    pub const UNWINDABLE: u64 = 1;
    /// The loader too takes it for a part of the executable.
    pub const IN_EXECUTABLE: u64 = 2;
}

/// What a tracer leaves for later ones about a module's stubs. All zeroes for none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct StubArea {
    /// The first address of the stubs.
    pub start: u64,
    /// The address after their last.
    pub end: u64,
    /// The first address of the module.
    pub module: u64,
    /// Not 0 from before the module's code is changed until it is whole again.
    pub is_patched: u64,
}

/// How many [`StubArea`]s there is room for.
pub const MAX_STUB_AREAS: usize = 8192;

/// How many windows there can be.
pub const MAX_WINDOWS: usize = 256;

/// What all threads of an address space share. A fork copies it together with what it describes.
#[repr(C)]
pub struct State {
    /// Bytes of the pool that have been handed out. Starts past thunk 0, which stands for none.
    pub pool_used: AtomicU64,
    /// Bytes of the pool that hold code.
    pub pool_ready: AtomicU64,
    /// Bytes of the pool that are mapped, as are those of their slots.
    pub pool_size: AtomicU64,
    /// Address of a robust futex that the tracer holds for as long as it lives.
    pub lifeline: AtomicU64,
    /// Address of the vDSO's `clock_gettime`, or 0 to read the processor's counter.
    pub clock_gettime: AtomicU64,
    /// Not 0 if that function may be asked only for the coarse clock, which needs no system call.
    pub estimates_time: AtomicU64,
    /// The [`depth_left`] below a function that opens the filter, or 0 if every call is recorded.
    pub filter_depth: AtomicU64,
    /// The region's [`visibility`].
    pub visibility: AtomicU64,
    /// Address of the mapping that `plan` describes, or 0 if no values are recorded.
    pub captures: AtomicU64,
    /// 1 if thunks are handed out in pairs, of which the second records a result. Otherwise 0.
    pub pairs_thunks: AtomicU64,
    /// Not 0 if the times of events with values must put those of different threads in order.
    pub orders_threads: AtomicU64,
    /// Not 0 if the tracer must hear beforehand that a thread names itself.
    pub announces_names: AtomicU64,
    /// For the tracer: how many of `windows` are mapped.
    pub window_count: AtomicU64,
    /// For the tracer: the addresses of the windows.
    pub windows: [u64; MAX_WINDOWS],
    /// Stands in for the block of a thread that has no ring.
    pub ringless: Thread,
    /// The one event, with the words of a short plan, that threads without a ring write over and
    /// over.
    pub scratch: [AtomicU64; 8],
    /// How many of `code` are in use.
    pub code_count: AtomicU64,
    /// Known code, the executable first. An entry keeps its place for as long as it is loaded.
    pub code: [CodeRange; MAX_CODE_RANGES],
    /// Hashes of the calls for which the tracer has had an excerpt of the stack.
    pub excerpts: [AtomicU32; 1 << 16],
    /// For the tracer: tells under which options the thunks in the hash table were made.
    pub thunk_options_hash: u64,
    /// For the tracer: how many detours there are.
    pub detour_count: u64,
    /// For the tracer: how many of `stub_areas` have ever been used.
    pub stub_area_count: u64,
    /// For the tracer: all stubs that are mapped.
    pub stub_areas: [StubArea; MAX_STUB_AREAS],
}

/// The start of a window. Of any but the first, the runtime reads only `open_slabs`.
#[repr(C)]
pub struct Header {
    /// The futex that `State::lifeline` points to.
    pub lifeline: AtomicU32,
    /// Leaves the futex a cache line to itself.
    pub after_lifeline: [u32; 15],
    /// Changes whenever the tracer has been at work.
    pub heartbeat: AtomicU64,
    /// How many slabs, from the first on, may be claimed.
    pub open_slabs: AtomicU64,
    /// Keeps the heartbeat off the line that an estimate of the time reads.
    pub spacing: [u64; 6],
    /// How many nanoseconds the coarse clock can be behind.
    pub coarse_lag: AtomicU64,
    /// Which of `counter_lines` is the current one.
    pub counter_line: AtomicU64,
    /// Each is a slope and an offset: the time is about `(counter * slope >> 32) + offset`.
    pub counter_lines: [[AtomicU64; 2]; 2],
}

/// How many slabs a thread can list. A ring is at most half as many, which leaves room for the
/// slabs that its ends lie in.
pub const RING_SLABS: usize = 256;
/// A thread lists a slab by its offset from the thread's block, shifted right by this.
pub const SLAB_OFFSET_SHIFT: u32 = 7;
/// In `Thread::muted`: the tracer lives, but the thread could not wait for it any longer.
pub const GAVE_UP: u64 = 0x6761_7665;

/// The block that a thread's reserved register points at. Its offsets count from there.
#[repr(C, align(128))]
pub struct Thread {
    /// Bytes ever written. One addition to it commits a record.
    pub head: AtomicU64,
    /// The assembly hooks write while `head` is below this, and otherwise call the slow path.
    pub limit: AtomicU64,
    /// A slab's size less one.
    pub mask: AtomicU64,
    /// All ones; or 0 to keep `limit` at 0, since only the slow path can read another clock.
    pub limit_mask: AtomicU64,
    /// Not 0 if nobody reads the ring.
    pub muted: AtomicU64,
    /// A [`request`] that the thread waits on, until the tracer clears it.
    pub request: AtomicU64,
    /// The offset of the slab that the assembly hooks write into.
    pub slab: AtomicU64,
    /// Not 0 while the thread spins for room in the ring.
    pub starved: AtomicU64,
    /// While a capture plan is being followed, the stack pointer with which to abandon it. Else 0.
    pub attempt: AtomicU64,
    /// The range that the thread last set out to unmap, until it is known to have done so. Else 0.
    pub unmapped: AtomicU64,
    /// The stack pointer of the hook that noted it, and perhaps `readable::INTERRUPTED`.
    pub unmapper: AtomicU64,
    /// The position up to which it has claimed slabs.
    pub claimed: AtomicU64,
    /// The most bytes that may be unread.
    pub ring_size: AtomicU64,
    /// The logarithm of a slab's size.
    pub slab_shift: AtomicU64,
    /// The offset of the window's [`Header`].
    pub header: AtomicU64,
    /// What its processor's counter was last found to be off by, in nanoseconds.
    pub counter_error: AtomicU64,
    /// Bytes ever read. The tracer's stores to it stay off the line that every hook writes.
    pub tail: AtomicU64,
    /// The number of the slab at which the search for a free one begins.
    pub first_free: AtomicU64,
    /// The offset of the words that say who has claimed each slab.
    pub claims: AtomicU64,
    /// The offset of the window's first slab.
    pub first_slab: AtomicU64,
    /// Not 0, and below a slab's size. A claim is this plus the slab's position in the ring.
    pub number: AtomicU64,
    /// After so many turns of spinning without a heartbeat it naps. The tracer leaves this 0
    /// unless it knows that no seccomp filter forbids the nap.
    pub turns_to_nap: AtomicU64,
    /// If it may not nap, after so many it gives up.
    pub turns_to_give_up: AtomicU64,
    /// Not 0 from before it looks whether it may nap until the nap is over.
    pub is_napping: AtomicU64,
    /// Not 0 if it has napped since the tracer last set its turns. It then naps sooner.
    pub has_napped: AtomicU64,
    /// Not 0 if the tracer must hear beforehand of its next exec.
    pub announces_exec: AtomicU64,
    /// Keeps the next field off the cache lines that the tracer writes.
    pub spacing: [u64; 6],
    /// Which calls the filters have no use for.
    pub filter: Filter,
    /// The latest system call that has passed a hook.
    pub syscall: Syscall,
    /// The slabs that it has claimed, by their position in the ring.
    pub slabs: [AtomicU32; RING_SLABS],
    /// The open calls whose returns will not be recorded.
    pub untimed: Untimed,
}

/// How many frames an [`Untimed`] holds.
pub const UNTIMED_FRAMES: usize = 96;
/// The most untimed frames that an excerpt of the stack covers.
pub const EXCERPT_FRAMES: usize = 6;
/// The most bytes that an excerpt of the stack covers.
pub const EXCERPT_SIZE: u64 = 1 << 20;

/// The calls on a thread's own stack that keep their true return address, and may still be open.
#[repr(C)]
pub struct Untimed {
    /// The lowest address of that stack.
    pub low: AtomicU64,
    /// The address after its highest, or 0 to have none of it read.
    pub high: AtomicU64,
    /// How many of `frames` are in use.
    pub count: AtomicU64,
    /// For how many more events the fast paths stay shut.
    pub watch: AtomicU64,
    /// The stack pointer at the latest signal, until the next call. Else 0.
    pub interrupted: AtomicU64,
    /// Keeps the thread's hashes in `State::excerpts` apart from those of others.
    pub salt: AtomicU64,
    /// Each is how far a return address is below `high`, shifted by 32 bits, and its thunk's offset.
    pub frames: [AtomicU64; UNTIMED_FRAMES],
}

/// What the hooks beside a `syscall` instruction share with the tracer.
#[repr(C)]
pub struct Syscall {
    /// The address after the instruction, until the call is over or the tracer has seen it end.
    pub end: AtomicU64,
    /// The call's number.
    pub number: AtomicU64,
    /// Its second, third and fourth argument.
    pub arguments: [AtomicU64; 3],
    /// Set at each call. The tracer clears it, and so knows a time by which the call had begun.
    pub is_new: AtomicU64,
    /// Not 0 while the tracer wants to look at every result, and not only at `EINTR`.
    pub is_in_doubt: AtomicU64,
    /// While the thread waits for the tracer's look, how many more turns it will spin. Else 0.
    pub turns: AtomicU64,
}

/// What a thread has on its stack while it does the rest of a system call that was cut short.
#[repr(C)]
pub struct Continuation {
    /// The result so far.
    pub done: u64,
    /// 1 if the result of the rest is added to that, and otherwise 0.
    pub weight: u64,
    /// The arguments that the program made the call with.
    pub arguments: [u64; 6],
    /// The program's flags.
    pub flags: u64,
    /// The address after the program's `syscall` instruction.
    pub return_address: u64,
    /// The address of a length that the program reads back (or 0), the address of that length's
    /// copy in `scratch`, and a number. After a result above 0, the length grows by the copy less the
    /// number.
    pub report: [u64; 3],
    /// What the arguments of the rest point to.
    pub scratch: [u64; 24],
}

/// How to get back into moved code from a signal context that holds the program's own address.
#[repr(C)]
pub struct ResumeMap {
    /// Where the handler was to return to.
    pub restorer: u64,
    /// The address that the handler is shown.
    pub original: u64,
    /// The copy of the instruction there.
    pub copy: u64,
    /// For that instruction and each moved one after it, its distance from `original` and `copy`.
    pub steps: [[u8; 2]; 20],
}

/// How many frames a [`Filter`] holds.
pub const FILTER_FRAMES: usize = 64;

/// The open calls of a thread that have changed what is recorded.
#[repr(C)]
pub struct Filter {
    /// The lowest address of the thread's own stack. All ones has every call recorded.
    pub low: AtomicU64,
    /// The index of the innermost frame, which may have returned.
    pub top: AtomicU64,
    /// How many calls it has let pass unrecorded, for the tracer to reckon their cost.
    pub passed: AtomicU64,
    /// Each is the address of a return address, shifted by 16 bits, and the [`depth_left`] below
    /// it. The first stands for the top of the stack.
    pub frames: [AtomicU64; FILTER_FRAMES],
}

/// What is recorded below a frame. Each step from `ZERO` up is one more level of calls.
pub mod depth_left {
    /// Nothing, not even calls that open the filter.
    pub const SEALED: u64 = 0;
    /// Only calls that open or seal.
    pub const ZERO: u64 = 1;
    /// Everything.
    pub const UNLIMITED: u64 = 0xffff;
}

/// What a thread can ask of the tracer.
pub mod request {
    /// Look at the modules, and patch the new ones.
    pub const MODULES: u64 = 1;
    /// Write more thunks.
    pub const THUNKS: u64 = 2;
    /// Say afresh which memory is safe to read.
    pub const MEMORY: u64 = 3;
    /// Look at the system call that the thread is about to make.
    pub const SYSCALL: u64 = 4;
    /// Read memory that the thread can't read safely.
    pub const READ: u64 = 5;
}

/// Size of a record in a ring:
///
/// ```text
/// 0  u32  time, bits 0..32
/// 4  u32  tag: a kind in the low 4 bits, and above them a thunk's number unless the kind says so
/// 8  u48  address of the call's return address on the stack, unless the kind says otherwise
/// 14 u16  time, bits 32..48
/// ```
pub const RECORD_SIZE: usize = 16;

/// From this bit up, the tag of an entry or a return counts the words of a short plan. They follow,
/// in as many records as it takes.
pub const WORDS_SHIFT: u32 = 29;

/// The kinds of record.
pub mod kind {
    /// A function was called.
    pub const ENTER: u32 = 0;
    /// A function was jumped to, in place of the one whose thunk was on the stack.
    pub const TAIL: u32 = 1;
    /// A thunk is about to be published. The time holds its cookie, and the address its return
    /// address.
    pub const DEFINE: u32 = 2;
    /// A function was entered with the pool full. The tag holds the function's number.
    pub const ENTER_NO_THUNK: u32 = 3;
    /// A thunk was taken off the stack, so its function's return will not be seen.
    pub const UNHOOK: u32 = 4;
    /// The thread has waited for the tracer. The tag holds the request, or 0 for a full ring,
    /// and the address holds the time waited.
    pub const STALL: u32 = 5;
    /// The next entry at this stack address has arguments. The time holds the function's number,
    /// and the tag a number of words. They follow, in as many records as it takes.
    pub const ARGUMENTS: u32 = 6;
    /// Like `ARGUMENTS`, for the result of the next return.
    pub const RESULT: u32 = 7;
    /// A word on the stack of the next entry. The time holds its address, and the address the word.
    /// The first of an excerpt has 1 in its tag, the address of the return address, and the
    /// frame pointer.
    pub const STACK_WORD: u32 = 8;
    /// A function returned. It is the offset in a thunk that the exit hook returns to, so that
    /// the hook's return address makes the tag.
    pub const EXIT: u32 = 9;
    /// The untimed call at this stack address has returned, at some time since the last record.
    pub const RETURNED: u32 = 10;
    /// The bits of a tag that hold the kind.
    pub const MASK: u32 = 15;
}

/// A range of offsets in the image.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span {
    /// The first offset.
    pub start: u32,
    /// The offset after the last.
    pub end: u32,
}

/// Offsets in the image.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Directory {
    /// What stubs call.
    pub on_entry: u32,
    /// What stubs call while nobody records.
    pub on_nothing: u32,
    /// What thunks call.
    pub on_exit: u32,
    /// The image's `.eh_frame_hdr`.
    pub unwind_table: u32,
    /// Code that makes a system call for the tracer and can find its own way back.
    pub remote_call: Span,
    /// Where the entry hook's slow path touches the stack that it will need, with all registers as
    /// they were at the entry.
    pub probe_stack: u32,
    /// Code that ends in the system call by which a thread naps.
    pub nap: Span,
    /// Code that writes a record, claims a slab or naps. A thread that takes a signal here must
    /// start the span again.
    pub restartable: [Span; 8],
    /// What the stubs of functions with a capture plan call.
    pub on_entry_with_values: u32,
    /// What the second thunk of a pair calls.
    pub on_exit_with_values: u32,
    /// A thread here has finished its plan, though its `attempt` is still set.
    pub plan_committed: u32,
    /// Where a thread goes on that takes a signal anywhere else while `attempt` is set.
    pub abandon_plan: u32,
    /// The one instruction that reads the program's memory.
    pub load_word: u32,
    /// Where a thread goes on if that faults.
    pub load_failed: u32,
    /// What a stub jumps to in front of a `syscall` instruction, as far as it uses no stack.
    pub before_syscall: Span,
    /// What a stub jumps to behind one.
    pub after_syscall: Span,
    /// Makes a system call with a [`Continuation`] on the stack.
    pub finish_syscall: Span,
    /// What a signal handler returns to if its context has a [`ResumeMap`].
    pub after_handler: u32,
}

const _: () = {
    assert!(size_of::<Slot>() == THUNK_SIZE && size_of::<Thread>() <= 4096);
    assert!(core::mem::offset_of!(Thread, tail) == 128);
    assert!(align_of::<Thread>() == 1 << SLAB_OFFSET_SHIFT && RING_SLABS == 1 << u8::BITS);
    assert!(
        core::mem::offset_of!(State, scratch)
            == core::mem::offset_of!(State, ringless) + size_of::<Thread>()
    );
    assert!(POOL.is_multiple_of(MAX_PAGE_SIZE) && POOL_SIZE <= 1 << WORDS_SHIFT);
};
