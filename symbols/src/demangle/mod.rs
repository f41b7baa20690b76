//! Turns symbol names back into what the programmer wrote.

mod cpp;
mod fortran;
mod rust;

use std::borrow::Cow;
use std::fmt;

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
    let name = if simple {
        without_lto_hash(raw)
    } else {
        Cow::Borrowed(raw)
    };
    // A legacy Rust symbol is valid C++ too, so Rust goes first.
    let text = rust::demangle(&name, simple).or_else(|| cpp::demangle(&name, simple));
    match text.or_else(|| fortran::demangle(&name)) {
        Some(text) if !text.is_empty() => Cow::Owned(text),
        _ => name,
    }
}

/// The name of the function that a compiler cloned this one from: `f` for `f.constprop.0`, and for
/// `f.avx2`, which is its version for one kind of processor.
///
/// A `.part` is no clone. It is the outlined rest of a function, which may have called it.
pub fn without_clone_suffix(name: &str) -> &str {
    const CLONES: [&str; 9] = [
        "argelim",
        "argprom",
        "constprop",
        "isra",
        "lto_priv",
        "llvm",
        "localalias",
        "specialized",
        "__uniq",
    ];
    let is_clone = |suffix| CLONES.contains(&suffix) || is_processor_version(suffix);
    let mut rest = name;
    loop {
        let mut unnumbered = rest;
        while let Some((head, tail)) = unnumbered.rsplit_once('.')
            && tail.starts_with(|c: char| c.is_ascii_digit())
        {
            unnumbered = head;
        }
        match unnumbered.rsplit_once('.') {
            Some((head, tail)) if !head.is_empty() && is_clone(tail) => rest = head,
            _ => return rest,
        }
    }
}

/// Whether `target` or `target_clones` gives a function this suffix. `_` joins several features.
pub fn is_processor_version(suffix: &str) -> bool {
    const FAMILIES: [&str; 8] = ["amx", "apx", "avx", "bmi", "fma", "sha", "sse", "xsave"];
    const FEATURES: &str = "default arch abm adx aes cmov cx16 f16c gfni lzcnt mmx movbe pclmul \
        popcnt rdrnd rdseed ssse3 vaes vpclmulqdq xop";
    let first = suffix.split('_').next().unwrap_or_default();
    let is_in = |family: &&str| {
        let variant = first.strip_prefix(family);
        variant.is_some_and(|rest| {
            *family == "avx" || rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    FAMILIES.iter().any(is_in) || FEATURES.split(' ').any(|feature| feature == first)
}

fn without_lto_hash(name: &str) -> Cow<'_, str> {
    let Some((head, tail)) = name
        .rsplit_once(".llvm.")
        .filter(|(head, _)| !head.is_empty())
    else {
        return Cow::Borrowed(name);
    };
    match tail.split_once('.') {
        None if is_number(tail) => Cow::Borrowed(head),
        Some((hash, part)) if is_number(hash) => Cow::Owned(format!("{head}.{part}")),
        _ => Cow::Borrowed(name),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Collects text up to a limit. Back references let a short symbol stand for gigabytes.
#[derive(Default)]
struct BoundedText {
    text: String,
    written: usize,
}

impl BoundedText {
    const LIMIT: usize = 1 << 19;

    /// Counts text against the limit without keeping it.
    fn skip(&mut self, text: &str) -> fmt::Result {
        self.written += text.len();
        if self.written > Self::LIMIT {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.skip(text)?;
        self.text.push_str(text);
        Ok(())
    }
}

/// Splits `text`, which follows an `open` bracket, around the `close` that pairs with it.
fn split_at_closing(text: &str, open: u8, close: u8) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let mut depth = 0usize;
    for (at, &byte) in bytes.iter().enumerate() {
        // The arrow of a function type is no bracket. Legacy Rust spells it `.>`.
        let is_arrow = byte == b'>' && at > 0 && matches!(bytes[at - 1], b'-' | b'.');
        if byte == open {
            depth += 1;
        } else if byte == close && !is_arrow {
            if depth == 0 {
                return Some((&text[..at], &text[at + 1..]));
            }
            depth -= 1;
        }
    }
    None
}
