//! A module's DWARF, wherever it is kept. Nothing is looked for, unpacked or parsed until asked for.

mod addresses;
mod debuginfod;
mod files;
mod info;
mod line_table;
mod lines;
mod located;
mod object;
mod proof;
mod search;
mod sections;

mod unit;

pub use debuginfod::cache_home;
pub use info::DebugInfo;
pub use lines::Line;
pub use located::LocatedElf;
pub use proof::hex;
pub use search::{Search, Wanted};
pub use unit::{Entry, Unit};

/// How gimli reads our sections.
pub type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// Why a module has no usable DWARF. The caller names the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoDebugInfo {
    /// Neither the module nor a debug file has any.
    #[error("it has no debug info\n  {REMEDY}")]
    Missing,
    /// There is some, but not one unit of it can be read.
    #[error("its debug info is damaged\n  {REMEDY}")]
    Damaged,
}

const REMEDY: &str =
    "build it with -g (for Cargo, `debug = true` in the profile), or install its debug package";
