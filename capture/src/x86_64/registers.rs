//! The registers by their names, by DWARF's numbers and by the runtime's spots.

use fntrace_libmcount::plan::spot;
use iced_x86::{Instruction, InstructionInfo, OpAccess, Register};

/// How a spec names each of [`spot::ARGUMENTS`].
pub(crate) const ARGUMENT_NAMES: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
/// How a spec names each of [`spot::VECTORS`], before its number.
pub(crate) const VECTOR_PREFIX: &str = "xmm";
/// Every place that a spec can name, for messages.
pub(crate) const EXPECTED_PLACES: &str = "rdi, rsi, rdx, rcx, r8, r9, xmm0 to xmm7, or stack+N";

/// The general registers in the order of DWARF's numbers. xmm0 follows after rip.
pub(super) const GENERAL: [Register; 16] = {
    use Register::*;
    [
        RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15,
    ]
};
pub(super) const RAX: usize = 0;
const XMM0: usize = 17;
pub(super) const RSP: usize = 7;
pub(super) const ARGUMENTS: [usize; 6] = [5, 4, 1, 2, 8, 9];
pub(super) const CALLEE_SAVED: [usize; 7] = [3, 6, RSP, 12, 13, 14, 15];
pub(super) const REGISTERS: usize = XMM0 + 16;

/// The offset given to a stack pointer that has been aligned. The true one is unknown, so this is well
/// clear of the rest of the frame.
pub(super) const REALIGNED: i64 = -(1 << 40);

/// DWARF's number for the register that this one is a part of.
pub(super) fn number(register: Register) -> Option<usize> {
    if register.is_vector_register() {
        return Some(XMM0 + register.number()).filter(|&number| number < REGISTERS);
    }
    let whole = register.full_register();
    GENERAL.iter().position(|&general| general == whole)
}

/// The spot of a register that arguments or results travel in.
pub(super) fn spot_of(number: usize) -> Option<u32> {
    match number {
        RAX => Some(spot::RAX),
        XMM0..25 => Some(spot::XMM + 16 * (number - XMM0) as u32),
        _ => Some(spot::ARGUMENTS[ARGUMENTS.iter().position(|&other| other == number)?]),
    }
}

pub(super) fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    !matches!(access, None | Read | CondRead | NoMemAccess)
}

pub(super) fn reads(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

/// A bit for each result register among the `words` that a plan copies.
/// An x87 register is always copied whole.
pub(crate) fn result_layout(words: &[u32]) -> u8 {
    use spot::{KEPT, RAX, RDX, X87, XMM};
    let registers = [RAX, RDX, KEPT, XMM, XMM + 8, XMM + 16, X87, X87 + 16];
    let bits = registers.iter().enumerate();
    bits.fold(0, |sum, (bit, register)| {
        sum | u8::from(words.contains(register)) << bit
    })
}

/// Whether the runtime must first spill this word, which it does only for a plan that asks.
pub(crate) fn needs_spill(word: &u32) -> bool {
    (spot::X87..spot::END).contains(word)
}

/// The constant that is an instruction's second operand.
pub(super) fn immediate(instruction: &Instruction) -> Option<i64> {
    Some((instruction.try_immediate(1).ok()? as i32).into())
}

/// DWARF's numbers of the registers that an instruction writes.
pub(super) fn written(info: &InstructionInfo) -> impl Iterator<Item = usize> {
    let used = info.used_registers().iter();
    used.filter_map(|used| number(used.register()).filter(|_| writes(used.access())))
}
