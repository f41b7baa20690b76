//! The `ucontext_t` that the kernel saves on the stack for a signal handler.

use super::{Registers, USER_CODE_SEGMENT};

const fn register(index: i32) -> u64 {
    40 + 8 * index as u64
}

/// The offset of the interrupted code's frame pointer.
pub const FRAME_POINTER: u64 = register(libc::REG_RBP);
/// The offset of its stack pointer.
pub const SP: u64 = register(libc::REG_RSP);
/// The offset of its next instruction's address.
pub const PC: u64 = register(libc::REG_RIP);
/// The offset of its signal mask.
pub const MASK: u64 = register(32);
/// How far below the context the handler's return address lies.
pub const RETURN_ADDRESS_DEPTH: u64 = 8;

/// The address of the context, if the thread seems to stand at a handler's first instruction.
pub fn at_handler_entry(Registers(raw): &Registers) -> Option<u64> {
    (raw.rdx == raw.rsp + RETURN_ADDRESS_DEPTH).then_some(raw.rdx)
}

/// Whether the words at `address` are what the kernel writes into a context.
pub(crate) fn seems_to_be_at(address: u64, word: impl Fn(u64) -> Option<u64>) -> bool {
    const FLAGS: u64 = 0;
    const LINK: u64 = 8;
    const SEGMENTS: u64 = register(libc::REG_CSGSFS);
    const FLOATS: u64 = register(23);
    let field = |offset| word(address + offset);
    matches!(field(FLAGS), Some(6 | 7))
        && field(LINK) == Some(0)
        && field(SEGMENTS).is_some_and(|segments| segments & 0xffff == USER_CODE_SEGMENT)
        && field(FLOATS).is_some_and(|floats| floats.wrapping_sub(address) < 1024)
}
