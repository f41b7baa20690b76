//! The vDSO, which is the kernel's own library in each process.

use crate::arch::VDSO_CLOCK_GETTIME;
use crate::memory::Memory;
use crate::memory::maps::Maps;
use crate::tid::Tid;
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::Write;

/// A file with a copy of our own vDSO, which is that of every 64-bit process.
pub fn as_file() -> Option<File> {
    let (maps, memory) = (
        Maps::read(Tid::ours()).ok()?,
        Memory::open(Tid::ours()).ok()?,
    );
    let bytes = memory.read_range(&maps.named("[vdso]")?.range).ok()?;
    let mut file = File::from(memfd_create(c"vdso", MFdFlags::MFD_CLOEXEC).ok()?);
    file.write_all(&bytes).ok()?;
    Some(file)
}

/// The end of a process's vDSO. It ends in padding or section headers, which nothing runs.
pub fn end(maps: &Maps) -> Option<u64> {
    Some(maps.named("[vdso]")?.range.end)
}

/// Where a process has the kernel's `clock_gettime`.
pub fn clock_gettime(maps: &Maps) -> Option<u64> {
    // SAFETY: the names are C strings, and a library that is already loaded runs no code.
    let (function, base) = unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let vdso = libc::dlopen(c"linux-vdso.so.1".as_ptr(), flags);
        let function = libc::dlsym(vdso, VDSO_CLOCK_GETTIME.as_ptr());
        (function as u64, libc::getauxval(libc::AT_SYSINFO_EHDR))
    };
    // Every 64-bit process has the same vDSO, so the function is as far into it as into ours.
    let theirs = maps.named("[vdso]").filter(|_| function != 0)?;
    Some(theirs.range.start + (function - base))
}
