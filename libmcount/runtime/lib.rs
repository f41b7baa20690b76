//! The code that runs inside the traced program.
//!
//! It has no libc, no allocator, no lock and no writable data of its own, and needs no relocation.
//! It changes no floating-point register, and gives back every general one. It makes no system
//! call, because a seccomp filter could answer with death: it waits by spinning. The exception is
//! the nap of a thread that keeps the tracer from running, if the tracer has allowed that.
//!
//! Any instruction may be interrupted by a signal handler that runs hooks itself, or that never
//! returns. The tracer may vanish at any time. Neither may change what the program computes.
//!
//! The tracer owes it the region and the thread blocks that `layout` describes, and restarts the
//! spans that the directory lists.

#![no_std]

#[path = "../src/layout.rs"]
pub mod layout;
#[path = "../src/plan.rs"]
pub mod plan;
#[path = "../src/readable.rs"]
pub mod readable;
#[path = "../src/syscalls.rs"]
pub mod syscalls;

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod arch;
mod backtrace;
mod capture;
mod clock;
mod filter;
mod region;
mod ring;
mod signal_return;
mod slabs;
mod slow_path;
mod syscall_hook;
mod thunks;
mod untimed;
mod waiting;

/// Nothing here can panic. If something could, the link would fail on the missing symbol.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn the_runtime_must_not_be_able_to_panic() -> !;
    }
    the_runtime_must_not_be_able_to_panic()
}
