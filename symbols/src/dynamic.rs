//! The dynamic section: what the loader knows of a file, with or without section headers.

use goblin::elf::dynamic::{
    DF_TEXTREL, DT_FLAGS, DT_GNU_HASH, DT_HASH, DT_SONAME, DT_STRSZ, DT_STRTAB, DT_TEXTREL,
};

use crate::Elf;
use crate::bytes::{c_string, u32_at};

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
        let flags = self.dynamic.get(DT_FLAGS).unwrap_or(0);
        self.dynamic.get(DT_TEXTREL).is_some() || flags & DF_TEXTREL != 0
    }

    /// The table whose address and size these tags give, or nothing.
    pub(crate) fn dynamic_table(&self, address_tag: u64, size_tag: u64) -> &[u8] {
        let size = self.dynamic.get(size_tag);
        let table = || self.bytes_at(self.dynamic.get(address_tag)?, size? as usize);
        table().unwrap_or_default()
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
