//! Arguments as whole numbers, for conditions to compare.

use crate::captured::{Bytes, Captured, sign_extend};
use crate::signature::{Signature, Value};
use crate::types::{Notation, Type, Types};

/// A damaged trace may have a wrapper that holds itself.
const MAX_WRAPPERS: usize = 16;

/// Any value of any integer type, in numerical order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Integer {
    /// Below zero.
    Negative(i128),
    /// Zero or more.
    Unsigned(u128),
}

impl From<i128> for Integer {
    fn from(number: i128) -> Self {
        u128::try_from(number).map_or(Self::Negative(number), Self::Unsigned)
    }
}

/// Why an argument has no value as an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoInteger {
    /// It was not recorded.
    Absent,
    /// Its type is neither an integer nor a pointer.
    OtherType,
    /// It shows as `?`.
    Unknown,
    /// Its width or its sign is not known, and they decide. Only a condition can tell that.
    Ambiguous,
}

/// An argument's value, and the one that it may have instead if its type is not known in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    /// As it is shown.
    pub value: Integer,
    /// As a signed integer, of 32 bits if it is a whole register without a type.
    pub if_int: Integer,
}

impl Signature {
    /// `argN` of the entry that has these bytes.
    pub fn integer(&self, types: &Types, bytes: &[u8], number: u32) -> Result<Argument, NoInteger> {
        let values = self.entry.values.iter();
        // A hidden value was recorded for a condition, and has the declared type in place of a display type.
        let value =
            (values.filter(|value| value.number == Some(number))).max_by_key(|value| value.hidden);
        let captured = Captured::new(&self.entry, bytes);
        read(captured, types, value.ok_or(NoInteger::Absent)?)
    }
}

fn read<'a>(
    captured: Captured<'a>,
    types: &Types,
    value: &'a Value,
) -> Result<Argument, NoInteger> {
    let (mut id, mut bytes) = (value.of, captured.bytes_of(value));
    let mut width = None;
    for _ in 0..MAX_WRAPPERS {
        let (size, notation) = match *types.get(&id).unwrap_or(&Type::Unknown) {
            Type::Integer(size, notation) | Type::Enum { size, notation, .. } => (size, notation),
            Type::Bool => (1, Notation::Unsigned),
            Type::Char(size) => (size, Notation::Unsigned),
            Type::Address | Type::Code | Type::CString => (8, Notation::Unsigned),
            Type::Inner(inner, offset) => {
                (id, bytes) = (inner, bytes.skip(offset));
                continue;
            }
            Type::LowBits(integer, count) => {
                (id, width) = (integer, Some(count));
                continue;
            }
            Type::Reference(target, offset) => {
                // An unknown pointer leads nowhere, but its target's type still counts.
                let (memory, why) = captured.memory(bytes.word(0).unwrap_or(0), offset);
                (id, bytes) = (target, Bytes::Contiguous(memory, why));
                continue;
            }
            Type::Unknown => break,
            _ => return Err(NoInteger::OtherType),
        };
        let width = width.unwrap_or(size.saturating_mul(8));
        let bits = (bytes.unsigned(width.div_ceil(8))).map_err(|_| NoInteger::Unknown)?;
        let signed = |width: u8| Integer::from(sign_extend(bits, width.into()));
        let unsigned = Integer::Unsigned(bits & u128::MAX >> (128 - width));
        let (value, if_int) = match notation {
            Notation::Signed => (signed(width), signed(width)),
            Notation::Unsigned => (unsigned, unsigned),
            Notation::Hex | Notation::Octal => (unsigned, signed(width)),
            Notation::Guessed => (signed(width), signed(width.min(32))),
            Notation::GuessedUnsigned => (unsigned, Integer::Unsigned(bits & u128::from(u32::MAX))),
        };
        return Ok(Argument { value, if_int });
    }
    Err(NoInteger::Unknown)
}
