//! Encodes the changes to a module's own code. A `stub` is an offset in the stub area.

use super::instruction::{JMP, JUMP_LEN, RET, SHORT_JUMP_LEN};
use super::relocate::load_to_lea;
use crate::edit::{Draft, Edit};
use crate::reference::{Access, Reference, SlotUse};

pub(crate) fn jump(address: u64, stub: u32) -> Draft {
    to_stub(address, &[JMP], stub)
}

pub(crate) fn short_jump(address: u64, hop: u64) -> Draft {
    let distance = hop.wrapping_sub(address + SHORT_JUMP_LEN);
    plain(address, &[0xeb, distance as u8])
}

pub(crate) fn retarget_near(branch: &Reference, stub: u32) -> Draft {
    to_stub(branch.source_end() - 4, &[], stub)
}

pub(crate) fn retarget_short(branch: &Reference, hop: u64) -> Draft {
    let end = branch.source_end();
    plain(end - 1, &[hop.wrapping_sub(end) as u8])
}

/// Leads the use of an import, which `code` starts with, to its stub.
pub(crate) fn retarget_import(site: &SlotUse, code: &[u8], stub: u32) -> Draft {
    let len = usize::from(site.len);
    match site.access {
        Access::Jump | Access::Plt(_) => jump(site.address, stub),
        Access::Call => {
            // Idle segment prefixes keep it one instruction, with the same return address.
            let mut opcode = [0x2e; 15];
            opcode[len - JUMP_LEN as usize] = 0xe8;
            to_stub(site.address, &opcode[..len - 4], stub)
        }
        Access::Load => to_stub(site.address, &load_to_lea(&code[..len])[..len - 4], stub),
    }
}

pub(crate) fn ret(address: u64) -> Draft {
    plain(address, &[RET])
}

/// Whether [`set_flag`] can stand for all of `code`.
pub(crate) fn is_lone_return(code: &[u8]) -> bool {
    code == [RET]
}

/// Writes `std`. The ABI has the direction flag clear at every entry, so the next function's stub
/// can tell from the flag that control came this way.
pub(crate) fn set_flag(address: u64) -> Draft {
    plain(address, &[0xfd])
}

/// One NOP instruction of `len` bytes, 2 or more.
pub(crate) fn nop(address: u64, len: u8) -> Draft {
    let tail: &[u8] = match len {
        ..5 => &[0x90],
        5..8 => &[0x0f, 0x1f, 0x44, 0, 0],
        8.. => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    };
    let mut nop = [0x66; 15];
    nop[usize::from(len) - tail.len()..][..tail.len()].copy_from_slice(tail);
    plain(address, &nop[..usize::from(len)])
}

fn plain(address: u64, bytes: &[u8]) -> Draft {
    Draft {
        edit: Edit::new(address, bytes),
        to_stubs: None,
    }
}

/// Writes `opcode`, then a displacement.
fn to_stub(address: u64, opcode: &[u8], stub: u32) -> Draft {
    let (at, len) = (opcode.len(), opcode.len() + 4);
    let from = address + len as u64;
    let mut bytes = [0; 15];
    bytes[..at].copy_from_slice(opcode);
    bytes[at..len].copy_from_slice(&stub.wrapping_sub(from as u32).to_le_bytes());
    Draft {
        edit: Edit::new(address, &bytes[..len]),
        to_stubs: Some(at as u8),
    }
}
