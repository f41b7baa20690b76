//! Turns DWARF's types into those of the trace, each only when a plan first reaches it.

mod c;
mod rust;

use std::collections::HashMap;

use fntrace_symbols::Entry;
use fntrace_values::{Field, Language, Notation, Span, Type, TypeId};

use crate::dwarf::{TypeNode, TypeNodes};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Style {
    Rust,
    C,
    /// In a union, where what looks like a pointer may be anything.
    CWithoutPointers,
}

#[derive(Default)]
pub(crate) struct TypeArena<'a> {
    pub(crate) nodes: TypeNodes<'a>,
    types: Vec<Type>,
    /// The types that have an id, but have yet to be read.
    unread: HashMap<TypeId, (Entry<'a>, Style)>,
    ids: HashMap<(Entry<'a>, Style), TypeId>,
    added: HashMap<Type, TypeId>,
}

impl<'a> TypeArena<'a> {
    pub(crate) fn id(&mut self, entry: Entry<'a>, language: Language) -> TypeId {
        match language {
            Language::C => self.styled(entry, Style::C),
            Language::Rust => self.styled(entry, Style::Rust),
        }
    }

    fn styled(&mut self, entry: Entry<'a>, style: Style) -> TypeId {
        let key = (self.nodes.definition(entry).unwrap_or(entry), style);
        *self.ids.entry(key).or_insert_with(|| {
            let id = TypeId(self.types.len() as u32);
            self.types.push(Type::Unknown);
            self.unread.insert(id, key);
            id
        })
    }

    /// Gives an id to a type that is not in DWARF.
    pub(crate) fn add(&mut self, new: Type) -> TypeId {
        *self.added.entry(new).or_insert_with_key(|new| {
            self.types.push(new.clone());
            TypeId(self.types.len() as u32 - 1)
        })
    }

    pub(crate) fn get(&mut self, id: TypeId) -> &Type {
        if let Some((entry, style)) = self.unread.remove(&id) {
            let node = self.nodes.get(entry);
            let read = match style {
                _ if !node.is_understood => None,
                Style::Rust if node.is_big_endian || node.bit_size.is_some() => None,
                Style::Rust => rust::describe(self, &node),
                _ => c::describe(self, entry, &node, style),
            };
            self.types[id.0 as usize] = read.unwrap_or(Type::Unknown);
        }
        &self.types[id.0 as usize]
    }

    /// All the types, by id. Those that no plan reached lie too deep to be shown, and are left unknown.
    pub(crate) fn into_types(self) -> Vec<Type> {
        self.types
    }
}

pub(crate) fn span(pointer: u64, length: u64) -> Span {
    Span {
        pointer,
        length,
        skip: 0,
    }
}

pub(crate) fn unnamed_field(of: TypeId, at: u64) -> Field {
    Field {
        name: String::new(),
        of,
        at,
        bits: None,
    }
}

pub(crate) fn unnamed_struct(fields: Vec<Field>) -> Type {
    let name = String::new();
    Type::Struct { name, fields }
}

fn notation(is_signed: bool) -> Notation {
    match is_signed {
        true => Notation::Signed,
        false => Notation::Unsigned,
    }
}

/// The size of a number.
fn small_size(node: &TypeNode<'_>) -> Option<u8> {
    Some(node.size.filter(|size| (1..=16).contains(size))? as u8)
}

/// The base types that all languages show alike.
fn number(node: &TypeNode<'_>, encoding: gimli::DwAte) -> Option<Type> {
    let size = small_size(node)?;
    Some(match encoding {
        gimli::DW_ATE_boolean => Type::Bool,
        gimli::DW_ATE_float => Type::Float(size),
        gimli::DW_ATE_UTF => Type::Char(size),
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Type::Integer(size, Notation::Signed),
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => {
            Type::Integer(size, Notation::Unsigned)
        }
        _ => return None,
    })
}
