//! The registers that a perf event copies.

/// rbp, rsp and rip, by their numbers in the kernel's `perf_regs.h`.
pub(super) const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

/// Takes them in that order, and gives the program counter, the stack pointer and the frame pointer.
pub(super) fn by_role([frame_pointer, sp, pc]: [u64; 3]) -> [u64; 3] {
    [pc, sp, frame_pointer]
}
