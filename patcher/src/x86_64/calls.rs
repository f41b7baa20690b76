//! What one function's code says about the calls that it makes and the ways that it ends.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::entry_data;
use super::instruction::{branch_target, decoder, ends_flow, is_call};
use super::stack_depth::{Frame, FrameTracker};
use crate::call::{CallDepth, CallSummary};

/// Whether the function made of `code` surely neither calls nor jumps to anything else.
pub fn is_leaf(code: &[u8]) -> bool {
    let code = &code[entry_data::data_len(code)..];
    let stays = |instruction: Instruction| match instruction.flow_control() {
        FlowControl::Next | FlowControl::Return => true,
        FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
            instruction.near_branch64() < code.len() as u64
        }
        _ => false,
    };
    let last = decoder(code, 0).into_iter().last();
    last.is_some_and(|last| ends_flow(&last)) && decoder(code, 0).into_iter().all(stays)
}

impl CallSummary {
    /// For the function made of `code` at `address`.
    pub fn new(code: &[u8], address: u64) -> Self {
        let inside = address..address + code.len() as u64;
        let data = entry_data::data_len(code);
        let (code, start) = (&code[data..], address + data as u64);
        let (mut summary, mut tracker) = (Self::default(), FrameTracker::default());
        tracker.begin(start, code.len(), Frame::AT_ENTRY);
        let mut loads = StackLoads::default();
        let [mut earlier, mut before] = [Instruction::default(); 2];
        for instruction in decoder(code, start) {
            tracker.step(&instruction, ends_flow(&before));
            loads.step(&instruction);
            if is_call(&instruction) {
                let depth = match tracker.frame().depth() {
                    _ if std::mem::take(&mut loads.is_elsewhere) => CallDepth::OtherStack,
                    Some(depth) => CallDepth::Fixed(depth + 8),
                    None => CallDepth::Varying,
                };
                summary.depths.push((instruction.next_ip(), depth));
            } else if instruction.mnemonic() == Mnemonic::Ret {
                summary.returns = true;
                // `__morestack` takes its sizes in r10 and r11, and calls the code behind the `ret`.
                summary.splits_stack |= is_call(&before)
                    && matches!(earlier.op0_register(), Register::R11 | Register::R11D);
            } else if let Some(target) = branch_target(&instruction) {
                (summary.jumps).extend((!inside.contains(&target)).then_some(target));
            } else if instruction.mnemonic() == Mnemonic::Jmp {
                match instruction.is_ip_rel_memory_operand() {
                    true => summary.jumps.push(instruction.ip_rel_memory_address()),
                    false => summary.jumps_anywhere = true,
                }
            }
            [earlier, before] = [before, instruction];
        }
        summary
    }
}

/// Tells a switch of stacks from the loads of rsp that go with arrays of variable length.
#[derive(Default)]
struct StackLoads {
    /// A bit for each register that has held a copy of rsp.
    copies: u16,
    has_arrays: bool,
    is_elsewhere: bool,
}

impl StackLoads {
    fn step(&mut self, instruction: &Instruction) {
        let bit = |register: Register| match register.is_gpr64() {
            true => 1 << register.number(),
            false => 0,
        };
        let (mnemonic, to) = (instruction.mnemonic(), instruction.op0_register());
        let from = match mnemonic {
            Mnemonic::Lea => instruction.memory_base(),
            _ => instruction.op1_register(),
        };
        let own = self.copies | bit(Register::RSP) | bit(Register::RBP);
        match mnemonic {
            Mnemonic::Xchg if [to, from].contains(&Register::RSP) => self.is_elsewhere ^= true,
            Mnemonic::Mov | Mnemonic::Lea if to == Register::RSP => {
                self.is_elsewhere = own & bit(from) == 0 && !self.has_arrays;
            }
            Mnemonic::Mov if from == Register::RSP => self.copies |= bit(to),
            Mnemonic::Sub if instruction.op1_kind() == OpKind::Register => {
                self.has_arrays |= (self.copies | bit(Register::RSP)) & bit(to) != 0;
            }
            _ => self.is_elsewhere &= !ends_flow(instruction),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_stack_prologue_is_recognised_and_leaves_the_depth_known() {
        let code = [
            &b"\x64\x48\x3b\x24\x25\x70\0\0\0"[..], // cmp rsp, fs:[0x70]
            b"\x73\x12",                            // jae body
            b"\x41\xba\x18\0\0\0",                  // mov r10d, 24
            b"\x41\xbb\0\0\0\0",                    // mov r11d, 0
            b"\xe8\0\x10\0\0\xc3",                  // call __morestack; ret
            b"\x48\x83\xec\x18",                    // body: sub rsp, 24
            b"\xff\xd7",                            // call rdi
            b"\x48\x83\xc4\x18\xc3",                // add rsp, 24; ret
        ];
        let summary = CallSummary::new(&code.concat(), 0x100);
        assert!(summary.splits_stack && summary.returns);
        assert_eq!(summary.depth_at(0x123), CallDepth::Fixed(32));
    }

    #[test]
    fn a_loaded_stack_pointer_is_told_from_an_array() {
        // push rbp; mov rbp, rsp; ...; call rsi; leave; ret
        let depth = |middle: &[u8]| {
            let code = [b"\x55\x48\x89\xe5", middle, b"\xff\xd6\xc9\xc3"].concat();
            CallSummary::new(&code, 0).depth_at(code.len() as u64 - 2)
        };
        assert_eq!(depth(b""), CallDepth::Fixed(16));
        assert_eq!(depth(b"\x48\x89\xfc"), CallDepth::OtherStack); // mov rsp, rdi
        assert_eq!(depth(b"\x48\x29\xfc"), CallDepth::Varying); // sub rsp, rdi
        // mov rax, rsp; sub rax, rdi; mov rsp, rax
        let array = b"\x48\x89\xe0\x48\x29\xf8\x48\x89\xc4";
        assert_eq!(depth(array), CallDepth::Varying);
    }

    #[test]
    fn only_jumps_that_leave_the_function_are_listed() {
        // je +0; jmp +0x20
        let summary = CallSummary::new(b"\x74\0\xe9\x20\0\0\0", 0x100);
        assert_eq!((summary.jumps, summary.returns), (vec![0x127], false));
    }
}
