//! All that the assembly hooks leave undone: first calls, full rings and every mode but `Timed`.

use crate::arch::EntryFrame;
use crate::layout::{DISPATCH_SIZE, FUNCTION_BITS, FUNCTION_MASK, Mode, kind, request};
use crate::thunks::{self, Thunk};
use crate::{backtrace, filter, region, ring, untimed};
use core::sync::atomic::Ordering::Relaxed;

/// Gives true to go through `thunk_target`, and false for `direct_target`.
pub(crate) extern "C" fn enter(frame: &mut EntryFrame) -> bool {
    frame.direct_target = frame.stub_return + DISPATCH_SIZE;
    let mode = frame.cookie >> FUNCTION_BITS;
    if mode == Mode::ModulesChanged as u32 {
        ring::ask(request::MODULES);
        false
    } else if mode == Mode::Backtrace as u32 {
        backtrace::divert(frame);
        false
    } else if mode == Mode::FrameAddress as u32 {
        backtrace::correct_frame_address(frame);
        false
    } else if mode == Mode::SanitizerStack as u32 {
        backtrace::correct_stored_stack(frame);
        false
    } else {
        enter_function(frame, mode)
    }
}

fn enter_function(frame: &mut EntryFrame, mode: u32) -> bool {
    let stack = &raw const frame.return_address as u64;
    let function = frame.cookie & FUNCTION_MASK;
    let replaced = region::thunk_at(frame.return_address);
    let (caller, kind) = match replaced {
        Some(thunk) => (region::slot(thunk).return_address.load(Relaxed), kind::TAIL),
        None => (frame.return_address, kind::ENTER),
    };
    let allows_thunk = mode <= Mode::Seals as u32
        || mode == Mode::CallerModule as u32 && region::shares_module_with_thunks(caller);
    if function == 0 && allows_thunk {
        return false;
    }

    let thunk = thunks::find_or_make(caller, function, allows_thunk);
    if let Some(Thunk { offset, timed }) = thunk
        && (!timed || untimed::is_watching())
    {
        untimed::before_call(frame, offset);
    }
    if let Some(Thunk {
        offset,
        timed: true,
    }) = thunk
    {
        ring::record(offset | kind, stack);
        untimed::after_timed(stack);
        frame.thunk_target = region::thunk_address(offset);
        filter::enter(mode, &mut frame.return_address, Some(frame.thunk_target));
        return true;
    }
    filter::enter(mode, &mut frame.return_address, None);
    if replaced.is_some() {
        // The call whose place this one takes will seem to have returned.
        filter::give_up();
        frame.return_address = caller;
        ring::record(kind::UNHOOK, stack);
    }
    match thunk {
        Some(Thunk { offset, .. }) => {
            ring::record(offset | kind, stack);
            untimed::add(stack, offset);
        }
        None if function != 0 => ring::record(function << 4 | kind::ENTER_NO_THUNK, stack),
        None => {}
    }
    false
}

/// `stack` is the address of the exit hook's return address, which points into the thunk.
pub(crate) extern "C" fn exit(stack: &u64) {
    if let Some(tag) = region::thunk_at(*stack) {
        let stack = core::ptr::from_ref(stack) as u64;
        ring::record(tag, stack);
        untimed::after_timed(stack);
    }
}
