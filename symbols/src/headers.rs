//! Parses the ELF header, and the tables that lead to all else: segments, sections and dynamic tags.

use std::collections::HashMap;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::dynamic::DT_NULL;
use goblin::elf::header;
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD, ProgramHeader};
use goblin::elf::section_header::SectionHeader;

use crate::ElfError;
use crate::arch::elf::{MACHINE, MACHINE_32_BIT};
use crate::bytes::{slice, u16_at, u64_at};

pub(crate) const HEADER_SIZE: usize = 64;
pub(crate) const PROGRAM_HEADER_SIZE: u16 = 56;
const SECTION_HEADER_SIZE: u16 = 64;
pub(crate) const ENCODING: Ctx = Ctx {
    container: Container::Big,
    le: Endian::Little,
};

pub(crate) fn read_header(file: &[u8]) -> Result<header::Header, ElfError> {
    check_identity(file)?;
    goblin::elf::Elf::parse_header(file)
        .map_err(|_| ElfError::Corrupt("the ELF header is malformed"))
}

fn check_identity(file: &[u8]) -> Result<(), ElfError> {
    if !file.starts_with(header::ELFMAG) {
        return Err(ElfError::NotElf);
    }
    let cut = ElfError::Corrupt("it ends inside the ELF header");
    let Some(machine) = u16_at(file, 18) else {
        return Err(cut);
    };
    let machine = match file[header::EI_DATA] {
        header::ELFDATA2LSB => machine,
        header::ELFDATA2MSB if machine != MACHINE => machine.swap_bytes(),
        _ => return Err(ElfError::Corrupt("its byte order is invalid")),
    };
    match (machine, file[header::EI_CLASS]) {
        (MACHINE, header::ELFCLASS64) if file.len() < HEADER_SIZE => Err(cut),
        (MACHINE, header::ELFCLASS64) => Ok(()),
        (MACHINE_32_BIT, _) | (MACHINE, header::ELFCLASS32) => Err(ElfError::ThirtyTwoBit),
        (MACHINE, _) => Err(ElfError::Corrupt("its word size is invalid")),
        _ => match header::machine_to_str(machine) {
            "EM_UNKNOWN" | "NONE" => Err(ElfError::OtherMachine("an unknown processor")),
            name => Err(ElfError::OtherMachine(name)),
        },
    }
}

pub(crate) fn read_program_headers(
    file: &[u8],
    header: &header::Header,
) -> Result<Vec<ProgramHeader>, ElfError> {
    // Linux refuses a table of more than 64 KiB.
    let size = u64::from(header.e_phnum) * u64::from(PROGRAM_HEADER_SIZE);
    if header.e_phentsize != PROGRAM_HEADER_SIZE || size > 1 << 16 {
        return Err(ElfError::Corrupt("its program headers have the wrong size"));
    }
    let segments = slice(file, header.e_phoff, size)
        .and_then(|table| ProgramHeader::parse(table, 0, header.e_phnum.into(), ENCODING).ok())
        .ok_or(ElfError::Corrupt("its program headers lie beyond its end"))?;
    let is_load = |segment: &&ProgramHeader| segment.p_type == PT_LOAD;
    let mut loads = segments.iter().filter(is_load).peekable();
    if loads.peek().is_none() {
        return Err(ElfError::Corrupt("it has no loadable segment"));
    }
    for load in loads {
        if load.p_filesz > 0 && slice(file, load.p_offset, load.p_filesz).is_none() {
            return Err(ElfError::Corrupt("a segment lies beyond its end"));
        }
        if load.p_filesz > load.p_memsz || load.p_vaddr.saturating_add(load.p_memsz) > 1 << 56 {
            return Err(ElfError::Corrupt("a segment does not fit in memory"));
        }
    }
    Ok(segments)
}

pub(crate) fn read_sections(file: &[u8], header: &header::Header) -> Option<Vec<SectionHeader>> {
    if header.e_shoff == 0 || header.e_shentsize != SECTION_HEADER_SIZE {
        return None;
    }
    slice(file, header.e_shoff, SECTION_HEADER_SIZE.into())?;
    let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
    SectionHeader::parse(file, offset, count, ENCODING).ok()
}

/// The tags and values of the dynamic section.
pub(crate) struct Dynamic(HashMap<u64, u64>);

impl Dynamic {
    pub(crate) fn read(file: &[u8], segments: &[ProgramHeader]) -> Dynamic {
        let segment = segments.iter().find(|segment| segment.p_type == PT_DYNAMIC);
        let bytes = segment.and_then(|segment| slice(file, segment.p_offset, segment.p_filesz));
        let entries = (bytes.unwrap_or_default().chunks_exact(16))
            .map_while(|entry| Some((u64_at(entry, 0)?, u64_at(entry, 8)?)))
            .take_while(|&(tag, _)| tag != DT_NULL);
        Dynamic(entries.collect())
    }

    pub(crate) fn get(&self, tag: u64) -> Option<u64> {
        self.0.get(&tag).copied()
    }
}
