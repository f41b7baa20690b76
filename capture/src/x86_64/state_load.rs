//! Finds the argument that points to a future, where DWARF does not list it.
//!
//! The code that polls or drops a future begins by loading its state.

use fntrace_libmcount::plan::spot;
use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::prologue::Prologue;
use super::registers::number;
use crate::body::Body;
use crate::dwarf::{Base, Storage};

/// The register of the argument through which a function first loads a state of this offset and size.
pub(crate) fn pointer_to_state(body: Body<'_>, (at, size): (u32, u8)) -> Option<u32> {
    let mut prologue = Prologue::new(body.code, body.entry, false);
    for instruction in Decoder::with_ip(64, body.code, body.entry, 0) {
        prologue.run_to(instruction.ip()).then_some(())?;
        if is_loop_end(&instruction) {
            // A large frame is probed in a loop, before any argument is touched.
            let rest = (body.code).get((instruction.next_ip() - body.entry) as usize..)?;
            prologue = Prologue::new(rest, instruction.next_ip(), false);
        } else if let Some(base) = loaded_through(&instruction, at, size) {
            let target = Storage::Memory(Base::Register(number(base)? as u16), 0);
            let origin = prologue.pointer_origin(target, None);
            if let Some(register) = origin.filter(|origin| spot::ARGUMENTS.contains(origin)) {
                return Some(register);
            }
        }
    }
    None
}

fn is_loop_end(instruction: &Instruction) -> bool {
    instruction.flow_control() == FlowControl::ConditionalBranch
        && instruction.near_branch_target() < instruction.ip()
}

/// The base register, if the instruction reads so many bytes at this offset from one.
fn loaded_through(instruction: &Instruction, at: u32, size: u8) -> Option<Register> {
    let is_load = instruction.op1_kind() == OpKind::Memory
        || instruction.op0_kind() == OpKind::Memory
            && matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
    let is_state = instruction.memory_displacement32() == at
        && instruction.memory_size().size() == usize::from(size)
        && instruction.memory_index() == Register::None;
    Some(instruction.memory_base()).filter(|base| is_load && is_state && base.is_gpr64())
}
