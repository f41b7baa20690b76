//! Finds the data at the start of a function, which must stay as it is.
//!
//! Clang's `-fsanitize=function` up to version 16 keeps a signature there, and LLVM's prologue data
//! can be anything. XRay and hot patches rewrite a sled there. Control passes through all of them,
//! so the function is hooked behind.

use iced_x86::{Code, Instruction, Mnemonic};

use super::instruction::{branch_target, decoder, without_marker};

/// `lea rsp, [rsp+0]`, with which GCC starts a function that can be hot-patched.
const HOT_PATCH: [u8; 8] = [0x48, 0x8d, 0xa4, 0x24, 0, 0, 0, 0];

/// How many bytes of the function made of `code` come before the first that may be changed.
pub(crate) fn data_len(code: &[u8]) -> usize {
    let mut len = 0;
    loop {
        let rest = without_marker(&code[len..]);
        match leading_data(rest) {
            Some(data) if data < rest.len() => len = code.len() - rest.len() + data,
            _ => return len,
        }
    }
}

/// Whether the jump that `code` starts with is a compiler's, over bytes that are surely no code.
pub(crate) fn has_signature(code: &[u8]) -> bool {
    matches!(
        without_marker(code),
        [0xeb, 0x06, b'v', b'2', ..]
            | [0xeb, 0x06 | 0x0a, b'F', b'T', ..]
            // XRay's sled: a jump over one NOP.
            | [0xeb, 0x09, 0x66, 0x0f, 0x1f, 0x84, ..]
    )
}

/// If `gap` is a KCFI type id and the NOPs up to an entry, how many of its first bytes are unused.
pub(crate) fn unused_before_type_id(gap: &[u8]) -> Option<u64> {
    match gap {
        // The check reads the id alone. The opcode of its `mov` is for disassemblers, and never runs.
        [0xb8..=0xbf, _, _, _, _, sled @ ..] if sled.iter().all(|&byte| byte == 0x90) => Some(1),
        _ => None,
    }
}

fn leading_data(code: &[u8]) -> Option<usize> {
    match code {
        [0xeb | 0xe9, ..] => jumped_over(code),
        [0x0f, 0x1f, 0x80 | 0x84, ..] => {
            let nop = decoder(code, 0).decode();
            // Assemblers fill in 0, and LLVM 8 or 512.
            let has_payload = !matches!(nop.memory_displacement64(), 0 | 8 | 512);
            has_payload.then_some(nop.len())
        }
        _ => code.starts_with(&HOT_PATCH).then_some(HOT_PATCH.len()),
    }
}

/// Where the first instruction jumps to, unless what lies between is a part of the function.
fn jumped_over(code: &[u8]) -> Option<usize> {
    let jump = decoder(code, 0).decode();
    let skipped = jump.next_ip()..branch_target(&jump)?;
    let between = code.get(skipped.start as usize..skipped.end as usize)?;
    if has_signature(code) {
        return Some(skipped.end as usize);
    }
    let is_valid = |instruction: Instruction| instruction.mnemonic() != Mnemonic::INVALID;
    let may_be_a_case = decoder(between, 0).into_iter().all(is_valid);
    let may_lead_back = |instruction: Instruction| match branch_target(&instruction) {
        Some(target) => skipped.contains(&target),
        None => may_be_a_case && instruction.code() == Code::Jmp_rm64,
    };
    let mut rest = decoder(&code[skipped.end as usize..], skipped.end).into_iter();
    (!between.is_empty() && !rest.any(may_lead_back)).then_some(skipped.end as usize)
}
