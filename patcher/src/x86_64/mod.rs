//! Decodes and encodes x86-64 instructions. Another processor's module must export the same names.
//!
//! Of an `Instruction`, the rest of the crate uses only `ip`, `next_ip`, `len` and `is_invalid`. A
//! `Decoder` is iterated, or asked with `can_decode`, `decode` and `decode_out`.

mod calls;
pub(crate) mod edits;
pub(crate) mod entry_data;
mod instruction;
mod patterns;
pub(crate) mod plt;
mod probe_stubs;
pub(crate) mod registers;
mod relocate;
mod search;
mod stack_depth;
mod stubs;

pub use calls::is_leaf;
pub use instruction::*;
pub use patterns::*;
pub use probe_stubs::PROBE_FRAME;
pub(crate) use relocate::check_movable;
pub use stack_depth::*;
pub use stubs::*;
