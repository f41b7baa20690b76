//! How the types of C and C++ are shown.

use std::rc::Rc;

use fntrace_symbols::Entry;
use fntrace_values::{Constant, Field, Span, Tag, Type, Variant};

use super::{Style, TypeArena, notation, number, small_size, span, unnamed_field, unnamed_struct};
use crate::arch::abi::model::EXTENDED_FLOAT_SIZE;
use crate::dwarf::{Array, Kind, Member, Record, TypeNode, scope_of};

pub(super) fn describe<'a>(
    arena: &mut TypeArena<'a>,
    entry: Entry<'a>,
    node: &TypeNode<'a>,
    style: Style,
) -> Option<Type> {
    let follows = style == Style::C;
    if let Some(span) = string_span(entry, node).filter(|_| follows) {
        return Some(Type::Text(span));
    }
    if follows && is_llvm_string(entry, node) {
        return Some(llvm_string(arena));
    }
    Some(match node.kind {
        Kind::Opaque | Kind::Function | Kind::MemberPointer => return None,
        Kind::Base(_) if is_char(node) => as_stored(arena, node, Type::Char(1), 1)?,
        Kind::Base(gimli::DW_ATE_complex_float) => {
            let stride = node.size? / 2;
            let part = as_stored(arena, node, float(node, stride)?, stride)?;
            Type::Array {
                element: arena.add(part),
                stride,
                count: 2,
            }
        }
        Kind::Base(gimli::DW_ATE_float) => {
            as_stored(arena, node, float(node, node.size?)?, node.size?)?
        }
        Kind::Base(encoding) => as_stored(arena, node, number(node, encoding)?, node.size?)?,
        Kind::Pointer(Some(target)) if follows => match &*arena.nodes.get(target) {
            target if is_char(target) => Type::CString,
            target if matches!(target.kind, Kind::Function) => Type::Code,
            _ => Type::Address,
        },
        Kind::Reference(target) if follows => {
            let id = arena.styled(target, style);
            let (definition, node) = (arena.nodes.definition(target)?, arena.nodes.get(target));
            match node.kind {
                Kind::Function => Type::Code,
                Kind::Opaque if is_llvm_string(definition, &node) => Type::Reference(id, 0),
                Kind::Opaque if string_span(definition, &node).is_none() => Type::Address,
                _ => Type::Reference(id, 0),
            }
        }
        Kind::Pointer(_) | Kind::Reference(_) => Type::Address,
        Kind::Array(ref whole) => array(arena, whole, style)?,
        Kind::Enum(ref enumeration) => {
            let named = Type::Enum {
                size: small_size(node).filter(|&size| size <= 8)?,
                notation: notation(enumeration.is_signed),
                constants: named_values(&enumeration.constants),
            };
            as_stored(arena, node, named, node.size?)?
        }
        // gcc leaves out the members of a transparent union.
        Kind::Record(ref record) if record.is_union && record.members.is_empty() => return None,
        Kind::Record(ref record) => structure(arena, record, style),
    })
}

/// A number of `size` bytes, in the byte order and with the width that its type states.
fn as_stored(
    arena: &mut TypeArena<'_>,
    node: &TypeNode<'_>,
    number: Type,
    size: u64,
) -> Option<Type> {
    Some(match (node.is_big_endian, node.bit_size, &number) {
        (false, None, _) => number,
        (false, Some(bits @ 1..128), Type::Integer(..)) => {
            Type::LowBits(arena.add(number), bits as u8)
        }
        (true, None, Type::Float(EXTENDED_FLOAT_SIZE)) => return None,
        (true, None, _) => Type::BigEndian(arena.add(number), size as u8),
        _ => return None,
    })
}

/// `signed char` and `unsigned char` mostly stand for small numbers.
fn is_char(node: &TypeNode<'_>) -> bool {
    matches!(node.kind, Kind::Base(_)) && matches!(node.name, "char" | "char8_t")
}

fn float(node: &TypeNode<'_>, size: u64) -> Option<Type> {
    match size {
        16 if !node.is_binary128 => Some(Type::Float(EXTENDED_FLOAT_SIZE)),
        4 | 8 | 16 => Some(Type::Float(size as u8)),
        _ => None,
    }
}

fn array<'a>(arena: &mut TypeArena<'a>, whole: &Array<'a>, style: Style) -> Option<Type> {
    let node = arena.nodes.get(whole.element);
    // A vector of `bool` has one bit for each element.
    if whole.is_vector && matches!(node.kind, Kind::Base(gimli::DW_ATE_boolean)) {
        return None;
    }
    let (mut element, mut stride) = (arena.styled(whole.element, style), node.size?);
    let mut outermost = None;
    for &count in whole.counts.iter().rev() {
        let is_text = outermost.is_none() && is_char(&node);
        if let Some(inner) = outermost.take() {
            element = arena.add(inner);
        }
        outermost = Some(match count {
            // The elements of a flexible array member lie beyond the struct.
            0 => Type::Omitted,
            _ if is_text => Type::CharArray(count),
            _ => Type::Array {
                element,
                stride,
                count,
            },
        });
        stride = stride.checked_mul(count)?;
    }
    outermost
}

