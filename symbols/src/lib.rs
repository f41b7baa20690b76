//! ELF files, their functions and their names. Internal to fntrace.
//!
//! [`Elf`] maps one executable or library and answers questions about it, each from the tables it
//! needs and no others. [`LocatedElf::debug_info`] finds its DWARF wherever that is kept, on first
//! use. [`demangle`] makes Rust and C++ symbols readable. No content of a file or a name causes a
//! panic: a damaged table reads as an empty or a shorter one.
//!
//! The caller keeps a file unchanged while it is open, and adds the load bias to every address.
//! Deciding what to trace is left to others, and so is analysing any code but an ifunc's resolver.

mod bytes;
mod code;
mod debug;
mod demangle;
mod dynamic;
mod elf;
mod error;
mod headers;
mod instruction;
mod layout;
mod probes;
mod rebuild;
mod redirections;
mod relocations;
mod symbol_table;
mod unwind;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

pub use arch::elf::is_processor_version;
pub use arch::instruction::{Instruction, decode};
pub use code::{Code, IndirectFunction, Kind, Routine};
pub use debug::{
    DebugContent, DebugInfo, Descendant, Entry, InlinedCall, InlinedCopy, InlinedFunction, Line,
    LocatedElf, NoDebugInfo, Origins, Reader, Search, SourceFrame, Unit, cache_home, from_hex, hex,
};
pub use demangle::{Demangle, demangle, without_clone_suffix};
pub use elf::Elf;
pub use error::ElfError;
pub use goblin::elf::{ProgramHeader, program_header};
pub use instruction::{Control, ControlFlow};
pub use layout::Layout;
pub use probes::{SdtNote, Tracepoint};
pub use rebuild::rebuild_file;
pub use redirections::redirected_from;
pub use relocations::Import;
pub use symbol_table::Export;
