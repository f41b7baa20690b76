//! The hooks' fast paths, in `hooks.s`, and the offsets that they use.

use crate::layout::{self, Continuation, Slot, Thread, kind};
use crate::slow_path::{self, EntryFrame};
use crate::{capture, disguise, plan, syscalls};
use core::mem::offset_of;

/// How many bytes beyond the head the hooks ask for the ring's memory. It is far less than a slab, so
/// that what it takes of the next slab is seldom where another thread writes.
pub(crate) const PREFETCH_AHEAD: usize = 1024;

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

core::arch::global_asm!(
    include_str!("hooks.s"),
    include_str!("gate.s"),
    include_str!("capture/hooks.s"),
    include_str!("syscalls.s"),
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
    PREFETCH_AHEAD = const PREFETCH_AHEAD,
    GATE = const layout::STATE + offset_of!(layout::State, gate),
    GATE_LOW = const offset_of!(Thread, gate.low),
    GATE_TOP = const offset_of!(Thread, gate.top),
    GATE_PASSED = const offset_of!(Thread, gate.passed),
    GATE_FRAMES = const offset_of!(Thread, gate.frames),
    ROOM_SEALED = const layout::room::SEALED,
    ROOM_CLOSED = const layout::room::CLOSED,
    ROOM_OPEN = const layout::room::OPEN,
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
    TURNS_TO_GIVE_UP = const offset_of!(Thread, turns_to_give_up),
    SLOW_PATH_DEPTH = const SLOW_PATH_DEPTH,
    SYSCALL_END = const offset_of!(Thread, syscall.end),
    SYSCALL_NUMBER = const offset_of!(Thread, syscall.number),
    SYSCALL_ARGUMENTS = const offset_of!(Thread, syscall.arguments),
    SYSCALL_IS_NEW = const offset_of!(Thread, syscall.is_new),
    SYSCALL_IS_IN_DOUBT = const offset_of!(Thread, syscall.is_in_doubt),
    SYSCALL_TURNS = const offset_of!(Thread, syscall.turns),
    SLOW_0 = const syscalls::slow_calls(0),
    SLOW_1 = const syscalls::slow_calls(64),
    SLOW_2 = const syscalls::slow_calls(128),
    SLOW_3 = const syscalls::slow_calls(192),
    SLOW_4 = const syscalls::slow_calls(256),
    SLOW_5 = const syscalls::slow_calls(320),
    SLOW_6 = const syscalls::slow_calls(384),
    SLOW_7 = const syscalls::slow_calls(448),
    CONTINUATION_SIZE = const size_of::<Continuation>(),
    CONTINUATION_RETURN = const offset_of!(Continuation, return_address),
    CONTINUATION_REPORT = const offset_of!(Continuation, report),
    DISGUISE = const layout::CONTEXT_DISGUISE,
    announce = sym syscalls::announce,
    resume_in_copy = sym disguise::resume_in_copy,
    capture = sym capture::capture,
    interpret = sym capture::interpret,
    slow_enter = sym slow_path::enter,
    slow_exit = sym slow_path::exit,
);
