//! Which bytes of a function's events make up which value.

use serde::{Deserialize, Serialize};

use crate::types::{TypeId, is_default};

/// What was recorded of a function's calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// Whose notation the values are written in.
    pub language: Language,
    /// The limits that they were recorded with.
    pub limits: Limits,
    /// What an entry holds.
    pub entry: Capture,
    /// What a return holds: the result, or nothing.
    pub exit: Capture,
}

/// A notation for values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    /// C and C++.
    #[default]
    C,
    /// As `{:?}` prints them.
    Rust,
}

/// How much of a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes of a string.
    pub string: u16,
    /// Elements of an array, a slice or a vector.
    pub elements: u16,
    /// Levels of brackets.
    pub depth: u8,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            string: 96,
            elements: 8,
            depth: 4,
        }
    }
}

/// The values in one kind of event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    /// How many bytes come before the first block.
    pub size: u32,
    /// In the order that they are shown.
    pub values: Vec<Value>,
}

/// An argument or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    /// Its name in the source, or else in the option that asked for it.
    pub name: String,
    /// Its type.
    pub of: TypeId,
    /// Its bytes.
    pub place: Place,
    /// The N by which `argN` means it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: Option<u32>,
    /// Whether it was recorded only for a condition to test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
}

/// Where the bytes of a value are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In the event. Bytes that no piece gives are unknown.
    Pieces(Vec<Piece>),
    /// The compiler found them to be the same in every call.
    Constant(Vec<u8>),
}

impl Default for Place {
    fn default() -> Self {
        Place::Pieces(Vec::new())
    }
}

/// Some bytes of a value that lie together in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// Their offset in the value.
    pub at: u32,
    /// Their number.
    pub size: u32,
    /// Their offset in the event's bytes.
    pub from: u32,
    /// Whether only the lowest bit of the byte counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_bit: bool,
}

impl Signature {
    /// Visits the type of every value.
    pub fn for_each_id(&mut self, visit: impl FnMut(&mut TypeId)) {
        let values = self.entry.values.iter_mut().chain(&mut self.exit.values);
        values.map(|value| &mut value.of).for_each(visit);
    }
}
