//! Turns symbol names back into what the programmer wrote.

mod bounded_text;
mod cpp;
mod fortran;
mod rust;
mod suffixes;

use std::borrow::Cow;

pub use suffixes::without_clone_suffix;
use suffixes::without_lto_hash;

/// How much of a mangled name to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Demangle {
    /// The path alone: no hash, parameter list, return type or generic argument.
    #[default]
    Simple,
    /// Everything that tells two functions apart.
    Full,
    /// The symbol as it is in the file.
    No,
}

/// Demangles a Rust (legacy or v0), C++ or gfortran symbol. Any other name, and one that is malformed or
/// expands without bound, comes back as it is.
pub fn demangle(raw: &str, style: Demangle) -> Cow<'_, str> {
    if style == Demangle::No {
        return Cow::Borrowed(raw);
    }
    let simple = style == Demangle::Simple;
    let name = match simple {
        true => without_lto_hash(raw),
        false => Cow::Borrowed(raw),
    };
    // A legacy Rust symbol is valid C++ too, so Rust goes first.
    let text = rust::demangle(&name, simple).or_else(|| cpp::demangle(&name, simple));
    match text.or_else(|| fortran::demangle(&name)) {
        Some(text) if !text.is_empty() => Cow::Owned(text),
        _ => name,
    }
}
