//! What a function's machine code shows of its arguments and its result.

mod clobbers;
mod effects;
mod flow;
mod pointer;
mod preserved;
mod prologue;
mod usage;

pub(crate) use clobbers::{ALL_REGISTERS, kept_registers};
pub(crate) use effects::{Call, Event};
pub(crate) use flow::events;
pub(crate) use pointer::{Object, Pointer, Root};
pub(crate) use preserved::Preserved;
pub(crate) use prologue::{Prologue, unusual_register};
pub(crate) use usage::{Returns, is_read_first};

use fntrace_libmcount::plan::spot;
use iced_x86::{OpAccess, Register};

/// The general registers in the order of DWARF's numbers. xmm0 follows after rip.
const GENERAL: [Register; 16] = [
    Register::RAX,
    Register::RDX,
    Register::RCX,
    Register::RBX,
    Register::RSI,
    Register::RDI,
    Register::RBP,
    Register::RSP,
    Register::R8,
    Register::R9,
    Register::R10,
    Register::R11,
    Register::R12,
    Register::R13,
    Register::R14,
    Register::R15,
];
const XMM0: usize = 17;
const RSP: usize = 7;
const ARGUMENTS: [usize; 6] = [5, 4, 1, 2, 8, 9];
const CALLEE_SAVED: [usize; 7] = [3, 6, RSP, 12, 13, 14, 15];
const REGISTERS: usize = XMM0 + 16;

/// DWARF's number for the register that this one is a part of.
fn number(register: Register) -> Option<usize> {
    if register.is_vector_register() {
        return Some(XMM0 + register.number()).filter(|&number| number < REGISTERS);
    }
    GENERAL
        .iter()
        .position(|&it| it == register.full_register())
}

/// The spot of a register that arguments or results travel in.
fn spot_of(number: usize) -> Option<u32> {
    match number {
        0 => Some(spot::RAX),
        XMM0..25 => Some(spot::XMM + 16 * (number - XMM0) as u32),
        _ => Some(spot::ARGUMENTS[ARGUMENTS.iter().position(|&it| it == number)?]),
    }
}

fn writes(access: OpAccess) -> bool {
    !matches!(
        access,
        OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
    )
}

fn reads(access: OpAccess) -> bool {
    matches!(
        access,
        OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite
    )
}
