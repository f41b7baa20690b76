//! Single instructions that Rust has no words for, and the routines of the assembly files.

use core::arch::asm;

unsafe extern "C" {
    /// Appends a record to the thread's ring, unless that is full or needs another slab.
    pub(crate) safe fn try_append(low: u64, high: u64) -> bool;
    /// Claims one more slab, unless there are enough for `bytes`. Gives false if none is free.
    pub(crate) safe fn claim_slab(bytes: u64) -> bool;
    /// The length is in the register where the kernel wants it, so that a restart finds it there.
    #[link_name = "nap"]
    safe fn nap_for(_: u64, _: u64, length: &[u64; 2]);
}

/// What a thunk's unwind rules add to its frame address.
pub(crate) const THUNK_FRAME_BIAS: u64 = 4;
/// From the address of a call's return address to its arguments on the stack.
pub(crate) const STACK_ARGUMENTS: u64 = 8;

/// A function, since on other processors the system chooses it.
pub(crate) const fn page_size() -> u64 {
    4096
}

/// Sleeps, if the tracer has allowed that.
pub(crate) fn nap(nanoseconds: u64) {
    nap_for(0, 0, &[0, nanoseconds]);
}

/// Reads a field of the thread's block. A signal handler may move a fiber to another thread at
/// any moment, so no pointer to the block is ever kept.
#[inline(always)]
pub(crate) fn load(field: usize) -> u64 {
    let value;
    // SAFETY: GS points at a `Thread` before the thread's first instruction, and for ever. Every
    // caller gives the offset of one of its words.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) value, in(reg) field, options(nostack)) };
    value
}

/// Reads an element of the array of `u32` that is at `FIELD` in the thread's block.
#[inline(always)]
pub(crate) fn load_element<const FIELD: usize>(index: usize) -> u64 {
    let value;
    // SAFETY: as in `load`. The caller keeps the index within the array.
    unsafe {
        asm!("mov {:e}, gs:[4*{}+{}]", lateout(reg) value, in(reg) index, const FIELD, options(nostack));
    }
    value
}

/// Writes a field of the thread's block, or a word in one of the slabs that follow it.
#[inline(always)]
pub(crate) fn store(offset: usize, value: u64) {
    // SAFETY: as in `load`.
    unsafe { asm!("mov gs:[{}], {}", in(reg) offset, in(reg) value, options(nostack)) };
}

/// The processor's counter of time.
pub(crate) fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}

#[inline(always)]
pub(crate) fn stack_pointer() -> u64 {
    let stack;
    // SAFETY: this only copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) stack, options(nomem, nostack)) };
    stack
}

/// Rust would take the address from a GOT, which needs relocation.
macro_rules! address_of {
    ($symbol:literal) => {{
        let address;
        // SAFETY: this only computes an address.
        unsafe {
            asm!(concat!("lea {}, [rip+", $symbol, "]"), out(reg) address, options(pure, nomem, nostack, preserves_flags));
        }
        address
    }};
}

pub(crate) fn image_start() -> usize {
    address_of!("__ehdr_start")
}

/// The return address of a signal handler that leads to `signal_return`.
pub(crate) fn after_handler() -> u64 {
    address_of!("after_handler")
}
