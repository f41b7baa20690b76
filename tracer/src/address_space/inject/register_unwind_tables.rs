//! Points the unwinders of a running process at our unwind tables, so that exceptions pass thunks.
//!
//! The loader has long since copied the program headers' address from the auxiliary vector, so its
//! copies are changed. Their layout is private, so each is found by the values that it must hold.
//! No code changes, so exceptions go on working after a detach.

use crate::address_space::modules::{file_segments, first_map};
use crate::address_space::runtime::ElfTables;
use fntrace_plan::Loaded;
use fntrace_process::{Maps, Memory, page_size, words_of};
use fntrace_symbols::program_header::{PT_GNU_EH_FRAME, PT_GNU_RELRO, PT_LOAD};
use std::io;
use std::ops::Range;

/// How far into a link map its program headers are, at most.
const LINK_MAP_SIZE: u64 = 0x500;

/// The executable's tables as the process knows them, and where they are to be found from now on.
pub(super) struct Registration<'a> {
    pub(super) memory: &'a Memory,
    pub(super) maps: &'a Maps,
    pub(super) executable: &'a Loaded,
    /// `None` for a static program.
    pub(super) loader: Option<&'a Loaded>,
    /// `AT_PHDR`.
    pub(super) old_headers: u64,
    pub(super) region: Range<u64>,
    pub(super) tables: &'a ElfTables<'a>,
}

/// An address, and the word that is there.
type WordAt = (u64, u64);
/// An address, and the words to write there.
type Write = (u64, Vec<u64>);

