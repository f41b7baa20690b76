//! Which registers a function takes values from, and which it leaves values in.

use std::collections::HashSet;

use fntrace_libmcount::plan::spot;
use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic};

use super::registers::{number, reads, spot_of, writes};

/// Whether some path from the entry surely reads the register at this spot before it is written.
pub(crate) fn is_read_first(code: &[u8], register: u32) -> bool {
    const MAX_INSTRUCTIONS: usize = 512;
    let mut decoder = Decoder::new(64, code, 0);
    let mut info = InstructionInfoFactory::new();
    let (mut pending, mut seen) = (vec![0], HashSet::new());
    while let Some(offset) = pending.pop().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        if !seen.insert(offset) || decoder.set_position(offset as usize).is_err() {
            continue;
        }
        decoder.set_ip(offset);
        let instruction = decoder.decode();
        let used = info.info(&instruction).used_registers().iter();
        let own = used.filter(|used| number(used.register()).and_then(spot_of) == Some(register));
        let (mut is_read, mut is_written) = (false, false);
        for used in own {
            is_read |= reads(used.access());
            is_written |= writes(used.access());
        }
        if is_read && !ignores_value(&instruction, is_written) {
            return true;
        }
        let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
        match instruction.flow_control() {
            _ if is_written => {}
            FlowControl::Next => pending.push(next),
            FlowControl::UnconditionalBranch => pending.push(target),
            FlowControl::ConditionalBranch => pending.extend([target, next]),
            _ => {}
        }
    }
    false
}

/// A push may only align the stack, and many instructions merge their result into a register
/// whose old value nobody wants.
fn ignores_value(instruction: &Instruction, is_written: bool) -> bool {
    use Mnemonic::*;
    match instruction.mnemonic() {
        Push => true,
        Cvtsi2sd | Cvtsi2ss | Cvtss2sd | Cvtsd2ss | Sqrtsd | Sqrtss | Roundsd | Roundss | Movss
        | Movsd | Movlps | Movhps | Movhlps | Movlhps | Pinsrw | Sbb | Pcmpeqb | Pcmpeqd | Or => {
            is_written
        }
        _ => false,
    }
}

/// What a function does with the registers that results travel in.
#[derive(Default)]
pub(crate) struct Returns {
    /// The registers that it sets just before it returns, and does not use itself.
    filled: Vec<u32>,
    /// The registers that it, or something that it calls, may set at all.
    touched: Vec<u32>,
    has_return: bool,
}

impl Returns {
    const REGISTERS: [u32; 4] = [spot::RAX, spot::RDX, spot::XMM, spot::XMM + 16];

    pub(crate) fn of(code: &[u8]) -> Self {
        let mut info = InstructionInfoFactory::new();
        let (mut found, mut touched, mut unused) = (Returns::default(), Vec::new(), Vec::new());
        // What follows the last way out, such as the call of a panic, leads to no return.
        let mut last_return = 0;
        for instruction in Decoder::new(64, code, 0) {
            for used in info.info(&instruction).used_registers() {
                if let Some(spot) = number(used.register()).and_then(spot_of) {
                    unused.retain(|&other| other != spot);
                    touched.extend(writes(used.access()).then_some(spot));
                }
            }
            let is_set = writes(info.info(&instruction).op0_access())
                && instruction.mnemonic() != Mnemonic::Pop;
            let target = number(instruction.op0_register()).and_then(spot_of);
            unused.extend(target.filter(|spot| is_set && Self::REGISTERS.contains(spot)));
            let stays = (1..code.len() as u64).contains(&instruction.near_branch_target());
            match instruction.flow_control() {
                FlowControl::Next => continue,
                FlowControl::Return => found.filled.append(&mut unused),
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch if stays => {}
                _ => touched.extend(Self::REGISTERS),
            }
            unused.clear();
            touched.sort_unstable();
            touched.dedup();
            let flow = instruction.flow_control();
            if flow == FlowControl::Return {
                (last_return, found.has_return) = (instruction.ip(), true);
            }
            let may_return = match flow {
                FlowControl::Return | FlowControl::IndirectBranch => true,
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                    !stays || instruction.near_branch_target() <= last_return
                }
                _ => false,
            };
            if may_return {
                found.touched.clone_from(&touched);
            }
        }
        found
    }

    /// Whether the function has no `ret`. The result of a tail call is checked against the callee's.
    pub(super) fn is_by_tail_call(&self) -> bool {
        !self.has_return
    }

    /// Whether anything may put a value in this register before a return.
    pub(super) fn may_set(&self, spot: u32) -> bool {
        self.touched.contains(&spot)
    }

    /// Whether the result can be in memory. Such a function returns the pointer that it was given.
    pub(crate) fn allow_indirect(&self) -> bool {
        self.allow(&[spot::RAX], |_| true)
    }

    /// Whether the result can be in just these registers, given those that hold arguments.
    pub(crate) fn allow(&self, result: &[u32], is_argument: impl Fn(u32) -> bool) -> bool {
        let is_there = |&spot: &u32| self.touched.contains(&spot) || is_argument(spot);
        self.filled.iter().all(|spot| result.contains(spot)) && result.iter().all(is_there)
    }
}
