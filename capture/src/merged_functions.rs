//! Tells functions that were merged because their code is the same from functions that only have aliases.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use fntrace_symbols::LocatedElf;
use fntrace_values::Language;

use crate::dwarf::{Units, defined_functions};

/// Finds the functions of a module whose code serves several functions of the source.
pub struct MergeDetector<'a> {
    elf: &'a LocatedElf,
    /// The names of the functions that DWARF defines, with code or without.
    defined: OnceLock<HashSet<&'a str>>,
}

impl<'a> MergeDetector<'a> {
    /// Reads nothing yet.
    pub fn of(elf: &'a LocatedElf) -> Self {
        MergeDetector {
            elf,
            defined: OnceLock::new(),
        }
    }

    /// Whether the symbols at an address, which are not demangled, stand for different functions.
    pub fn is_merged(&self, address: u64, symbol: &str, aliases: &[String]) -> bool {
        if aliases.is_empty() {
            return false;
        }
        let Ok(info) = self.elf.debug_info() else {
            return false;
        };
        let producer =
            (info.functions_at(address).next()).and_then(|entry| Units::default().producer(entry));
        if producer.and_then(|producer| producer.language()) == Some(Language::Rust) {
            return true;
        }
        let symbols = aliases.iter().map(String::as_str).chain([symbol]);
        let names = symbols.filter_map(|symbol| symbol.split(['.', '@']).next());
        let names: BTreeSet<&str> = names.collect();
        let (mangled, plain): (Vec<&str>, Vec<&str>) =
            names.iter().partition(|name| name.starts_with("_Z"));
        if mangled.iter().any(|name| !are_variants(name, mangled[0])) {
            return true;
        }
        let read = || info.units().flat_map(defined_functions).collect();
        let is_defined =
            |name: &&str| names.len() > 1 && self.defined.get_or_init(read).contains(name);
        plain.into_iter().filter(is_defined).count() + usize::from(!mangled.is_empty()) > 1
    }
}

/// Whether two mangled names are of one function, of one constructor's variants, or of destructors.
fn are_variants(one: &str, other: &str) -> bool {
    let is_destructor = |name: &str| name.ends_with("D1Ev") || name.ends_with("D2Ev");
    let as_complete = |name: &str| name.replace("C2", "C1").replace("CI2", "CI1");
    is_destructor(one) && is_destructor(other) || as_complete(one) == as_complete(other)
}
