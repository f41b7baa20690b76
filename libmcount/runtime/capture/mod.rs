//! Records arguments and results by following the plans that the tracer has written.
//!
//! The bytes are put together in the ring beyond its head, and committed at once. Waiting for the
//! tracer to look at the mappings writes records too, so an attempt that needs that is given up and
//! made again.

mod interpreter;
mod lost_pages;
mod memory;
mod readers;
mod unmapping;

pub(crate) use interpreter::interpret;
pub(crate) use memory::try_load;
pub(crate) use unmapping::before_syscall;

use crate::arch::Registers;
use crate::layout::{kind, request};
use crate::plan::{self, Captures, Code, Op};
use crate::region::state;
use crate::{clock, ring};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

unsafe extern "C" {
    /// Runs [`interpret`] and commits what it wrote. Gives 0 if nothing was.
    safe fn attempt_plan(event: *mut Event) -> u64;
}

/// A call or a return whose values are being captured.
#[repr(C)]
pub(crate) struct Event {
    registers: Registers,
    /// The address of the call's return address.
    stack: u64,
    first_op: *const Op,
    function: u32,
    kind: u32,
    /// The most bytes to write.
    budget: u64,
    /// Whether the tracer has looked at the program's memory for this event.
    has_asked: bool,
    /// Whether an attempt has been allowed to wait for the tracer's copies, and how many more may.
    has_waited: bool,
    waits_left: u8,
    /// What the last attempt stopped for.
    need: Need,
}

/// What an attempt stops for.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Need {
    /// A signal has ended it, or the ring had no room.
    Nothing,
    /// The tracer must look at the program's mappings first.
    Mappings,
    /// The tracer must read some of the memory, and that wait must be timed.
    Copies,
}

/// Signals may come faster than the tracer answers, and the thread must still get on.
const MOST_WAITS: u8 = 32;

fn captures() -> Option<&'static Captures> {
    // SAFETY: the tracer stores 0 or the address of that mapping, which is never unmapped.
    unsafe { (state().captures.load(Relaxed) as *const Captures).as_ref() }
}

fn plan_of(function: u32, kind: u32) -> Option<*const Op> {
    let start = core::ptr::from_ref(captures()?) as usize;
    let place = 2 * function as usize + usize::from(kind == kind::RESULT);
    if place >= 2 * plan::MAX_FUNCTIONS {
        return None;
    }
    // SAFETY: the place is aligned and inside the index.
    let entry = unsafe { &*((start + plan::INDEX + 4 * place) as *const AtomicU32) };
    let index = (entry.load(Relaxed) >> plan::SHORT_BITS) as usize;
    (index != 0).then_some((start + plan::OPS + index * size_of::<Op>()) as *const Op)
}

/// How far to go from a pair of thunks to the one for this function, and the size of the pair.
pub(crate) fn thunk_choice(function: u32) -> (u32, u64) {
    use crate::layout::THUNK_SIZE;
    let has_result = plan_of(function, kind::RESULT).is_some();
    let count = 1 + state().pairs_thunks.load(Relaxed);
    let offset = if has_result && count > 1 {
        THUNK_SIZE
    } else {
        0
    };
    (offset as u32, count * THUNK_SIZE as u64)
}

/// Records the arguments or the result of the call whose return address is at `stack`.
///
/// `save` fills the registers, given the kept word and whether the plan needs the costly ones.
#[inline(always)]
pub(crate) fn record(
    function: u32,
    kind: u32,
    stack: u64,
    save: impl FnOnce(&mut Registers, u64, bool),
) {
    let Some(first_op) = plan_of(function, kind).filter(|_| !ring::is_muted()) else {
        return;
    };
    // SAFETY: the tracer ends every plan with an `End`, so a `Begin` has an op after it.
    let (begin, second) = unsafe { (&*first_op, &*first_op.add(1)) };
    let mut event = Event {
        registers: Registers::UNSAVED,
        stack,
        first_op,
        function,
        kind,
        budget: u64::from(begin.other).min(ring::size() / 4),
        has_asked: false,
        has_waited: false,
        waits_left: 0,
        need: Need::Nothing,
    };
    let kept = if kind == kind::RESULT {
        event.kept()
    } else {
        0
    };
    save(&mut event.registers, kept, begin.size != 0);
    if second.code == Code::Keep {
        event.keep(event.registers.word(second.at).unwrap_or(0));
    }
    unmapping::forget_finished(stack);
    while ring::make_room(event.budget) {
        // Not within the attempt: the tracer could not end that in the vDSO.
        let since = (event.waits_left != 0).then(clock::now);
        if attempt_plan(&mut event) != 0 {
            if let Some(since) = since {
                let waited = clock::now().saturating_sub(since);
                ring::record((request::MEMORY as u32) << 4 | kind::STALL, waited);
            }
            return;
        }
        event.waits_left = event.waits_left.saturating_sub(1);
        match core::mem::replace(&mut event.need, Need::Nothing) {
            Need::Mappings => {
                event.has_asked = true;
                ring::ask(request::MEMORY);
            }
            Need::Copies => (event.has_waited, event.waits_left) = (true, MOST_WAITS),
            Need::Nothing => {}
        }
    }
}

impl Event {
    /// There is no shadow stack, so a call's pointer to its result is kept in a table that others
    /// may overwrite. The check word tells whether they have.
    fn kept_place(&self) -> Option<&'static [AtomicU64; 2]> {
        let table = &captures()?.kept;
        let hash = (self.stack >> 4).wrapping_add((self.stack >> 20).wrapping_mul(0x9e37));
        table.get(hash as usize % table.len())
    }

    fn check(&self, pointer: u64) -> u64 {
        let call = self.stack ^ u64::from(self.function).rotate_right(16);
        call ^ pointer.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn keep(&self, pointer: u64) {
        if let Some([kept, check]) = self.kept_place() {
            kept.store(pointer, Relaxed);
            check.store(self.check(pointer), Relaxed);
        }
    }

    fn kept(&self) -> u64 {
        let Some([kept, check]) = self.kept_place() else {
            return 0;
        };
        let pointer = kept.load(Relaxed);
        if check.load(Relaxed) == self.check(pointer) {
            pointer
        } else {
            0
        }
    }
}
