//! The units of one file, or of one member of a package, each parsed on first use.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, SectionId, UnitHeader, UnitOffset, UnitType,
};
use self_cell::self_cell;

use super::address_map::{AddressMap, until_error};
use super::line_table::LineCache;
use super::sections::{Reader, Sections};

self_cell!(
    pub(super) struct Object {
        owner: Memory,
        #[not_covariant]
        dependent: Units,
    }
);

/// The sections that an object reads. A split unit reads some of the main file's too.
#[derive(Clone)]
pub(super) struct Memory {
    main: Arc<Sections>,
    supplement: Option<Arc<Sections>>,
    split: Arc<Sections>,
}

impl Memory {
    fn main_dwarf(&self) -> Dwarf<Reader<'_>> {
        let mut dwarf = self.main.dwarf();
        if let Some(supplement) = &self.supplement {
            dwarf.set_sup(supplement.dwarf());
        }
        dwarf
    }
}

pub(super) struct Units<'a> {
    dwarf: Dwarf<Reader<'a>>,
    /// Those of `.debug_info` by offset, then those of `.debug_types`.
    headers: Vec<UnitHeader<Reader<'a>, usize>>,
    /// One for each header.
    parsed: Vec<OnceLock<Option<Box<Parsed<'a>>>>>,
    signatures: HashMap<DebugTypeSignature, (usize, UnitOffset)>,
}

/// Each namespace, type and function of a unit that lies in another, with that other. By offset.
pub(super) type Scopes = Vec<(UnitOffset, UnitOffset)>;

/// The functions of a unit that hold certain inlined code, sorted.
pub(super) type Hosts = Vec<UnitOffset>;

/// A unit, and what has been worked out from it so far.
pub(super) struct Parsed<'a> {
    pub(super) unit: gimli::Unit<Reader<'a>, usize>,
    pub(super) split: OnceLock<Option<(Object, usize)>>,
    pub(super) functions: OnceLock<AddressMap<UnitOffset>>,
    pub(super) scopes: OnceLock<Scopes>,
    pub(super) hosts: OnceLock<Hosts>,
    pub(super) lines: LineCache,
}

impl<'a> Units<'a> {
    fn new(dwarf: Dwarf<Reader<'a>>) -> Self {
        let headers =
            Vec::from_iter(until_error(dwarf.units()).chain(until_error(dwarf.type_units())));
        let mut signatures = HashMap::new();
        for (index, header) in headers.iter().enumerate() {
            if let UnitType::Type {
                type_signature,
                type_offset,
            }
            | UnitType::SplitType {
                type_signature,
                type_offset,
            } = header.type_()
            {
                signatures.insert(type_signature, (index, type_offset));
            }
        }
        Units {
            dwarf,
            parsed: headers.iter().map(|_| OnceLock::new()).collect(),
            headers,
            signatures,
        }
    }

    fn parse(&self, index: usize, skeleton: Option<&Parsed>) -> Option<Box<Parsed<'a>>> {
        let mut unit = self.dwarf.unit(*self.headers.get(index)?).ok()?;
        // gimli's `copy_relocated_attributes` does this only for units of one lifetime.
        if let Some(Parsed { unit: skeleton, .. }) = skeleton {
            (unit.low_pc, unit.addr_base) = (skeleton.low_pc, skeleton.addr_base);
            if unit.header.version() < 5 {
                unit.rnglists_base = skeleton.rnglists_base;
            }
        }
        Some(Box::new(Parsed {
            unit,
            split: OnceLock::new(),
            functions: OnceLock::new(),
            scopes: OnceLock::new(),
            hosts: OnceLock::new(),
            lines: LineCache::default(),
        }))
    }
}

impl Object {
    pub(super) fn of_file(main: Arc<Sections>, supplement: Option<Arc<Sections>>) -> Object {
        let split = Arc::default();
        let memory = Memory {
            main,
            supplement,
            split,
        };
        Object::new(memory, |memory| Units::new(memory.main_dwarf()))
    }

    /// An object with split units of this one. `load` gets `split`, and this object's DWARF.
    pub(super) fn with_split(
        &self,
        split: Arc<Sections>,
        load: impl for<'a> FnOnce(&'a Sections, &Dwarf<Reader<'a>>) -> Option<Dwarf<Reader<'a>>>,
    ) -> Option<Object> {
        let mut memory = self.borrow_owner().clone();
        memory.split = split;
        let object = Object::try_new(memory, |memory| {
            let dwarf = load(&memory.split, &memory.main_dwarf());
            dwarf.map(Units::new).ok_or(())
        });
        object.ok()
    }

    pub(super) fn dwarf(&self) -> &Dwarf<Reader<'_>> {
        self.with_dependent(|_, units| &units.dwarf)
    }

    fn headers(&self) -> &[UnitHeader<Reader<'_>, usize>] {
        self.with_dependent(|_, units| &units.headers[..])
    }

    pub(super) fn indices(&self) -> Range<usize> {
        0..self.headers().len()
    }

    pub(super) fn parsed(&self, index: usize, skeleton: Option<&Parsed>) -> Option<&Parsed<'_>> {
        self.with_dependent(|_, units| {
            let parse = || units.parse(index, skeleton);
            units.parsed.get(index)?.get_or_init(parse).as_deref()
        })
    }

    /// The index of the first unit of `.debug_info` that starts here or later.
    pub(super) fn index_from(&self, offset: DebugInfoOffset) -> usize {
        self.headers().partition_point(|header| {
            header.section() == SectionId::DebugInfo && header.offset().0 < offset.0
        })
    }

    pub(super) fn locate(&self, offset: DebugInfoOffset) -> Option<(usize, UnitOffset)> {
        let after = self.index_from(DebugInfoOffset(offset.0.checked_add(1)?));
        let index = after.checked_sub(1)?;
        Some((index, offset.to_unit_offset(&self.headers()[index])?))
    }

    pub(super) fn locate_type(&self, signature: DebugTypeSignature) -> Option<(usize, UnitOffset)> {
        self.with_dependent(|_, units| units.signatures.get(&signature).copied())
    }
}
