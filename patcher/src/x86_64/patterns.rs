//! Recognises single branches and well-known sequences, with no survey.
//!
//! Every recording asks some of these questions, and the decoder builds its tables on first use. So
//! an instruction that has only one encoding is compared by its bytes.

use iced_x86::Code;

use super::instruction::{JMP, JUMP_LEN, RET, SYSCALL, decoder, jump_slot, without_marker};
use crate::call::CallTarget;

/// How far a branch reaches that cannot be pointed at a stub area.
pub const SHORT_BRANCH_REACH: u64 = 128;

/// `mov rax, SYS_rt_sigreturn; syscall`, and the same with eax.
const SIGRETURNS: [&[u8]; 2] = [b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"];

/// The call that ends at `end`, if the bytes before can be one. `read` gives the bytes for an
/// address and a length.
pub fn call_before<'a>(
    end: u64,
    read: impl Fn(u64, usize) -> Option<&'a [u8]>,
) -> Option<CallTarget> {
    let before = |len: usize| read(end.checked_sub(len as u64)?, len);
    let is_indirect_call = |bytes: &[u8]| {
        let call = decoder(bytes, 0).decode();
        call.code() == Code::Call_rm64 && call.len() == bytes.len()
    };
    match (before(5), before(6), before(2)) {
        (Some([0xe8, rest @ ..]), ..) => relative(end, rest).map(CallTarget::Direct),
        (_, Some([0xff, 0x15, rest @ ..]), _) => relative(end, rest).map(CallTarget::Slot),
        // Through a register, as `main` is called.
        (.., Some([0xff, 0xd0..=0xd7])) => Some(CallTarget::Computed),
        _ => ((2..=7).filter_map(before).any(is_indirect_call)).then_some(CallTarget::Computed),
    }
}

/// Where the direct branch or call leads that ends at `end`, if the bytes before can be one.
pub fn branch_before<'a>(end: u64, read: impl Fn(u64, usize) -> Option<&'a [u8]>) -> Option<u64> {
    let before = |len: usize| read(end.checked_sub(len as u64)?, len);
    match (before(5), before(6), before(2)) {
        (Some([0xe8 | 0xe9, rest @ ..]), ..) | (_, Some([0x0f, 0x80..=0x8f, rest @ ..]), _) => {
            relative(end, rest)
        }
        (.., Some([0xeb | 0x70..=0x7f | 0xe0..=0xe3, rest @ ..])) => relative(end, rest),
        _ => None,
    }
}

/// Where the `code` at `address` leads, if it starts with a jump of [`JUMP_LEN`] bytes.
pub fn jump_target(address: u64, code: &[u8]) -> Option<u64> {
    let displacement = code.strip_prefix(&[JMP])?.get(..4)?;
    relative(address.wrapping_add(JUMP_LEN), displacement)
}

/// Where the `code` at `address` leads, if it starts with a short branch.
pub fn short_branch_target(address: u64, code: &[u8]) -> Option<u64> {
    match *code {
        [0xeb | 0x70..=0x7f, distance, ..] => relative(address.wrapping_add(2), &[distance]),
        _ => None,
    }
}

/// Every address that the bytes of an edit at `address` may lead to. An edit can be a mere part of
/// an instruction, so it cannot be decoded.
pub fn possible_targets(address: u64, edit: &[u8]) -> impl Iterator<Item = u64> {
    let displacements = (address + 4..).zip(edit.windows(4));
    displacements.filter_map(|(end, displacement)| relative(end, displacement))
}

/// The slot that the `code` at `address` jumps through, if it looks like an entry of the PLT.
pub fn plt_slot(address: u64, code: &[u8]) -> Option<u64> {
    let mut code = decoder(code, address).into_iter().take(2);
    jump_slot(&code.find(|instruction| instruction.code() != Code::Endbr64)?)
}

/// Whether `code` starts with the sequence that signal handlers return to.
pub fn is_sigreturn(code: &[u8]) -> bool {
    SIGRETURNS.iter().any(|form| code.starts_with(form))
}

/// Whether the system call instruction at `address` ends the return from a signal handler.
pub fn ends_sigreturn<'a>(address: u64, read: impl Fn(u64, usize) -> Option<&'a [u8]>) -> bool {
    let start = |form: &[u8]| (address + SYSCALL.len() as u64).wrapping_sub(form.len() as u64);
    (SIGRETURNS.iter()).any(|&form| read(start(form), form.len()) == Some(form))
}

/// Whether the very first instruction of `code` is a plain return.
pub fn starts_with_return(code: &[u8]) -> bool {
    code.first() == Some(&RET)
}

/// Whether the function that `code` starts with does nothing but return.
pub fn is_empty_function(code: &[u8]) -> bool {
    starts_with_return(without_marker(code)) || code.starts_with(&[0xf3, RET])
}

/// Whether the function made of `code` ends in a trap, and surely has no return.
pub fn only_traps(code: &[u8]) -> bool {
    // `ud2` and `hlt`
    matches!(code, [.., 0x0f, 0x0b] | [.., 0xf4]) && !code.contains(&RET)
}

/// Recognises by their first bytes the restorers, trampolines and thunks of stripped files.
pub fn is_trampoline(code: &[u8], is_called: bool) -> bool {
    match without_marker(code) {
        // A retpoline: `call` over `pause; lfence`.
        [0xe8, _, 0, 0, 0, 0xf3, 0x90, 0x0f, 0xae, 0xe8, ..] => true,
        // `mov rsp, rbx`: glibc's `__start_context`, whose top stack word is the next context.
        [0x48, 0x89, 0xdc, ..] => !is_called,
        // Unwinders look for it byte by byte.
        code => is_sigreturn(code),
    }
}

/// Adds a displacement of 1 or 4 bytes to the end of its instruction.
fn relative(end: u64, displacement: &[u8]) -> Option<u64> {
    let distance = match *displacement {
        [byte] => byte.cast_signed().into(),
        _ => i32::from_le_bytes(displacement.try_into().ok()?),
    };
    Some(end.wrapping_add_signed(distance.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_call(code: &[u8]) -> bool {
        call_before(code.len() as u64, |start, _| code.get(start as usize..)).is_some()
    }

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
