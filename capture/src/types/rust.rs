//! How Rust's types are shown: as a derived `Debug` does, or as the standard library's own do.
//!
//! A type of the standard library is known by its name together with the names of its fields.

use std::rc::Rc;

use fntrace_symbols::Entry;
use fntrace_values::{Constant, Field, Span, Tag, Type, TypeId, Variant};

use super::{Style, TypeArena, notation, number, small_size, span, unnamed_struct};
use crate::dwarf::{Enum, Kind, Member, Record, TypeNode, VariantPart, bare, truncate};

/// Types that print as their one field does, with the name of that field.
const WRAPPERS: [(&str, &str); 10] = [
    ("NonZero", "__0"),
    ("Pin", "pointer"),
    ("Pin", "__pointer"),
    ("NonNull", "pointer"),
    ("UnsafeCell", "value"),
    ("Wrapping", "__0"),
    ("Nanoseconds", "__0"),
    ("PathBuf", "inner"),
    ("OsString", "inner"),
    ("AtomicPtr", "p"),
];

/// How the generic arguments of a box or an `Rc` end.
const ALLOCATOR: &str = ", alloc::alloc::Global>";

/// Unsized types whose bytes are text.
const TEXTS: [&str; 4] = [
    "str",
    "std::path::Path",
    "std::ffi::os_str::OsStr",
    "core::ffi::c_str::CStr",
];

pub(super) fn describe<'a>(arena: &mut TypeArena<'a>, node: &TypeNode<'a>) -> Option<Type> {
    Some(match node.kind {
        Kind::Base(_) if node.name == "()" => unnamed_struct(Vec::new()),
        Kind::Base(encoding) => number(node, encoding)?,
        Kind::Pointer(Some(target)) => match arena.nodes.get(target).kind {
            Kind::Function => Type::Code,
            _ if pointee(node.name).is_some() => Type::Reference(id(arena, target), 0),
            _ => Type::Address,
        },
        Kind::Array(ref array) => Type::Array {
            element: id(arena, array.element),
            stride: arena.nodes.get(array.element).size?,
            count: *array.counts.first()?,
        },
        Kind::Enum(ref declared) => enumeration(node, declared)?,
        Kind::Record(ref record) if record.is_union => return None,
        Kind::Record(ref record) => match &record.variants {
            Some(part) => variants(arena, node, part)?,
            None => standard(arena, node, record).unwrap_or_else(|| structure(arena, node, record)),
        },
        _ => return None,
    })
}

fn id<'a>(arena: &mut TypeArena<'a>, entry: Entry<'a>) -> TypeId {
    arena.styled(entry, Style::Rust)
}

/// For the name of a reference or a box, the name of what it points to.
fn pointee(name: &str) -> Option<&str> {
    let Some(arguments) = name.strip_prefix("alloc::boxed::Box<") else {
        return name.strip_prefix("&mut ").or(name.strip_prefix('&'));
    };
    Some(arguments.strip_suffix(ALLOCATOR).unwrap_or(arguments))
}

fn enumeration(node: &TypeNode<'_>, declared: &Enum<'_>) -> Option<Type> {
    if let ([(name, _)], Some(0)) = (&declared.constants[..], node.size) {
        return Some(Type::Struct {
            name: (*name).to_owned(),
            fields: Vec::new(),
        });
    }
    let constant = |&(name, value): &(&str, u128)| {
        Some(Constant {
            name: name.to_owned(),
            value: value.try_into().ok()?,
            mask: 0,
        })
    };
    Some(Type::Enum {
        size: small_size(node)?,
        notation: notation(declared.is_signed),
        constants: declared.constants.iter().filter_map(constant).collect(),
    })
}

