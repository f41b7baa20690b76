//! Assembles the `.s` files as one, and gives them their offsets.

use super::{EntryFrame, registers};
use crate::layout::{self, Continuation, Header, Slot, Thread, kind};
use crate::syscalls::{concerns_plans, is_announced};
use crate::{capture, plan, signal_return, slow_path, syscall_hook};
use core::mem::offset_of;

/// How many bytes beyond the head the hooks ask for the ring's memory. It is far less than a slab, so
/// that what it takes of the next slab is seldom where another thread writes.
const PREFETCH_AHEAD: usize = 1024;

/// How many bytes of stack the entry hook's slow path takes at most.
const SLOW_PATH_DEPTH: usize = 512;

/// The offset of a field of the frame from the entry hook's stack pointer.
macro_rules! frame {
    ($field:ident) => {
        offset_of!(EntryFrame, $field) as isize - offset_of!(EntryFrame, stub_return) as isize
    };
}

const _: () = {
    // What the stubs assume. Their stack pointer is 8 above the hook's, or 16 after `ret 8`.
    assert!(frame!(cookie) == 8 - 16);
    assert!(frame!(direct_target) == 8 - layout::DISPATCH_DEPTH as isize);
    assert!(frame!(thunk_target) == 16 - layout::DISPATCH_DEPTH as isize);
    // What the hooks with values assume.
    assert!(plan::SHORT_BITS + layout::WORDS_SHIFT == 32 && kind::ENTER == 0 && kind::TAIL == 1);
};

/// One bit for each of the 64 numbers from `first` on whose calls take the slow path.
const fn slow_calls(first: u32) -> i64 {
    let (mut mask, mut bit) = (0, 0);
    while bit < 64 {
        if is_announced(first + bit) || concerns_plans(first + bit) {
            mask |= 1 << bit;
        }
        bit += 1;
    }
    mask
}

