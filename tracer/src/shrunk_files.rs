//! Survives a mapped file's being cut short, as by `cp` over a plugin that the program has loaded.

use crate::process::PAGE;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// From here on, what is missing of such a file reads as zeroes, which every reader of ELF takes
/// for damage.
pub(crate) fn read_as_zeroes() {
    let action = SigAction::new(
        SigHandler::SigAction(on_bus_error),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler makes only system calls. It fails only for signals that can't be caught.
    let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
}

extern "C" fn on_bus_error(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the kernel gives a whole `siginfo_t`. The page that is replaced has no contents left.
    unsafe {
        let page = (*info)
            .si_addr()
            .map_addr(|address| address & !(PAGE as usize - 1));
        if (*info).si_code != libc::BUS_ADRERR
            || libc::mmap(page, PAGE as usize, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
        {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
