//! Folds the symbols that share an address into one named piece of code.

use goblin::elf::sym::{STB_LOCAL, STB_WEAK, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
use rayon::prelude::*;

use crate::Elf;
use crate::symbol_table::Symbol;

/// What a symbol says its address is. Where several share an address, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SymbolClass {
    Function,
    /// An ifunc's symbol has the address of its resolver, which may have no name of its own.
    Resolver,
    /// Assembly often exports a function without a type.
    GlobalLabel,
    LocalLabel,
    Data,
}

/// The symbols at one address.
pub(super) struct SymbolGroup<'a> {
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) class: SymbolClass,
    pub(super) name: &'a [u8],
    pub(super) aliases: Vec<&'a [u8]>,
}

/// The symbols at the addresses that `keep` accepts, sorted by address.
pub(super) fn read<'a>(elf: &'a Elf, keep: impl Fn(u64) -> bool) -> Vec<SymbolGroup<'a>> {
    by_address((elf.defined_symbols()).filter(|symbol| keep(symbol.address)))
}

pub(super) fn by_address<'a>(symbols: impl Iterator<Item = Symbol<'a>>) -> Vec<SymbolGroup<'a>> {
    let mut symbols: Vec<_> = symbols.collect();
    symbols.par_sort_by_key(|symbol| symbol.address);
    symbols
        .par_chunk_by(|symbol, next| symbol.address == next.address)
        .filter_map(fold)
        .collect()
}

fn fold<'a>(symbols: &[Symbol<'a>]) -> Option<SymbolGroup<'a>> {
    let mut names: Vec<_> = symbols
        .iter()
        .map(|symbol| (class(symbol), source_name(symbol), symbol.binding))
        .filter(|(_, name, _)| !name.is_empty())
        .collect();
    let strongest = names.iter().map(|&(class, ..)| class).min()?;
    names.retain(|&(class, ..)| class == strongest);
    // A C library's public name is often the weak one: `puts` for the global `_IO_puts`.
    names.sort_by_key(|&(_, name, binding)| {
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        let (is_local, is_weak) = (binding == STB_LOCAL, binding == STB_WEAK);
        (is_local, underscores, is_weak, name.len(), name)
    });
    let name = names[0].1;
    let mut aliases: Vec<_> = names[1..].iter().map(|&(_, alias, _)| alias).collect();
    aliases.retain(|&alias| alias != name);
    aliases.sort_unstable();
    aliases.dedup();
    let counted = symbols.iter().filter(|symbol| class(symbol) == strongest);
    Some(SymbolGroup {
        address: symbols[0].address,
        size: counted.map(|symbol| symbol.size).max()?,
        class: strongest,
        name,
        aliases,
    })
}

/// `-fsanitize=cfi` renames a function to `NAME.cfi`, and gives NAME to a jump to it. Before
/// version 19, clang calls a function with several versions `NAME.ifunc`.
fn source_name<'a>(symbol: &Symbol<'a>) -> &'a [u8] {
    let name = symbol.name();
    let suffix: &[u8] = match symbol.kind {
        STT_GNU_IFUNC => b".ifunc",
        _ => b".cfi",
    };
    name.strip_suffix(suffix).unwrap_or(name)
}

fn class(symbol: &Symbol<'_>) -> SymbolClass {
    match symbol.kind {
        STT_FUNC => SymbolClass::Function,
        STT_GNU_IFUNC => SymbolClass::Resolver,
        STT_NOTYPE if symbol.binding == STB_LOCAL => SymbolClass::LocalLabel,
        STT_NOTYPE => SymbolClass::GlobalLabel,
        _ => SymbolClass::Data,
    }
}

/// The name of the function that a part was split from: `f` for `f.cold`, `f.cold.2` and `f.warm`.
pub(super) fn split_from(name: &[u8]) -> Option<&[u8]> {
    let unnumbered = match name.iter().rposition(|byte| !byte.is_ascii_digit()) {
        Some(dot) if name[dot] == b'.' => &name[..dot],
        _ => name,
    };
    // The last two are LLVM's basic block sections.
    let mut suffixes = [&b".cold"[..], b".warm", b".eh", b".__part"].into_iter();
    suffixes.find_map(|suffix| unnumbered.strip_suffix(suffix))
}
