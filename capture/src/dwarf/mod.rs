//! What DWARF says of functions and types, in terms that no longer depend on its version.

mod attributes;
mod calls;
mod function;
mod location;
mod node;
mod producer;

pub(crate) use calls::{callee_names, code_ranges, defined_functions};
pub(crate) use function::{Convention, Parameter, Subprogram, Units};
pub(crate) use location::{Base, Fragment, Location, Storage};
pub(crate) use node::{Kind, Member, Node, Nodes, Record, VariantPart};
pub(crate) use producer::{Compiler, Producer};

use fntrace_symbols::{Entry, Reader, Unit};
use gimli::{AttributeValue, DwAt};

type Die<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// An entry that has been read, with the unit that its attributes are to be read in.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    unit: Unit<'a>,
    die: Die<'a>,
}

impl<'a> Item<'a> {
    pub(crate) fn read(entry: Entry<'a>) -> Option<Self> {
        Some(Item {
            unit: entry.unit,
            die: entry.read()?,
        })
    }

    pub(crate) fn entry(&self) -> Entry<'a> {
        Entry {
            unit: self.unit,
            offset: self.die.offset(),
        }
    }

    pub(crate) fn tag(&self) -> gimli::DwTag {
        self.die.tag()
    }

    fn has(&self, name: DwAt) -> bool {
        self.die.has_attr(name)
    }

    fn number(&self, name: DwAt) -> Option<u64> {
        self.die.attr(name)?.udata_value()
    }

    fn text(&self, name: DwAt) -> Option<&'a str> {
        text(self.unit, self.die.attr_value(name)?)
    }

    pub(crate) fn name(&self) -> &'a str {
        self.text(gimli::DW_AT_name).unwrap_or_default()
    }

    pub(crate) fn link(&self, name: DwAt) -> Option<Entry<'a>> {
        self.unit.follow(self.die.attr_value(name)?)
    }

    /// A constant's bits. Only a signed form is extended, so the caller cuts them to size.
    pub(crate) fn bits(&self, name: DwAt) -> Option<u128> {
        match self.die.attr_value_raw(name)? {
            AttributeValue::Sdata(value) => Some(i128::from(value) as u128),
            AttributeValue::Data16(value) => Some(value),
            AttributeValue::Block(bytes) if bytes.len() <= 16 => {
                let bytes = bytes.slice().iter().rev();
                Some(bytes.fold(0, |sum, &byte| sum << 8 | u128::from(byte)))
            }
            other => other.udata_value().map(u128::from),
        }
    }

    /// The bits of a constant that is known to be signed, extended from the width of its form.
    fn signed_bits(&self, name: DwAt) -> Option<u128> {
        match self.die.attr_value_raw(name)?.sdata_value() {
            Some(value) => Some(i128::from(value) as u128),
            None => self.bits(name),
        }
    }

    /// Its children, as far as they can be read.
    pub(crate) fn children(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let unit = self.unit;
        let cursor = unit.gimli().unit.entries_at_offset(self.die.offset());
        let mut cursor = cursor.ok().filter(|_| self.die.has_children());
        let mut is_first = true;
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            if std::mem::take(&mut is_first) {
                cursor.next_entry().ok()?;
                cursor.next_entry().ok()?;
            } else {
                cursor.next_sibling().ok()?;
            }
            let die = cursor.current()?.clone();
            Some(Item { unit, die })
        })
    }
}

pub(crate) fn text<'a>(unit: Unit<'a>, value: AttributeValue<Reader<'a>>) -> Option<&'a str> {
    str::from_utf8(unit.gimli().attr_string(value).ok()?.slice()).ok()
}

/// A name without its generic arguments.
pub(crate) fn bare(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

/// The lowest `size` bytes of a constant.
pub(crate) fn truncate(bits: u128, size: u64) -> u128 {
    match size {
        0..16 => bits & ((1 << (8 * size)) - 1),
        _ => bits,
    }
}

/// The name of the namespace or type that an entry is declared in.
pub(crate) fn scope_of(entry: Entry<'_>) -> Option<&str> {
    let root = entry.unit.gimli().header.root_offset();
    let mut scope = Item::read(Entry {
        offset: root,
        ..entry
    })?;
    loop {
        let before = |child: &Item| child.die.offset() <= entry.offset;
        let child = scope.children().take_while(before).last()?;
        if child.die.offset() == entry.offset {
            return Some(scope.name());
        }
        scope = child;
    }
}
