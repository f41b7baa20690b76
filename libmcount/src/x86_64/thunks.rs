//! The thunks and detours that the tracer writes into the region. They are position-independent.

use crate::DIRECTORY;
use crate::layout::{DETOURS, DISPATCH_DEPTH, POOL, POOL_SIZE, THUNK_SIZE, kind};
use std::ops::Range;

/// The thunks at these offsets of the pool. If they come `in_pairs`, every second one records a
/// result.
pub fn thunks(offsets: Range<usize>, in_pairs: bool) -> Vec<u8> {
    let mut code = Vec::with_capacity(offsets.len());
    let moved_code = (DISPATCH_DEPTH as u8 + 8).wrapping_neg();
    let to_slot = POOL_SIZE as i32 - (THUNK_SIZE as i32 - 1);
    for offset in offsets.step_by(THUNK_SIZE) {
        let hook = match in_pairs && offset & THUNK_SIZE != 0 {
            true => DIRECTORY.on_exit_with_values,
            false => DIRECTORY.on_exit,
        };
        let to_hook = hook as i32 - (POOL + offset + kind::EXIT as usize) as i32;
        code.extend([0xff, 0x54, 0x24, moved_code]); // call [rsp-64]
        code.push(0xe8); // call on_exit
        code.extend(to_hook.to_le_bytes());
        code.extend([0xff, 0x35]); // push [slot]
        code.extend(to_slot.to_le_bytes());
        code.push(0xc3); // ret
    }
    code
}

/// Size of a detour.
pub const DETOUR_SIZE: usize = 32;
/// How many detours there is room for.
pub const DETOUR_COUNT: usize = (POOL - DETOURS) / DETOUR_SIZE;
/// Where in a detour a thread is put. The kernel restarts a system call by stepping back two bytes,
/// so one stands before it.
pub const DETOUR_ENTRY: u64 = 2;
pub(super) const DETOUR_RETURN_ADDRESS: u8 = 16;
pub(super) const DETOUR_STACK_BYTES: u8 = 24;

/// A place to stand for a thread that takes a signal in moved code, which unwinders don't know.
///
/// It goes on at `resume`. An unwinder finds its caller at `original`, with `stack_bytes` less on
/// the stack.
pub fn detour(resume: u64, original: u64, stack_bytes: u64) -> [u8; DETOUR_SIZE] {
    // syscall; jmp [rip]
    const CODE: u64 = u64::from_le_bytes([0x0f, 0x05, 0xff, 0x25, 0, 0, 0, 0]);
    // Unwinders look up the byte before a return address.
    let words = [CODE, resume, original + 1, stack_bytes];
    let mut code = [0; DETOUR_SIZE];
    for (bytes, word) in code.chunks_exact_mut(8).zip(words) {
        bytes.copy_from_slice(&word.to_le_bytes());
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::SLOTS;
    use iced_x86::{Decoder, Mnemonic};

    #[test]
    fn a_thunk_calls_the_exit_hook_and_returns_through_its_own_slot() {
        let code = thunks(4096..4096 + THUNK_SIZE, true);
        let decoded: Vec<_> = Decoder::with_ip(64, &code, POOL as u64 + 4096, 0)
            .into_iter()
            .collect();
        let [body, hook, push, ret] = decoded[..] else {
            panic!("{} instructions", decoded.len());
        };
        assert_eq!(body.memory_displacement64() as i64, -64);
        assert_eq!(hook.near_branch_target(), u64::from(DIRECTORY.on_exit));
        assert_eq!(hook.next_ip() as u32 & kind::MASK, kind::EXIT);
        assert_eq!(push.ip_rel_memory_address(), SLOTS as u64 + 4096);
        assert_eq!(ret.mnemonic(), Mnemonic::Ret);
    }
}
