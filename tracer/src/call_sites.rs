//! What the bytes around a return address say of how it was pushed, and where branches lead.

use fntrace_symbols::Elf;

/// Of a call or a jump with a 32-bit displacement.
pub(crate) const BRANCH_SIZE: usize = 5;
/// Of one through a slot that is addressed from rip.
const SLOT_BRANCH_SIZE: u64 = 6;
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;

pub(crate) fn follows_call(elf: &Elf, return_address: u64) -> bool {
    let before = |length: usize| elf.bytes_at(return_address.checked_sub(length as u64)?, length);
    (2..=7).filter_map(before).any(is_call)
}

/// Where the call leads, if it is a direct one.
pub(crate) fn direct_target(elf: &Elf, return_address: u64) -> Option<u64> {
    let call = return_address.checked_sub(BRANCH_SIZE as u64)?;
    branch_target(CALL, call, elf.bytes_at(call, BRANCH_SIZE)?)
}

/// Like [`direct_target`], but for `call [rip+slot]` it gives the slot.
pub(crate) fn call_target(elf: &Elf, return_address: u64) -> Option<u64> {
    let through_slot = || slot_of(0x15, elf, return_address.checked_sub(SLOT_BRANCH_SIZE)?);
    direct_target(elf, return_address).or_else(through_slot)
}

/// The slot that the code at `address` jumps through, if it looks like an entry of the PLT.
pub(crate) fn plt_slot(elf: &Elf, address: u64) -> Option<u64> {
    let prefixes = match elf.bytes_from(address)? {
        // endbr64, and perhaps `bnd`
        [0xf3, 0x0f, 0x1e, 0xfa, next, ..] => 4 + u64::from(*next == 0xf2),
        _ => 0,
    };
    slot_of(0x25, elf, address + prefixes)
}

fn slot_of(modrm: u8, elf: &Elf, address: u64) -> Option<u64> {
    let operand = elf.bytes_from(address)?.strip_prefix(&[0xff, modrm])?;
    let displacement = i32::from_le_bytes(*operand.first_chunk()?);
    Some((address + SLOT_BRANCH_SIZE).wrapping_add_signed(displacement.into()))
}

/// Where the `code` at `address` leads, if it is a `jmp` with a 32-bit displacement.
pub(crate) fn jump_target(address: u64, code: &[u8]) -> Option<u64> {
    branch_target(JUMP, address, code)
}

fn branch_target(opcode: u8, address: u64, code: &[u8]) -> Option<u64> {
    let displacement = i32::from_le_bytes(*code.strip_prefix(&[opcode])?.first_chunk()?);
    Some(address.wrapping_add_signed(BRANCH_SIZE as i64 + i64::from(displacement)))
}

/// Whether the code starts with `mov rax, SYS_rt_sigreturn; syscall`, where handlers return to.
pub(crate) fn is_sigreturn(code: &[u8]) -> bool {
    const FORMS: [&[u8]; 2] = [b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"];
    FORMS.iter().any(|form| code.starts_with(form))
}

/// Whether these bytes, prefixes aside, are exactly one `call`.
fn is_call(bytes: &[u8]) -> bool {
    let length = match *bytes {
        [CALL, ..] => BRANCH_SIZE,
        [0xff, modrm, ref rest @ ..] if modrm >> 3 & 7 == 2 => {
            let (mode, has_sib) = (modrm >> 6, modrm >> 6 != 3 && modrm & 7 == 4);
            let base = if has_sib {
                rest.first().map_or(0, |sib| sib & 7)
            } else {
                modrm & 7
            };
            let displacement = match (mode, base) {
                (0, 5) | (2, _) => 4,
                (1, _) => 1,
                _ => 0,
            };
            2 + usize::from(has_sib) + displacement
        }
        _ => return false,
    };
    length == bytes.len()
}

#[cfg(test)]
mod tests {
    use super::{is_call, jump_target};

    #[test]
    fn a_jump_counts_from_its_end() {
        assert_eq!(jump_target(0x100, b"\xe9\x10\0\0\0"), Some(0x115)); // jmp +0x10
        assert_eq!(jump_target(0x100, b"\xe9\xfb\xff\xff\xff"), Some(0x100)); // jmp to itself
        assert_eq!(jump_target(0x100, b"\xe8\x10\0\0\0"), None); // call +0x10
        assert_eq!(jump_target(0x100, b"\xe9\x10"), None);
    }

    #[test]
    fn knows_every_form_of_call() {
        assert!(is_call(b"\xe8\0\0\0\0")); // call rel32
        assert!(is_call(b"\xff\xd4")); // call rsp
        assert!(is_call(b"\xff\x10")); // call [rax]
        assert!(is_call(b"\xff\x55\x08")); // call [rbp+8]
        assert!(is_call(b"\xff\x54\x24\x08")); // call [rsp+8]
        assert!(is_call(b"\xff\x15\0\0\0\0")); // call [rip]
        assert!(is_call(b"\xff\x14\xc5\0\0\0\0")); // call [rax*8]
        assert!(is_call(b"\xff\x94\x24\0\x01\0\0")); // call [rsp+256]
        assert!(!is_call(b"\xff\xe0")); // jmp rax
        assert!(!is_call(b"\xff\xd0\x90")); // call rax; nop
    }
}
