//! The units of one file, each parsed on first use.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, SectionId, UnitHeader, UnitOffset, UnitType,
};

use super::Reader;
use super::addresses::{AddressMap, sound};
use super::line_table::LineCache;
use super::sections::Sections;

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

    /// The index of the first unit of `.debug_info` that starts here or later.
    pub(super) fn index_from(&self, offset: DebugInfoOffset) -> usize {
        self.slots.partition_point(|Slot { header, .. }| {
            header.section() == SectionId::DebugInfo && header.offset().0 < offset.0
        })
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

/// A unit, and what has been worked out from it so far.
pub(super) struct Parsed {
    pub(super) unit: gimli::Unit<Reader<'static>, usize>,
    pub(super) split: OnceLock<Option<(Object, usize)>>,
    pub(super) functions: OnceLock<AddressMap<UnitOffset>>,
    pub(super) lines: LineCache,
}

impl Parsed {
    fn new(unit: gimli::Unit<Reader<'static>>) -> Parsed {
        Parsed {
            unit,
            split: OnceLock::new(),
            functions: OnceLock::new(),
            lines: LineCache::default(),
        }
    }
}
