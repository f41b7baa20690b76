//! The symbol tables, read in place. A name is looked at only when someone asks for it.

use goblin::elf::dynamic::{DT_STRSZ, DT_STRTAB, DT_SYMTAB};
use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF, SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{STT_FILE, STT_FUNC, STT_GNU_IFUNC, STT_SECTION};
use rayon::prelude::*;

use crate::Elf;
use crate::bytes::{c_string, u16_at, u32_at, u64_at};

const ENTRY_SIZE: usize = 24;

#[derive(Clone, Copy, Default)]
pub(crate) struct SymbolTable<'a> {
    entries: &'a [[u8; ENTRY_SIZE]],
    strings: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    /// The string table from the name's first byte on.
    name_onwards: &'a [u8],
    pub(crate) address: u64,
    pub(crate) size: u64,
    pub(crate) kind: u8,
    pub(crate) binding: u8,
    section: u32,
}

impl<'a> SymbolTable<'a> {
    pub(crate) fn get(self, index: usize) -> Option<Symbol<'a>> {
        let entry = self.entries.get(index)?;
        let name = u32_at(entry, 0)? as usize;
        Some(Symbol {
            name_onwards: self.strings.get(name..).unwrap_or_default(),
            kind: entry[4] & 0xf,
            binding: entry[4] >> 4,
            section: u16_at(entry, 6)?.into(),
            address: u64_at(entry, 8)?,
            size: u64_at(entry, 16)?,
        })
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Symbol<'a>> {
        (1..self.entries.len()).filter_map(move |index| self.get(index))
    }
}

impl<'a> Symbol<'a> {
    /// The name without the `@VERSION` that `.symtab` appends.
    pub(crate) fn name(&self) -> &'a [u8] {
        let name = c_string(self.name_onwards, 0).unwrap_or_default();
        if !name.contains(&b'@') {
            return name;
        }
        name.split(|&byte| byte == b'@').next().unwrap_or(name)
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        matches!(self.name_onwards.get(name.len()), Some(0 | b'@'))
            && self.name_onwards.starts_with(name.as_bytes())
    }

    pub(crate) fn is_undefined(&self) -> bool {
        self.section == SHN_UNDEF
    }

    /// Whether the symbol names a place in this file.
    pub(crate) fn is_defined(&self) -> bool {
        !matches!(self.section, SHN_UNDEF | SHN_ABS) && !matches!(self.kind, STT_FILE | STT_SECTION)
    }

    pub(crate) fn is_function(&self) -> bool {
        matches!(self.kind, STT_FUNC | STT_GNU_IFUNC)
    }
}

/// A function that other modules can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Export<'a> {
    /// The symbol, without its version.
    pub name: &'a [u8],
    /// The address of its first byte.
    pub address: u64,
    /// Its size in bytes, or 0 if the file does not say.
    pub size: u64,
}

impl Elf {
    /// The names that other modules can bind to, those of ifuncs included.
    pub fn exported_names(&self) -> impl Iterator<Item = &[u8]> {
        let symbols = self.dynamic_symbols().iter().filter(Symbol::is_defined);
        symbols.map(|symbol| symbol.name())
    }

    /// The exported functions. An ifunc is left out, as its symbol leads only to the resolver.
    pub fn exports(&self) -> impl Iterator<Item = Export<'_>> {
        let symbols = self.dynamic_symbols().iter();
        symbols
            .filter(|symbol| symbol.is_defined() && symbol.kind == STT_FUNC)
            .map(|symbol| Export {
                name: symbol.name(),
                address: symbol.address,
                size: symbol.size,
            })
    }

    /// The address of the defined symbol with this name, exported or not.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.addresses_of(name).next()
    }

    fn addresses_of(&self, name: &str) -> impl Iterator<Item = u64> {
        let symbols = self.defined_symbols();
        symbols.filter_map(move |symbol| symbol.is_named(name).then_some(symbol.address))
    }

    /// The address of a symbol, unless several things have that name, as static variables can.
    pub fn unique_symbol(&self, name: &str) -> Option<u64> {
        let mut addresses = self.addresses_of(name);
        let first = addresses.next()?;
        addresses.all(|other| other == first).then_some(first)
    }

    /// Every function that has one of these names, as the name and its address, in one pass over
    /// the tables. Symbol versions can give one name several addresses.
    pub fn functions_named<'n>(&self, names: &[&'n str]) -> Vec<(&'n str, u64)> {
        // Nearly every symbol of a large library is told from all of `names` by two bytes.
        let key = |name: &[u8]| {
            usize::from(name.first().unwrap_or(&0) ^ name.get(1).unwrap_or(&0).rotate_left(4))
        };
        let mut by_key = vec![Vec::new(); 256];
        for name in names {
            by_key[key(name.as_bytes())].push(*name);
        }
        let mut found = Vec::new();
        for symbol in self.defined_symbols().filter(Symbol::is_function) {
            let mut alike = by_key[key(symbol.name_onwards)].iter();
            if let Some(name) = alike.find(|name| symbol.is_named(name)) {
                found.push((*name, symbol.address));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Whether it defines a function, exported or not, whose symbol is wanted.
    pub fn has_function(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> bool {
        let functions = Vec::from_iter(self.defined_symbols().filter(Symbol::is_function));
        (functions.par_iter()).any(|symbol| str::from_utf8(symbol.name()).is_ok_and(&is_wanted))
    }

    pub(crate) fn defined_symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let tables = [self.dynamic_symbols(), self.static_symbols()];
        let [exported, all] = tables.map(SymbolTable::iter);
        exported.chain(all).filter(Symbol::is_defined)
    }

    pub(crate) fn has_static_symbols(&self) -> bool {
        self.static_symbols().iter().next().is_some()
    }

    fn static_symbols(&self) -> SymbolTable<'_> {
        let file = self.recovered_symbols().unwrap_or(self);
        file.table_in_section(SHT_SYMTAB).unwrap_or_default()
    }

    pub(crate) fn dynamic_symbols(&self) -> SymbolTable<'_> {
        self.table_in_section(SHT_DYNSYM).unwrap_or_else(|| {
            let all = self.relocation_symbols();
            let count = self.hashed_symbol_count().unwrap_or(0);
            SymbolTable {
                entries: &all.entries[..count.min(all.entries.len())],
                ..all
            }
        })
    }

    /// The dynamic symbols as the loader indexes them: with no end but that of their segment.
    pub(crate) fn relocation_symbols(&self) -> SymbolTable<'_> {
        let address = self.dynamic.get(DT_SYMTAB);
        let entries = address.and_then(|address| self.bytes_from(address));
        SymbolTable {
            entries: entries.unwrap_or_default().as_chunks().0,
            strings: self.dynamic_table(DT_STRTAB, DT_STRSZ),
        }
    }

    fn table_in_section(&self, kind: u32) -> Option<SymbolTable<'_>> {
        let mut sections = self.sections.iter();
        let section = sections.find(|section| section.sh_type == kind)?;
        Some(SymbolTable {
            entries: self.section_bytes(section)?.as_chunks().0,
            strings: self.section_bytes(self.sections.get(section.sh_link as usize)?)?,
        })
    }
}