/// Where the constants look like flags, a value without a name of its own is spelt as its bits.
fn named_values(constants: &[(&str, u128)]) -> Vec<Constant> {
    let constant = |&(name, value): &(&str, u128), mask| Constant {
        name: name.to_owned(),
        value: value as u64,
        mask,
    };
    let with_bits = |count: fn(u32) -> bool| {
        constants
            .iter()
            .filter(move |named| count(named.1.count_ones()))
    };
    let bits = with_bits(|count| count == 1).count();
    let combinations = with_bits(|count| count > 1).count();
    if bits < 2 || 2 * combinations > bits {
        return constants.iter().map(|named| constant(named, 0)).collect();
    }
    let whole = with_bits(|count| count != 1).map(|named| constant(named, 0));
    let flags = with_bits(|count| count == 1).map(|flag| constant(flag, flag.1 as u64));
    whole.chain(flags).collect()
}

fn structure<'a>(arena: &mut TypeArena<'a>, record: &Record<'a>, style: Style) -> Type {
    let style = match record.is_union {
        true => Style::CWithoutPointers,
        false => style,
    };
    let mut members = record.members.iter();
    let is_big_endian = members.any(|member| scalar_in(arena, member.of).is_big_endian);
    let mut fields = Vec::new();
    for member in record.members.iter().filter(|member| !member.is_artificial) {
        if !(member.name.is_empty() && is_blank(arena, member, 0)) {
            let mut of = arena.styled(member.of, style);
            // Before version 14 gcc states the byte order of every number but an enum.
            let scalar = scalar_in(arena, member.of);
            if is_big_endian && !scalar.is_big_endian && matches!(scalar.kind, Kind::Enum(_)) {
                let node = arena.nodes.get(member.of);
                of = arena.add(match (&node.kind, small_size(&node)) {
                    (Kind::Enum(_), Some(size)) => Type::BigEndian(of, size),
                    _ => Type::Unknown,
                });
            }
            fields.push(Field {
                name: member.name.to_owned(),
                of,
                at: member.at,
                bits: member.bits,
            });
        }
    }
    if record.has_virtual_base {
        fields.push(unnamed_field(arena.add(Type::Unknown), 0));
    }
    unnamed_struct(fields)
}

/// The type itself, or for an array that of its elements.
fn scalar_in<'a>(arena: &mut TypeArena<'a>, of: Entry<'a>) -> Rc<TypeNode<'a>> {
    const MAX_DIMENSIONS: usize = 8;
    let mut node = arena.nodes.get(of);
    for _ in 0..MAX_DIMENSIONS {
        if let Kind::Array(array) = &node.kind {
            node = arena.nodes.get(array.element);
        }
    }
    node
}

/// Whether a base class has nothing to show.
fn is_blank<'a>(arena: &mut TypeArena<'a>, base: &Member<'a>, nesting: u32) -> bool {
    let node = arena.nodes.get(base.of);
    let mut is_blank = |member: &Member<'a>| {
        member.is_artificial
            || member.name.is_empty() && nesting < 4 && is_blank(arena, member, nesting + 1)
    };
    (node.record())
        .is_some_and(|record| record.members.len() <= 8 && record.members.iter().all(&mut is_blank))
}

/// Whether it is the `std::string` of libc++'s stable ABI.
fn is_llvm_string(entry: Entry<'_>, node: &TypeNode<'_>) -> bool {
    node.name.starts_with("basic_string<char, ")
        && node.name.ends_with("::allocator<char> >")
        && scope_of(entry) == Some("__1")
}

/// The first byte of such a string is twice the length of a text that follows in place, or else odd.
fn llvm_string(arena: &mut TypeArena<'_>) -> Type {
    const LONGEST_IN_PLACE: u64 = 22;
    let on_heap = Variant {
        tag: None,
        of: arena.add(Type::Text(span(16, 8))),
    };
    let in_place = (0..=LONGEST_IN_PLACE).map(|length| {
        let text = arena.add(Type::Chars(length));
        Variant {
            tag: Some((2 * length).into()),
            of: arena.add(Type::Inner(text, 1)),
        }
    });
    Type::Variants {
        tag: Some(Tag { at: 0, size: 1 }),
        variants: in_place.chain([on_heap]).collect(),
    }
}

/// Where the text is in `std::string` of libstdc++, and in any `std::string_view`.
fn string_span(entry: Entry<'_>, node: &TypeNode<'_>) -> Option<Span> {
    let (class, arguments) = node.name.split_once("<char, ")?;
    let member = |names: &[&str]| {
        let mut members = node.record()?.members.iter();
        Some(members.find(|member| names.contains(&member.name))?.at)
    };
    // Clang often only declares them, and then the namespace tells whose they are.
    let (pointer, length) = match (class, &node.kind) {
        ("basic_string", Kind::Record(_)) => {
            let length = member(&["_M_string_length"])?;
            (length.checked_sub(8)?, length)
        }
        ("basic_string", _) if arguments.ends_with("std::allocator<char> >") => {
            (scope_of(entry)? == "__cxx11").then_some((0, 8))?
        }
        ("basic_string_view", Kind::Record(_)) => (
            member(&["_M_str", "__data", "__data_"])?,
            member(&["_M_len", "__size", "__size_"])?,
        ),
        ("basic_string_view", _) => (scope_of(entry)? == "std").then_some((8, 0))?,
        _ => return None,
    };
    Some(span(pointer, length))
}
