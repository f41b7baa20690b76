//! Follows an import's address from the register it is loaded into.
//!
//! The load may yield a stub's address instead only if the program can't tell: the value, and every
//! copy of it, is called or jumped to and nothing else.

use std::collections::BTreeMap;

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::Survey;
use super::pieces::Piece;
use crate::arch::{branch_target, decoder, ends_flow, is_call};
use crate::module::BodyKind;

/// A set of general registers, by their numbers: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15.
type Holders = u16;

const CALLEE_SAVED: Holders = 0b1111_0000_0010_1000;

/// How many instructions one load is followed through before it counts as escaping.
const BUDGET: u32 = 50_000;

fn holder(register: Register) -> Holders {
    if register.is_gpr() {
        1 << register.full_register().number()
    } else {
        0
    }
}

/// The address may be used for something other than a call.
struct Escapes;

struct Walk<'s, 'a> {
    survey: &'s Survey<'a>,
    info: InstructionInfoFactory,
    /// The holders with which each branch target has been queued.
    seen: BTreeMap<u64, Holders>,
    queue: Vec<(u64, Holders)>,
    budget: u32,
    is_called: bool,
}

impl Survey<'_> {
    /// Whether what the instruction at `load` loads is called, and never used otherwise.
    pub(crate) fn is_only_called(&self, load: u64) -> bool {
        let Some(instruction) = self.instruction_at(load) else {
            return false;
        };
        let mut walk = Walk {
            survey: self,
            info: InstructionInfoFactory::new(),
            seen: BTreeMap::new(),
            queue: vec![(instruction.next_ip(), holder(instruction.op0_register()))],
            budget: BUDGET,
            is_called: false,
        };
        while let Some((address, holders)) = walk.queue.pop() {
            if walk.block(address, holders).is_err() {
                return false;
            }
        }
        walk.is_called
    }

    /// The calls that surely go to what `load` loads: those before any branch or other call.
    pub(crate) fn calls_after_load(&self, load: u64) -> Vec<u64> {
        let mut calls = Vec::new();
        let Some(piece) = self
            .pieces
            .body_around(load)
            .map(|index| self.pieces[index])
        else {
            return calls;
        };
        let mut info = InstructionInfoFactory::new();
        let mut code = decoder(piece.slice(load, piece.end), load);
        let mut holders = holder(code.decode().op0_register());
        for instruction in code {
            if is_call(&instruction) && holders & holder(instruction.op0_register()) != 0 {
                calls.push(instruction.ip());
                holders &= CALLEE_SAVED;
            } else if is_call(&instruction)
                || ends_flow(&instruction)
                || branch_target(&instruction).is_some()
            {
                break;
            } else {
                holders = transfer(&mut info, &instruction, holders).unwrap_or(0);
            }
            if holders == 0 {
                break;
            }
        }
        calls
    }
}

impl Walk<'_, '_> {
    fn block(&mut self, address: u64, mut holders: Holders) -> Result<(), Escapes> {
        let index = self.survey.pieces.body_around(address).ok_or(Escapes)?;
        let piece = self.survey.pieces[index];
        if self.survey.facts[index].has_data {
            return Err(Escapes);
        }
        for instruction in decoder(piece.slice(address, piece.end), address) {
            self.budget = self.budget.checked_sub(1).ok_or(Escapes)?;
            if is_call(&instruction) {
                holders = self.call(&instruction, holders)?;
                if !self.survey.may_return(&piece, &instruction) {
                    return Ok(());
                }
            } else if let Some(target) = branch_target(&instruction) {
                transfer(&mut self.info, &instruction, holders)?;
                self.branch(target, holders)?;
            } else if instruction.mnemonic() == Mnemonic::Jmp {
                return self.indirect_jump(index, &piece, &instruction, holders);
            } else if matches!(instruction.mnemonic(), Mnemonic::Ret | Mnemonic::Syscall) {
                return Err(Escapes);
            } else {
                holders = transfer(&mut self.info, &instruction, holders)?;
            }
            if holders == 0 || ends_flow(&instruction) {
                return Ok(());
            }
        }
        Err(Escapes)
    }

    /// Any scratch register but the one called through may be an argument.
    fn call(&mut self, instruction: &Instruction, holders: Holders) -> Result<Holders, Escapes> {
        let through = holders & holder(instruction.op0_register());
        if holders & (address_registers(instruction) | !(CALLEE_SAVED | through)) != 0 {
            return Err(Escapes);
        }
        self.is_called |= through != 0;
        Ok(holders & CALLEE_SAVED)
    }

    fn branch(&mut self, target: u64, holders: Holders) -> Result<(), Escapes> {
        let pieces = &self.survey.pieces;
        if pieces
            .body_at(target)
            .is_some_and(|to| pieces[to].kind == BodyKind::Function)
        {
            return Err(Escapes);
        }
        // An unreachable case leads to the end of its function.
        if pieces
            .find(target)
            .is_some_and(|to| pieces[to].end == target)
        {
            return Ok(());
        }
        // Registers are followed independently, so only the new ones need another visit.
        let seen = self.seen.entry(target).or_default();
        if holders & !*seen != 0 {
            self.queue.push((target, holders & !*seen));
            *seen |= holders;
        }
        Ok(())
    }

    fn indirect_jump(
        &mut self,
        index: usize,
        piece: &Piece,
        instruction: &Instruction,
        holders: Holders,
    ) -> Result<(), Escapes> {
        if instruction.op0_kind() == OpKind::Register
            && holders == holder(instruction.op0_register())
        {
            self.is_called = true;
            return Ok(());
        }
        transfer(&mut self.info, instruction, holders)?;
        let survey = self.survey;
        let tables = survey.tables_of(piece.start);
        if tables.is_empty() || survey.facts[index].computes_jumps {
            return Err(Escapes);
        }
        for target in tables
            .iter()
            .flat_map(|table| table.targets(&survey.memory))
        {
            self.budget = self.budget.checked_sub(1).ok_or(Escapes)?;
            if target != piece.end {
                self.branch(target, holders)?;
            }
        }
        Ok(())
    }
}

fn address_registers(instruction: &Instruction) -> Holders {
    holder(instruction.memory_base()) | holder(instruction.memory_index())
}

/// The holders after an instruction that is neither a call nor a jump through one of them.
fn transfer(
    info: &mut InstructionInfoFactory,
    instruction: &Instruction,
    holders: Holders,
) -> Result<Holders, Escapes> {
    let (to, from) = (instruction.op0_register(), instruction.op1_register());
    if instruction.mnemonic() == Mnemonic::Mov && to.is_gpr64() && holders & holder(from) != 0 {
        return Ok(holders | holder(to));
    }
    let mut after = holders;
    for used in info.info(instruction).used_registers() {
        let register = holders & holder(used.register());
        match used.access() {
            _ if register == 0 => {}
            OpAccess::Write => after &= !register,
            OpAccess::CondWrite | OpAccess::None | OpAccess::NoMemAccess => {}
            _ => return Err(Escapes),
        }
    }
    Ok(after)
}
