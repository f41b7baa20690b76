//! Turns symbol names back into what the programmer wrote.

mod cpp;
mod mending;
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

/// Demangles a Rust (legacy or v0) or C++ symbol. Any other name, and one that is malformed or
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
    match rust::demangle(&name, simple).or_else(|| cpp::demangle(&name, simple)) {
        Some(text) if !text.is_empty() => Cow::Owned(text),
        _ => name,
    }
}

/// The name of the function that a compiler cloned this one from: `f` for `f.constprop.0`.
///
/// A `.part` is no clone. It is the outlined rest of a function, which may have called it.
pub fn without_clone_suffix(name: &str) -> &str {
    const CLONES: [&str; 7] = [
        "constprop",
        "isra",
        "lto_priv",
        "llvm",
        "localalias",
        "specialized",
        "__uniq",
    ];
    let mut rest = name;
    loop {
        let unnumbered = match rest.rsplit_once('.') {
            Some((head, tail)) if is_number(tail) => head,
            _ => rest,
        };
        match unnumbered.rsplit_once('.') {
            Some((head, tail)) if !head.is_empty() && CLONES.contains(&tail) => rest = head,
            _ => return rest,
        }
    }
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
