//! One mapped ELF file and its headers.

use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use goblin::elf::header::{self, ET_CORE, ET_DYN, ET_EXEC, ET_REL};
use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::program_header::{PT_INTERP, PT_LOAD, PT_NOTE, ProgramHeader};
use goblin::elf::section_header::{SHF_ALLOC, SHN_XINDEX, SHT_NOBITS, SHT_NOTE, SectionHeader};
use memmap2::Mmap;

use crate::ElfError;
use crate::bytes::{c_string, notes, slice};
use crate::headers::{Dynamic, read_header, read_program_headers, read_sections};

/// An executable or shared library. Addresses are those of the file, before any load bias.
pub struct Elf {
    pub(crate) map: Arc<Mmap>,
    entry: u64,
    is_position_independent: bool,
    program_headers: Vec<ProgramHeader>,
    pub(crate) sections: Vec<SectionHeader>,
    section_names: usize,
    pub(crate) dynamic: Dynamic,
    /// The file that has the symbols which were stripped from this one, once that has been sought.
    pub(crate) recovered: OnceLock<Option<Box<Elf>>>,
}

impl Elf {
    /// Maps the file and reads its headers, and nothing else.
    ///
    /// Only what the loader needs must be sound. Damaged section headers count as none.
    pub fn open(file: &File) -> Result<Elf, ElfError> {
        let map = map_file(file)?;
        let header = read_header(&map)?;
        match header.e_type {
            ET_EXEC | ET_DYN => {}
            ET_REL => return Err(ElfError::NotLoadable("an object file")),
            ET_CORE => return Err(ElfError::NotLoadable("a core dump")),
            _ => return Err(ElfError::NotLoadable("an unknown kind of ELF file")),
        }
        let program_headers = read_program_headers(&map, &header)?;
        Ok(Elf::new(map, &header, program_headers))
    }

    /// Reads a file that has sections alone, as debug files are. Their program headers, if
    /// they have any, describe another file.
    pub(crate) fn of_sections(map: Mmap) -> Result<Elf, ElfError> {
        let header = read_header(&map)?;
        Ok(Elf::new(map, &header, Vec::new()))
    }

    pub(crate) fn recovered_symbols(&self) -> Option<&Elf> {
        self.recovered.get()?.as_deref()
    }

    fn new(map: Mmap, header: &header::Header, program_headers: Vec<ProgramHeader>) -> Elf {
        let sections = read_sections(&map, header).unwrap_or_default();
        let section_names = match (u32::from(header.e_shstrndx), sections.first()) {
            (SHN_XINDEX, Some(first)) => first.sh_link as usize,
            (index, _) => index as usize,
        };
        Elf {
            entry: header.e_entry,
            is_position_independent: header.e_type == ET_DYN,
            dynamic: Dynamic::read(&map, &program_headers),
            program_headers,
            sections,
            section_names,
            map: Arc::new(map),
            recovered: OnceLock::new(),
        }
    }

    /// The program headers. Every `PT_LOAD` lies within the file and the address space.
    pub fn program_headers(&self) -> &[ProgramHeader] {
        &self.program_headers
    }

    /// Where execution starts; 0 in most libraries.
    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// Whether the file is loaded at an address of the loader's choice.
    pub fn is_position_independent(&self) -> bool {
        self.is_position_independent
    }

    /// The path of the dynamic loader. A static executable has none.
    pub fn interpreter(&self) -> Option<&[u8]> {
        c_string(self.segment_bytes(self.segment(PT_INTERP)?)?, 0)
    }

    /// The GNU build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.note(b"GNU", NT_GNU_BUILD_ID)
    }

    /// The contents of the first note with this owner and type.
    pub fn note(&self, owner: &[u8], kind: u32) -> Option<&[u8]> {
        let loaded = (self.segments(PT_NOTE))
            .filter_map(|segment| Some((self.segment_bytes(segment)?, segment.p_align)));
        let listed = (self.sections.iter())
            .filter(|section| section.sh_type == SHT_NOTE)
            .filter_map(|section| Some((self.section_bytes(section)?, section.sh_addralign)));
        let mut all = loaded.chain(listed);
        all.find_map(|(bytes, alignment)| notes(bytes, alignment, owner, kind).next())
    }

    /// The `len` bytes that are loaded at `address`, if the file holds them all.
    pub fn bytes_at(&self, address: u64, len: usize) -> Option<&[u8]> {
        self.bytes_from(address)?.get(..len)
    }

    /// The bytes that are loaded at these addresses, if the file holds them all.
    pub fn bytes_in(&self, range: &Range<u64>) -> Option<&[u8]> {
        self.bytes_at(range.start, (range.end - range.start) as usize)
    }

    /// The bytes that are loaded from `address` to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let (start, bytes) = self.segment_around(address)?;
        bytes.get((address - start) as usize..)
    }

    /// The address and bytes of the segment that loads `address`.
    pub(crate) fn segment_around(&self, address: u64) -> Option<(u64, &[u8])> {
        // Where segments overlap, the later one is mapped over the earlier.
        let mut loads = self.segments(PT_LOAD).rev();
        let segment = loads.find(|load| address.wrapping_sub(load.p_vaddr) < load.p_filesz)?;
        Some((segment.p_vaddr, self.segment_bytes(segment)?))
    }

    /// The addresses of the loaded section with this name.
    pub fn section_range(&self, name: &str) -> Option<Range<u64>> {
        let section = self.section(name)?;
        (section.sh_flags & u64::from(SHF_ALLOC) != 0).then(|| address_range(section))
    }

    /// The first program header of one type.
    pub fn segment(&self, kind: u32) -> Option<&ProgramHeader> {
        self.segments(kind).next()
    }

    /// The program headers of one type.
    pub fn segments(&self, kind: u32) -> impl DoubleEndedIterator<Item = &ProgramHeader> {
        (self.program_headers.iter()).filter(move |segment| segment.p_type == kind)
    }

    fn segment_bytes(&self, segment: &ProgramHeader) -> Option<&[u8]> {
        slice(&self.map, segment.p_offset, segment.p_filesz)
    }

    pub(crate) fn section(&self, name: &str) -> Option<&SectionHeader> {
        let is_named = |section: &_| self.section_name(section) == Some(name.as_bytes());
        self.sections.iter().find(|section| is_named(section))
    }

    /// The contents of the section with this name.
    pub(crate) fn bytes_of(&self, name: &str) -> Option<&[u8]> {
        self.section_bytes(self.section(name)?)
    }

    pub(crate) fn section_name(&self, section: &SectionHeader) -> Option<&[u8]> {
        let names = self.section_bytes(self.sections.get(self.section_names)?)?;
        c_string(names, section.sh_name)
    }

    pub(crate) fn section_bytes(&self, section: &SectionHeader) -> Option<&[u8]> {
        if section.sh_type == SHT_NOBITS {
            return None;
        }
        slice(&self.map, section.sh_offset, section.sh_size)
    }
}

pub(crate) fn address_range(section: &SectionHeader) -> Range<u64> {
    section.sh_addr..section.sh_addr.saturating_add(section.sh_size)
}

pub(crate) fn map_file(file: &File) -> Result<Mmap, ElfError> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return Err(ElfError::NotElf);
    }
    // SAFETY: the mapping is read-only, and the crate's caller promises not to change the file
    // while it is open. A process that runs the file depends on the same promise.
    Ok(unsafe { Mmap::map(file) }?)
}
