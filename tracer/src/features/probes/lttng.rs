//! Reads the signature of an LTTng-UST tracepoint, whose callbacks get its arguments by C's rules.

use fntrace_capture::{ProbeArgument, ProbeSource};
use fntrace_libmcount::plan::spot;
use fntrace_symbols::{Elf, Import};
use fntrace_values::{Notation, Type};

/// Whether calls of this import say that LTTng may have switched tracepoints off. Its library does
/// so to those of each module that registers, and gives up a lock afterwards.
pub(crate) fn is_update_signal(elf: &Elf, import: &Import) -> bool {
    import.name == b"pthread_mutex_unlock"
        && (elf.soname()).is_some_and(|name| name.starts_with("liblttng-ust-tracepoint.so"))
}

/// A type that is not known may be passed in any way, so no argument from there on has a place.
pub(super) fn arguments(signature: &str) -> Vec<ProbeArgument> {
    // The first register holds the callback's own data.
    let mut general = spot::ARGUMENTS[1..].iter().copied();
    let mut vectors = spot::VECTORS.step_by(16);
    let mut stack = (spot::STACK..).step_by(8);
    let mut is_lost = false;
    let argument = |[declared, name]: &[&str; 2]| {
        let (of, size) = type_of(declared).unwrap_or((Type::Unknown, 0));
        is_lost |= size == 0;
        let register = match of {
            Type::Float(_) => vectors.next(),
            _ => general.next(),
        };
        let spot = register.or_else(|| stack.next()).filter(|_| !is_lost);
        ProbeArgument {
            name: name.trim().to_owned(),
            of,
            size,
            source: spot.map_or(ProbeSource::Unknown, ProbeSource::At),
        }
    };
    let parts: Vec<_> = signature.split(',').collect();
    parts.as_chunks().0.iter().map(argument).collect()
}

/// A signature lists types and names in turn. This gives them as C declares parameters.
pub(crate) fn declaration(signature: &str) -> String {
    let parameter = |[declared, name]: &[&str; 2]| {
        let is_pointer = declared.ends_with(['*', '&']);
        let space = if is_pointer { "" } else { " " };
        format!("{declared}{space}{name}")
    };
    let parts = Vec::from_iter(signature.split(',').map(str::trim));
    Vec::from_iter(parts.as_chunks().0.iter().map(parameter)).join(", ")
}

fn type_of(declared: &str) -> Option<(Type, u8)> {
    let spaced = declared.replace('*', " * ").replace('&', " & ");
    let words = spaced.split_whitespace();
    let words = words.map(|word| word.strip_prefix("std::").unwrap_or(word));
    let words: Vec<_> = (words.filter(|word| !matches!(*word, "const" | "volatile"))).collect();
    let integer = |size, is_unsigned| match is_unsigned {
        true => Some((Type::Integer(size, Notation::Unsigned), size)),
        false => Some((Type::Integer(size, Notation::Signed), size)),
    };
    let has = |word| words.contains(&word);
    let is_basic = |word| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word);
    match words[..] {
        [] => None,
        ["char", "*"] => Some((Type::CString, 8)),
        [.., "*" | "&"] => Some((Type::Address, 8)),
        ["char"] => Some((Type::Char(1), 1)),
        ["bool" | "_Bool"] => Some((Type::Bool, 1)),
        ["float"] => Some((Type::Float(4), 4)),
        ["double"] => Some((Type::Float(8), 8)),
        ["enum", _] | ["pid_t"] => integer(4, false),
        ["uid_t" | "gid_t" | "mode_t"] => integer(4, true),
        ["ssize_t" | "off_t" | "ptrdiff_t" | "intptr_t" | "time_t"] => integer(8, false),
        ["size_t" | "uintptr_t"] => integer(8, true),
        _ if words.iter().copied().all(is_basic) => {
            let sizes = [("char", 1), ("short", 2), ("long", 8)];
            let named = sizes.into_iter().find(|(word, _)| has(word));
            integer(named.map_or(4, |(_, size)| size), has("unsigned"))
        }
        [name] => {
            let signed = name.strip_prefix('u').unwrap_or(name);
            let names = ["int8_t", "int16_t", "int32_t", "int64_t"];
            let index = names.iter().position(|&known| known == signed)?;
            integer(1 << index, signed != name)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_placed_after_a_type_that_is_not_known() {
        let found = arguments("double, a, const char*, b, point_t, c, uint16_t, d");
        let found = Vec::from_iter(found.into_iter().map(|found| (found.of, found.source)));
        let expected = [
            (Type::Float(8), ProbeSource::At(spot::VECTORS.start)),
            (Type::CString, ProbeSource::At(spot::ARGUMENTS[1])),
            (Type::Unknown, ProbeSource::Unknown),
            (Type::Integer(2, Notation::Unsigned), ProbeSource::Unknown),
        ];
        assert_eq!(found, expected);
        assert_eq!([arguments(""), arguments("void")], [[], []]);
    }

    #[test]
    fn a_signature_is_shown_as_parameters() {
        let shown = declaration("int, key, const char *, text");
        assert_eq!(shown, "int key, const char *text");
        assert_eq!([declaration(""), declaration("void")], ["", ""]);
    }
}
