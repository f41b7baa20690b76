//! Keeps our frames out of the program's own backtraces.
//!
//! An unwinder walks through a thunk, but sees it as one more frame. `backtrace()`, Rust's panics
//! and most crash handlers all get their frames from `_Unwind_Backtrace`, so that is where they
//! are taken out.

use crate::region;
use crate::slow_path::EntryFrame;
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

/// Sends the call to `walk`, with two more arguments.
pub(crate) fn divert(frame: &mut EntryFrame) {
    let stubs = region::code_at(frame.stub_return);
    let get_ip = stubs.map_or(0, |stubs| stubs.get_ip.load(Relaxed));
    if get_ip != 0 {
        frame.rdx = frame.direct_target;
        frame.rcx = get_ip;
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
