//! Types, each read once, with typedefs and qualifiers taken off.

use std::collections::HashMap;
use std::rc::Rc;

use fntrace_symbols::Entry;
use gimli::{AttributeValue, DwAte};

use super::attributes::are_understood;
use super::die::{Die, truncate};
use super::producer::Producer;

/// Damaged types can be circles.
const MAX_LINKS: u32 = 64;

#[derive(Default)]
pub(crate) struct TypeNode<'a> {
    pub(crate) name: &'a str,
    pub(crate) size: Option<u64>,
    /// The alignment, if DWARF states it.
    pub(crate) align: Option<u64>,
    pub(crate) kind: Kind<'a>,
    /// Whether we know what its bytes mean. Its size and kind hold either way.
    pub(crate) is_understood: bool,
    pub(crate) is_big_endian: bool,
    /// Whether a floating-point number of 16 bytes is IEEE's, and not the processor's own format.
    pub(crate) is_binary128: bool,
    /// For an integer that has fewer bits than its bytes hold, how many.
    pub(crate) bit_size: Option<u64>,
}

#[derive(Default)]
pub(crate) enum Kind<'a> {
    /// Damaged, merely declared, or of a kind that we don't know.
    #[default]
    Opaque,
    Base(DwAte),
    /// Its target is `None` for `void`.
    Pointer(Option<Entry<'a>>),
    Reference(Entry<'a>),
    /// An offset, or a function's address and an offset.
    MemberPointer,
    Function,
    Array(Array<'a>),
    Enum(Enum<'a>),
    Record(Record<'a>),
}

pub(crate) struct Array<'a> {
    pub(crate) element: Entry<'a>,
    /// Outermost first.
    pub(crate) counts: Vec<u64>,
    pub(crate) is_vector: bool,
}

pub(crate) struct Enum<'a> {
    pub(crate) is_signed: bool,
    pub(crate) constants: Vec<(&'a str, u128)>,
}

#[derive(Default)]
pub(crate) struct Record<'a> {
    pub(crate) is_union: bool,
    /// Its fields, and its base classes, which have no names.
    pub(crate) members: Vec<Member<'a>>,
    /// A virtual base has no fixed place, and is not among `members`.
    pub(crate) has_virtual_base: bool,
    pub(crate) variants: Option<VariantPart<'a>>,
    /// The first of its generic arguments.
    pub(crate) argument: Option<Entry<'a>>,
    /// Whether C++ forbids copying it through registers, whatever its members allow.
    pub(crate) is_non_trivial: bool,
    /// Whether DWARF states `is_non_trivial`, so that the members need no check.
    pub(crate) is_passing_stated: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub(crate) name: &'a str,
    pub(crate) of: Entry<'a>,
    pub(crate) at: u64,
    /// The first bit from `at`, and the number of bits.
    pub(crate) bits: Option<(u8, u8)>,
    pub(crate) is_artificial: bool,
}

pub(crate) struct VariantPart<'a> {
    pub(crate) tag: Option<Member<'a>>,
    /// Each with its tag, which is yet to be cut to size.
    pub(crate) variants: Vec<(Option<u128>, Entry<'a>)>,
}

impl<'a> TypeNode<'a> {
    pub(crate) fn record(&self) -> Option<&Record<'a>> {
        match &self.kind {
            Kind::Record(record) => Some(record),
            _ => None,
        }
    }

    fn is_signed(&self) -> bool {
        matches!(
            self.kind,
            Kind::Base(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)
        )
    }

    fn opaque(name: &'a str) -> Self {
        TypeNode {
            name,
            is_understood: true,
            ..TypeNode::default()
        }
    }
}

#[derive(Default)]
pub(crate) struct TypeNodes<'a> {
    /// Each type that has been read, with the entry that defines it.
    known: HashMap<Entry<'a>, (Option<Entry<'a>>, Rc<TypeNode<'a>>)>,
    links: u32,
}

