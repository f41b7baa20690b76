//! Records arguments and results by following the plans that the tracer has written.
//!
//! The bytes are put together in the ring beyond its head, and committed at once. Waiting for the
//! tracer to look at the mappings writes records too, so an attempt that needs that is given up and
//! made again.

mod interpreter;
mod losses;
mod memory;
mod readers;
mod unmapping;

pub(crate) use interpreter::interpret;
pub(crate) use memory::try_load;
pub(crate) use unmapping::before_syscall;

use crate::layout::{kind, request};
use crate::plan::{self, Captures, Code, Op, spot};
use crate::region::state;
use crate::slow_path::EntryFrame;
use crate::{clock, ring};
use core::arch::asm;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

unsafe extern "C" {
    /// Runs [`interpret`] and commits what it wrote. Gives 0 if nothing was.
    safe fn attempt_plan(task: *mut Task) -> u64;
}

/// One event's capture.
#[repr(C)]
pub(crate) struct Task {
    /// By their [`spot`]s. Clearing them would take a `memset`, which the runtime lacks.
    registers: [MaybeUninit<u64>; spot::END as usize / 8],
    /// The address of the call's return address.
    stack: u64,
    first_op: *const Op,
    function: u32,
    kind: u32,
    /// The most bytes to write.
    budget: u64,
    /// Whether the tracer has looked at the program's memory for this event.
    has_asked: bool,
    /// Whether an attempt has been let wait for the tracer's copies, and how many more may.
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
    Look,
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

/// The arguments are where the hooks have them.
pub(crate) extern "C" fn capture(
    frame: *const EntryFrame,
    function: u32,
    rdi: u64,
    kind: u32,
    r8: u64,
    r9: u64,
) {
    let Some(first_op) = plan_of(function, kind).filter(|_| !ring::is_muted()) else {
        return;
    };
    // SAFETY: both hooks have filled these fields. The tracer ends every plan with an `End`, so a
    // `Begin` has an op after it.
    let (stack, [rsi, rdx, rcx, rax], begin, second) = unsafe {
        let stack = match kind {
            kind::RESULT => &raw const (*frame).stub_return,
            _ => &raw const (*frame).return_address,
        };
        let saved = [(*frame).rsi, (*frame).rdx, (*frame).rcx, (*frame).rax];
        (stack as u64, saved, &*first_op, &*first_op.add(1))
    };
    let mut task = Task {
        registers: [MaybeUninit::uninit(); _],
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
    let kept = if kind == kind::RESULT { task.kept() } else { 0 };
    task.set(0, [rdi, rsi, rdx, rcx, r8, r9, rax, kept]);
    task.save_vectors();
    task.set(spot::X87, [0; 4]);
    if begin.size != 0 {
        task.save_x87();
    }
    if second.code == Code::Keep {
        task.keep(task.register(second.at).unwrap_or(0));
    }
    unmapping::settle(stack);
    while ring::make_room(task.budget) {
        // Not within the attempt: the tracer could not end that in the vDSO.
        let since = (task.waits_left != 0).then(clock::now);
        if attempt_plan(&mut task) != 0 {
            if let Some(since) = since {
                let waited = clock::now().saturating_sub(since);
                ring::record((request::MEMORY as u32) << 4 | kind::STALL, waited);
            }
            return;
        }
        task.waits_left = task.waits_left.saturating_sub(1);
        match core::mem::replace(&mut task.need, Need::Nothing) {
            Need::Look => {
                task.has_asked = true;
                ring::ask(request::MEMORY);
            }
            Need::Copies => (task.has_waited, task.waits_left) = (true, MOST_WAITS),
            Need::Nothing => {}
        }
    }
}

impl Task {
    fn set<const N: usize>(&mut self, spot: u32, words: [u64; N]) {
        for (register, word) in self.registers.iter_mut().skip(spot as usize / 8).zip(words) {
            register.write(word);
        }
    }

    /// The word that holds a spot.
    fn register(&self, spot: u32) -> Option<u64> {
        // SAFETY: `capture` fills them all before it follows the plan.
        Some(unsafe { self.registers.get(spot as usize / 8)?.assume_init() })
    }

    fn save_vectors(&mut self) {
        let first = &raw mut self.registers[spot::XMM as usize / 8];
        // SAFETY: there is room for all eight, and they are only read.
        unsafe {
            asm!(
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movups [{0}+16*\\n], xmm\\n",
                ".endr",
                in(reg) first,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Any other way to read the x87's registers changes its state.
    #[inline(never)]
    fn save_x87(&mut self) {
        #[repr(align(16))]
        struct Area {
            _bytes: [u8; 512],
        }
        /// A number that the x87 itself would reject.
        const EMPTY: [u64; 2] = [0, 1];
        let mut area = MaybeUninit::<Area>::uninit();
        let start = area.as_mut_ptr().cast::<u64>();
        // SAFETY: the area has the size and the alignment that the instruction needs. It fills the
        // first word with the status and the tags, and those from the fifth with the registers.
        let (state, numbers) = unsafe {
            asm!("fxsave [{}]", in(reg) start, options(nostack, preserves_flags));
            (start.read(), start.add(4).cast::<[[u64; 2]; 2]>().read())
        };
        let (top, in_use) = (state >> 27 & 7, state >> 32);
        for (index, number) in (0..2).zip(numbers) {
            let is_there = in_use >> ((top + index) & 7) & 1 != 0;
            self.set(
                spot::X87 + 16 * index as u32,
                if is_there { number } else { EMPTY },
            );
        }
    }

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
