//! The dynamic section: what the loader knows of a file, with or without section headers.

use goblin::elf::dynamic::{
    DF_TEXTREL, DT_FLAGS, DT_GNU_HASH, DT_HASH, DT_NULL, DT_SONAME, DT_STRSZ, DT_STRTAB, DT_TEXTREL,
};
use goblin::elf::program_header::{PT_DYNAMIC, ProgramHeader};

use crate::Elf;
use crate::bytes::{c_string, slice, u32_at, u64_at};

/// The tags and values of the dynamic section.
pub(crate) struct Dynamic(Vec<(u64, u64)>);

impl Dynamic {
    pub(crate) fn read(file: &[u8], segments: &[ProgramHeader]) -> Dynamic {
        let bytes = segments
            .iter()
            .find(|segment| segment.p_type == PT_DYNAMIC)
            .and_then(|segment| slice(file, segment.p_offset, segment.p_filesz))
            .unwrap_or_default();
        let entries = bytes
            .chunks_exact(16)
            .map_while(|entry| Some((u64_at(entry, 0)?, u64_at(entry, 8)?)))
            .take_while(|&(tag, _)| tag != DT_NULL);
        Dynamic(entries.collect())
    }

    pub(crate) fn get(&self, tag: u64) -> Option<u64> {
        self.0
            .iter()
            .rfind(|entry| entry.0 == tag)
            .map(|entry| entry.1)
    }
}

impl Elf {
    /// The name by which other files ask for this library.
    pub fn soname(&self) -> Option<&str> {
        let offset = self.dynamic.get(DT_SONAME)? as usize;
        str::from_utf8(c_string(self.dynamic_table(DT_STRTAB, DT_STRSZ), offset)?).ok()
    }

    /// Whether the file, if it is run, is a dynamic loader that takes the real program as an argument.
    pub fn is_loader(&self) -> bool {
        self.interpreter().is_none() && self.soname().is_some()
    }

    /// Whether the loader writes to the code, so that it runs other bytes than the file holds.
    pub fn has_text_relocations(&self) -> bool {
        self.dynamic.get(DT_TEXTREL).is_some()
            || self
                .dynamic
                .get(DT_FLAGS)
                .is_some_and(|flags| flags & DF_TEXTREL != 0)
    }

    /// The table whose address and size these tags give, or nothing.
    pub(crate) fn dynamic_table(&self, address_tag: u64, size_tag: u64) -> &[u8] {
        let location = self
            .dynamic
            .get(address_tag)
            .zip(self.dynamic.get(size_tag));
        location
            .and_then(|(address, size)| self.bytes_at(address, size as usize))
            .unwrap_or_default()
    }

    /// The number of dynamic symbols, which only the hash tables tell.
    pub(crate) fn hashed_symbol_count(&self) -> Option<usize> {
        if let Some(address) = self.dynamic.get(DT_HASH) {
            return Some(u32_at(self.bytes_from(address)?, 4)? as usize);
        }
        let table = self.bytes_from(self.dynamic.get(DT_GNU_HASH)?)?;
        let field = |index: usize| u32_at(table, index * 4).map(|value| value as usize);
        let (bucket_count, first_hashed) = (field(0)?, field(1)?);
        let buckets = 4 + field(2)? * 2;
        let chains = buckets + bucket_count;
        let mut last = (buckets..chains).map_while(field).max()?;
        if last < first_hashed {
            return Some(first_hashed);
        }
        // The low bit marks the end of a chain.
        while field(chains + last - first_hashed)? & 1 == 0 {
            last += 1;
        }
        Some(last + 1)
    }
}
