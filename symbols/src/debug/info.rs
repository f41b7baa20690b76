//! The DWARF of a module, and which of its units has the code at an address.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use gimli::Dwarf;

use super::addresses::{AddressMap, sound};
use super::files::Files;
use super::search::Search;
use super::unit::{Entry, Unit};
use super::{NoDebugInfo, Reader};
use crate::Elf;

/// The DWARF of one module. Any number of threads can read it at once.
pub struct DebugInfo {
    files: Files,
    /// Indices of units, from `.debug_aranges`.
    listed: OnceLock<(AddressMap<usize>, HashSet<usize>)>,
    /// The same for the units that are not there, which must all be parsed for it.
    unlisted: OnceLock<AddressMap<usize>>,
}

impl DebugInfo {
    pub(super) fn new(
        file: &Elf,
        path: &Path,
        module: &Path,
        search: &Arc<Search>,
    ) -> Result<Box<DebugInfo>, NoDebugInfo> {
        let info = DebugInfo {
            files: Files::new(file, path, module, search),
            listed: OnceLock::new(),
            unlisted: OnceLock::new(),
        };
        let readable = info
            .files
            .main
            .indices()
            .any(|index| info.unit(index).is_some());
        readable.then(|| Box::new(info)).ok_or(NoDebugInfo::Damaged)
    }

    /// The sections of the main file, with dwz's supplement attached. Split units have their own:
    /// see [`Unit::gimli`].
    pub fn dwarf(&self) -> &Dwarf<Reader<'_>> {
        &self.files.main.dwarf
    }

    /// Every unit of the main file that can be read, with split units in place of their skeletons.
    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        (self.files.main.indices()).filter_map(|index| Some(self.unit(index)?.whole()))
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
        Unit::new(&self.files, &self.files.main, index, None)
    }

    fn read_aranges(&self) -> (AddressMap<usize>, HashSet<usize>) {
        let mut ranges = Vec::new();
        for set in sound(self.files.main.dwarf.debug_aranges.headers()) {
            let index = self.files.main.index_from(set.debug_info_offset());
            ranges.extend(sound(set.entries()).map(|entry| (entry.range(), index)));
        }
        let known = ranges.iter().map(|&(_, index)| index).collect();
        (AddressMap::new(ranges), known)
    }

    fn read_ranges(&self, known: &HashSet<usize>) -> AddressMap<usize> {
        let mut ranges = Vec::new();
        for index in self
            .files
            .main
            .indices()
            .filter(|index| !known.contains(index))
        {
            if let Some(Ok(own)) = self.unit(index).map(|unit| unit.gimli().unit_ranges()) {
                ranges.extend(sound(own).map(|range| (range, index)));
            }
        }
        AddressMap::new(ranges)
    }
}