impl Registration<'_> {
    /// Returns false, and changes nothing, unless every copy that unwinders read is found.
    pub(super) fn apply(&self) -> io::Result<bool> {
        let owner = self.loader.unwrap_or(self.executable);
        let data = self.data_of(owner);
        let (headers, link_map) = if self.loader.is_some() {
            let Some(link_map) = first_map(self.memory, self.executable.placed()) else {
                return Ok(false);
            };
            let area = self.maps.at(link_map);
            let room = area.map_or(link_map, |area| area.range.end);
            let words = self.words(link_map..room.min(link_map + LINK_MAP_SIZE));
            (self.header_copies(&words), Some(link_map))
        } else {
            let mut copies = self.header_copies(&data);
            let link_map = (copies.iter()).find_map(|copy| link_map_around(&data, copy.0));
            // Static musl keeps no copy.
            copies.extend(self.auxiliary_vector());
            (copies, link_map)
        };
        let lookup = link_map.and_then(|link_map| self.lookup_entry(owner, &data, link_map));
        let is_incomplete = headers.is_empty() || lookup.is_none() && has_fast_lookup(owner);
        if is_incomplete || self.spans_a_library() {
            return Ok(false);
        }
        for (address, words) in headers.into_iter().chain(lookup) {
            self.memory.write_words(address, &words)?;
        }
        Ok(true)
    }

    fn words(&self, range: Range<u64>) -> Vec<WordAt> {
        let start = range.start.next_multiple_of(8);
        let bytes = self.memory.read_range(&(start..range.end));
        let bytes = bytes.unwrap_or_default();
        (start..).step_by(8).zip(words_of(&bytes)).collect()
    }

    /// Both ends of each writable segment: libraries are linked last, and the middle can be huge.
    fn data_of(&self, loaded: &Loaded) -> Vec<WordAt> {
        const MOST: u64 = 1 << 20;
        let segments = loaded.module.file.elf.segments(PT_LOAD);
        let data = segments.filter(|header| header.is_write());
        let ends = data.flat_map(|segment| {
            let start = loaded.bias.wrapping_add(segment.p_vaddr);
            let stored_end = start + segment.p_filesz;
            let (head, end) = (stored_end + MOST, start + segment.p_memsz);
            let tail = end.saturating_sub(MOST).max(head);
            [start..head.min(end), tail..end]
        });
        ends.flat_map(|range| self.words(range)).collect()
    }

    /// Finds the headers' address followed by their count. glibc has the entry point in between.
    fn header_copies(&self, words: &[WordAt]) -> Vec<Write> {
        let elf = &self.executable.module.file.elf;
        let entry = self.executable.bias.wrapping_add(elf.entry());
        let old = (self.old_headers, elf.program_headers().len() as u16);
        let new = (self.new_headers(), self.tables.header_count() as u16);
        // A tracer that was killed may have written the new values already.
        let holds = |headers, count: u64| [old, new].contains(&(headers, count as u16));
        let counted = |word: u64| word & !0xffff | u64::from(new.1);
        let change = |near: &[WordAt]| match *near {
            [(at, headers), (_, count), _] if holds(headers, count) => {
                Some((at, vec![new.0, counted(count)]))
            }
            [(at, headers), (_, between), (_, count)]
                if holds(headers, count) && [entry, 0].contains(&between) =>
            {
                Some((at, vec![new.0, between, counted(count)]))
            }
            _ => None,
        };
        words.windows(3).filter_map(change).collect()
    }

    fn new_headers(&self) -> u64 {
        self.region.start + self.tables.headers()
    }

    fn auxiliary_vector(&self) -> Option<Write> {
        /// How much of the stack to search. The arguments and the environment lie above the vector.
        const MOST: u64 = 4 << 20;
        let stack = &self.maps.named("[stack]")?.range;
        let words = self.words(stack.start.max(stack.end - MOST)..stack.end);
        let is_it = |near: &&[WordAt]| {
            [near[0].1, near[2].1, near[4].1] == [libc::AT_PHDR, libc::AT_PHENT, libc::AT_PHNUM]
                && [self.old_headers, self.new_headers()].contains(&near[1].1)
        };
        let near = words.windows(6).rfind(is_it)?;
        let count = self.tables.header_count() as u64;
        let values = vec![self.new_headers(), near[2].1, near[3].1, near[4].1, count];
        Some((near[1].0, values))
    }

    /// The entry that glibc's `_dl_find_object` tries first: a range, a link map, an unwind table.
    fn lookup_entry(&self, owner: &Loaded, words: &[WordAt], link_map: u64) -> Option<Write> {
        let new_table = self.region.start + self.tables.table();
        let old_table = segment(self.executable, PT_GNU_EH_FRAME).map_or(0, |table| table.start);
        let (code, constants) = (self.executable.range(), segment(owner, PT_GNU_RELRO));
        let mut unused = Vec::new();
        for near in words.windows(4) {
            let [(at, start), (_, end), (_, map), (_, table)] = *near else {
                continue;
            };
            let is_in_range = start <= code.start + page_size() && code.start < end;
            if map == link_map && (table == new_table || table == old_table && is_in_range) {
                return Some((at, vec![start, end.max(self.region.end), map, new_table]));
            }
            // An executable with gaps is listed elsewhere, which leaves this entry to us.
            if [start, end, map, table] == [u64::MAX, u64::MAX, 0, 0]
                && constants.as_ref().is_none_or(|range| range.contains(&at))
            {
                unused.push(at);
            }
        }
        let ours = vec![self.region.start, self.region.end, link_map, new_table];
        (unused.len() == 1).then(|| (unused[0], ours))
    }

    /// A library between the executable and the region would be taken for a part of the former.
    fn spans_a_library(&self) -> bool {
        let between = self.executable.range().end..self.region.start;
        let mut code = self.maps.code_areas();
        code.any(|area| between.contains(&area.range.start))
    }
}

fn segment(loaded: &Loaded, kind: u32) -> Option<Range<u64>> {
    let header = loaded.module.file.elf.segment(kind)?;
    let start = loaded.bias.wrapping_add(header.p_vaddr);
    Some(start..start + header.p_memsz)
}

/// The glibc link map that has a field at `address`. Its sixth word points to itself.
fn link_map_around(words: &[WordAt], address: u64) -> Option<u64> {
    let is_own = |&&(at, map): &&WordAt| {
        at.wrapping_sub(map) == 40 && address.wrapping_sub(map) < LINK_MAP_SIZE
    };
    words.iter().find(is_own).map(|&(_, map)| map)
}

/// Whether the module has `_dl_find_object`. This tunable came with it, and outlasts `strip`.
fn has_fast_lookup(loaded: &Loaded) -> bool {
    let elf = &loaded.module.file.elf;
    let loads = file_segments(elf);
    let mut contents = loads.filter_map(|load| elf.bytes_at(load.p_vaddr, load.p_filesz as usize));
    contents.any(|bytes| memchr::memmem::find(bytes, b"glibc.pthread.rseq").is_some())
}
