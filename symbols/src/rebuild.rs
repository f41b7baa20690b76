//! Rebuilds an ELF file from what a process has loaded of it.

use goblin::elf::dynamic::{
    DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_PLTGOT, DT_RELA, DT_STRTAB, DT_SYMTAB, DT_VERSYM,
};
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD, ProgramHeader};

use crate::bytes::{slice, u64_at};
use crate::headers::{Dynamic, ENCODING, HEADER_SIZE, PROGRAM_HEADER_SIZE, read_header};
use crate::relocations::{DT_RELR, DT_RELRSZ, unpack_relr};

/// The entries of the dynamic section to which glibc's loader adds the bias.
const BIASED_TAGS: [u64; 9] = [
    DT_HASH,
    DT_GNU_HASH,
    DT_PLTGOT,
    DT_STRTAB,
    DT_SYMTAB,
    DT_RELA,
    DT_JMPREL,
    DT_VERSYM,
    DT_RELR,
];

/// Where the ELF header says at which offset the section headers are.
const SECTION_HEADERS_FIELD: usize = 40;
/// No more than this can be in reach of a module's own code.
const LARGEST: u64 = 4 << 30;

/// The file whose first byte is loaded at `start`, without its sections. Its code, constants,
/// dynamic symbols, unwind tables and build id are as they were on disk.
///
/// `read` takes a live address, the offset in the file that must be mapped there, and a size.
pub fn rebuild_file(
    start: u64,
    read: impl Fn(u64, u64, usize) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let header = read_header(&read(start, 0, HEADER_SIZE)?).ok()?;
    let count = usize::from(header.e_phnum);
    let table_size = count * usize::from(PROGRAM_HEADER_SIZE);
    let table_address = start.checked_add(header.e_phoff)?;
    let table = read(table_address, header.e_phoff, table_size)?;
    let segments = ProgramHeader::parse(&table, 0, count, ENCODING).ok()?;
    let is_stored = |segment: &&ProgramHeader| segment.p_type == PT_LOAD && segment.p_filesz > 0;
    let loads = Vec::from_iter(segments.iter().filter(is_stored));
    let first = loads.first().filter(|first| first.p_offset == 0)?;
    let bias = start.wrapping_sub(first.p_vaddr);

    let mut file = Vec::new();
    for load in &loads {
        let end = (load.p_offset.checked_add(load.p_filesz)).filter(|&end| end <= LARGEST)?;
        let address = bias.wrapping_add(load.p_vaddr);
        let bytes = read(address, load.p_offset, load.p_filesz as usize)?;
        file.resize(file.len().max(end as usize), 0);
        file[load.p_offset as usize..end as usize].copy_from_slice(&bytes);
    }
    file.get_mut(SECTION_HEADERS_FIELD..SECTION_HEADERS_FIELD + 8)?
        .fill(0);

    let mut image = Image { file, loads, bias };
    if let Some(dynamic) = segments.iter().find(|segment| segment.p_type == PT_DYNAMIC) {
        image.remove_bias_from_dynamic(dynamic);
    }
    image.remove_bias_from_packed(&Dynamic::read(&image.file, &segments));
    Some(image.file)
}

struct Image<'a> {
    file: Vec<u8>,
    loads: Vec<&'a ProgramHeader>,
    bias: u64,
}

impl Image<'_> {
    fn offset_of(&self, address: u64) -> Option<u64> {
        self.loads.iter().find_map(|load| {
            let inside = address.wrapping_sub(load.p_vaddr);
            (inside < load.p_filesz).then(|| load.p_offset + inside)
        })
    }

    /// Leaves the word alone unless it points into the module: the loader may not have got to it.
    fn remove_bias_at(&mut self, offset: usize) {
        let address = u64_at(&self.file, offset).map(|word| word.wrapping_sub(self.bias));
        if let Some(address) = address.filter(|&address| self.offset_of(address).is_some()) {
            self.file[offset..offset + 8].copy_from_slice(&address.to_le_bytes());
        }
    }

    fn remove_bias_from_dynamic(&mut self, dynamic: &ProgramHeader) {
        let size = slice(&self.file, dynamic.p_offset, dynamic.p_filesz).map_or(0, <[u8]>::len);
        for entry in (dynamic.p_offset as usize..).step_by(16).take(size / 16) {
            if u64_at(&self.file, entry).is_some_and(|tag| BIASED_TAGS.contains(&tag)) {
                self.remove_bias_at(entry + 8);
            }
        }
    }

    /// A packed relocation keeps its addend in the very word that the loader changes.
    fn remove_bias_from_packed(&mut self, dynamic: &Dynamic) {
        let table = || {
            let offset = self.offset_of(dynamic.get(DT_RELR)?)?;
            slice(&self.file, offset, dynamic.get(DT_RELRSZ)?)
        };
        let places = unpack_relr(table().unwrap_or_default());
        for offset in Vec::from_iter(places.filter_map(|place| self.offset_of(place))) {
            self.remove_bias_at(offset as usize);
        }
    }
}
