//! Where DWARF first places a parameter. Only the plain forms are understood.

use fntrace_symbols::Reader;
use gimli::{AttributeValue, Expression, Operation};

use super::die::Die;
use crate::arch::dwarf::STACK_REGISTERS;

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// The stack pointer before the call.
    Cfa,
    /// The function's frame base.
    Frame,
    /// A register, by its DWARF number.
    Register(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// A register, by its DWARF number.
    Register(u16),
    Memory(Base, i64),
    /// The memory that the word there points to.
    Behind(Base, i64),
}

impl Storage {
    /// Whether it is counted from the frame base.
    pub(crate) fn is_in_frame(self) -> bool {
        matches!(
            self,
            Storage::Memory(Base::Frame, _) | Storage::Behind(Base::Frame, _)
        )
    }
}

/// Where some bytes of a parameter are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fragment {
    pub(crate) at: u64,
    /// `None` for the whole parameter.
    pub(crate) size: Option<u64>,
    pub(crate) storage: Storage,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Location {
    /// From which instruction it holds. `None` is for the whole function after its prologue.
    pub(crate) from: Option<u64>,
    pub(crate) fragments: Vec<Fragment>,
}

impl Location {
    /// Whether it is of the kind that unoptimised code has.
    pub(crate) fn is_fixed_slot(&self) -> bool {
        let is_in_memory = |fragment: &Fragment| !matches!(fragment.storage, Storage::Register(_));
        self.fragments.iter().all(is_in_memory)
    }

    /// Whether it is a slot in the stack throughout the function.
    pub(super) fn is_in_own_frame(&self) -> bool {
        self.from.is_none() && self.is_in_stack()
    }

    /// Whether any of it is counted from the frame base, the frame pointer or the stack pointer.
    pub(crate) fn is_in_stack(&self) -> bool {
        (self.fragments.iter()).any(|fragment| match fragment.storage {
            Storage::Memory(Base::Register(number), _)
            | Storage::Behind(Base::Register(number), _) => STACK_REGISTERS.contains(&number),
            storage => storage.is_in_frame(),
        })
    }

    /// The earliest few locations of a parameter. There are none if it was optimised away.
    pub(super) fn earliest(die: &Die<'_>, entry: u64) -> Vec<Location> {
        const MOST: usize = 8;
        let unit = die.unit.gimli();
        let location = |from, expression| Location {
            from,
            fragments: fragments(expression, unit.encoding()),
        };
        let Some(value) = die.raw.attr_value(gimli::DW_AT_location) else {
            return Vec::new();
        };
        if let Some(expression) = value.exprloc_value() {
            return vec![location(None, expression)];
        }
        let Ok(Some(list)) = unit.attr_locations(value) else {
            return Vec::new();
        };
        let entries = list.map_while(Result::ok);
        let entries =
            entries.filter(|listed| (entry..listed.range.end).contains(&listed.range.begin));
        let locations = entries.map(|listed| location(Some(listed.range.begin), listed.data));
        let mut found: Vec<_> = locations.take(MOST).collect();
        found.sort_by_key(|location| location.from);
        found
    }
}

pub(super) fn frame_base(function: &Die<'_>) -> Option<Base> {
    let base = function.raw.attr_value(gimli::DW_AT_frame_base)?;
    let AttributeValue::Exprloc(expression) = base else {
        return None;
    };
    let mut operations = expression.operations(function.unit.gimli().encoding());
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::CallFrameCFA, None) => Some(Base::Cfa),
        (Operation::Register { register }, None) => Some(Base::Register(register.0)),
        _ => None,
    }
}

fn fragments(expression: Expression<Reader<'_>>, encoding: gimli::Encoding) -> Vec<Fragment> {
    let (mut found, mut pending, mut bit) = (Vec::new(), Vec::new(), 0u64);
    let mut operations = expression.operations(encoding);
    loop {
        match operations.next() {
            Err(_) => return Vec::new(),
            Ok(None) => break,
            Ok(Some(Operation::Piece {
                size_in_bits,
                bit_offset,
            })) => {
                let is_whole = (bit | size_in_bits) % 8 == 0 && bit_offset.unwrap_or(0) == 0;
                let storage = storage(&pending).filter(|_| is_whole);
                found.extend(storage.map(|storage| Fragment {
                    at: bit / 8,
                    size: Some(size_in_bits / 8),
                    storage,
                }));
                pending.clear();
                bit = bit.saturating_add(size_in_bits);
            }
            Ok(Some(operation)) => pending.push(operation),
        }
    }
    let whole = storage(&pending).filter(|_| bit == 0);
    found.extend(whole.map(|storage| Fragment {
        at: 0,
        size: None,
        storage,
    }));
    found
}

fn storage(operations: &[Operation<Reader<'_>>]) -> Option<Storage> {
    let (base, offset, rest) = match *operations {
        [Operation::Register { register }] => return Some(Storage::Register(register.0)),
        [Operation::FrameOffset { offset }, ref rest @ ..] => (Base::Frame, offset, rest),
        [
            Operation::RegisterOffset {
                register, offset, ..
            },
            ref rest @ ..,
        ] => (Base::Register(register.0), offset, rest),
        _ => return None,
    };
    match rest {
        [] => Some(Storage::Memory(base, offset)),
        [Operation::Deref { size: 8, .. }] => Some(Storage::Behind(base, offset)),
        _ => None,
    }
}
