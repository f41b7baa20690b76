//! Finds calls in a module's bytes, and the registers that a call leaves alone.

use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register};

use super::registers::GENERAL;

/// A bit for each general register, by DWARF's numbers.
pub(crate) type RegisterSet = u16;
const ALL_REGISTERS: RegisterSet = !0;

/// Longer code, or deeper calls, most likely use every register.
const MAX_BYTES: usize = 1024;
const MAX_DEPTH: u32 = 2;

/// The target and the end of all bytes that look like a direct call or jump.
pub(crate) fn possible_calls(code: &[u8], address: u64) -> impl Iterator<Item = (u64, u64)> {
    let windows = (address..).zip(code.windows(5));
    windows.filter_map(|(address, bytes)| {
        let (end, distance) = match *bytes {
            [0xe8 | 0xe9, a, b, c, d] => (address + 5, i32::from_le_bytes([a, b, c, d])),
            [0xeb, distance, ..] => (address + 2, (distance as i8).into()),
            _ => return None,
        };
        Some((end.wrapping_add_signed(distance.into()), end))
    })
}

/// The registers that a call in gcc's code never writes. gcc keeps values in them across the call,
/// whatever the convention says. `code` gives the bytes from an address on.
pub(crate) fn kept_registers<'a>(
    call: &Instruction,
    is_in_dwarf: bool,
    code: &impl Fn(u64) -> Option<&'a [u8]>,
) -> RegisterSet {
    match is_in_dwarf {
        _ if call.op0_register() != Register::None => 0,
        true => kept_within(call.near_branch_target(), code, MAX_DEPTH).unwrap_or(0),
        // The call of mcount is one that gcc adds and does not describe.
        false => ALL_REGISTERS,
    }
}

fn kept_within<'a>(entry: u64, code: &impl Fn(u64) -> Option<&'a [u8]>, depth: u32) -> Option<u16> {
    let bytes = code(entry)?;
    let bytes = &bytes[..bytes.len().min(MAX_BYTES)];
    let (mut kept, mut furthest, mut info) = (ALL_REGISTERS, entry, InstructionInfoFactory::new());
    for instruction in Decoder::with_ip(64, bytes, entry, 0) {
        for used in info.info(&instruction).used_registers() {
            let is_written = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            let whole = used.register().full_register();
            if let Some(number) = GENERAL.iter().position(|&register| register == whole) {
                kept &= !(u16::from(is_written) << number);
            }
        }
        let (target, flow) = (instruction.near_branch_target(), instruction.flow_control());
        match flow {
            FlowControl::Next | FlowControl::Return => {}
            FlowControl::Call => kept &= kept_within(target, code, depth.checked_sub(1)?)?,
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                furthest = furthest.max((target >= entry).then_some(target)?);
            }
            _ => return None,
        }
        let ends_path = matches!(flow, FlowControl::Return | FlowControl::UnconditionalBranch);
        if ends_path && furthest < instruction.next_ip() {
            return Some(kept);
        }
    }
    None
}
