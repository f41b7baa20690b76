//! Takes memory away from the plans before the program does. `readable` has the protocol.
//!
//! A thread's `unmapped` is the range of its latest such call, and `unmapper` is the stack pointer
//! of that call's hook.

use super::captures;
use super::lost_pages::{EVERYTHING, hull, lost_pages};
use super::readers::wait_for_readers;
use crate::arch::{load, page_size, stack_pointer, store};
use crate::layout::Thread;
use crate::plan::{Captures, FAULT_SIGNALS, block};
use crate::readable::{Access, INTERRUPTED, MAX_UNMAPPED, page_range, pages_of};
use crate::syscalls::RT_SIGACTION;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

const UNMAPPED: usize = offset_of!(Thread, unmapped);
const UNMAPPER: usize = offset_of!(Thread, unmapper);

/// For each system call that `concerns_plans` lists.
pub(crate) fn before_syscall(number: u32, arguments: [u64; 6]) {
    let Some(captures) = captures() else {
        return;
    };
    let (access, stack) = (&captures.access, stack_pointer());
    forget_finished(stack);
    if number == RT_SIGACTION {
        return note_action(captures, arguments, stack);
    }
    // A page that the tracer did not find may be mapped now, and must not stay refused.
    if access.has_refusals.load(Relaxed) != 0 {
        access.has_refusals.store(0, Relaxed);
        (access.refusals.iter()).for_each(|count| count.store(0, Relaxed));
    }
    let (pages, hazard) = lost_pages(number, arguments);
    if hazard != 0 {
        captures.hazards.fetch_or(hazard, SeqCst);
    }
    if !pages.is_empty() && pages.start < (1 << block::KIND_SHIFT) / page_size() {
        tell_tracer(number, pages.clone(), stack);
        note(access, pages.clone());
        wait_for_readers(access, pages);
    }
}

/// Forgets the range of the thread's latest unmapping. That call is over, unless this is the handler
/// of a signal that came just before it.
#[inline(always)]
pub(super) fn forget_finished(stack: u64) {
    /// A place that is further up may be on a stack for signals.
    const SAME_STACK: u64 = 1 << 20;
    if load(UNMAPPED) == 0 {
        return;
    }
    let hook = load(UNMAPPER);
    if hook & INTERRUPTED == 0 || stack.wrapping_sub(hook & !INTERRUPTED) < SAME_STACK {
        store(UNMAPPED, 0);
    }
}

/// Puts the range in the thread's block. A signal handler may do the same at any instruction.
fn tell_tracer(number: u32, pages: Range<u64>, stack: u64) {
    // The tracer takes another number for the end of the call, but it may be a handler's.
    let hook = || match load(offset_of!(Thread, syscall.number)) as u32 == number {
        true => stack,
        false => stack | INTERRUPTED,
    };
    loop {
        forget_finished(stack);
        let outer = load(UNMAPPED);
        if outer != 0 && load(UNMAPPER) & INTERRUPTED != 0 {
            return store(UNMAPPED, page_range(hull(pages_of(outer), pages)));
        }
        store(UNMAPPER, hook());
        store(UNMAPPED, page_range(pages.clone()));
        // With a handler's stack pointer left there, the next handler would forget this range.
        let stored = load(UNMAPPER);
        if stored == hook() || stored == stack | INTERRUPTED {
            return;
        }
    }
}

fn note(access: &Access, mut pages: Range<u64>) {
    loop {
        let number = access.unmapped_count.fetch_add(1, SeqCst);
        access.unmapped[number as usize % MAX_UNMAPPED].store(page_range(pages), SeqCst);
        if access.unmapped_count.load(SeqCst).wrapping_sub(number) <= MAX_UNMAPPED as u64 {
            return;
        }
        // The thread was held up for a whole lap, and has written over a newer note.
        pages = EVERYTHING;
    }
}

/// Keeps what the tracer needs to put back a handler that the kernel has reset.
fn note_action(captures: &Captures, [signal, action, ..]: [u64; 6], stack: u64) {
    /// C libraries pass a copy in their own frame. Any other pointer may be bad.
    const NEAR: u64 = 2048;
    let mut actions = FAULT_SIGNALS.iter().zip(&captures.actions);
    let noted = actions.find(|(fault, _)| **fault == signal as i32 && action != 0);
    let Some((_, [handler, flags])) = noted else {
        return;
    };
    let words = match action.wrapping_sub(stack) {
        // SAFETY: the address is in the frames of the callers.
        ..NEAR => unsafe { (action as *const [u64; 2]).read_unaligned() },
        _ => [0; 2],
    };
    handler.store(words[0], Relaxed);
    flags.store(words[1], Relaxed);
}
