//! A debugging information entry that has been read, and its attributes.

use fntrace_symbols::{Entry, Reader, Unit};
use gimli::{AttributeValue, DwAt};

/// An entry that has been read, with the unit that its attributes are to be read in.
#[derive(Clone)]
pub(crate) struct Die<'a> {
    pub(super) unit: Unit<'a>,
    pub(super) raw: gimli::DebuggingInformationEntry<Reader<'a>>,
}

impl<'a> Die<'a> {
    pub(crate) fn read(entry: Entry<'a>) -> Option<Self> {
        Some(Die {
            unit: entry.unit,
            raw: entry.read()?,
        })
    }

    pub(crate) fn entry(&self) -> Entry<'a> {
        Entry {
            unit: self.unit,
            offset: self.raw.offset(),
        }
    }

    pub(crate) fn tag(&self) -> gimli::DwTag {
        self.raw.tag()
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.raw.has_attr(name)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.raw.attr(name)?.udata_value()
    }

    pub(super) fn text(&self, name: DwAt) -> Option<&'a str> {
        self.unit.text(self.raw.attr_value(name)?)
    }

    pub(crate) fn name(&self) -> &'a str {
        self.text(gimli::DW_AT_name).unwrap_or_default()
    }

    pub(crate) fn link(&self, name: DwAt) -> Option<Entry<'a>> {
        self.unit.follow(self.raw.attr_value(name)?)
    }

    /// Reads the entry that an attribute links to.
    pub(crate) fn follow(&self, name: DwAt) -> Option<Die<'a>> {
        Die::read(self.link(name)?)
    }

    /// A constant's bits. Only a signed form is extended, so the caller cuts them to size.
    pub(crate) fn bits(&self, name: DwAt) -> Option<u128> {
        match self.raw.attr_value_raw(name)? {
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
    pub(super) fn signed_bits(&self, name: DwAt) -> Option<u128> {
        match self.raw.attr_value_raw(name)?.sdata_value() {
            Some(value) => Some(i128::from(value) as u128),
            None => self.bits(name),
        }
    }

    /// Its children, as far as they can be read.
    pub(crate) fn children(&self) -> impl Iterator<Item = Die<'a>> + use<'a> {
        let unit = self.unit;
        let cursor = unit.gimli().unit.entries_at_offset(self.raw.offset());
        let mut cursor = cursor.ok().filter(|_| self.raw.has_children());
        let mut is_first = true;
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            if std::mem::take(&mut is_first) {
                cursor.next_entry().ok()?;
                cursor.next_entry().ok()?;
            } else {
                cursor.next_sibling().ok()?;
            }
            let raw = cursor.current()?.clone();
            Some(Die { unit, raw })
        })
    }
}

/// The children of an entry, as far as they can be read.
pub(crate) fn children_of(entry: Entry<'_>) -> impl Iterator<Item = Die<'_>> {
    Die::read(entry).into_iter().flat_map(|die| die.children())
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
    let mut scope = Die::read(entry.unit.root())?;
    loop {
        let before = |child: &Die| child.raw.offset() <= entry.offset;
        let child = scope.children().take_while(before).last()?;
        if child.raw.offset() == entry.offset {
            return Some(scope.name());
        }
        scope = child;
    }
}
