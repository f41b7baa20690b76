//! What instructions do to the general registers.

pub(crate) use iced_x86::Register;
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind};

use super::instruction::{is_call, is_syscall};

/// One bit for each register, by its number: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15.
pub(crate) type RegisterSet = u16;

pub(crate) const CALLEE_SAVED: RegisterSet = 0b1111_0000_0010_1000;
pub(crate) const SYSCALL_NUMBER: Register = Register::RAX;

fn bit(register: Register) -> RegisterSet {
    match register.is_gpr() {
        true => 1 << register.full_register().number(),
        false => 0,
    }
}

/// The register that a load writes, or that a call or a jump takes its target from.
pub(crate) fn first_operand(instruction: &Instruction) -> RegisterSet {
    bit(instruction.op0_register())
}

pub(crate) fn address_registers(instruction: &Instruction) -> RegisterSet {
    bit(instruction.memory_base()) | bit(instruction.memory_index())
}

/// What an instruction does to the low half of one register.
pub(crate) enum Effect {
    Keeps,
    Sets(u32),
    SetsLowByte(u8),
    Copies(Register),
    Unknown,
}

/// The value may be used for something other than a call.
pub(crate) struct Escapes;

/// Follows values from one instruction to the next. It holds buffers that are worth reusing.
pub(crate) struct RegisterFlow(InstructionInfoFactory);

impl RegisterFlow {
    pub(crate) fn new() -> Self {
        Self(InstructionInfoFactory::new())
    }

    /// Which registers hold the value of `holders` after an instruction other than a call. It
    /// escapes if the instruction does more with it than copy it.
    pub(crate) fn holders_after(
        &mut self,
        instruction: &Instruction,
        holders: RegisterSet,
    ) -> Result<RegisterSet, Escapes> {
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        if instruction.mnemonic() == Mnemonic::Mov && to.is_gpr64() && holders & bit(from) != 0 {
            return Ok(holders | bit(to));
        }
        let mut after = holders;
        for used in self.0.info(instruction).used_registers() {
            let register = holders & bit(used.register());
            match used.access() {
                _ if register == 0 => {}
                OpAccess::Write => after &= !register,
                OpAccess::CondWrite | OpAccess::None | OpAccess::NoMemAccess => {}
                _ => return Err(Escapes),
            }
        }
        Ok(after)
    }

    pub(crate) fn effect(&mut self, instruction: &Instruction, register: Register) -> Effect {
        use Register::{AL, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX};
        let is_kept = if is_call(instruction) {
            matches!(register, RBX | RBP | R12 | R13 | R14 | R15)
        } else if is_syscall(instruction) || instruction.mnemonic() == Mnemonic::Int {
            !matches!(register, RAX | RCX | R11)
        } else {
            let mut used = self.0.info(instruction).used_registers().iter();
            used.all(|used| {
                used.register().full_register() != register
                    || matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
            })
        };
        if is_kept {
            return Effect::Keeps;
        }
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        let is_whole = to.is_gpr32() || to.is_gpr64();
        let immediate = || instruction.try_immediate(1).ok();
        match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Xor | Mnemonic::Sub, OpKind::Register) if is_whole && to == from => {
                Effect::Sets(0)
            }
            (Mnemonic::Mov | Mnemonic::Movsxd, OpKind::Register) if is_whole && from.is_gpr() => {
                Effect::Copies(from.full_register())
            }
            (Mnemonic::Mov, _) => match immediate() {
                Some(value) if is_whole => Effect::Sets(value as u32),
                Some(value) if to == AL => Effect::SetsLowByte(value as u8),
                _ => Effect::Unknown,
            },
            _ => Effect::Unknown,
        }
    }
}
