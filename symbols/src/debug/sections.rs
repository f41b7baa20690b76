//! The DWARF sections of one file, unpacked, and the memory that they live in.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::io::Read;
use std::iter::once;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use gimli::{LittleEndian, SectionId};
use goblin::elf::section_header::{SHF_COMPRESSED, SectionHeader};
use memmap2::{Mmap, MmapMut};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;

use crate::Elf;
use crate::bytes::{u32_at, u64_at};

const ZLIB: u32 = 1;
const ZSTD: u32 = 2;
/// A section that claims to shrink more is damaged: zlib can't, and zstd never does on real DWARF.
const BEST_RATIO: u64 = 1100;

/// Macros and indexes of names are large, and nobody asks for them.
const USED_SECTIONS: [SectionId; 15] = {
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

/// How gimli reads our sections.
pub type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

#[derive(Default)]
pub(super) struct Sections(Vec<Section>);

struct Section {
    id: SectionId,
    /// The file, or memory that the section was unpacked into.
    map: Arc<Mmap>,
    range: Range<usize>,
}

impl Sections {
    /// A section that can't be unpacked reads as empty.
    pub(super) fn read(elf: &Elf, is_split: bool) -> Arc<Sections> {
        let mut sections = Sections::default();
        // Not rayon: this runs under a lock that a job stolen meanwhile could ask for again.
        thread::scope(|scope| {
            let mut unpacking = Vec::new();
            for id in USED_SECTIONS {
                let name = match is_split {
                    true => id.dwo_name(),
                    false => Some(id.name()),
                };
                let parts = name.map_or(Vec::new(), |name| parts(elf, name));
                match parts[..] {
                    [] => {}
                    [Part::Plain(offset, bytes)] => {
                        sections.add(id, elf.map.clone(), offset, bytes.len())
                    }
                    _ => {
                        let work = move || unpack(&parts);
                        let thread = thread::Builder::new().spawn_scoped(scope, work.clone());
                        unpacking.push((id, thread, work));
                    }
                }
            }
            for (id, thread, work) in unpacking {
                let unpacked =
                    thread.map_or_else(|_| work(), |thread| thread.join().ok().flatten());
                if let Some(map) = unpacked.map(Arc::new) {
                    sections.add(id, map.clone(), 0, map.len());
                }
            }
        });
        Arc::new(sections)
    }

    fn add(&mut self, id: SectionId, map: Arc<Mmap>, start: usize, size: usize) {
        let range = start..start + size;
        self.0.push(Section { id, map, range });
    }

    pub(super) fn get(&self, id: SectionId) -> Reader<'_> {
        let section = self.0.iter().find(|section| section.id == id);
        let bytes = section.and_then(|section| section.map.get(section.range.clone()));
        Reader::new(bytes.unwrap_or_default(), LittleEndian)
    }

    pub(super) fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, Infallible>(self.get(id)));
        dwarf
    }
}

pub(super) fn has_dwarf(elf: &Elf) -> bool {
    !parts(elf, SectionId::DebugInfo.name()).is_empty()
}

#[derive(Clone, Copy)]
enum Part<'a> {
    /// With its offset in the file.
    Plain(usize, &'a [u8]),
    /// With the method, and the size when unpacked.
    Packed(u32, u64, &'a [u8]),
}

/// The sections with this name. There can be several: in a `.dwo` file,
/// gcc gives each type unit a section of its own.
fn parts<'a>(elf: &'a Elf, name: &str) -> Vec<Part<'a>> {
    let part = |section: &SectionHeader| {
        let found = elf.section_name(section)?;
        let bytes = elf.section_bytes(section)?;
        let (method, size, bytes) = if found == name.as_bytes() {
            if section.sh_flags & u64::from(SHF_COMPRESSED) == 0 {
                return Some(Part::Plain(section.sh_offset as usize, bytes));
            }
            (u32_at(bytes, 0)?, u64_at(bytes, 8)?, bytes.get(24..)?)
        } else if found.strip_prefix(b".z")? == &name.as_bytes()[1..] {
            let (size, bytes) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
            (ZLIB, u64::from_be_bytes(*size), bytes)
        } else {
            return None;
        };
        Some(Part::Packed(method, size, bytes))
    };
    elf.sections.iter().filter_map(part).collect()
}

fn unpack(parts: &[Part<'_>]) -> Option<Mmap> {
    let size = |part: &Part<'_>| match *part {
        Part::Plain(_, bytes) => Some(bytes.len()),
        Part::Packed(_, size, bytes) => {
            (size / BEST_RATIO <= bytes.len() as u64).then_some(size as usize)
        }
    };
    let total = parts.iter().map(size).sum::<Option<usize>>()?;
    let mut map = MmapMut::map_anon(total).ok()?;
    let mut rest = &mut map[..];
    for part in parts {
        let out = rest.split_off_mut(..size(part)?)?;
        match *part {
            Part::Plain(_, bytes) => out.copy_from_slice(bytes),
            Part::Packed(ZLIB, _, bytes) => {
                let written = decompress_slice_iter_to_slice(out, once(bytes), true, false).ok()?;
                (written == out.len()).then_some(())?;
            }
            Part::Packed(ZSTD, _, bytes) => {
                let mut decoder = zstd::Decoder::with_buffer(bytes).ok()?;
                decoder.read_exact(out).ok()?;
            }
            Part::Packed(..) => return None,
        }
    }
    map.make_read_only().ok()
}

pub(super) fn as_path(text: Reader<'_>) -> &Path {
    Path::new(OsStr::from_bytes(text.slice()))
}
