//! What the caller says of each function that it wants planned.

use crate::wanted::Wanted;

/// A function whose values are wanted.
#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    /// Its symbol, not demangled.
    pub name: &'a str,
    /// Whether other symbols name the same code, and stand for other functions. See [`crate::MergeDetector`].
    pub has_aliases: bool,
    /// The file address of its entry.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where it is defined.
    pub defined_in: DefinedIn,
    /// What to record.
    pub wanted: Wanted,
}

/// Where a function is defined, which says where to look for its signature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DefinedIn {
    /// In the module. Only its debug information counts.
    #[default]
    Module,
    /// In the module, which is a part of the C library. The usual prototypes come first.
    CLibrary,
    /// In some other module. Only the usual prototypes count.
    Import,
}
