//! How to read the bytes of a value. The names of these variants and fields are the trace's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Names a [`Type`] in a trace.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TypeId(pub u32);

/// The types of a trace. A value whose type is missing shows as `?`.
pub type Types = BTreeMap<TypeId, Type>;

/// A way to show bytes. Sizes and offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Shows as `?`.
    Unknown,
    /// Stands for the further arguments of a variadic function, and shows as `...`.
    Omitted,
    /// An integer of this size.
    Integer(u8, Notation),
    /// A floating-point number of this size. That of the x87 is 10.
    Float(u8),
    /// One byte that is 0 or 1.
    Bool,
    /// A byte of text if its size is 1, and otherwise a Unicode scalar value.
    Char(u8),
    /// A pointer that is not followed.
    Address,
    /// A pointer to a function.
    Code,
    /// A pointer to text that ends with a zero byte.
    CString,
    /// This many bytes of text, unless a zero byte ends it sooner.
    CharArray(u64),
    /// Exactly this many bytes of text.
    Chars(u64),
    /// Text given by a pointer and a length.
    Text(Span),
    /// A pointer that shows as the value at this offset from where it points.
    Reference(TypeId, u64),
    /// A wrapper that shows as the value at this offset in it.
    Inner(TypeId, u64),
    /// A number of this type and size whose bytes are in reverse order. As a bit field, its bits are
    /// counted from the highest of each byte.
    BigEndian(TypeId, u8),
    /// An integer of this type, of which only so many of the lowest bits count.
    LowBits(TypeId, u8),
    /// Elements that lie in the value.
    Array {
        /// Their type.
        element: TypeId,
        /// The distance between them.
        stride: u64,
        /// Their number.
        count: u64,
    },
    /// Elements given by a pointer and a length.
    Slice {
        /// Their type.
        element: TypeId,
        /// The distance between them.
        stride: u64,
        /// Where they are.
        span: Span,
    },
    /// A struct, a union, a tuple, or one variant of a Rust enum.
    Struct {
        /// Empty for a tuple.
        name: String,
        /// In the order of their declaration.
        fields: Vec<Field>,
    },
    /// An integer with names for its values, or for its bits.
    Enum {
        /// Its size.
        size: u8,
        /// How to show a value without a name.
        notation: Notation,
        /// The names.
        constants: Vec<Constant>,
    },
    /// A Rust enum with data.
    Variants {
        /// What tells them apart, unless only one can exist.
        tag: Option<Tag>,
        /// Each starts where the enum does.
        variants: Vec<Variant>,
    },
}

/// How to write an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    /// In decimal, with a sign.
    Signed,
    /// In decimal.
    Unsigned,
    /// In hexadecimal.
    Hex,
    /// In octal.
    Octal,
    /// Signed if it is small, and otherwise in hexadecimal, since it may be an address.
    Guessed,
    /// Likewise, but never negative.
    GuessedUnsigned,
}

/// Where a value keeps the extent of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// The offset of the pointer.
    pub pointer: u64,
    /// The offset of the number of elements.
    pub length: u64,
    /// How far the first element lies beyond where the pointer points.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: u64,
}

/// A part of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// Empty in a tuple, and for a base class.
    pub name: String,
    /// Its type.
    pub of: TypeId,
    /// Its offset.
    pub at: u64,
    /// For a bit field, its first bit from there and its number of bits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bits: Option<(u8, u8)>,
}

/// A name for a value, or for some of its bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constant {
    /// The name.
    pub name: String,
    /// The value, without sign extension.
    pub value: u64,
    /// The bits that must equal it. With 0 it names only the whole value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mask: u64,
}

/// The bytes of an enum that say which variant it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tag {
    /// Their offset.
    pub at: u64,
    /// Their number.
    pub size: u8,
}

/// One of the forms of an enum.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// Its tag. The variant without one has every tag that no other has.
    pub tag: Option<u128>,
    /// Its name and fields.
    pub of: TypeId,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Type {
    /// Visits every type that this one names.
    pub fn for_each_id(&mut self, mut visit: impl FnMut(&mut TypeId)) {
        match self {
            Type::Reference(id, _)
            | Type::Inner(id, _)
            | Type::BigEndian(id, _)
            | Type::LowBits(id, _)
            | Type::Array { element: id, .. }
            | Type::Slice { element: id, .. } => visit(id),
            Type::Struct { fields, .. } => fields.iter_mut().for_each(|field| visit(&mut field.of)),
            Type::Variants { variants, .. } => variants
                .iter_mut()
                .for_each(|variant| visit(&mut variant.of)),
            _ => {}
        }
    }
}
