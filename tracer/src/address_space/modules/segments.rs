//! Matches an ELF file's segments with a process's mappings, which gives the load bias.

use fntrace_process::{Area, Maps};
use fntrace_symbols::Elf;
use fntrace_symbols::program_header::{PF_W, PF_X, PT_LOAD, ProgramHeader};

/// The segments that are mapped from the file.
pub(crate) fn file_segments(elf: &Elf) -> impl Iterator<Item = &ProgramHeader> {
    elf.segments(PT_LOAD).filter(|load| load.p_filesz > 0)
}

/// Whether a segment of the file with this inode begins where the bias puts it.
pub(super) fn is_in_place(load: &ProgramHeader, bias: u64, inode: u64, maps: &Maps) -> bool {
    maps_offset_at(maps, bias.wrapping_add(load.p_vaddr), inode, load.p_offset)
}

pub(super) fn maps_offset_at(maps: &Maps, address: u64, inode: u64, offset: u64) -> bool {
    maps.at(address).is_some_and(|found| {
        found.inode == inode && found.offset + (address - found.range.start) == offset
    })
}

/// The load bias, if `area` is part of the file laid out as a loader would.
pub(crate) fn load_bias(elf: &Elf, maps: &Maps, area: &Area) -> Option<u64> {
    let loads = || file_segments(elf);
    let is_whole = |bias: &u64| loads().all(|load| is_in_place(load, *bias, area.inode, maps));
    // A file that is mapped in one piece may have each segment in its place by chance.
    let is_one_piece = |bias: &u64| {
        loads().all(|load| area.range.contains(&bias.wrapping_add(load.p_vaddr)))
            && loads().any(|load| load.p_flags & (PF_W | PF_X) == PF_W)
    };
    let code = loads().filter(|load| load.p_flags & PF_X != 0);
    let file_start = area.range.start.wrapping_sub(area.offset);
    let origins = code.map(|load| load.p_vaddr.wrapping_sub(load.p_offset));
    let mut biases = origins.map(|origin| file_start.wrapping_sub(origin));
    biases.find(|bias| is_whole(bias) && !is_one_piece(bias))
}
