//! The units of a module, each parsed on first use.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, SectionId, UnitHeader, UnitOffset, UnitType,
};

use super::addresses::{AddressMap, sound};
use super::sections::Sections;
use super::split::Package;
use super::unit::{Entry, Parsed, Unit};
use super::{NoDebugInfo, Reader, Search};
use crate::Elf;

/// The DWARF of one module. Any number of threads can read it at once.
pub struct DebugInfo {
    pub(super) main: Object,
    /// What dwz moved out.
    pub(super) supplement: Option<Object>,
    pub(super) package: OnceLock<Option<Package>>,
    pub(super) module: PathBuf,
    pub(super) search: Arc<Search>,
    /// Indices of units, from `.debug_aranges`.
    listed: OnceLock<(AddressMap<usize>, HashSet<usize>)>,
    /// The same for the units that are not there, which must all be parsed for it.
    unlisted: OnceLock<AddressMap<usize>>,
}

/// The units of one file, or of one member of a package.
pub(super) struct Object {
    pub(super) dwarf: Dwarf<Reader<'static>>,
    /// Those of `.debug_info` by offset, then those of `.debug_types`.
    slots: Vec<Slot>,
    signatures: HashMap<DebugTypeSignature, (usize, UnitOffset)>,
    _memory: Arc<Sections>,
}

struct Slot {
    header: UnitHeader<Reader<'static>>,
    parsed: OnceLock<Option<Box<Parsed>>>,
}

impl Object {
    pub(super) fn new(dwarf: Dwarf<Reader<'static>>, memory: Arc<Sections>) -> Object {
        let headers = sound(dwarf.units()).chain(sound(dwarf.type_units()));
        let slots: Vec<_> = headers
            .map(|header| Slot {
                header,
                parsed: OnceLock::new(),
            })
            .collect();
        let signatures =
            slots
                .iter()
                .enumerate()
                .filter_map(|(index, slot)| match slot.header.type_() {
                    UnitType::Type {
                        type_signature,
                        type_offset,
                    }
                    | UnitType::SplitType {
                        type_signature,
                        type_offset,
                    } => Some((type_signature, (index, type_offset))),
                    _ => None,
                });
        Object {
            dwarf,
            signatures: signatures.collect(),
            slots,
            _memory: memory,
        }
    }

    pub(super) fn indices(&self) -> std::ops::Range<usize> {
        0..self.slots.len()
    }

    pub(super) fn parsed(&self, index: usize, skeleton: Option<&Parsed>) -> Option<&Parsed> {
        let slot = self.slots.get(index)?;
        let parse = || {
            let mut unit = self.dwarf.unit(slot.header).ok()?;
            if let Some(skeleton) = skeleton {
                unit.copy_relocated_attributes(&skeleton.unit);
            }
            Some(Box::new(Parsed::new(unit)))
        };
        slot.parsed.get_or_init(parse).as_deref()
    }

    pub(super) fn locate(&self, offset: DebugInfoOffset) -> Option<(usize, UnitOffset)> {
        let after = self.slots.partition_point(|Slot { header, .. }| {
            header.section() == SectionId::DebugInfo && header.offset().0 <= offset.0
        });
        let index = after.checked_sub(1)?;
        Some((index, offset.to_unit_offset(&self.slots[index].header)?))
    }

    pub(super) fn locate_type(&self, signature: DebugTypeSignature) -> Option<(usize, UnitOffset)> {
        self.signatures.get(&signature).copied()
    }
}

impl DebugInfo {
    pub(super) fn new(
        file: &Elf,
        path: &Path,
        module: &Path,
        search: &Arc<Search>,
    ) -> Result<Box<DebugInfo>, NoDebugInfo> {
        let sections = Arc::new(Sections::read(file, false));
        let mut dwarf = sections.dwarf();
        let supplement = search.supplement(file, path).map(|found| {
            let sections = Arc::new(Sections::read(&found.elf, false));
            dwarf.set_sup(sections.dwarf());
            Object::new(sections.dwarf(), sections)
        });
        let info = DebugInfo {
            main: Object::new(dwarf, sections),
            supplement,
            package: OnceLock::new(),
            module: module.to_owned(),
            search: Arc::clone(search),
            listed: OnceLock::new(),
            unlisted: OnceLock::new(),
        };
        let readable = info.main.indices().any(|index| info.unit(index).is_some());
        readable.then(|| Box::new(info)).ok_or(NoDebugInfo::Damaged)
    }

    /// The sections of the main file, with dwz's supplement attached. Split units have their own:
    /// see [`Unit::gimli`].
    pub fn dwarf(&self) -> &Dwarf<Reader<'_>> {
        &self.main.dwarf
    }

    /// Every unit of the main file that can be read, with split units in place of their skeletons.
    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        (self.main.indices()).filter_map(|index| Some(self.unit(index)?.whole()))
    }

    /// The `DW_TAG_subprogram` of the function whose code, or a part of whose code, starts here.
    /// There are several where the linker has merged functions.
    pub fn functions_at(&self, entry: u64) -> impl Iterator<Item = Entry<'_>> {
        (self.units_at(entry)).flat_map(move |unit| unit.whole().functions_at(entry))
    }

    /// The units that claim an address. Skeletons are left as they are.
    pub(super) fn units_at(&self, address: u64) -> impl Iterator<Item = Unit<'_>> {
        let (listed, known) = self.listed.get_or_init(|| self.read_aranges());
        let unlisted =
            std::iter::once_with(move || self.unlisted.get_or_init(|| self.read_ranges(known)));
        (std::iter::once(listed).chain(unlisted))
            .flat_map(move |map| map.covering(address))
            .filter_map(|(_, &index)| self.unit(index))
    }

    fn unit(&self, index: usize) -> Option<Unit<'_>> {
        Unit::new(self, &self.main, index, None)
    }

    fn read_aranges(&self) -> (AddressMap<usize>, HashSet<usize>) {
        let mut ranges = Vec::new();
        for set in sound(self.main.dwarf.debug_aranges.headers()) {
            let offset = set.debug_info_offset().0;
            let slots = &self.main.slots;
            let index = slots.partition_point(|Slot { header, .. }| {
                header.section() == SectionId::DebugInfo && header.offset().0 < offset
            });
            ranges.extend(sound(set.entries()).map(|entry| (entry.range(), index)));
        }
        let known = ranges.iter().map(|&(_, index)| index).collect();
        (AddressMap::new(ranges), known)
    }

    fn read_ranges(&self, known: &HashSet<usize>) -> AddressMap<usize> {
        let mut ranges = Vec::new();
        for index in self.main.indices().filter(|index| !known.contains(index)) {
            if let Some(Ok(own)) = self.unit(index).map(|unit| unit.gimli().unit_ranges()) {
                ranges.extend(sound(own).map(|range| (range, index)));
            }
        }
        AddressMap::new(ranges)
    }
}
