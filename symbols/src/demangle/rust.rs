//! Rust names. The simple form of a function is the same under both mangling schemes, except in
//! a blanket impl, where a legacy name has the type parameter and a v0 name has its value.

use std::fmt::Write;

use super::bounded_text::BoundedText;
use super::suffixes::is_number;

/// Qualified paths nest only through the types that they name, and real ones stay shallow.
const MAX_NESTING: u32 = 16;

pub(super) fn demangle(raw: &str, simple: bool) -> Option<String> {
    let is_v0 = raw.starts_with("_R");
    if !is_v0 && !has_legacy_hash(raw) {
        return None;
    }
    let symbol = rustc_demangle::try_demangle(raw).ok()?;
    let mut full = BoundedText::default();
    // The hash is all that tells the instances of a legacy generic function apart.
    if simple || is_v0 {
        write!(full, "{symbol:#}").ok()?;
    } else {
        write!(full, "{symbol}").ok()?;
    }
    if !simple {
        return Some(full.text);
    }

    let mut path = full.text.as_str();
    // LLVM numbers the copies of a local function that meet in one module.
    if let Some((head, number)) = path.rsplit_once('.')
        && is_number(number)
        && !head.ends_with(".cold")
    {
        path = head;
    }
    let mut out = String::with_capacity(path.len().min(128));
    if is_v0 && is_provided_method(raw) {
        let (qualified, rest) = split_at_closing(path.strip_prefix('<')?, b'<', b'>')?;
        simplify(split_outside(qualified, " as ")?.1, 0, &mut out)?;
        path = rest;
    }
    simplify(path, 0, &mut out)?;
    Some(out)
}

/// Whether the last path segment is `17h` and 16 hex digits.
fn has_legacy_hash(raw: &str) -> bool {
    raw.starts_with("_ZN")
        && raw.rmatch_indices("17h").any(|(at, _)| {
            let hash = raw.as_bytes().get(at + 3..at + 20);
            matches!(hash, Some([digits @ .., b'E']) if digits.iter().all(u8::is_ascii_hexdigit))
        })
}

/// Whether a v0 symbol is rooted in a trait's own definition (`Y`) and not in an impl (`X`). Both
/// print as `<Type as Trait>`, but a legacy name knows only the trait there.
fn is_provided_method(raw: &str) -> bool {
    let mut rest = &raw.as_bytes()[2..];
    loop {
        rest = match rest {
            [b'I', rest @ ..] | [b'N', _, rest @ ..] => rest,
            _ => return rest.first() == Some(&b'Y'),
        };
    }
}

/// Appends a path or a type without its generic arguments.
fn simplify(text: &str, nesting: u32, out: &mut String) -> Option<()> {
    if nesting > MAX_NESTING {
        return None;
    }
    let mut path_start = out.len();
    let mut rest = text;
    while let Some(at) = rest.find(['<', '{', '[', ',', '+', '.']) {
        out.push_str(&rest[..at]);
        let after = &rest[at + 1..];
        rest = match rest.as_bytes()[at] {
            b'<' => {
                let (inside, after) = split_at_closing(after, b'<', b'>')?;
                if let Some(header) = inside.strip_prefix("impl ") {
                    // Only a legacy name says which module an impl stands in.
                    out.truncate(path_start);
                    match split_outside(header, " for ") {
                        Some((of, ty)) => qualified(ty, Some(of), nesting, out)?,
                        None => qualified(header, None, nesting, out)?,
                    }
                } else if out.ends_with("::") {
                    out.truncate(out.len() - 2);
                } else if !out.ends_with(is_name_part) {
                    match split_outside(inside, " as ") {
                        Some((ty, of)) => qualified(ty, Some(of), nesting, out)?,
                        None => qualified(inside, None, nesting, out)?,
                    }
                }
                after
            }
            b'{' => {
                let (inside, after) = split_at_closing(after, b'{', b'}')?;
                unnamed_item(inside, out);
                after
            }
            b'[' => {
                // The element type is a generic argument in all but spelling.
                let (inside, after) = split_at_closing(after, b'[', b']')?;
                let is_array = split_outside(inside, ";").is_some();
                out.push_str(if is_array { "[_; _]" } else { "[_]" });
                after
            }
            b'.' => {
                out.push(if after.starts_with('>') { '-' } else { '.' });
                after
            }
            separator => {
                out.truncate(out.trim_end_matches(' ').len());
                out.push_str(match separator {
                    b'+' => " + ",
                    _ if after.starts_with(')') => ",",
                    _ => ", ",
                });
                path_start = out.len();
                after.trim_start()
            }
        };
        path_start = out.floor_char_boundary(path_start);
    }
    out.push_str(rest);
    Some(())
}

/// Appends `<Type as Trait>`, or the type of an inherent impl, in brackets unless it is a path.
fn qualified(ty: &str, of_trait: Option<&str>, nesting: u32, out: &mut String) -> Option<()> {
    let mut name = String::new();
    simplify(ty, nesting + 1, &mut name)?;
    if let Some(of_trait) = of_trait {
        name.push_str(" as ");
        simplify(of_trait, nesting + 1, &mut name)?;
    }
    if name.chars().all(|c| is_name_part(c) || "{:".contains(c)) {
        out.push_str(&name);
        return Some(());
    }
    write!(out, "<{name}>").ok()
}

/// Appends a closure, constant or shim in its legacy spelling, which has no number.
fn unnamed_item(inside: &str, out: &mut String) {
    let Some((kind, _number)) = inside.split_once('#') else {
        return out.extend(["{", inside, "}"]);
    };
    let Some(shim) = kind.strip_prefix("shim:") else {
        return out.extend(["{{", kind, "}}"]);
    };
    out.truncate(out.trim_end_matches(':').len());
    match shim.split_once('_') {
        Some((shim, reason)) => out.extend(["{{", shim, ".shim.", reason, "}}"]),
        None => out.extend(["{{", shim, ".shim}}"]),
    }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '}'
}

/// Splits at the first `separator` that is in no brackets.
fn split_outside<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let bytes = text.as_bytes();
    let mut depth = 0i32;
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' if at > 0 && matches!(bytes[at - 1], b'-' | b'.') => {}
            b'>' | b')' | b']' => depth -= 1,
            _ if depth == 0 && bytes[at..].starts_with(separator.as_bytes()) => {
                return Some((&text[..at], &text[at + separator.len()..]));
            }
            _ => {}
        }
    }
    None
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
