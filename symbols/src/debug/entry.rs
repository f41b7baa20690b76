//! Reads a debugging information entry, and walks those below it.

use gimli::{Abbreviation, AttributeValue, DebuggingInformationEntry, DwAt, DwTag};

use super::address_map::until_error;
use super::sections::Reader;
use super::unit::{Entry, Unit};

impl<'a> Entry<'a> {
    /// Its tag and attributes.
    pub fn read(self) -> Option<DebuggingInformationEntry<Reader<'a>>> {
        self.unit.gimli().entry(self.offset).ok()
    }

    /// An attribute of this entry, or else of the abstract instance or declaration that it
    /// completes, with the unit that the value is to be read in.
    pub fn inherited(mut self, name: DwAt) -> Option<(Unit<'a>, AttributeValue<Reader<'a>>)> {
        // Real chains have three links at most, and damaged ones can be circles.
        for _ in 0..8 {
            let entry = self.read()?;
            if let Some(value) = entry.attr_value(name) {
                return Some((self.unit, value));
            }
            let origin = (entry.attr_value(gimli::DW_AT_abstract_origin))
                .or_else(|| entry.attr_value(gimli::DW_AT_specification))?;
            self = self.unit.follow(origin)?;
        }
        None
    }

    /// Its own or inherited name, which is empty if it has none.
    pub fn name(self) -> &'a str {
        let name = self.inherited(gimli::DW_AT_name);
        name.and_then(|(unit, name)| unit.text(name))
            .unwrap_or_default()
    }

    /// The addresses of its code. The range with a function's entry comes first.
    pub fn code_ranges(self) -> impl Iterator<Item = gimli::Range> {
        let unit = self.unit.gimli();
        let ranges = self.read().and_then(|die| unit.die_ranges(&die).ok());
        until_error(ranges.into_iter().flatten())
    }

    /// All the entries below it, depth first, up to any damage. No attribute is parsed.
    pub fn descendants(self) -> impl Iterator<Item = Descendant<'a>> {
        self.descendants_with(|_| None)
    }

    /// The same, but it parses on the way the attribute that `wanted` names for an entry's tag.
    pub fn descendants_with(
        self,
        wanted: impl Fn(DwTag) -> Option<DwAt>,
    ) -> impl Iterator<Item = Descendant<'a>> {
        let mut entries = self.unit.gimli().unit.entries_raw(Some(self.offset)).ok();
        let with_self = std::iter::from_fn(move || {
            let entries = entries.as_mut()?;
            while entries.next_depth() > 0 || entries.next_offset() == self.offset {
                let (depth, offset) = (entries.next_depth(), entries.next_offset());
                let Some(abbreviation) = entries.read_abbreviation().ok()? else {
                    continue;
                };
                let (mut specs, mut value) = (abbreviation.attributes(), None);
                if let Some(name) = wanted(abbreviation.tag())
                    && let Some(index) = specs.iter().position(|spec| spec.name() == name)
                {
                    entries.skip_attributes(&specs[..index]).ok()?;
                    value = Some(entries.read_attribute(specs[index]).ok()?.value());
                    specs = &specs[index + 1..];
                }
                entries.skip_attributes(specs).ok()?;
                return Some(Descendant {
                    entry: Entry { offset, ..self },
                    depth,
                    value,
                    abbreviation,
                });
            }
            None
        });
        with_self.skip(1)
    }
}

/// An entry that [`Entry::descendants`] has met.
pub struct Descendant<'a> {
    /// Its place.
    pub entry: Entry<'a>,
    /// It is 1 for a child.
    pub depth: isize,
    /// The value of the attribute that [`Entry::descendants_with`] was asked for.
    pub value: Option<AttributeValue<Reader<'a>>>,
    abbreviation: &'a Abbreviation,
}

impl Descendant<'_> {
    /// Its kind.
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag()
    }

    /// Whether it has this attribute.
    pub fn has(&self, name: DwAt) -> bool {
        let specs = self.abbreviation.attributes();
        specs.iter().any(|spec| spec.name() == name)
    }
}
