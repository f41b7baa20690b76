//! The unwinder for this processor, and the registers that it works on.

use framehop::x86_64::UnwindRegsX86_64;
pub(crate) use framehop::x86_64::{CacheX86_64 as UnwindCache, UnwinderX86_64 as Unwinder};

/// The registers of one frame.
#[derive(Clone, Copy)]
pub struct UnwindRegisters(pub(crate) UnwindRegsX86_64);

impl UnwindRegisters {
    /// Takes the program counter, the stack pointer and the frame pointer.
    pub fn new([pc, sp, frame_pointer]: [u64; 3]) -> Self {
        Self(UnwindRegsX86_64::new(pc, sp, frame_pointer))
    }

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.0.sp()
    }

    /// The frame pointer.
    pub fn frame_pointer(&self) -> u64 {
        self.0.bp()
    }
}
