//! All that the crate knows of x86-64.

pub(crate) mod elf;
pub(crate) mod instruction;
pub(crate) mod patterns;
pub(crate) mod resolver;
pub(crate) mod unwind;
