//! The name of a function that has no symbol, from the scopes that its entry lies in.

use gimli::{DwAt, UnitOffset};

use super::lines::Line;
use super::object::Scopes;
use super::unit::{Entry, Unit};
use crate::demangle::{Demangle, demangle};

/// Real functions lie in a handful of scopes, and damaged links can form circles.
const MOST_SCOPES: usize = 32;

impl<'a> Entry<'a> {
    /// A function's symbol. Compilers leave that out for local functions, and with line tables only.
    /// It is then the function's path, as [`Demangle::Simple`] would spell it.
    pub fn function_name(self) -> String {
        if let Some(symbol) = self.linkage_name() {
            return symbol.to_owned();
        }
        let (mut parts, mut scope) = (Vec::new(), Some(self));
        while let Some(entry) = scope.filter(|_| parts.len() < MOST_SCOPES) {
            let tag = entry.read().map(|entry| entry.tag());
            let symbol = entry.linkage_name();
            if let Some(symbol) = symbol.filter(|_| tag == Some(gimli::DW_TAG_subprogram)) {
                parts.push(demangle(symbol, Demangle::Simple));
                break;
            }
            parts.push(match (without_arguments(entry.name()), tag) {
                ("", Some(gimli::DW_TAG_namespace)) => "(anonymous namespace)".into(),
                ("", _) if parts == ["operator()"] => "{lambda}".into(),
                ("", _) => "{unnamed}".into(),
                (name, _) => name.into(),
            });
            scope = entry.declaration().scope();
        }
        parts.reverse();
        parts.join("::")
    }

    /// Where a function is defined. g++ gives a lambda's `operator()` no line, but its class has one.
    pub(super) fn defined_at(self) -> Option<Line> {
        let class = || {
            self.declaration()
                .scope()
                .filter(|_| self.name().starts_with("operator()"))
        };
        let scopes = || std::iter::successors(class(), |scope| scope.declaration().scope());
        (self.declared_at()).or_else(|| scopes().take(2).find_map(Entry::declared_at))
    }

    /// The entry that an attribute of this one refers to.
    pub(super) fn link(self, name: DwAt) -> Option<Entry<'a>> {
        self.unit.follow(self.read()?.attr_value(name)?)
    }

    fn linkage_name(self) -> Option<&'a str> {
        let (unit, name) = (self.inherited(gimli::DW_AT_linkage_name))
            .or_else(|| self.inherited(gimli::DW_AT_MIPS_linkage_name))?;
        unit.text(name)
    }

    /// The entry that stands where the source has it. A definition may stand anywhere.
    fn declaration(self) -> Entry<'a> {
        let declared = |entry: &Self| {
            (entry.link(gimli::DW_AT_abstract_origin))
                .or_else(|| entry.link(gimli::DW_AT_specification))
        };
        let chain = std::iter::successors(Some(self), declared);
        chain.take(MOST_SCOPES).last().unwrap_or(self)
    }

    fn scope(self) -> Option<Entry<'a>> {
        let scopes = self.unit.scope_cache().get_or_init(|| scopes_of(self.unit));
        let index = scopes.binary_search_by_key(&self.offset, |&(inner, _)| inner);
        let offset = scopes[index.ok()?].1;
        Some(Entry { offset, ..self })
    }
}

/// DWARF has no link from an entry to its parent.
fn scopes_of(unit: Unit<'_>) -> Scopes {
    let (mut scopes, mut open) = (Vec::new(), Vec::<(isize, UnitOffset)>::new());
    for below in unit.root().descendants() {
        while open.pop_if(|outer| outer.0 >= below.depth).is_some() {}
        if let gimli::DW_TAG_namespace
        | gimli::DW_TAG_structure_type
        | gimli::DW_TAG_class_type
        | gimli::DW_TAG_union_type
        | gimli::DW_TAG_enumeration_type
        | gimli::DW_TAG_subprogram = below.tag()
        {
            scopes.extend(open.last().map(|outer| (below.entry.offset, outer.1)));
            open.push((below.depth, below.entry.offset));
        }
    }
    scopes
}

/// Leaves out the template or generic arguments at the end of a name.
fn without_arguments(name: &str) -> &str {
    let start = match name.strip_prefix("operator") {
        // g++ writes `operator< <int>`, and clang `operator<<int>`, which stays as it is.
        Some(symbol) if symbol.starts_with('<') => name.find(" <"),
        _ => name.find('<').filter(|&start| start > 0),
    };
    start.map_or(name, |start| name[..start].trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_go_and_operators_stay() {
        for (name, bare) in [
            ("next<alloc::vec::Vec<u8>>", "next"),
            ("operator()<int>", "operator()"),
            ("operator<< <char>", "operator<<"),
            ("operator<=", "operator<="),
            ("operator->", "operator->"),
            ("<lambda(int)>", "<lambda(int)>"),
        ] {
            assert_eq!(super::without_arguments(name), bare);
        }
    }
}
