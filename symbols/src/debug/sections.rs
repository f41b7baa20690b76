//! The DWARF sections of one file, unpacked, and the memory that they live in.

use std::ffi::OsStr;
use std::io::Read;
use std::iter::once;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use gimli::{LittleEndian, SectionId};
use goblin::elf::section_header::{SHF_COMPRESSED, SectionHeader};
use memmap2::{Mmap, MmapMut};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;

use super::Reader;
use crate::Elf;
use crate::bytes::{u32_at, u64_at};

const ZLIB: u32 = 1;
const ZSTD: u32 = 2;
/// Zlib can't do better than this, and no real section is dull enough for zstd to.
const BEST_RATIO: u64 = 1100;

/// Macros and indexes of names are large, and nobody asks for them.
const WANTED: [SectionId; 15] = {
    use SectionId::*;
    [
        DebugAbbrev,
        DebugAddr,
        DebugAranges,
        DebugCuIndex,
        DebugInfo,
        DebugLine,
        DebugLineStr,
        DebugLoc,
        DebugLocLists,
        DebugRanges,
        DebugRngLists,
        DebugStr,
        DebugStrOffsets,
        DebugTuIndex,
        DebugTypes,
    ]
};

/// Whatever holds a reader from here must hold this too, and lend it for no longer than itself.
#[derive(Default)]
pub(super) struct Sections {
    contents: Vec<(SectionId, &'static [u8])>,
    memory: Vec<Arc<Mmap>>,
}

impl Sections {
    /// A section that can't be unpacked reads as empty.
    pub(super) fn read(elf: &Elf, is_split: bool) -> Sections {
        let mut sections = Sections::default();
        // Not rayon: this runs under a lock that a task stolen meanwhile could ask for again.
        thread::scope(|scope| {
            let mut unpacking = Vec::new();
            for id in WANTED {
                let name = if is_split {
                    id.dwo_name()
                } else {
                    Some(id.name())
                };
                let parts = name.map_or(Vec::new(), |name| parts(elf, name));
                match parts[..] {
                    [] => {}
                    [Part::Plain(bytes)] => sections.add(id, Arc::clone(&elf.map), bytes),
                    _ => {
                        let work = move || unpack(&parts);
                        let thread = thread::Builder::new().spawn_scoped(scope, work.clone());
                        unpacking.push((id, thread, work));
                    }
                }
            }
            for (id, thread, work) in unpacking {
                let unpacked = thread.map_or_else(|_| work(), |it| it.join().ok().flatten());
                if let Some(map) = unpacked.map(Arc::new) {
                    sections.add(id, Arc::clone(&map), &map);
                }
            }
        });
        sections
    }

    fn add(&mut self, id: SectionId, memory: Arc<Mmap>, within: &[u8]) {
        // SAFETY: both callers pass a part of `memory`, which neither moves nor changes and is kept
        // as long as `self`. Readers leave the crate only with the lifetime of a `DebugInfo`, which
        // owns every `Sections` that it reads from.
        let bytes = unsafe { std::slice::from_raw_parts(within.as_ptr(), within.len()) };
        self.contents.push((id, bytes));
        self.memory.push(memory);
    }

    pub(super) fn get(&self, id: SectionId) -> Reader<'static> {
        let found = self.contents.iter().find(|(known, _)| *known == id);
        Reader::new(found.map_or(&[], |(_, bytes)| bytes), LittleEndian)
    }

    pub(super) fn dwarf(&self) -> gimli::Dwarf<Reader<'static>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.get(id)));
        dwarf
    }
}

pub(super) fn has_dwarf(elf: &Elf) -> bool {
    !parts(elf, SectionId::DebugInfo.name()).is_empty()
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Plain(&'a [u8]),
    Packed {
        method: u32,
        size: u64,
        bytes: &'a [u8],
    },
}

/// There can be several: in a `.dwo` file, gcc gives each type unit a section of its own.
fn parts<'a>(elf: &'a Elf, name: &str) -> Vec<Part<'a>> {
    let part = |section: &SectionHeader| {
        let found = elf.section_name(section)?;
        let bytes = elf.section_bytes(section)?;
        let (method, size, bytes) = if found == name.as_bytes() {
            if section.sh_flags & u64::from(SHF_COMPRESSED) == 0 {
                return Some(Part::Plain(bytes));
            }
            (u32_at(bytes, 0)?, u64_at(bytes, 8)?, bytes.get(24..)?)
        } else if found.strip_prefix(b".z")? == &name.as_bytes()[1..] {
            let (size, bytes) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
            (ZLIB, u64::from_be_bytes(*size), bytes)
        } else {
            return None;
        };
        Some(Part::Packed {
            method,
            size,
            bytes,
        })
    };
    elf.sections.iter().filter_map(part).collect()
}

fn unpack(parts: &[Part<'_>]) -> Option<Mmap> {
    let size = |part: &Part<'_>| match *part {
        Part::Plain(bytes) => Some(bytes.len()),
        Part::Packed { size, bytes, .. } => {
            (size / BEST_RATIO <= bytes.len() as u64).then_some(size as usize)
        }
    };
    let total = parts.iter().map(size).sum::<Option<usize>>()?;
    let mut map = MmapMut::map_anon(total).ok()?;
    let mut rest = &mut map[..];
    for part in parts {
        let out = rest.split_off_mut(..size(part)?)?;
        match *part {
            Part::Plain(bytes) => out.copy_from_slice(bytes),
            Part::Packed {
                method: ZLIB,
                bytes,
                ..
            } => {
                let written = decompress_slice_iter_to_slice(out, once(bytes), true, false).ok()?;
                (written == out.len()).then_some(())?;
            }
            Part::Packed {
                method: ZSTD,
                bytes,
                ..
            } => {
                zstd::Decoder::with_buffer(bytes)
                    .ok()?
                    .read_exact(out)
                    .ok()?;
            }
            Part::Packed { .. } => return None,
        }
    }
    map.make_read_only().ok()
}

pub(super) fn as_path(text: Reader<'_>) -> &Path {
    Path::new(OsStr::from_bytes(text.slice()))
}
