//! Finds the kernel's `clock_gettime` in a traced process.

use std::io;
use std::ops::Range;

/// Every 64-bit process has the same vDSO, so the function is as far into it as into ours.
pub(super) fn clock_gettime(theirs: Option<Range<u64>>) -> io::Result<u64> {
    // SAFETY: the names are C strings, and a library that is already loaded runs no code.
    let (function, base) = unsafe {
        let vdso = libc::dlopen(
            c"linux-vdso.so.1".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        );
        let function = libc::dlsym(vdso, c"__vdso_clock_gettime".as_ptr());
        (function as u64, libc::getauxval(libc::AT_SYSINFO_EHDR))
    };
    match theirs {
        Some(theirs) if function != 0 => Ok(theirs.start + (function - base)),
        _ => Err(io::Error::other(
            "the kernel gives it no vDSO to read the clock from; use --clock tsc",
        )),
    }
}
