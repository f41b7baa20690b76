//! Reads a function's arguments and result from its debug information, and places them.

use fntrace_symbols::LocatedElf;
use fntrace_values::Type;

use crate::body::Body;
use crate::clones::{self, Relation};
use crate::dead_stores::DeadStores;
use crate::dwarf::{Compiler, Kind, Subprogram, Units};
use crate::function::Function;
use crate::passing::Passing;
use crate::placed::{PlacedValue, PlacedValues};
use crate::placement;
use crate::types::TypeArena;

/// The language of a function, if that is why its debug information is of no use.
pub(crate) fn unread_language<'a>(
    elf: &'a LocatedElf,
    function: &Function<'_>,
    units: &mut Units<'a>,
) -> Option<&'static str> {
    let mut entries = elf.debug_info().ok()?.functions_at(function.address);
    let producer = units.producer(entries.next()?)?;
    (producer.language().is_none()).then(|| producer.language_name())
}

pub(crate) fn from_debug_info<'a>(
    elf: &'a LocatedElf,
    function: &Function<'_>,
    units: &mut Units<'a>,
    stores: &mut DeadStores<'a>,
    arena: &mut TypeArena<'a>,
) -> Option<PlacedValues> {
    let mut entries = elf.debug_info().ok()?.functions_at(function.address);
    let entry = entries.next()?;
    let subprogram = units.subprogram(entry, function.address)?;
    let suffixes = || function.name.split('.').skip(1);
    let relation = clones::relation(function.name);
    // Unless it is marked as artificial, the entry describes the function that this code was made from.
    if relation == Relation::Unknown && !subprogram.is_artificial {
        return Some(PlacedValues {
            language: subprogram.language,
            ..PlacedValues::default()
        });
    }
    let body = Body {
        code: elf.bytes_at(function.address, function.size as usize)?,
        entry: function.address,
        is_clone: relation != Relation::Same,
    };
    // Functions with the same code may have been merged, though their types differ.
    let is_merged = function.has_aliases
        || entries.any(|other| {
            let other = units.subprogram(other, function.address);
            other.is_some_and(|other| other.name != subprogram.name)
        });
    let mut placement = placement::Placement::default();
    if !is_merged {
        placement = placement::place(&subprogram, body, &mut arena.nodes);
    }
    let has_constants =
        subprogram.compiler == Compiler::Gcc && suffixes().any(|suffix| suffix == "constprop");

    // The source has no parameter for a closure's environment.
    let is_closure =
        subprogram.name.starts_with("{closure") && subprogram.lists_environment(&mut arena.nodes);
    let mut passings = placement.arguments.into_iter();
    let mut arguments = Vec::new();
    for (index, parameter) in subprogram.parameters.iter().enumerate() {
        let mut passing = passings.next().unwrap_or_default();
        let node = arena.nodes.get(parameter.of);
        let is_float = matches!(node.kind, Kind::Base(gimli::DW_ATE_float));
        if !subprogram.is_prototyped && is_float && node.size == Some(4) {
            passing.parts.clear();
        }
        let mut value = typed_value(parameter.name, parameter.of, passing, &subprogram, arena);
        if has_constants && matches!(node.kind, Kind::Base(_) | Kind::Enum(_)) {
            value.constant = parameter.constant.map(|bits| bits.to_le_bytes().to_vec());
        }
        // `this` is the only one of the compiler's own parameters that the source can name.
        if (index == 0 || !parameter.is_artificial) && (index != 0 || !is_closure) {
            arguments.push(value);
        }
    }
    let result = subprogram.result.filter(|&of| {
        arena.nodes.definition(of).is_some() && !matches!(arena.nodes.get(of).name, "()" | "!")
    });
    let mut placed = PlacedValues {
        language: subprogram.language,
        arguments,
        result: result.map(|of| typed_value("retval", of, placement.result, &subprogram, arena)),
        is_variadic: subprogram.is_variadic && subprogram.is_prototyped,
        rest: placement.rest,
    };
    if subprogram.may_be_optimised {
        stores.hide_dropped(function.address, &mut placed, arena);
    }
    Some(placed)
}

fn typed_value<'a>(
    name: &str,
    entry: fntrace_symbols::Entry<'a>,
    passing: Passing,
    function: &Subprogram<'a>,
    arena: &mut TypeArena<'a>,
) -> PlacedValue {
    let mut of = arena.id(entry, function.language);
    if passing.is_indirect {
        of = arena.add(Type::Reference(of, 0));
    } else if passing.parts.is_empty()
        && is_composite(arena.get(of))
        && arena.nodes.get(entry).size != Some(0)
    {
        // One `?` says as much as one for each field.
        of = arena.add(Type::Unknown);
    }
    PlacedValue::new(name, of, passing.parts)
}

fn is_composite(of: &Type) -> bool {
    match of {
        Type::Struct { fields, .. } => !fields.is_empty(),
        other => matches!(other, Type::Array { .. }),
    }
}
