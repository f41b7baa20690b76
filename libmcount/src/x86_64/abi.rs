//! The sizes and offsets in the contract that depend on the processor. Both sides compile this file.

/// The largest size that the system's pages can have.
pub(crate) const MAX_PAGE_SIZE: usize = 4096;

/// An array of none of these aligns a struct to a page.
#[repr(align(4096))]
pub(crate) struct PageAligned;

/// Size of a thunk, and of its slot.
pub const THUNK_SIZE: usize = 16;
/// How far into a thunk its function returns.
pub const THUNK_RETURN: u32 = 4;

/// Length of the `jmp` that ends a stub's call of the hook. The function's moved code follows it.
pub const DISPATCH_SIZE: u64 = 4;
/// How far below the stack pointer that `jmp` finds its target.
pub const DISPATCH_DEPTH: u64 = 56;

/// Offset of the instruction pointer in a `ucontext_t`.
pub const CONTEXT_PC: usize = 168;
/// Offset of the eight words there that the kernel reserves, and neither writes nor reads.
pub const CONTEXT_RESUME_MAP: usize = 232;

/// Where a plan finds the registers and the stack, as offsets in an imaginary object.
pub mod spot {
    /// rdi, rsi, rdx, rcx, r8 and r9.
    pub const ARGUMENTS: [u32; 6] = [0, 8, RDX, 24, 32, 40];
    /// rax and rdx.
    pub const RESULTS: [u32; 2] = [RAX, RDX];
    /// The third argument, and the second word of a result.
    pub const RDX: u32 = 16;
    /// The first word of a result.
    pub const RAX: u32 = 48;
    /// At a return, the word that the entry's plan kept, or 0 if it was lost.
    pub const KEPT: u32 = 56;
    /// xmm0 to xmm7, 16 bytes each.
    pub const XMM: u32 = 64;
    /// The vector registers that carry arguments, 16 bytes each.
    pub const VECTORS: core::ops::Range<u32> = XMM..X87;
    /// st0 and st1, 16 bytes each.
    pub const X87: u32 = XMM + 8 * 16;
    /// The end of the registers.
    pub const END: u32 = X87 + 2 * 16;
    /// The stack above the return address.
    pub const STACK: u32 = 1 << 30;
}
