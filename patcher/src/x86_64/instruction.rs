//! The facts about x86-64 instructions that both the survey and the planner need.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// The length of a jump that reaches the stub area.
pub const JUMP_LEN: u64 = 5;
/// The length of `jmp rel8`.
pub(crate) const SHORT_JUMP_LEN: u64 = 2;
pub(crate) const SYSCALL: [u8; 2] = [0x0f, 0x05];
pub(crate) const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub(crate) fn decoder(bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

/// Where a direct branch or call leads.
pub(crate) fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

/// Whether control never goes on to the next instruction.
pub(crate) fn ends_flow(instruction: &Instruction) -> bool {
    use Mnemonic::{Hlt, Jmp, Ret, Ud0, Ud1, Ud2};
    matches!(instruction.mnemonic(), Jmp | Ret | Ud0 | Ud1 | Ud2 | Hlt)
}

pub(crate) fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

pub(crate) fn is_syscall(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Syscall
}

/// Whether it replaces the GS base.
pub(crate) fn sets_gs(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Wrgsbase | Mnemonic::Lgs => true,
        Mnemonic::Mov | Mnemonic::Pop => instruction.op0_register() == Register::GS,
        _ => false,
    }
}

/// Whether it is a system instruction: one of those two kinds.
pub(crate) fn is_system(instruction: &Instruction) -> bool {
    is_syscall(instruction) || sets_gs(instruction)
}

/// Whether assemblers and linkers fill gaps with it.
pub(crate) fn is_filler(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}
