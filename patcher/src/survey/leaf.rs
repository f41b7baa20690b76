//! Tells the functions that call nothing.

use iced_x86::{FlowControl, Instruction};

use super::prologue;
use crate::arch::{decoder, ends_flow};

/// Whether the function made of `code` surely neither calls nor jumps to anything else.
pub fn is_leaf(code: &[u8]) -> bool {
    let code = &code[prologue::data_len(code)..];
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
