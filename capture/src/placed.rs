//! A function's arguments and result, with their types and the places of their bytes.

use fntrace_values::{Language, TypeId};

use crate::arch::abi::model::Allocator;
use crate::passing::Part;

/// All the values that a function's debug information or prototype declares.
#[derive(Default)]
pub(crate) struct PlacedValues {
    pub(crate) language: Language,
    pub(crate) arguments: Vec<PlacedValue>,
    pub(crate) result: Option<PlacedValue>,
    pub(crate) is_variadic: bool,
    /// Where further arguments would go, if that is known.
    pub(crate) rest: Option<Allocator>,
}

/// An argument or a result, and where its bytes are.
#[derive(Clone, Debug)]
pub(crate) struct PlacedValue {
    pub(crate) name: String,
    pub(crate) of: TypeId,
    pub(crate) parts: Vec<Part>,
    /// Its bytes, if the compiler has made a copy of the function for this one value.
    pub(crate) constant: Option<Vec<u8>>,
}

impl PlacedValue {
    pub(crate) fn new(name: &str, of: TypeId, parts: Vec<Part>) -> Self {
        PlacedValue {
            name: name.to_owned(),
            of,
            parts,
            constant: None,
        }
    }
}
