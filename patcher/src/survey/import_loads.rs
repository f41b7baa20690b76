//! Follows an import's address from the register it is loaded into.
//!
//! The load may yield a stub's address instead only if the program can't tell: the value, and every
//! copy of it, is called or jumped to and nothing else.

use std::collections::BTreeMap;

use super::Survey;
use crate::arch::registers::{
    CALLEE_SAVED, Escapes, RegisterFlow, RegisterSet, address_registers, first_operand,
};
use crate::arch::{Instruction, branch_target, ends_flow, is_call, is_jump, is_return, is_syscall};
use crate::module::BodyKind;

/// How many instructions one load is followed through before it counts as escaping.
const BUDGET: u32 = 50_000;

struct Walk<'s, 'a> {
    survey: &'s Survey<'a>,
    flow: RegisterFlow,
    /// For each branch target, the registers that held the address when it was queued.
    seen: BTreeMap<u64, RegisterSet>,
    queue: Vec<(u64, RegisterSet)>,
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
            flow: RegisterFlow::new(),
            seen: BTreeMap::new(),
            queue: vec![(instruction.next_ip(), first_operand(&instruction))],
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
        let Some(index) = self.extents.body_around(load) else {
            return calls;
        };
        let mut flow = RegisterFlow::new();
        let mut code = self.extents[index].instructions_from(load);
        let mut holders = first_operand(&code.decode());
        for instruction in code {
            if is_call(&instruction) && holders & first_operand(&instruction) != 0 {
                calls.push(instruction.ip());
                holders &= CALLEE_SAVED;
            } else if is_call(&instruction)
                || ends_flow(&instruction)
                || branch_target(&instruction).is_some()
            {
                break;
            } else {
                holders = flow.holders_after(&instruction, holders).unwrap_or(0);
            }
            if holders == 0 {
                break;
            }
        }
        calls
    }
}

impl Walk<'_, '_> {
    fn block(&mut self, address: u64, mut holders: RegisterSet) -> Result<(), Escapes> {
        let index = self.survey.extents.body_around(address).ok_or(Escapes)?;
        let extent = self.survey.extents[index];
        if self.survey.facts[index].has_data {
            return Err(Escapes);
        }
        for instruction in extent.instructions_from(address) {
            self.budget = self.budget.checked_sub(1).ok_or(Escapes)?;
            if is_call(&instruction) {
                holders = self.call(&instruction, holders)?;
                if !self.survey.may_return(&extent, &instruction) {
                    return Ok(());
                }
            } else if let Some(target) = branch_target(&instruction) {
                self.flow.holders_after(&instruction, holders)?;
                self.branch(target, holders)?;
            } else if is_jump(&instruction) {
                return self.indirect_jump(index, &instruction, holders);
            } else if is_return(&instruction) || is_syscall(&instruction) {
                return Err(Escapes);
            } else {
                holders = self.flow.holders_after(&instruction, holders)?;
            }
            if holders == 0 || ends_flow(&instruction) {
                return Ok(());
            }
        }
        Err(Escapes)
    }

    /// Any scratch register but the one called through may be an argument.
    fn call(
        &mut self,
        instruction: &Instruction,
        holders: RegisterSet,
    ) -> Result<RegisterSet, Escapes> {
        let through = holders & first_operand(instruction);
        if holders & (address_registers(instruction) | !(CALLEE_SAVED | through)) != 0 {
            return Err(Escapes);
        }
        self.is_called |= through != 0;
        Ok(holders & CALLEE_SAVED)
    }

    fn branch(&mut self, target: u64, holders: RegisterSet) -> Result<(), Escapes> {
        let extents = &self.survey.extents;
        let is_function = |to: usize| extents[to].kind == BodyKind::Function;
        if extents.body_at(target).is_some_and(is_function) {
            return Err(Escapes);
        }
        // An unreachable case leads to the end of its function.
        if extents.find(target).map(|to| extents[to].end) == Some(target) {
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
        instruction: &Instruction,
        holders: RegisterSet,
    ) -> Result<(), Escapes> {
        if holders == first_operand(instruction) {
            self.is_called = true;
            return Ok(());
        }
        self.flow.holders_after(instruction, holders)?;
        let (survey, extent) = (self.survey, &self.survey.extents[index]);
        let tables = survey.tables_of(extent.start);
        if tables.is_empty() || survey.facts[index].computes_jumps {
            return Err(Escapes);
        }
        let tables = tables.iter();
        for target in tables.flat_map(|table| table.targets(&survey.memory)) {
            self.budget = self.budget.checked_sub(1).ok_or(Escapes)?;
            if target != extent.end {
                self.branch(target, holders)?;
            }
        }
        Ok(())
    }
}
