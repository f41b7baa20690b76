//! The registers that the hooks save on the stack before they call into Rust.

/// The top of the stack in the entry hook, from low addresses to high.
#[repr(C)]
pub(crate) struct EntryFrame {
    pub(super) rsi: u64,
    /// The function's moved code, which the thunk calls. Without a thunk the stub jumps here.
    pub(crate) direct_target: u64,
    /// Where the stub jumps if the hook drops the return address.
    pub(crate) thunk_target: u64,
    pub(super) rdx: u64,
    pub(super) rcx: u64,
    pub(super) rax: u64,
    pub(crate) cookie: u32,
    pub(super) flags: u32,
    pub(crate) stub_return: u64,
    pub(crate) return_address: u64,
}

impl EntryFrame {
    /// The function's first two arguments.
    pub(crate) fn arguments(&self) -> [u64; 2] {
        [self.pushed(1), self.rsi]
    }

    pub(crate) fn set_second_argument(&mut self, value: u64) {
        self.rsi = value;
    }

    pub(crate) fn set_third_and_fourth_argument(&mut self, third: u64, fourth: u64) {
        (self.rdx, self.rcx) = (third, fourth);
    }

    pub(crate) fn frame_pointer(&self) -> u64 {
        self.pushed(6)
    }

    /// One of the six registers that the call into Rust has pushed just below the frame.
    fn pushed(&self, number: usize) -> u64 {
        let place = core::ptr::from_ref(self).expose_provenance() - 8 * number;
        // SAFETY: that word is on the stack, above the stack pointer.
        unsafe { core::ptr::with_exposed_provenance::<u64>(place).read() }
    }
}

/// The top of the stack in the hook before a `syscall`, from low addresses to high.
#[repr(C)]
pub(crate) struct SyscallFrame {
    rbp: u64,
    r11: u64,
    r10: u64,
    r9: u64,
    r8: u64,
    rdi: u64,
    saved: EntryFrame,
}

impl SyscallFrame {
    pub(crate) fn number(&self) -> u32 {
        self.saved.rax as u32
    }

    pub(crate) fn arguments(&self) -> [u64; 6] {
        let EntryFrame { rsi, rdx, .. } = self.saved;
        [self.rdi, rsi, rdx, self.r10, self.r8, self.r9]
    }
}
