//! The runtime that fntrace injects, as bytes, and the code that goes round it. Internal to fntrace.
//!
//! The runtime's source is in `runtime/`. What depends on the processor is in the `x86_64` folders
//! there and in `src/`. This crate gives its image, the [`layout`] that it shares with the tracer,
//! and the thunks, detours and unwind information that the tracer writes beside it.
//!
//! The caller maps the region, gives every thread a block, and restarts hooks that a signal
//! interrupts. What to patch, and what the records mean, is left to others.

pub mod layout;
pub mod plan;
pub mod readable;
pub mod syscalls;

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod arch;
mod image;
mod unwind;

pub use arch::{DETOUR_COUNT, DETOUR_ENTRY, DETOUR_SIZE, detour, thunks};
pub use image::{DIRECTORY, IMAGE};
pub use unwind::{UnwindInfo, unwind_info};
