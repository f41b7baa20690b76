//! What the tracer's side must know of x86-64.

pub(crate) mod abi;
#[cfg(test)]
mod image_tests;
pub(crate) mod syscall_numbers;
mod thunks;
mod unwind;

pub use thunks::{DETOUR_COUNT, DETOUR_ENTRY, DETOUR_SIZE, detour, thunks};
pub(crate) use unwind::{RIP as PC, detour_rules, thunk_rules};
