//! Units and their entries, and references that lead from one to another across files.

use std::hash::{Hash, Hasher};

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, UnitOffset, UnitRef};

use super::Reader;
use super::addresses::{AddressMap, sound};
use super::files::Files;
use super::line_table::LineCache;
use super::object::{Object, Parsed};

/// A unit, in whichever file it is. Two are equal if they are the same unit.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    files: &'a Files,
    object: &'a Object,
    parsed: &'a Parsed,
    /// What stands for a split unit in the main file.
    skeleton: Option<&'a Parsed>,
}

/// The place of a debugging information entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry<'a> {
    /// Its unit.
    pub unit: Unit<'a>,
    /// Its offset there.
    pub offset: UnitOffset,
}

impl<'a> Unit<'a> {
    pub(super) fn new(
        files: &'a Files,
        object: &'a Object,
        index: usize,
        skeleton: Option<&'a Parsed>,
    ) -> Option<Self> {
        let parsed = object.parsed(index, skeleton)?;
        Some(Unit {
            files,
            object,
            parsed,
            skeleton,
        })
    }

    /// The unit with the sections that its strings, addresses and lists are in.
    pub fn gimli(self) -> UnitRef<'a, Reader<'a>> {
        UnitRef::new(&self.object.dwarf, &self.parsed.unit)
    }

    /// The entry that an attribute of this unit refers to, in any unit and any file.
    pub fn follow(self, reference: AttributeValue<Reader<'a>>) -> Option<Entry<'a>> {
        let (object, (index, offset)) = match reference {
            AttributeValue::UnitRef(offset) => return Some(Entry { unit: self, offset }),
            AttributeValue::DebugInfoRef(offset) => (self.object, self.object.locate(offset)?),
            AttributeValue::DebugInfoRefSup(offset) => {
                let object = self.files.supplement.as_ref()?;
                (object, object.locate(offset)?)
            }
            AttributeValue::DebugTypesRef(signature) => match self.object.locate_type(signature) {
                Some(place) => (self.object, place),
                None => {
                    let object = self.files.packaged_type(signature)?;
                    (object, object.locate_type(signature)?)
                }
            },
            _ => return None,
        };
        let unit = Unit::new(self.files, object, index, self.skeleton)?;
        Some(Entry { unit, offset })
    }

    /// The split unit, if this is a skeleton and it can be found.
    pub(super) fn whole(self) -> Unit<'a> {
        let split = self
            .parsed
            .split
            .get_or_init(|| self.files.load_split(self.parsed));
        (split.as_ref())
            .and_then(|(object, index)| Unit::new(self.files, object, *index, Some(self.parsed)))
            .unwrap_or(self)
    }

    /// The unit whose line program this one's file numbers refer to.
    pub(super) fn unsplit(self) -> Unit<'a> {
        match self.skeleton {
            Some(parsed) => Unit {
                object: &self.files.main,
                parsed,
                skeleton: None,
                ..self
            },
            None => self,
        }
    }

    pub(super) fn line_cache(self) -> &'a LineCache {
        &self.parsed.lines
    }

    pub(super) fn functions_at(self, entry: u64) -> impl Iterator<Item = Entry<'a>> {
        (self.functions().covering(entry))
            .take_while(move |&(start, _)| start == entry)
            .map(move |(_, &offset)| Entry { unit: self, offset })
    }

    pub(super) fn function_around(self, address: u64) -> Option<Entry<'a>> {
        let (_, &offset) = self.functions().covering(address).next()?;
        Some(Entry { unit: self, offset })
    }

    fn functions(self) -> &'a AddressMap<UnitOffset> {
        self.parsed.functions.get_or_init(|| {
            let mut found = Vec::new();
            // What comes before a damaged entry is still good.
            let _ = self.find_functions(&mut found);
            AddressMap::new(found)
        })
    }

    fn find_functions(self, found: &mut Vec<(gimli::Range, UnitOffset)>) -> gimli::Result<()> {
        let unit = self.gimli();
        let mut entries = unit.entries_raw(None)?;
        let mut entry = DebuggingInformationEntry::null();
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(shape) = entries.read_abbreviation()? else {
                continue;
            };
            let has_code = shape.tag() == gimli::DW_TAG_subprogram
                && (shape.attributes().iter())
                    .any(|it| matches!(it.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges));
            entries.skip_attributes(shape.attributes())?;
            if has_code {
                unit.entries_raw(Some(offset))?.read_entry(&mut entry)?;
                let ranges = unit.die_ranges(&entry).unwrap_or_default();
                found.extend(sound(ranges).map(|range| (range, offset)));
            }
        }
        Ok(())
    }
}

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
}

impl PartialEq for Unit<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.parsed, other.parsed)
    }
}

impl Eq for Unit<'_> {}

impl Hash for Unit<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.parsed, state);
    }
}
