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
        let ranges = self
            .read()
            .and_then(|die| self.unit.gimli().die_ranges(&die).ok());
        until_error(ranges.into_iter().flatten())
    }

    /// All the entries below it, depth first, up to any damage. No attribute is parsed.
    pub fn descendants(self) -> impl Iterator<Item = Descendant<'a>> {
        let mut entries = self.unit.gimli().unit.entries_raw(Some(self.offset)).ok();
        let with_self = std::iter::from_fn(move || {
            let entries = entries.as_mut()?;
            while entries.next_depth() > 0 || entries.next_offset() == self.offset {
                let (depth, offset) = (entries.next_depth(), entries.next_offset());
                if let Some(abbreviation) = entries.read_abbreviation().ok()? {
                    entries.skip_attributes(abbreviation.attributes()).ok()?;
                    let entry = Entry { offset, ..self };
                    return Some(Descendant {
                        entry,
                        depth,
                        abbreviation,
                    });
                }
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
    abbreviation: &'a Abbreviation,
}

impl<'a> Descendant<'a> {
    /// Its kind.
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag()
    }

    /// Whether it has this attribute.
    pub fn has(&self, name: DwAt) -> bool {
        self.abbreviation
            .attributes()
            .iter()
            .any(|spec| spec.name() == name)
    }

    /// Parses one attribute, and none after it.
    pub fn attribute(&self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        let Entry { unit, offset } = self.entry;
        let mut entries = unit.gimli().unit.entries_raw(Some(offset)).ok()?;
        let specs = entries.read_abbreviation().ok()??.attributes();
        let index = specs.iter().position(|spec| spec.name() == name)?;
        entries.skip_attributes(&specs[..index]).ok()?;
        Some(entries.read_attribute(specs[index]).ok()?.value())
    }
}
