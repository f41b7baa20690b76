//! A module's DWARF, wherever it is kept. Nothing is looked for, unpacked or parsed until asked for.

mod addresses;
mod info;
mod lines;
mod search;
mod sections;
mod servers;
mod split;
mod unit;

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;

use crate::Elf;
pub use info::DebugInfo;
pub use lines::Line;
use search::Found;
pub use search::{Search, Wanted, hex};
pub use servers::cache_home;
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
    /// Where the module itself is or was, if this file only stands in for it.
    module: PathBuf,
    search: Arc<Search>,
    symbols: OnceLock<Option<Box<Elf>>>,
    info: OnceLock<Result<Box<DebugInfo>, NoDebugInfo>>,
}

impl Elf {
    /// Says where the file is, and where else its debug files may be.
    pub fn located(mut self, path: &Path, search: &Arc<Search>) -> Elf {
        self.companions.path = path.to_owned();
        self.companions.module = path.to_owned();
        self.companions.search = Arc::clone(search);
        self
    }

    /// The module's DWARF, from itself or from a debug file. Only the first call has a cost.
    pub fn debug_info(&self) -> Result<&DebugInfo, NoDebugInfo> {
        let Companions {
            path,
            module,
            search,
            info,
            ..
        } = &self.companions;
        let found = info.get_or_init(|| {
            if self.holds_dwarf() {
                return DebugInfo::new(self, path, module, search);
            }
            let file = self.debug_file(Wanted::Dwarf).ok_or(NoDebugInfo::Missing)?;
            DebugInfo::new(&file.elf, &file.path, module, search)
        });
        found.as_deref().map_err(|&reason| reason)
    }

    /// Whether there is DWARF in this very file.
    pub fn holds_dwarf(&self) -> bool {
        Wanted::Dwarf.is_in(self)
    }

    /// If the module is stripped, takes its symbols from a debug file or `.gnu_debugdata` from now
    /// on. Tells whether it does.
    pub fn recover_symbols(&self) -> bool {
        let find = || {
            if Wanted::Symbols.is_in(self) {
                return None;
            }
            let file = self.debug_file(Wanted::Symbols).map(|found| found.elf);
            file.or_else(|| self.mini_debug_info()).map(Box::new)
        };
        self.companions.symbols.get_or_init(find).is_some()
    }

    /// The size of the file that [`recover_symbols`](Self::recover_symbols) has found.
    pub fn recovered_symbols_size(&self) -> Option<usize> {
        Some(self.recovered_symbols()?.map.len())
    }

    pub(crate) fn recovered_symbols(&self) -> Option<&Elf> {
        self.companions.symbols.get()?.as_deref()
    }

    fn debug_file(&self, wanted: Wanted) -> Option<Found> {
        let Companions { path, search, .. } = &self.companions;
        search.debug_file(self, path, wanted).or_else(|| {
            (search.fetch(self.build_id()?, path)).filter(|found| wanted.is_in(&found.elf))
        })
    }

    /// Fedora's way: an ELF file with the local functions' symbols, packed with xz.
    fn mini_debug_info(&self) -> Option<Elf> {
        const MOST: u64 = 1 << 30;
        let packed = self.section_bytes(self.section(".gnu_debugdata")?)?;
        let mut bytes = Vec::new();
        let unpacker = xz4rust::XzReader::new(Cursor::new(packed.to_vec()));
        unpacker.take(MOST).read_to_end(&mut bytes).ok()?;
        let mut map = MmapMut::map_anon(bytes.len()).ok()?;
        map.copy_from_slice(&bytes);
        Elf::of_sections(map.make_read_only().ok()?).ok()
    }
}
