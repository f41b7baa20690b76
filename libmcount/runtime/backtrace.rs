//! Keeps our frames out of the program's own backtraces.
//!
//! An unwinder walks through a thunk, but sees it as one more frame. `backtrace()`, Rust's panics
//! and most crash handlers all get their frames from `_Unwind_Backtrace`, so that is where they
//! are taken out.

use crate::arch::{EntryFrame, THUNK_FRAME_BIAS};
use crate::region;
use core::sync::atomic::Ordering::Relaxed;

type Context = *mut ();
type Callback = extern "C" fn(Context, *mut ()) -> i32;
type Backtrace = extern "C" fn(extern "C" fn(Context, &Walk) -> i32, &Walk) -> i32;
type GetIp = extern "C" fn(Context) -> u64;

const URC_NO_REASON: i32 = 0;

#[repr(C)]
struct Walk {
    callback: Callback,
    argument: *mut (),
    get_ip: GetIp,
}

/// The `_Unwind_GetIP` of the unwinder that was called, or 0.
fn get_ip(frame: &EntryFrame) -> u64 {
    let stubs = region::code_at(frame.stub_return);
    stubs.map_or(0, |stubs| stubs.get_ip.load(Relaxed))
}

/// libgcc takes a frame's address from the thunk below it, whose own is biased. The unwinder needs
/// the bias to tell the two apart, but personality routines such as LuaJIT's need the true address.
pub(crate) fn correct_frame_address(frame: &mut EntryFrame) {
    const UNWINDER_SIZE: u64 = 32 << 10;
    extern "C" fn corrected(context: Context, real: extern "C" fn(Context) -> u64) -> u64 {
        real(context) & !THUNK_FRAME_BIAS
    }
    let get_ip = get_ip(frame);
    if get_ip != 0 && frame.return_address.abs_diff(get_ip) > UNWINDER_SIZE {
        frame.set_second_argument(frame.direct_target);
        frame.direct_target = corrected as *const () as u64;
    }
}

/// For a function whose arguments are an array of return addresses and its length. A sanitizer's
/// reports, and the suppressions that they are matched against, must name the true callers.
pub(crate) fn correct_stored_stack(frame: &EntryFrame) {
    let [first, length] = frame.arguments();
    for index in 0..length as u32 as usize {
        let place = (first as *mut u64).wrapping_add(index);
        // SAFETY: the function is about to read the same words, and a walk has just written any
        // that is a thunk's.
        unsafe {
            if let Some(thunk) = region::thunk_at(place.read()) {
                place.write(region::slot(thunk).return_address.load(Relaxed));
            }
        }
    }
}

/// Sends the call to `walk`, with two more arguments.
pub(crate) fn divert(frame: &mut EntryFrame) {
    let get_ip = get_ip(frame);
    if get_ip != 0 {
        frame.set_third_and_fourth_argument(frame.direct_target, get_ip);
        frame.direct_target = walk as *const () as u64;
    }
}

extern "C" fn walk(callback: Callback, argument: *mut (), real: Backtrace, get_ip: GetIp) -> i32 {
    let walk = Walk {
        callback,
        argument,
        get_ip,
    };
    real(visit, &walk)
}

extern "C" fn visit(context: Context, walk: &Walk) -> i32 {
    if region::is_ours((walk.get_ip)(context)) {
        URC_NO_REASON
    } else {
        (walk.callback)(context, walk.argument)
    }
}
