//! Decodes instructions.

pub use iced_x86::Instruction;
use iced_x86::{Decoder, DecoderOptions, FlowControl};

use crate::instruction::{Control, ControlFlow};

/// The instructions of `code`, whose first byte is at `address`.
pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter()
}

impl ControlFlow for Instruction {
    fn address(&self) -> u64 {
        self.ip()
    }

    fn end(&self) -> u64 {
        self.next_ip()
    }

    fn control(&self) -> Control {
        match self.flow_control() {
            FlowControl::Next => Control::Next,
            FlowControl::Call => Control::Call,
            FlowControl::IndirectCall => Control::IndirectCall,
            FlowControl::UnconditionalBranch => Control::Jump,
            FlowControl::ConditionalBranch => Control::ConditionalJump,
            FlowControl::IndirectBranch => Control::IndirectJump,
            FlowControl::Return => Control::Return,
            FlowControl::Exception | FlowControl::Interrupt => Control::Trap,
            FlowControl::XbeginXabortXend => Control::Other,
        }
    }

    fn target(&self) -> u64 {
        self.near_branch_target()
    }
}
