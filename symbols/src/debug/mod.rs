//! A module's DWARF, wherever it is kept. Nothing is looked for, unpacked or parsed until asked for.

mod address_map;
mod debug_file;
mod debuginfod;
mod entry;
mod files;
mod function_names;
mod info;
mod inlined;
mod inlined_copies;
mod line_table;
mod lines;
mod locate;
mod located_elf;
mod object;
mod search;
mod sections;
mod unit;

pub use debug_file::{from_hex, hex};
pub use debuginfod::cache_home;
pub use entry::Descendant;
pub use info::{DebugInfo, NoDebugInfo};
pub use inlined::{InlinedCall, InlinedFunction};
pub use inlined_copies::{InlinedCopy, Origins};
pub use lines::Line;
pub use locate::SourceFrame;
pub use located_elf::LocatedElf;
pub use search::{DebugContent, Search};
pub use sections::Reader;
pub use unit::{Entry, Unit};
