//! Decodes and encodes x86-64 instructions.

mod instruction;
mod patterns;

pub use instruction::JUMP_LEN;
pub(crate) use instruction::*;
pub use patterns::*;
