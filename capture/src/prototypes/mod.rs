//! The signatures of the C library's common functions, which need no debug information.

mod constants;

use std::collections::HashMap;
use std::sync::LazyLock;

use fntrace_libmcount::plan::spot;
use fntrace_values::{Language, Notation, Type};

use crate::arch::abi::model::{Allocator, float_result};
use crate::passing::Part;
use crate::placed::{PlacedValue, PlacedValues};
use crate::types::{TypeArena, span};

/// The name of a parameter that the programmer did not write. Arguments count as in the source.
const ADDED_BY_HEADERS: &str = "_";

/// By name: the result's type, and the parameters.
static PROTOTYPES: LazyLock<HashMap<&str, (&str, &str)>> = LazyLock::new(|| {
    let mut prototypes = HashMap::new();
    let lines = include_str!("libc.txt").lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        if let Some((head, parameters)) = line.trim_end_matches(')').split_once('(')
            && let Some((result, names)) = head.split_once(' ')
        {
            prototypes.extend(names.split(' ').map(|name| (name, (result, parameters))));
        }
    }
    prototypes
});

pub(crate) fn find(symbol: &str, arena: &mut TypeArena) -> Option<PlacedValues> {
    let name = symbol.split('@').next()?;
    let plain = name.strip_prefix("__isoc99_");
    let name = plain.or(name.strip_prefix("__isoc23_")).unwrap_or(name);
    let without_64 = || PROTOTYPES.get(name.strip_suffix("64")?);
    let &(result, parameters) = PROTOTYPES.get(name).or_else(without_64)?;

    let mut free = Allocator::default();
    let mut arguments = Vec::new();
    let texts = parameters.split(", ");
    for (kind, name) in texts.filter_map(|text| text.split_once(' ')) {
        let (of, size) = type_named(kind)?;
        let spot = free.next(matches!(of, Type::Float(_)), size);
        if name == ADDED_BY_HEADERS {
            continue;
        }
        let mut parts = vec![Part::new(0, size, spot)];
        if matches!(of, Type::Text(_)) {
            parts.push(Part::new(8, 8, { free }.next(false, 8)));
        }
        arguments.push(PlacedValue::new(name, arena.add(of), parts));
    }
    let result = type_named(result).map(|(of, size)| {
        let spot = match of {
            Type::Float(size) => float_result(size),
            _ => spot::RESULTS[0],
        };
        PlacedValue::new("retval", arena.add(of), vec![Part::new(0, size, spot)])
    });
    Some(PlacedValues {
        language: Language::C,
        arguments,
        result,
        is_variadic: parameters.ends_with("..."),
        rest: Some(free),
    })
}

/// The type that `libc.txt` calls by this name, with its size.
fn type_named(name: &str) -> Option<(Type, u32)> {
    let integer = |size, notation| (Type::Integer(size, notation), u32::from(size));
    Some(match name {
        "int" => integer(4, Notation::Signed),
        "uint" => integer(4, Notation::Unsigned),
        "mode" => integer(4, Notation::Octal),
        "long" => integer(8, Notation::Signed),
        "size" => integer(8, Notation::Unsigned),
        "hex" => integer(8, Notation::Hex),
        "char" => (Type::Char(1), 1),
        "float" => (Type::Float(4), 4),
        "double" => (Type::Float(8), 8),
        "ptr" => (Type::Address, 8),
        "str" => (Type::CString, 8),
        "func" => (Type::Code, 8),
        "bytes" => (Type::Text(span(0, 8)), 8),
        _ => {
            let constants = constants::named(name)?;
            let has_flags = constants.iter().any(|constant| constant.mask != 0);
            let notation = match has_flags {
                true => Notation::Hex,
                false => Notation::Signed,
            };
            let named = Type::Enum {
                size: 4,
                notation,
                constants,
            };
            (named, 4)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_understood() {
        let lines = include_str!("libc.txt").lines();
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let names = |line: &str| line.split('(').next().unwrap().split(' ').count() - 1;
        assert_eq!(lines.map(names).sum::<usize>(), PROTOTYPES.len());
        for (name, (result, parameters)) in PROTOTYPES.iter() {
            let known = find(name, &mut TypeArena::default()).expect(name);
            let listed = parameters
                .split(", ")
                .filter(|text| !matches!(*text, "" | "...") && !text.ends_with(" _"));
            assert_eq!(known.arguments.len(), listed.count(), "{name}");
            assert_eq!(known.result.is_none(), *result == "void", "{name}");
        }
    }
}
