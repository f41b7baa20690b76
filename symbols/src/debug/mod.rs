//! A module's DWARF, wherever it is kept. Nothing is looked for, unpacked or parsed until asked for.

mod addresses;
mod info;
mod search;
mod sections;
mod split;
mod unit;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::Elf;
pub use info::DebugInfo;
pub use search::{Search, hex};
use sections::has_dwarf;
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

/// What is known of a module from outside its loaded parts.
#[derive(Default)]
pub(crate) struct Companions {
    path: PathBuf,
    search: Arc<Search>,
    info: OnceLock<Result<Box<DebugInfo>, NoDebugInfo>>,
}

impl Elf {
    /// Says where the file is, and where else its debug files may be.
    pub fn located(mut self, path: &Path, search: &Arc<Search>) -> Elf {
        self.companions.path = path.to_owned();
        self.companions.search = Arc::clone(search);
        self
    }

    /// The module's DWARF, from itself or from a debug file. Only the first call has a cost.
    pub fn debug_info(&self) -> Result<&DebugInfo, NoDebugInfo> {
        let Companions { path, search, info } = &self.companions;
        let found = info.get_or_init(|| {
            if has_dwarf(self) {
                return DebugInfo::new(self, path, path, search);
            }
            let file = search
                .debug_file(self, path, has_dwarf)
                .ok_or(NoDebugInfo::Missing)?;
            DebugInfo::new(&file.elf, &file.path, path, search)
        });
        found.as_deref().map_err(|&reason| reason)
    }
}