fn variants<'a>(
    arena: &mut TypeArena<'a>,
    node: &TypeNode<'a>,
    part: &VariantPart<'a>,
) -> Option<Type> {
    let tag = match part.tag {
        Some(member) => Some(Tag {
            at: member.at,
            size: small_size(&arena.nodes.get(member.of))?,
        }),
        None => None,
    };
    let mut variants = Vec::new();
    for &(value, of) in &part.variants {
        let variant = arena.nodes.get(of);
        let of = match (variant.name, &variant.record()?.members[..]) {
            ("Borrowed" | "Owned", [only]) if node.name.starts_with("Cow<") => inner(arena, only),
            _ if is_uninhabited(arena, &variant, 0) => continue,
            (_, _) => structure(arena, &variant, variant.record()?),
        };
        let tag = tag.and_then(|tag| Some(truncate(value?, tag.size.into())));
        let of = arena.add(of);
        variants.push(Variant { tag, of });
    }
    // Without a tag to choose by, all variants but one must be impossible.
    let untagged = variants.iter().filter(|variant| variant.tag.is_none());
    (untagged.count() <= 1).then_some(Type::Variants { tag, variants })
}

/// Whether a struct or a variant plainly holds `!`, or an enum without variants.
fn is_uninhabited<'a>(arena: &mut TypeArena<'a>, node: &TypeNode<'a>, nesting: u32) -> bool {
    match &node.kind {
        Kind::Base(_) => node.name == "!",
        Kind::Enum(declared) => declared.constants.is_empty(),
        Kind::Record(record) if let Some(part) = &record.variants => part.variants.is_empty(),
        Kind::Record(record) if nesting < 2 && !record.is_union => {
            record.members.iter().take(32).any(|member| {
                let node = arena.nodes.get(member.of);
                node.size == Some(0) && is_uninhabited(arena, &node, nesting + 1)
            })
        }
        _ => false,
    }
}

fn structure<'a>(arena: &mut TypeArena<'a>, node: &TypeNode<'a>, record: &Record<'a>) -> Type {
    let is_numbered = |name: &str| {
        name.strip_prefix("__")
            .is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let is_tuple = record.members.iter().all(|member| is_numbered(member.name));
    let field = |member: &Member<'a>| Field {
        name: if is_tuple { "" } else { member.name }.to_owned(),
        of: id(arena, member.of),
        at: member.at,
        bits: None,
    };
    let name = match bare(node.name) {
        _ if node.name.starts_with('(') => "",
        "PhantomData" => node.name,
        name => name,
    };
    Type::Struct {
        name: name.to_owned(),
        fields: record.members.iter().map(field).collect(),
    }
}

fn inner<'a>(arena: &mut TypeArena<'a>, member: &Member<'a>) -> Type {
    Type::Inner(id(arena, member.of), member.at)
}

fn standard<'a>(
    arena: &mut TypeArena<'a>,
    node: &TypeNode<'a>,
    record: &Record<'a>,
) -> Option<Type> {
    let name = bare(node.name);
    let names: Vec<&str> = record.members.iter().map(|member| member.name).collect();
    let first = record.members.first()?;
    match (name, &names[..]) {
        (_, ["data_ptr", "length"]) if !node.name.starts_with('*') => {
            slice(arena, pointee(node.name)?, record)
        }
        // What a trait object holds is known only at run time.
        (_, ["pointer", "vtable"]) if node.name.contains("dyn ") => {
            Some(Type::Inner(arena.add(Type::Address), first.at))
        }
        ("Vec", ["buf", "len"]) => {
            let element = record.argument?;
            Some(Type::Slice {
                element: id(arena, element),
                stride: arena.nodes.get(element).size?,
                span: vector_span(arena, record, 0)?,
            })
        }
        ("String", ["vec"]) | ("Buf", ["inner"]) => {
            let vector = arena.nodes.get(first.of);
            let is_of_bytes = vector.name.starts_with("Vec<u8,");
            let record = vector.record().filter(|_| is_of_bytes)?;
            Some(Type::Text(vector_span(arena, record, first.at)?))
        }
        ("Rc" | "Arc", ["ptr", "phantom", ..]) => reference_counted(arena, node, first),
        // Since rustc 1.96 the field's type only gives the value its size and its alignment.
        ("Atomic", ["v"]) => {
            let value = record.argument?;
            (arena.nodes.get(value).size == node.size)
                .then(|| Type::Inner(id(arena, value), first.at))
        }
        ("AtomicBool", ["v"]) if node.size == Some(1) => Some(Type::Bool),
        (_, ["v"]) if is_atomic_integer(name) => Some(inner(arena, first)),
        (_, ["__0"]) if name.starts_with("NonZero") && name.ends_with("Inner") => {
            Some(inner(arena, first))
        }
        (_, &[only]) if WRAPPERS.contains(&(name, only)) => Some(inner(arena, first)),
        _ => None,
    }
}

