//! Decodes instructions, and tells their kinds apart.

use iced_x86::{Code, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};
pub(crate) use iced_x86::{Decoder, Instruction};

use crate::reference::{Access, Form, Mention};

/// The length of a jump that reaches the stub area.
pub const JUMP_LEN: u64 = 5;
/// The length of `jmp rel8`.
pub(crate) const SHORT_JUMP_LEN: u64 = 2;
pub(crate) const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// What compilers align a function to.
pub(crate) const FUNCTION_ALIGNMENT: u64 = 16;
pub(super) const JMP: u8 = 0xe9;
pub(super) const RET: u8 = 0xc3;
pub(super) const INT3: u8 = 0xcc;

pub(crate) fn decoder(bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

/// `code` without a leading `endbr64`, which marks a valid target of indirect branches.
pub fn without_marker(code: &[u8]) -> &[u8] {
    code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(code)
}

/// Whether `code` starts with a breakpoint.
pub(crate) fn starts_with_trap(code: &[u8]) -> bool {
    code.first() == Some(&INT3)
}

/// Where a direct branch or call leads.
pub(crate) fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

/// How far a direct jump could be made to lead.
pub(crate) fn branch_form(instruction: &Instruction) -> Form {
    match instruction.mnemonic() {
        Mnemonic::Xbegin => Form::Fixed,
        _ if instruction.is_jmp_near() || instruction.is_jcc_near() => Form::Near,
        _ => Form::Short,
    }
}

/// Whether it is a kind of branch that compilers use within a function.
pub(crate) fn is_local_branch(instruction: &Instruction) -> bool {
    instruction.is_jmp_short() || instruction.flow_control() == FlowControl::ConditionalBranch
}

/// Whether control never goes on to the next instruction.
pub(crate) fn ends_flow(instruction: &Instruction) -> bool {
    use Mnemonic::{Hlt, Jmp, Ret, Ud0, Ud1, Ud2};
    matches!(instruction.mnemonic(), Jmp | Ret | Ud0 | Ud1 | Ud2 | Hlt)
}

pub(crate) fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

/// Whether it is an unconditional jump, direct or not.
pub(crate) fn is_jump(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Jmp
}

pub(crate) fn is_return(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Ret
}

pub(crate) fn is_nop(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Nop
}

pub(crate) fn is_trap(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Int3
}

pub(crate) fn is_syscall(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Syscall
}

/// Whether it replaces the GS base, which the runtime reserves for each thread.
pub(crate) fn sets_reserved_register(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Wrgsbase | Mnemonic::Lgs => true,
        Mnemonic::Mov | Mnemonic::Pop => instruction.op0_register() == Register::GS,
        _ => false,
    }
}

/// Whether it is a *system instruction*: a `syscall`, or one that sets the reserved register.
pub(crate) fn is_system(instruction: &Instruction) -> bool {
    is_syscall(instruction) || sets_reserved_register(instruction)
}

/// Whether assemblers and linkers fill gaps with it.
pub(crate) fn is_filler(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// Text often seems to use it, because the GS prefix is the letter `e`.
#[inline(always)]
pub(crate) fn uses_reserved_register(instruction: &Instruction) -> bool {
    let addresses_memory = || {
        instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            && !matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Lea)
    };
    instruction.mnemonic() == Mnemonic::Wrgsbase
        || (instruction.segment_prefix() == Register::GS && addresses_memory())
}

/// Whether programs hold it only by accident.
pub(crate) fn is_improbable(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    match instruction.mnemonic() {
        INVALID | Retf | Iret | Iretd | Int | Int1 | Enter | Xlatb | Loope | Loopne => true,
        Hlt => false,
        // Two zero bytes.
        Add if instruction.code() == Code::Add_rm8_r8 => {
            (instruction.memory_base(), instruction.op1_register()) == (Register::RAX, Register::AL)
        }
        _ => instruction.is_privileged(),
    }
}

/// The slot at a fixed address that it jumps through.
pub(super) fn jump_slot(instruction: &Instruction) -> Option<u64> {
    (instruction.code() == Code::Jmp_rm64 && instruction.memory_base() == Register::RIP)
        .then(|| instruction.memory_displacement64())
}

/// Whether it jumps to a computed address, and not through a slot at a fixed one.
pub(crate) fn is_computed_jump(instruction: &Instruction) -> bool {
    instruction.code() == Code::Jmp_rm64 && instruction.memory_base() != Register::RIP
}

/// Calls `visit` for the addresses that an instruction other than a direct branch names.
#[inline(always)]
pub(crate) fn mentions(
    instruction: &Instruction,
    position_dependent: bool,
    mut visit: impl FnMut(Mention, u64),
) {
    let base = instruction.memory_base();
    let address = instruction.memory_displacement64();
    if base == Register::RIP {
        match instruction.code() {
            _ if instruction.has_segment_prefix() => {}
            Code::Call_rm64 => visit(Mention::Slot(Access::Call), address),
            Code::Jmp_rm64 => visit(Mention::Slot(Access::Jump), address),
            Code::Mov_r64_rm64 => visit(Mention::Slot(Access::Load), address),
            _ => {}
        }
        match instruction.mnemonic() {
            Mnemonic::Nop | Mnemonic::Prefetchit0 | Mnemonic::Prefetchit1 => {}
            Mnemonic::Lea => visit(Mention::Computed, address),
            _ => visit(Mention::Data, address),
        }
    }
    if !position_dependent {
        return;
    }
    for operand in 0..instruction.op_count() {
        match instruction.op_kind(operand) {
            OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
                visit(Mention::Absolute, instruction.immediate(operand));
            }
            OpKind::Memory if base == Register::None && instruction.memory_index_scale() == 8 => {
                visit(Mention::AbsoluteTable, address);
            }
            OpKind::Memory if base != Register::RIP => visit(Mention::Absolute, address),
            _ => {}
        }
    }
}