impl<'a> TypeNodes<'a> {
    pub(crate) fn get(&mut self, entry: Entry<'a>) -> Rc<TypeNode<'a>> {
        self.resolve(entry).1
    }

    /// The entry behind any typedefs and qualifiers, unless that is `void`.
    pub(crate) fn definition(&mut self, entry: Entry<'a>) -> Option<Entry<'a>> {
        self.resolve(entry).0
    }

    fn resolve(&mut self, entry: Entry<'a>) -> (Option<Entry<'a>>, Rc<TypeNode<'a>>) {
        if let Some(known) = self.known.get(&entry) {
            return known.clone();
        }
        self.links += 1;
        let found = match Die::read(entry).filter(|_| self.links < MAX_LINKS) {
            None => (Some(entry), Rc::new(TypeNode::opaque(""))),
            Some(die) => match (die.tag(), die.link(gimli::DW_AT_signature)) {
                (_, Some(in_type_unit)) => self.resolve(in_type_unit),
                (
                    gimli::DW_TAG_typedef
                    | gimli::DW_TAG_const_type
                    | gimli::DW_TAG_volatile_type
                    | gimli::DW_TAG_restrict_type
                    | gimli::DW_TAG_atomic_type,
                    _,
                ) => match die.link(gimli::DW_AT_type) {
                    Some(inner) if are_understood(&die) => self.resolve(inner),
                    Some(_) => (Some(entry), Rc::new(TypeNode::opaque(""))),
                    None => (None, Rc::new(TypeNode::opaque(""))),
                },
                _ => (Some(entry), Rc::new(self.read(&die))),
            },
        };
        self.links -= 1;
        self.known.insert(entry, found.clone());
        found
    }

    fn read(&mut self, die: &Die<'a>) -> TypeNode<'a> {
        let declaration = die.follow(gimli::DW_AT_specification);
        let name = declaration.as_ref().unwrap_or(die).name();
        let mut size = die.number(gimli::DW_AT_byte_size);
        let target = die.link(gimli::DW_AT_type);
        let mut is_understood = are_understood(die);
        let kind = match (die.tag(), target) {
            (gimli::DW_TAG_base_type, _) => match die.raw.attr_value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(encoding)) => Kind::Base(encoding),
                _ => Kind::Opaque,
            },
            (gimli::DW_TAG_pointer_type, _) => Kind::Pointer(target),
            (gimli::DW_TAG_unspecified_type, _) if name.contains("nullptr") => Kind::Pointer(None),
            (gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type, Some(target)) => {
                Kind::Reference(target)
            }
            (gimli::DW_TAG_ptr_to_member_type, Some(target)) => {
                let is_method = matches!(self.get(target).kind, Kind::Function);
                size = Some(if is_method { 16 } else { 8 });
                Kind::MemberPointer
            }
            (gimli::DW_TAG_subroutine_type, _) => Kind::Function,
            (gimli::DW_TAG_array_type, Some(element)) => {
                let counts: Vec<u64> = die.children().map(|range| count(&range)).collect();
                is_understood &= die.children().all(|range| are_understood(&range));
                let times = |size: u64, &count| size.checked_mul(count);
                size = size.or_else(|| counts.iter().try_fold(self.get(element).size?, times));
                Kind::Array(Array {
                    element,
                    counts,
                    is_vector: die.has(gimli::DW_AT_GNU_vector),
                })
            }
            (gimli::DW_TAG_enumeration_type, _) => {
                let underlying = target.map(|target| self.get(target));
                size = size.or_else(|| underlying.as_ref()?.size);
                is_understood &= (underlying.as_ref())
                    .is_none_or(|integer| integer.is_understood && integer.bit_size.is_none());
                enumeration(die, size, underlying.as_deref())
            }
            _ if die.has(gimli::DW_AT_declaration) => return TypeNode::opaque(name),
            (
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type,
                _,
            ) => Kind::Record(self.record(die, name, &mut is_understood)),
            _ => Kind::Opaque,
        };
        if matches!(kind, Kind::Pointer(_) | Kind::Reference(_)) {
            is_understood &= *size.get_or_insert(8) == 8;
        }
        let stated_bits = die.number(gimli::DW_AT_bit_size);
        let bit_size = stated_bits.or_else(|| bit_int_width(name));
        // Clang used to leave the width out, and the bits above it may be anything.
        is_understood &= bit_size.is_some() || !name.ends_with("_BitInt");
        let endianity = die.bits(gimli::DW_AT_endianity).unwrap_or(0);
        is_understood &= endianity <= gimli::DW_END_little.0.into();
        let is_binary128 = name.contains("128")
            || name.ends_with("long double")
                && Producer::of(die.unit).is_some_and(Producer::has_binary128_long_double);
        let align = die.number(gimli::DW_AT_alignment);
        TypeNode {
            name,
            is_understood,
            is_big_endian: endianity == gimli::DW_END_big.0.into(),
            is_binary128,
            bit_size: bit_size
                .filter(|&bits| Some(bits) != size.and_then(|size| size.checked_mul(8))),
            // Nothing that large is real, and sums of what is left can't overflow.
            size: size.filter(|&size| size < 1 << 40),
            align: align.filter(|&align| align.is_power_of_two() && align < 1 << 30),
            kind,
        }
    }

    fn record(&mut self, die: &Die<'a>, name: &str, is_understood: &mut bool) -> Record<'a> {
        let mut record = Record {
            is_union: die.tag() == gimli::DW_TAG_union_type,
            ..Record::default()
        };
        let stated = die.number(gimli::DW_AT_calling_convention);
        let (mut has_deleted_copy, mut has_usable_copy) = (false, false);
        for child in die.children() {
            let is_virtual = child.number(gimli::DW_AT_virtuality).unwrap_or(0) != 0;
            record.is_non_trivial |= is_virtual;
            match child.tag() {
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    record.members.extend(member(&child));
                    record.has_virtual_base |= is_virtual;
                    *is_understood &= child.has(gimli::DW_AT_declaration) || are_understood(&child);
                }
                gimli::DW_TAG_variant_part => record.variants = Some(variant_part(&child, self)),
                gimli::DW_TAG_template_type_parameter if record.argument.is_none() => {
                    record.argument = child.link(gimli::DW_AT_type);
                }
                gimli::DW_TAG_subprogram if stated.is_none() => {
                    let copies = is_copy_constructor(&child, name);
                    let is_deleted = child.has(gimli::DW_AT_deleted);
                    let is_users = !is_deleted
                        && !child.has(gimli::DW_AT_artificial)
                        && child.number(gimli::DW_AT_defaulted)
                            != Some(gimli::DW_DEFAULTED_in_class.0.into());
                    record.is_non_trivial |= is_users && (copies || child.name().starts_with('~'));
                    has_deleted_copy |= copies && is_deleted;
                    has_usable_copy |= copies && !is_deleted;
                }
                _ => {}
            }
        }
        record.is_non_trivial |= has_deleted_copy && !has_usable_copy;
        if let Some(stated) = stated {
            record.is_non_trivial = stated == gimli::DW_CC_pass_by_reference.0.into();
            record.is_passing_stated = true;
        }
        record
    }
}

/// The N of `_BitInt(N)`.
fn bit_int_width(name: &str) -> Option<u64> {
    let (_, width) = name.strip_suffix(')')?.split_once("_BitInt(")?;
    width.parse().ok()
}

/// Whether a method of the class with this name is its copy or move constructor.
fn is_copy_constructor(method: &Die<'_>, class: &str) -> bool {
    if class.is_empty() || class.split('<').next() != Some(method.name()) {
        return false;
    }
    let mut parameters = method.children().filter(|child| {
        child.tag() == gimli::DW_TAG_formal_parameter && !child.has(gimli::DW_AT_artificial)
    });
    let (Some(only), None) = (parameters.next(), parameters.next()) else {
        return false;
    };
    let is_reference = matches!(
        only.follow(gimli::DW_AT_type).map(|of| of.tag()),
        Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type)
    );
    let chain = std::iter::successors(Some(only), |link| link.follow(gimli::DW_AT_type));
    let target = chain.take(MAX_LINKS as usize).last();
    is_reference && target.is_some_and(|target| target.name() == class)
}