/// Whether a name is such as `AtomicU8` or `AtomicIsize`.
fn is_atomic_integer(name: &str) -> bool {
    let sign = name.strip_prefix("Atomic");
    let width = sign.and_then(|sign| sign.strip_prefix(['U', 'I']));
    width.is_some_and(|width| matches!(width, "8" | "16" | "32" | "64" | "128" | "size"))
}

/// Describes a pointer with a length, given the name of what it points to.
fn slice<'a>(arena: &mut TypeArena<'a>, name: &str, record: &Record<'a>) -> Option<Type> {
    let (pointer, length) = (record.members[0], record.members[1]);
    let span = span(pointer.at, length.at);
    let Kind::Pointer(Some(element)) = arena.nodes.get(pointer.of).kind else {
        return None;
    };
    Some(match name {
        _ if name.ends_with("::CStr") && TEXTS.contains(&name) => {
            Type::Inner(arena.add(Type::CString), pointer.at)
        }
        _ if TEXTS.contains(&name) => Type::Text(span),
        _ if name.starts_with('[') => Type::Slice {
            element: id(arena, element),
            stride: arena.nodes.get(element).size?,
            span,
        },
        _ => Type::Inner(arena.add(Type::Address), pointer.at),
    })
}

fn vector_span<'a>(arena: &mut TypeArena<'a>, vector: &Record<'a>, at: u64) -> Option<Span> {
    let [buffer, length] = vector.members[..] else {
        return None;
    };
    let is_raw_vec = arena.nodes.get(buffer.of).name.starts_with("RawVec<");
    let (pointer, _) = pointer_in(arena, &buffer).filter(|_| is_raw_vec)?;
    Some(span(at + pointer, at + length.at))
}

/// Looks through `RawVec`, `Unique` and `NonNull` for the raw pointer, and gives it with its offset.
fn pointer_in<'a>(
    arena: &mut TypeArena<'a>,
    member: &Member<'a>,
) -> Option<(u64, Rc<TypeNode<'a>>)> {
    let (mut at, mut node) = (member.at, arena.nodes.get(member.of));
    for _ in 0..8 {
        if node.name.starts_with('*') || matches!(node.kind, Kind::Pointer(_)) {
            return Some((at, node));
        }
        let mut members = node.record()?.members.iter();
        let next =
            *members.find(|field| matches!(field.name, "inner" | "ptr" | "pointer" | "__0"))?;
        (at, node) = (at + next.at, arena.nodes.get(next.of));
    }
    None
}

/// Describes `Rc` and `Arc`, whose value follows two counts.
fn reference_counted<'a>(
    arena: &mut TypeArena<'a>,
    node: &TypeNode<'a>,
    member: &Member<'a>,
) -> Option<Type> {
    let (at, pointer) = pointer_in(arena, member)?;
    if let Kind::Pointer(target) = pointer.kind {
        let value = *arena.nodes.get(target?).record()?.members.last()?;
        let reference = Type::Reference(id(arena, value.of), value.at);
        return Some(Type::Inner(arena.add(reference), at));
    }
    let [data, length] = pointer.record()?.members[..] else {
        return None;
    };
    let (_, arguments) = node.name.split_once('<')?;
    let argument = arguments.strip_suffix(ALLOCATOR)?;
    let mut span = Span {
        pointer: at + data.at,
        length: at + length.at,
        skip: 16,
    };
    if argument == "str" {
        return Some(Type::Text(span));
    }
    if !argument.starts_with('[') {
        return Some(Type::Inner(arena.add(Type::Address), span.pointer));
    }
    let Kind::Pointer(target) = arena.nodes.get(data.of).kind else {
        return None;
    };
    let first = *arena.nodes.get(target?).record()?.members.last()?;
    span.skip = first.at;
    Some(Type::Slice {
        element: id(arena, first.of),
        stride: arena.nodes.get(first.of).size?,
        span,
    })
}
