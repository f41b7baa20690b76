//! ELF files, their functions and their names. Internal to fntrace.
//!
//! [`Elf`] maps one x86-64 executable or library and answers questions about it, each from the
//! tables it needs and no others. [`demangle`] makes Rust and C++ symbols readable. No content of a
//! file or a name makes either panic: a damaged table reads as an empty or a shorter one.
//!
//! [`LocatedElf::debug_info`] finds a module's DWARF wherever it is kept, on first use.
//!
//! The caller keeps a file unchanged while it is open, and adds the load bias to every address.
//! Deciding what to trace is left to others, and so is decoding any code but an ifunc's resolver.

mod bytes;
mod code;
mod debug;
mod demangle;
mod dynamic;
mod elf;
mod error;
mod layout;
mod loaded;
mod probes;
mod redirections;
mod relocations;
mod table;
mod unwind;

pub use code::{Code, IndirectFunction, Kind, Routine};
pub use debug::{
    DebugInfo, Entry, Line, LocatedElf, NoDebugInfo, Reader, Search, Unit, Wanted, cache_home, hex,
};
pub use demangle::{Demangle, demangle, is_processor_version, without_clone_suffix};
pub use elf::Elf;
pub use error::ElfError;
pub use gimli;
pub use goblin::elf::{ProgramHeader, program_header};
pub use layout::Layout;
pub use loaded::rebuild_file;
pub use probes::{SdtNote, Tracepoint};
pub use redirections::redirected_from;
pub use relocations::Import;
pub use table::Export;
