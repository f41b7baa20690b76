//! Which registers a small function leaves alone. gcc's callers keep values in those across a call.

use iced_x86::{Decoder, FlowControl, InstructionInfoFactory, OpAccess};

use super::GENERAL;

/// A bit for each general register, by DWARF's numbers.
pub(crate) const ALL_REGISTERS: u16 = u16::MAX;

/// Longer code, or deeper calls, most likely use every register.
const MAX_BYTES: usize = 1024;
const MAX_DEPTH: u32 = 2;

/// The registers that the function at `entry` and its callees never write. `code` gives the bytes
/// from an address on.
pub(crate) fn kept_registers<'a>(entry: u64, code: &impl Fn(u64) -> Option<&'a [u8]>) -> u16 {
    kept_within(entry, code, MAX_DEPTH).unwrap_or(0)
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
