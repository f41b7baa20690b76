//! Which functions a unit has, where their code lies, and whom they call.

use std::collections::HashMap;

use fntrace_symbols::{Entry, Unit};

use super::{Item, text};

/// The part with the entry comes first.
pub(crate) fn code_ranges(function: Entry<'_>) -> Vec<gimli::Range> {
    let ranges = function
        .read()
        .and_then(|die| function.unit.gimli().die_ranges(&die).ok());
    ranges.into_iter().flatten().map_while(Result::ok).collect()
}

/// The name of each callee that DWARF gives, by the address after the call.
pub(crate) fn callee_names<'a>(function: Entry<'a>) -> HashMap<u64, &'a str> {
    let (unit, mut names) = (function.unit, HashMap::new());
    let Ok(mut cursor) = unit.gimli().unit.entries_at_offset(function.offset) else {
        return names;
    };
    while let Ok(Some(die)) = cursor.next_dfs() {
        if die.depth() <= 0 && die.offset() != function.offset {
            break;
        }
        let (end, origin) = match die.tag() {
            gimli::DW_TAG_call_site => (gimli::DW_AT_call_return_pc, gimli::DW_AT_call_origin),
            gimli::DW_TAG_GNU_call_site => (gimli::DW_AT_low_pc, gimli::DW_AT_abstract_origin),
            _ => continue,
        };
        let site = Item {
            unit,
            die: die.clone(),
        };
        let name = (site.link(origin)).and_then(|callee| callee.inherited(gimli::DW_AT_name));
        let name = name.and_then(|(unit, name)| text(unit, name));
        let end = (site.die.attr_value(end)).and_then(|end| unit.gimli().attr_address(end).ok()?);
        names.extend(end.map(|end| (end, name.unwrap_or_default())));
    }
    names
}

/// The names of the functions that a unit defines outside any namespace.
pub(crate) fn defined_functions(unit: Unit<'_>) -> impl Iterator<Item = &str> {
    let offset = unit.gimli().header.root_offset();
    let items = Item::read(Entry { unit, offset })
        .into_iter()
        .flat_map(|root| root.children());
    let is_definition =
        |item: &Item| item.tag() == gimli::DW_TAG_subprogram && !item.has(gimli::DW_AT_declaration);
    items.filter(is_definition).map(|function| function.name())
}
