//! All that the crate knows of x86-64: its registers, calling conventions and instructions.
//!
//! The rest of the crate reaches this module as `arch`. Another processor's must offer the same
//! `pub(crate)` items.

pub(crate) mod abi;
pub(crate) mod calls;
pub(crate) mod dwarf;
pub(crate) mod effects;
mod preserved;
pub(crate) mod prologue;
pub(crate) mod registers;
pub(crate) mod state_load;
pub(crate) mod usage;
