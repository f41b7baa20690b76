//! Which functions a unit defines, and which functions they call.

use std::collections::HashMap;

use fntrace_symbols::{Descendant, Entry, Unit};

use super::die::Die;

/// The name of each callee that DWARF gives, by the address after the call.
pub(crate) fn callee_names<'a>(function: Entry<'a>) -> HashMap<u64, &'a str> {
    let unit = function.unit;
    let named = |site: Descendant<'a>| {
        let (end, origin) = match site.tag() {
            gimli::DW_TAG_call_site => (gimli::DW_AT_call_return_pc, gimli::DW_AT_call_origin),
            gimli::DW_TAG_GNU_call_site => (gimli::DW_AT_low_pc, gimli::DW_AT_abstract_origin),
            _ => return None,
        };
        let end = unit.gimli().attr_address(site.attribute(end)?).ok()??;
        let callee = site.attribute(origin).and_then(|link| unit.follow(link));
        Some((end, callee.map_or("", Entry::name)))
    };
    function.descendants().filter_map(named).collect()
}

/// The names of the functions that a unit defines outside any namespace.
pub(crate) fn defined_functions(unit: Unit<'_>) -> impl Iterator<Item = &str> {
    let dies = Die::read(unit.root())
        .into_iter()
        .flat_map(|root| root.children());
    let is_definition =
        |die: &Die| die.tag() == gimli::DW_TAG_subprogram && !die.has(gimli::DW_AT_declaration);
    dies.filter(is_definition).map(|function| function.name())
}
