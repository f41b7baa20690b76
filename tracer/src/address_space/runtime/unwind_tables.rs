//! Makes the region part of the executable, as loaders and unwinders see it.
//!
//! They learn of the executable's segments from the auxiliary vector. That is pointed at a copy of
//! the program headers with one more segment, and with an unwind table that has our code too.
//! No symbol is needed, so this works for static and stripped programs.

use fntrace_libmcount::layout::{POOL, TABLES};
use fntrace_libmcount::{UnwindInfo, unwind_info};
use fntrace_process::page_size;
use fntrace_symbols::program_header::{PF_R, PF_X, PT_GNU_EH_FRAME, PT_LOAD, PT_PHDR};
use fntrace_symbols::{Elf, ProgramHeader};

const HEADER_SIZE: usize = 56;
const TABLE_HEADER_SIZE: usize = 12;

/// What ends the region: our unwind records, the program headers, and the unwind table.
pub(crate) struct ElfTables<'a> {
    elf: &'a Elf,
    theirs: Vec<(u64, u64)>,
    ours: UnwindInfo,
}

impl<'a> ElfTables<'a> {
    pub(crate) fn new(elf: &'a Elf) -> Self {
        Self {
            elf,
            theirs: elf.unwind_index(),
            ours: unwind_info(),
        }
    }

    fn kept_headers(&self) -> impl Iterator<Item = &ProgramHeader> {
        let headers = self.elf.program_headers().iter();
        headers.filter(|header| header.p_type != PT_GNU_EH_FRAME)
    }

    pub(crate) fn header_count(&self) -> usize {
        self.kept_headers().count() + 3
    }

    /// The offset of the program headers in the region.
    pub(crate) fn headers(&self) -> u64 {
        (TABLES + self.ours.records.len()) as u64
    }

    /// The offset of the unwind table.
    pub(crate) fn table(&self) -> u64 {
        self.headers() + (self.header_count() * HEADER_SIZE) as u64
    }

    fn table_size(&self) -> u64 {
        (TABLE_HEADER_SIZE + 8 * (self.theirs.len() + self.ours.index.len())) as u64
    }

    pub(crate) fn region_size(&self) -> u64 {
        (self.table() + self.table_size()).next_multiple_of(page_size())
    }

    /// The bytes, for a region at this address of the executable's file.
    pub(super) fn to_bytes(&self, region: u64, pool_size: u64) -> Vec<u8> {
        let pair = |words: [u32; 2]| words.into_iter().flat_map(u32::to_le_bytes);
        let mut bytes = self.ours.records.clone();
        for header in self.program_headers(region, pool_size) {
            bytes.extend(pair([header.p_type, header.p_flags]));
            let words = [
                header.p_offset,
                header.p_vaddr,
                header.p_paddr,
                header.p_filesz,
                header.p_memsz,
                header.p_align,
            ];
            bytes.extend(words.map(u64::to_le_bytes).as_flattened());
        }

        let table = region + self.table();
        let from_table = |address: u64| address.wrapping_sub(table) as u32;
        let records = self.elf.eh_frame_address();
        let records = records.unwrap_or(region + TABLES as u64);
        let count = self.theirs.len() + self.ours.index.len();
        // Version 1; then 4-byte offsets from their own place, a count, and offsets from the table.
        bytes.extend([1, 0x1b, 0x03, 0x3b]);
        bytes.extend(pair([from_table(records).wrapping_sub(4), count as u32]));
        let ours = self.ours.index.iter();
        let ours = ours.map(|&(code, fde)| (region + code, region + fde));
        for (code, fde) in self.theirs.iter().copied().chain(ours) {
            bytes.extend(pair([code, fde].map(from_table)));
        }
        bytes
    }

    fn program_headers(&self, region: u64, pool_size: u64) -> Vec<ProgramHeader> {
        let part = |p_type, p_flags, offset, size, p_align| ProgramHeader {
            p_type,
            p_flags,
            p_offset: region + offset,
            p_vaddr: region + offset,
            p_paddr: region + offset,
            p_filesz: size,
            p_memsz: size,
            p_align,
        };
        let mut headers: Vec<_> = self.kept_headers().cloned().collect();
        // The loader takes the load bias from the difference between this and `AT_PHDR`.
        for header in headers.iter_mut().filter(|header| header.p_type == PT_PHDR) {
            let size = self.table() - self.headers();
            *header = part(PT_PHDR, PF_R, self.headers(), size, 8);
        }
        // The writable part is left out, or a conservative collector would scan it for roots.
        let (code_size, tables) = (POOL as u64 + pool_size, TABLES as u64);
        let code = part(PT_LOAD, PF_R | PF_X, 0, code_size, page_size());
        let tables_size = self.region_size() - tables;
        let tables = part(PT_LOAD, PF_R, tables, tables_size, page_size());
        let after_loads = headers.iter().rposition(|header| header.p_type == PT_LOAD);
        let after_loads = after_loads.map_or(0, |last| last + 1);
        // The table comes early, for a thread that has read the new address and the old count.
        let table = part(PT_GNU_EH_FRAME, PF_R, self.table(), self.table_size(), 4);
        headers.splice(after_loads..after_loads, [code, tables, table]);
        headers
    }
}
