//! A module's file with its path, from which its debug files are found.

use std::io::{Cursor, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;

use super::debug_file::{DebugFile, Identity, open};
use super::info::{DebugInfo, NoDebugInfo};
use super::search::{DebugContent, Search};
use crate::Elf;

/// An [`Elf`], with its debug files.
pub struct LocatedElf {
    elf: Elf,
    path: PathBuf,
    /// Where the module itself is or was, if this file only stands in for it.
    module: PathBuf,
    search: Arc<Search>,
    info: OnceLock<Result<Box<DebugInfo>, NoDebugInfo>>,
}

impl Deref for LocatedElf {
    type Target = Elf;

    fn deref(&self) -> &Elf {
        &self.elf
    }
}

impl Elf {
    /// Says where the file is, and where else its debug files may be.
    pub fn located(self, path: &Path, search: &Arc<Search>) -> LocatedElf {
        LocatedElf {
            elf: self,
            path: path.to_owned(),
            module: path.to_owned(),
            search: Arc::clone(search),
            info: OnceLock::new(),
        }
    }

    /// Whether there is DWARF in the file itself.
    pub fn holds_dwarf(&self) -> bool {
        DebugContent::Dwarf.is_in(self)
    }
}

impl LocatedElf {
    /// The module's DWARF, from itself or from a debug file. Only the first call has a cost.
    pub fn debug_info(&self) -> Result<&DebugInfo, NoDebugInfo> {
        let read = |elf: &Elf, path: &Path| DebugInfo::new(elf, path, &self.module, &self.search);
        let found = self.info.get_or_init(|| {
            if self.holds_dwarf() {
                return read(&self.elf, &self.path);
            }
            let file = self.debug_file(DebugContent::Dwarf);
            file.map_or(Err(NoDebugInfo::Missing), |file| {
                read(&file.elf, &file.path)
            })
        });
        found.as_deref().map_err(|&reason| reason)
    }

    /// If the module is stripped, takes its symbols from a debug file or `.gnu_debugdata` from now
    /// on. Tells whether it does.
    pub fn recover_symbols(&self) -> bool {
        let find = || {
            if DebugContent::Symbols.is_in(self) {
                return None;
            }
            let file = self.debug_file(DebugContent::Symbols).map(|file| file.elf);
            file.or_else(|| self.mini_debug_info()).map(Box::new)
        };
        self.elf.recovered.get_or_init(find).is_some()
    }

    /// The size of the file that [`recover_symbols`](Self::recover_symbols) has found.
    pub fn recovered_symbols_size(&self) -> Option<usize> {
        Some(self.recovered_symbols()?.map.len())
    }

    fn debug_file(&self, content: DebugContent) -> Option<DebugFile> {
        let Self { path, search, .. } = self;
        search.debug_file(self, path, content).or_else(|| {
            (search.fetch(self.build_id()?, path)).filter(|found| content.is_in(&found.elf))
        })
    }

    /// Fedora's way: an ELF file with the local functions' symbols, packed with xz.
    fn mini_debug_info(&self) -> Option<Elf> {
        const MOST: u64 = 1 << 30;
        let packed = self.bytes_of(".gnu_debugdata")?;
        let mut bytes = Vec::new();
        let unpacker = xz4rust::XzReader::new(Cursor::new(packed.to_vec()));
        unpacker.take(MOST).read_to_end(&mut bytes).ok()?;
        let mut map = MmapMut::map_anon(bytes.len()).ok()?;
        map.copy_from_slice(&bytes);
        Elf::of_sections(map.make_read_only().ok()?).ok()
    }
}

impl Search {
    /// The file at `path`, if it still has this build id.
    pub fn original(id: &[u8], path: &Path) -> Option<Elf> {
        Identity::BuildId(id).check(open(path)?).ok()
    }

    /// A file that stands in for the module which had this build id and was at `path`, perhaps on
    /// another machine. It has the `content` or leads to it, but may have no code.
    pub fn module(
        self: &Arc<Self>,
        id: &[u8],
        path: &Path,
        content: DebugContent,
    ) -> Option<LocatedElf> {
        let identity = Identity::BuildId(id);
        let locate = |found: DebugFile| LocatedElf {
            module: path.to_owned(),
            ..found.elf.located(&found.path, self)
        };
        // The module has often been rebuilt since, so a mismatch here gets no warning.
        let original = Self::original(id, path).map(|elf| DebugFile {
            elf,
            path: path.to_owned(),
        });
        let mut stripped = Vec::new();
        let others = self.candidates(self.same_named_files(path), identity, path);
        for found in original.into_iter().chain(others) {
            if content.is_in(&found.elf) {
                return Some(locate(found));
            }
            stripped.push(found);
        }
        if stripped.is_empty() {
            let fetched = self.fetch(id, path)?;
            return content.is_in(&fetched.elf).then(|| locate(fetched));
        }
        stripped.into_iter().map(locate).find(|elf| match content {
            DebugContent::Symbols => elf.recover_symbols(),
            DebugContent::Dwarf => elf.debug_info().is_ok(),
        })
    }
}