/// A flexible array member has no elements that we know of.
fn count(range: &Die<'_>) -> u64 {
    let from_bound = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
    let stated = range.number(gimli::DW_AT_count);
    stated.or_else(from_bound).unwrap_or(0)
}

fn enumeration<'a>(die: &Die<'a>, size: Option<u64>, underlying: Option<&TypeNode>) -> Kind<'a> {
    let constant = |child: Die<'a>| {
        let bits = child.bits(gimli::DW_AT_const_value)?;
        Some((child.name(), truncate(bits, size?)))
    };
    Kind::Enum(Enum {
        is_signed: underlying.is_none_or(TypeNode::is_signed),
        constants: die.children().filter_map(constant).collect(),
    })
}

/// Gives nothing for a static member, or for a virtual base, which has no fixed place.
fn member<'a>(die: &Die<'a>) -> Option<Member<'a>> {
    if die.has(gimli::DW_AT_declaration) {
        return None;
    }
    let mut at = match die.raw.attr(gimli::DW_AT_data_member_location) {
        Some(place) => place.udata_value().filter(|&at| at < 1 << 40)?,
        None => 0,
    };
    let mut bits = None;
    if let Some(count) = die.number(gimli::DW_AT_bit_size) {
        // The older attribute counts from the top of a storage unit, and may be negative.
        let first = match die.bits(gimli::DW_AT_bit_offset) {
            Some(from_top) => (at.checked_add(die.number(gimli::DW_AT_byte_size)?)?)
                .checked_mul(8)?
                .wrapping_sub(from_top as u64)
                .wrapping_sub(count),
            None => die.number(gimli::DW_AT_data_bit_offset).unwrap_or(8 * at),
        };
        at = Some(first / 8).filter(|&at| at < 1 << 40)?;
        bits = Some(((first % 8) as u8, count.try_into().ok()?));
    }
    Some(Member {
        name: die.name(),
        of: die.link(gimli::DW_AT_type)?,
        at,
        bits,
        is_artificial: die.has(gimli::DW_AT_artificial),
    })
}

fn variant_part<'a>(die: &Die<'a>, nodes: &mut TypeNodes<'a>) -> VariantPart<'a> {
    let tag = die.follow(gimli::DW_AT_discr);
    let tag = tag.as_ref().and_then(member);
    // LLVM writes a tag in the smallest form that holds it, so -2 and 254 differ only in width.
    let bits = match tag.is_some_and(|tag| nodes.get(tag.of).is_signed()) {
        true => Die::signed_bits,
        false => Die::bits,
    };
    let variant = |variant: Die<'a>| {
        let of = variant.children().next()?.link(gimli::DW_AT_type)?;
        Some((bits(&variant, gimli::DW_AT_discr_value), of))
    };
    let is_variant = |child: &Die| child.tag() == gimli::DW_TAG_variant;
    let variants = die.children().filter(is_variant).filter_map(variant);
    let variants = variants.collect();
    VariantPart { tag, variants }
}
