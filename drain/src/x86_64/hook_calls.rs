//! Runs the runtime's hooks in our own process, to measure them.

use fntrace_libmcount::layout;
use nix::errno::Errno;
use std::arch::asm;
use std::io;

/// Tells the hooks on the calling thread where its state is.
pub(crate) fn set_thread_block(block: *mut u8) -> io::Result<()> {
    const ARCH_SET_GS: libc::c_int = 0x1001;
    // SAFETY: neither Rust nor the C library has a use for GS.
    Errno::result(unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, block) })?;
    Ok(())
}

/// Calls a function that does nothing, with or without a stub such as the patcher makes.
///
/// # Safety
/// `hook` must be an entry hook of a runtime that is set up for this thread.
#[inline(always)]
pub(crate) unsafe fn call_empty_function<const IS_HOOKED: u8>(
    calls: u32,
    hook: *mut u8,
    cookie: u32,
) {
    // SAFETY: the hooks change no register, and no memory but the runtime's and that below the stack pointer.
    unsafe {
        asm!(
            "2: call 3f",
            "dec {left:e}",
            "jnz 2b",
            "jmp 6f",
            ".balign 16",
            "3:",
            ".if {is_hooked}",
            "jmp 5f",
            ".endif",
            "4: ret",
            ".balign 16",
            "5: mov [rsp-16], {cookie:e}",
            "call {hook}",
            "jmp qword ptr [rsp-{depth}]",
            "jmp 4b",
            "6:",
            left = inout(reg) calls => _,
            cookie = in(reg) cookie,
            hook = in(reg) hook,
            is_hooked = const IS_HOOKED,
            depth = const layout::DISPATCH_DEPTH,
        );
    }
}
