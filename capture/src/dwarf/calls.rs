//! Which functions a unit defines, and which functions they call.

use std::collections::HashMap;

use fntrace_symbols::{Descendant, Entry, Unit};

use super::die::{Die, children_of};

/// The name of each callee that DWARF gives, by the address after the call.
pub(crate) fn callee_names<'a>(function: Entry<'a>) -> HashMap<u64, &'a str> {
    let named = |site: Descendant<'a>| {
        let (end, origin) = match site.tag() {
            gimli::DW_TAG_call_site => (gimli::DW_AT_call_return_pc, gimli::DW_AT_call_origin),
            gimli::DW_TAG_GNU_call_site => (gimli::DW_AT_low_pc, gimli::DW_AT_abstract_origin),
            _ => return None,
        };
        let site = Die::read(site.entry)?;
        let end = site.unit.gimli().attr_address(site.raw.attr_value(end)?);
        Some((end.ok()??, site.link(origin).map_or("", Entry::name)))
    };
    function.descendants().filter_map(named).collect()
}

/// The names of the functions that a unit defines outside any namespace.
pub(crate) fn defined_functions(unit: Unit<'_>) -> impl Iterator<Item = &str> {
    let dies = children_of(unit.root());
    let is_definition =
        |die: &Die| die.tag() == gimli::DW_TAG_subprogram && !die.has(gimli::DW_AT_declaration);
    dies.filter(is_definition).map(|function| function.name())
}
