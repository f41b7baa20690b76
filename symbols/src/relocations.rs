//! What the loader writes into a module: the addresses of imports, and pointers to its own code.

use goblin::elf::dynamic::{DT_FINI, DT_INIT, DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ};
use goblin::elf::sym::{STT_FUNC, STT_NOTYPE};

use crate::Elf;
use crate::arch::elf::{ABSOLUTE, GLOB_DAT, IRELATIVE, JUMP_SLOT, RELATIVE};
use crate::bytes::{u32_at, u64_at, words};
use crate::layout::PATCH_TABLES;
use crate::symbol_table::Symbol;

pub(crate) const DT_RELRSZ: u64 = 35;
pub(crate) const DT_RELR: u64 = 36;

/// A function that the module reaches through its GOT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Import<'a> {
    /// The symbol, without its version.
    pub name: &'a [u8],
    /// The address of the GOT slot. A function can have one for its calls and one for its address.
    pub slot: u64,
    /// The address of the module's own definition, which another module may override, unless
    /// it is an ifunc's resolver.
    pub(crate) definition: Option<u64>,
}

struct Relocation {
    place: u64,
    kind: u32,
    symbol: usize,
    addend: u64,
}

impl Elf {
    /// The imported functions, sorted by slot. An undefined symbol without a type counts as one.
    pub fn imports(&self) -> Vec<Import<'_>> {
        let symbols = self.relocation_symbols();
        let mut imports: Vec<_> = self
            .relocations()
            .filter(|entry| matches!(entry.kind, JUMP_SLOT | GLOB_DAT))
            .filter_map(|entry| {
                let symbol = symbols.get(entry.symbol)?;
                let is_untyped =
                    symbol.kind == STT_NOTYPE && (symbol.is_undefined() || entry.kind == JUMP_SLOT);
                (symbol.is_function() || is_untyped).then(|| Import {
                    name: symbol.name(),
                    slot: entry.place,
                    definition: (symbol.is_defined() && symbol.kind == STT_FUNC)
                        .then_some(symbol.address),
                })
            })
            .filter(|import| !import.name.is_empty())
            .collect();
        imports.sort_by_key(|import| import.slot);
        imports.dedup_by_key(|import| import.slot);
        imports
    }

    /// The symbols of other modules whose addresses the loader stores in this one's data.
    pub fn imports_in_data(&self) -> impl Iterator<Item = &[u8]> {
        let symbols = self.relocation_symbols();
        let stored = self.relocations().filter(|entry| entry.kind == ABSOLUTE);
        (stored.filter_map(move |entry| symbols.get(entry.symbol)))
            .filter(|symbol| symbol.is_undefined())
            .map(|symbol| symbol.name())
    }

    /// The addresses that the loader stores, calls or hands to other modules, and that `keep`
    /// accepts. They are in no order and may repeat.
    pub fn pointers(&self, keep: impl Fn(u64) -> bool) -> Vec<u64> {
        let unused = PATCH_TABLES.map(|name| self.section_range(name).unwrap_or_default());
        let is_used = |(place, _): &(u64, u64)| !unused.iter().any(|table| table.contains(place));
        let stored = self.relocated_words().filter(is_used);
        let symbols = self.dynamic_symbols().iter();
        let exported = symbols.filter(Symbol::is_defined);
        let called = [DT_INIT, DT_FINI].map(|tag| self.dynamic.get(tag));
        stored
            .map(|(_, value)| value)
            .chain(exported.map(|symbol| symbol.address))
            .chain(called.into_iter().flatten())
            .chain([self.entry()])
            .filter(|&address| keep(address))
            .collect()
    }

    /// Each word that will point into this module, as its address and its value before the bias.
    pub(crate) fn relocated_words(&self) -> impl Iterator<Item = (u64, u64)> {
        let symbols = self.relocation_symbols();
        let explicit = self.relocations().filter_map(move |entry| {
            let base = match entry.kind {
                RELATIVE | IRELATIVE => 0,
                ABSOLUTE if let Some(symbol) = symbols.get(entry.symbol) => {
                    symbol.is_defined().then_some(symbol.address)?
                }
                _ => return None,
            };
            Some((entry.place, base.wrapping_add(entry.addend)))
        });
        let packed = unpack_relr(self.dynamic_table(DT_RELR, DT_RELRSZ))
            .filter_map(|place| Some((place, u64_at(self.bytes_from(place)?, 0)?)));
        explicit.chain(packed)
    }

    fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let mut for_plt = self.dynamic_table(DT_JMPREL, DT_PLTRELSZ);
        // A static executable has no dynamic section, and applies its ifunc relocations itself.
        if for_plt.is_empty()
            && let Some(range) = self.section_range(".rela.plt")
        {
            for_plt = self.bytes_in(&range).unwrap_or_default();
        }
        [self.dynamic_table(DT_RELA, DT_RELASZ), for_plt]
            .into_iter()
            .flat_map(|table| table.as_chunks::<24>().0)
            .filter_map(|entry| {
                Some(Relocation {
                    place: u64_at(entry, 0)?,
                    kind: u32_at(entry, 8)?,
                    symbol: u32_at(entry, 12)? as usize,
                    addend: u64_at(entry, 16)?,
                })
            })
    }
}

/// An even entry is an address. An odd one is a bitmap of the 63 words that come next.
pub(crate) fn unpack_relr(table: &[u8]) -> impl Iterator<Item = u64> {
    let mut next = 0u64;
    words(table).flat_map(move |entry| {
        let (first, bits, count) = match entry & 1 {
            0 => (entry, 1, 1),
            _ => (next, entry >> 1, 63),
        };
        next = first.wrapping_add(count * 8);
        (0..count)
            .filter(move |bit| bits >> bit & 1 != 0)
            .map(move |bit| first.wrapping_add(bit * 8))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn relr_bitmaps_continue_from_the_last_address() {
        let table = [0x1000u64, 0b1011, 0b11, 0x4000]
            .map(u64::to_le_bytes)
            .concat();
        let places: Vec<_> = super::unpack_relr(&table).collect();
        assert_eq!(places, [0x1000, 0x1008, 0x1018, 0x1008 + 63 * 8, 0x4000]);
    }
}
