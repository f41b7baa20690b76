//! Opens a file that may hold what was stripped from a module, and checks that it belongs to it.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::bytes::c_string;
use crate::elf::map_file;
use crate::{Elf, ElfError};

/// What a debug file must have to belong to a module.
#[derive(Clone, Copy)]
pub(super) enum Identity<'a> {
    BuildId(&'a [u8]),
    Checksum(u32),
}

impl Identity<'_> {
    /// Gives the file back, or the reason that it does not match.
    pub(super) fn check(self, file: Result<Elf, ElfError>) -> Result<Elf, String> {
        let elf = file.map_err(|error| error.to_string())?;
        let own_id = elf.build_id().or_else(|| Some(debug_sup(&elf, true)?.1));
        match (self, own_id) {
            (Identity::BuildId(id), None) => {
                Err(format!("it has no build id, and should have {}", hex(id)))
            }
            (Identity::BuildId(id), Some(other)) if id != other => {
                Err(format!("its build id is {}, not {}", hex(other), hex(id)))
            }
            (Identity::Checksum(sum), _) if crc32fast::hash(&elf.map) != sum => {
                Err("its checksum shows that it is from another build".into())
            }
            _ => Ok(elf),
        }
    }
}

/// A debug file, and where it is.
pub(super) struct DebugFile {
    pub(super) elf: Elf,
    pub(super) path: PathBuf,
}

/// Anything but a regular file counts as missing: opening a FIFO would hang.
pub(super) fn open(path: &Path) -> Option<Result<Elf, ElfError>> {
    let read = || Elf::of_sections(map_file(&File::open(path)?)?);
    path.is_file().then(read)
}

/// DWARF 5's link to a supplement, or the supplement's own label: a path, and what serves as a build id.
pub(super) fn debug_sup(file: &Elf, is_supplement: bool) -> Option<(&[u8], &[u8])> {
    let section = file.bytes_of(".debug_sup")?;
    let rest = section.strip_prefix(&[5, 0, is_supplement.into()])?;
    let name = c_string(rest, 0)?;
    let (&length, id) = rest.get(name.len() + 1..)?.split_first()?;
    Some((name, id.get(..length.into())?))
}

/// A build id as tools print it.
pub fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The reverse of [`hex`].
pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    text.as_bytes().chunks(2).map(byte).collect()
}