core::arch::global_asm!(
    include_str!("hooks.s"),
    include_str!("filter.s"),
    include_str!("capture.s"),
    include_str!("syscalls.s"),
    include_str!("slabs.s"),
    include_str!("nap.s"),
    include_str!("remote_call.s"),
    DIRECTORY = const layout::DIRECTORY,
    POOL = const layout::POOL,
    POOL_SIZE = const layout::POOL_SIZE,
    BUCKETS = const layout::BUCKETS - layout::POOL,
    BUCKET_MASK = const layout::BUCKET_COUNT - 1,
    SLOT_RETURN = const layout::SLOTS - layout::POOL + offset_of!(Slot, return_address),
    SLOT_COOKIE = const layout::SLOTS - layout::POOL + offset_of!(Slot, cookie),
    SLOT_NEXT = const layout::SLOTS - layout::POOL + offset_of!(Slot, next),
    THUNK_SIZE = const layout::THUNK_SIZE,
    DISPATCH_SIZE = const layout::DISPATCH_SIZE,
    HEAD = const offset_of!(Thread, head),
    LIMIT = const offset_of!(Thread, limit),
    MASK = const offset_of!(Thread, mask),
    SLAB = const offset_of!(Thread, slab),
    TAIL = const offset_of!(Thread, tail),
    LIMIT_MASK = const offset_of!(Thread, limit_mask),
    SLABS = const offset_of!(Thread, slabs),
    SLAB_SHIFT = const offset_of!(Thread, slab_shift),
    CLAIMED = const offset_of!(Thread, claimed),
    CLAIMS = const offset_of!(Thread, claims),
    RING_SIZE = const offset_of!(Thread, ring_size),
    FIRST_FREE = const offset_of!(Thread, first_free),
    FIRST_SLAB = const offset_of!(Thread, first_slab),
    NUMBER = const offset_of!(Thread, number),
    HEADER = const offset_of!(Thread, header),
    OPEN_SLABS = const offset_of!(Header, open_slabs),
    OFFSET_SHIFT = const layout::SLAB_OFFSET_SHIFT,
    PREFETCH_AHEAD = const PREFETCH_AHEAD,
    FILTER_DEPTH = const layout::STATE + offset_of!(layout::State, filter_depth),
    FILTER_LOW = const offset_of!(Thread, filter.low),
    FILTER_TOP = const offset_of!(Thread, filter.top),
    FILTER_PASSED = const offset_of!(Thread, filter.passed),
    FILTER_FRAMES = const offset_of!(Thread, filter.frames),
    DEPTH_SEALED = const layout::depth_left::SEALED,
    DEPTH_ZERO = const layout::depth_left::ZERO,
    DEPTH_UNLIMITED = const layout::depth_left::UNLIMITED,
    MODE_SEALS = const layout::Mode::Seals as u32,
    FUNCTION_BITS = const layout::FUNCTION_BITS,
    THUNK_RETURN = const layout::THUNK_RETURN,
    RECORD_SIZE = const layout::RECORD_SIZE,
    KIND_ENTER = const kind::ENTER,
    KIND_TAIL = const kind::TAIL,
    RSI = const frame!(rsi),
    RDX = const frame!(rdx),
    RCX = const frame!(rcx),
    RAX = const frame!(rax),
    COOKIE = const frame!(cookie),
    FLAGS = const frame!(flags),
    DIRECT_TARGET = const frame!(direct_target),
    THUNK_TARGET = const frame!(thunk_target),
    RETURN_ADDRESS = const frame!(return_address),
    CAPTURES = const layout::STATE + offset_of!(layout::State, captures),
    ORDERS_THREADS = const layout::STATE + offset_of!(layout::State, orders_threads),
    INDEX = const plan::INDEX,
    WORDS_SHIFT = const layout::WORDS_SHIFT,
    FUNCTION_MASK = const layout::FUNCTION_MASK,
    ATTEMPT = const offset_of!(Thread, attempt),
    KIND_ARGUMENTS = const kind::ARGUMENTS,
    KIND_RESULT = const kind::RESULT,
    MUTED = const offset_of!(Thread, muted),
    LIFELINE = const layout::STATE + offset_of!(layout::State, lifeline),
    EINTR = const 4,
    IS_NAPPING = const offset_of!(Thread, is_napping),
    TURNS_TO_NAP = const offset_of!(Thread, turns_to_nap),
    TURNS_TO_GIVE_UP = const offset_of!(Thread, turns_to_give_up),
    SLOW_PATH_DEPTH = const SLOW_PATH_DEPTH,
    SYSCALL_END = const offset_of!(Thread, syscall.end),
    SYSCALL_NUMBER = const offset_of!(Thread, syscall.number),
    SYSCALL_ARGUMENTS = const offset_of!(Thread, syscall.arguments),
    SYSCALL_IS_NEW = const offset_of!(Thread, syscall.is_new),
    SYSCALL_IS_IN_DOUBT = const offset_of!(Thread, syscall.is_in_doubt),
    SYSCALL_TURNS = const offset_of!(Thread, syscall.turns),
    SLOW_0 = const slow_calls(0),
    SLOW_1 = const slow_calls(64),
    SLOW_2 = const slow_calls(128),
    SLOW_3 = const slow_calls(192),
    SLOW_4 = const slow_calls(256),
    SLOW_5 = const slow_calls(320),
    SLOW_6 = const slow_calls(384),
    SLOW_7 = const slow_calls(448),
    CONTINUATION_SIZE = const size_of::<Continuation>(),
    CONTINUATION_RETURN = const offset_of!(Continuation, return_address),
    CONTINUATION_REPORT = const offset_of!(Continuation, report),
    RESUME_MAP = const layout::CONTEXT_RESUME_MAP,
    announce = sym syscall_hook::announce,
    resume_in_copy = sym signal_return::resume_in_copy,
    capture = sym registers::capture,
    interpret = sym capture::interpret,
    slow_enter = sym slow_path::enter,
    slow_exit = sym slow_path::exit,
);
