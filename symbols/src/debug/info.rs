//! The DWARF of a module, and which of its units has the code at an address.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::address_map::{AddressMap, until_error};
use super::files::Files;
use super::search::Search;
use super::unit::{Entry, Unit};
use crate::Elf;

/// Why a module has no usable DWARF. The caller names the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoDebugInfo {
    /// Neither the module nor a debug file has any.
    #[error("it has no debug info\n  {REMEDY}")]
    Missing,
    /// There is some, but not one unit of it can be read.
    #[error("its debug info is damaged\n  {REMEDY}")]
    Damaged,
}

const REMEDY: &str =
    "build it with -g (for Cargo, `debug = true` in the profile), or install its debug package";

/// The DWARF of one module. Any number of threads can read it at once.
pub struct DebugInfo {
    files: Files,
    /// The indices of the units that `.debug_aranges` lists: by address, and as a set.
    listed: OnceLock<(AddressMap<usize>, HashSet<usize>)>,
    /// The same for the units that it leaves out, which must all be parsed to make this.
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
        let readable = (info.files.main.indices()).any(|index| info.unit(index).is_some());
        readable.then(|| Box::new(info)).ok_or(NoDebugInfo::Damaged)
    }

    /// Every unit of the main file that can be read, with split units in place of their skeletons.
    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        (self.files.main.indices()).filter_map(|index| Some(self.unit(index)?.split_or_self()))
    }

    /// The `DW_TAG_subprogram` of the function whose code, or a part of whose code, starts here.
    /// There are several where the linker has merged functions.
    pub fn functions_at(&self, entry: u64) -> impl Iterator<Item = Entry<'_>> {
        (self.units_at(entry)).flat_map(move |unit| unit.split_or_self().functions_at(entry))
    }

    /// The units that claim an address. Skeletons are left as they are.
    pub(super) fn units_at(&self, address: u64) -> impl Iterator<Item = Unit<'_>> {
        let (listed, listed_units) = self.listed.get_or_init(|| self.read_aranges());
        let unlisted = std::iter::once_with(move || {
            self.unlisted.get_or_init(|| self.read_ranges(listed_units))
        });
        (std::iter::once(listed).chain(unlisted))
            .flat_map(move |map| map.covering(address))
            .filter_map(|(_, &index)| self.unit(index))
    }

    fn unit(&self, index: usize) -> Option<Unit<'_>> {
        Unit::new(&self.files, &self.files.main, index, None)
    }

    fn read_aranges(&self) -> (AddressMap<usize>, HashSet<usize>) {
        let mut ranges = Vec::new();
        for set in until_error(self.files.main.dwarf().debug_aranges.headers()) {
            let index = self.files.main.index_from(set.debug_info_offset());
            ranges.extend(until_error(set.entries()).map(|entry| (entry.range(), index)));
        }
        let listed_units = ranges.iter().map(|&(_, index)| index).collect();
        (AddressMap::new(ranges), listed_units)
    }

    fn read_ranges(&self, listed_units: &HashSet<usize>) -> AddressMap<usize> {
        let mut ranges = Vec::new();
        let indices = self.files.main.indices();
        for index in indices.filter(|index| !listed_units.contains(index)) {
            if let Some(Ok(own)) = self.unit(index).map(|unit| unit.gimli().unit_ranges()) {
                ranges.extend(until_error(own).map(|range| (range, index)));
            }
        }
        AddressMap::new(ranges)
    }
}
