//! Units, and the references that lead from one to another across files.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use gimli::{AttributeValue, UnitOffset, UnitRef};

use super::address_map::AddressMap;
use super::files::Files;
use super::line_table::LineCache;
use super::object::{Hosts, Object, Parsed, Scopes};
use super::sections::Reader;

/// A unit, in whichever file it is. Two are equal if they are the same unit.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    files: &'a Files,
    object: &'a Object,
    parsed: &'a Parsed<'a>,
    /// What stands for a split unit in the main file.
    skeleton: Option<&'a Parsed<'a>>,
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
        skeleton: Option<&'a Parsed<'a>>,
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
        UnitRef::new(self.object.dwarf(), &self.parsed.unit)
    }

    /// The entry that holds all its others.
    pub fn root(self) -> Entry<'a> {
        let offset = self.parsed.unit.header.root_offset();
        Entry { unit: self, offset }
    }

    /// The string that an attribute of this unit holds or refers to, if it is UTF-8.
    pub fn text(self, value: AttributeValue<Reader<'a>>) -> Option<&'a str> {
        str::from_utf8(self.gimli().attr_string(value).ok()?.slice()).ok()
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
    pub(super) fn split_or_self(self) -> Unit<'a> {
        let load = || self.files.load_split(self.parsed);
        (self.parsed.split.get_or_init(load).as_ref())
            .and_then(|(object, index)| Unit::new(self.files, object, *index, Some(self.parsed)))
            .unwrap_or(self)
    }

    /// The unit whose line program this one's file numbers refer to.
    pub(super) fn skeleton_or_self(self) -> Unit<'a> {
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

    pub(super) fn scope_cache(self) -> &'a OnceLock<Scopes> {
        &self.parsed.scopes
    }

    pub(super) fn host_cache(self) -> &'a OnceLock<Hosts> {
        &self.parsed.hosts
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
            let mut ranges = Vec::new();
            for function in self.root().descendants() {
                if function.tag() == gimli::DW_TAG_subprogram
                    && (function.has(gimli::DW_AT_low_pc) || function.has(gimli::DW_AT_ranges))
                {
                    let entry = function.entry;
                    ranges.extend(entry.code_ranges().map(|range| (range, entry.offset)));
                }
            }
            AddressMap::new(ranges)
        })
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
