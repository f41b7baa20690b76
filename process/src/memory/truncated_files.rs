//! Survives a mapped file's being cut short, as by `cp` over a plugin that the program has loaded.

use super::mapping::page_size;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// From here on, what is missing of a mapped file reads as zeroes, which every reader of ELF takes
/// for damage.
pub fn read_truncated_files_as_zeroes() {
    // The first call takes a lock, which the handler must not.
    page_size();
    let handler = SigHandler::SigAction(on_bus_error);
    let action = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler makes only system calls. It fails only for signals that can't be caught.
    let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
}

extern "C" fn on_bus_error(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the kernel gives a whole `siginfo_t`. The page that is replaced has no contents left.
    unsafe {
        let size = page_size() as usize;
        let page = (*info).si_addr().map_addr(|address| address & !(size - 1));
        if (*info).si_code != libc::BUS_ADRERR
            || libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
        {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
