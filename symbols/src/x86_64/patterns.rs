//! Recognises the fixed sequences that compilers and linkers emit, without decoding them.

use crate::bytes::u32_at;

const NOP: u8 = 0x90;
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

pub(crate) fn is_all_nops(code: &[u8]) -> bool {
    code.iter().all(|&byte| byte == NOP)
}

/// `jmp [rip+slot]`, perhaps with `bnd`, or the `push [rip+slot]` of the lazy binder.
pub(crate) fn starts_like_plt(code: &[u8]) -> bool {
    let code = code.strip_prefix(ENDBR64).unwrap_or(code);
    matches!(code, [0xff, 0x25 | 0x35, ..] | [0xf2, 0xff, 0x25, ..])
}

/// A type id of `-fsanitize=kcfi` is `mov eax, ID` among NOPs.
pub(crate) fn is_kcfi_type_id(code: &[u8]) -> bool {
    let nops = code.iter().take_while(|&&byte| byte == NOP).count();
    matches!(&code[nops..], [0xb8..=0xbf, _, _, _, _, rest @ ..] if is_all_nops(rest))
}

/// Where an entry in a jump table of `-fsanitize=cfi` leads. It is `jmp TARGET; int3`.
pub(crate) fn cfi_jump_target(code: &[u8], address: u64) -> Option<u64> {
    let jump = code.strip_prefix(ENDBR64).unwrap_or(code);
    let [0xe9, _, _, _, _, 0xcc, ..] = jump else {
        return None;
    };
    let end = address + (code.len() - jump.len()) as u64 + 5;
    Some(end.wrapping_add(u32_at(jump, 1)? as i32 as u64))
}

/// The targets of all bytes that look like `call`, `jmp` or `lea` with a 32-bit displacement.
pub(crate) fn possible_references(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    let windows = (address + 6..).zip(code.windows(6));
    windows.filter_map(|(end, window)| match window {
        [_, 0xe8 | 0xe9, ..] | [0x8d, ..] => {
            Some(end.wrapping_add(u32_at(window, 2)? as i32 as u64))
        }
        _ => None,
    })
}
