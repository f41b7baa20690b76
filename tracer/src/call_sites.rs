//! What the bytes before a return address say of the call that pushed it.

use fntrace_symbols::Elf;

pub(crate) fn follows_call(elf: &Elf, return_address: u64) -> bool {
    let before = |length: usize| elf.bytes_at(return_address.checked_sub(length as u64)?, length);
    (2..=7).filter_map(before).any(is_call)
}

/// Where the call leads, if it is a direct one.
pub(crate) fn direct_target(elf: &Elf, return_address: u64) -> Option<u64> {
    match *elf.bytes_at(return_address.checked_sub(5)?, 5)? {
        [0xe8, a, b, c, d] => {
            Some(return_address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
        }
        _ => None,
    }
}

/// Whether these bytes, prefixes aside, are exactly one `call`.
fn is_call(bytes: &[u8]) -> bool {
    let length = match *bytes {
        [0xe8, ..] => 5,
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
    use super::is_call;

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
