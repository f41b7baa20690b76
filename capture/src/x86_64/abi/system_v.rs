//! The System V convention for x86-64, with what the Itanium ABI adds for C++ classes.

use std::ops::Range;

use fntrace_libmcount::plan::spot;
use fntrace_symbols::Entry;
use fntrace_values::Language;

use super::model::{Allocator, MAX_NESTING, MAX_STEPS, Model, Results};
use crate::dwarf::{Array, Compiler, Kind, Subprogram, TypeNode, TypeNodes};
use crate::passing::{Part, Passing};

/// Holes multiply the models. Placing stops at the first parameter that would make more than this.
const MAX_ALTERNATIVES: usize = 64;

const DW_ATE_GNU_COMPLEX_INTEGER: gimli::DwAte = gimli::DwAte(0x80);

/// The encodings of the numbers that travel as integers.
const INTEGERS: [gimli::DwAte; 8] = [
    gimli::DW_ATE_boolean,
    gimli::DW_ATE_signed,
    gimli::DW_ATE_signed_char,
    gimli::DW_ATE_signed_fixed,
    gimli::DW_ATE_unsigned,
    gimli::DW_ATE_unsigned_char,
    gimli::DW_ATE_unsigned_fixed,
    gimli::DW_ATE_UTF,
];

/// The class of eight bytes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Padding,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    fn merge(self, other: Class) -> Class {
        match (self, other) {
            (same, other) if same == other => same,
            (Class::Padding, one) | (one, Class::Padding) => one,
            (Class::Memory, _) | (_, Class::Memory) => Class::Memory,
            (Class::Integer, _) | (_, Class::Integer) => Class::Integer,
            (Class::Sse, Class::SseUp) | (Class::SseUp, Class::Sse) => Class::Sse,
            _ => Class::Memory,
        }
    }
}

#[derive(Clone, Copy)]
enum Shape {
    /// A class that can't be copied bit by bit.
    NonTrivial,
    /// A class that this unit only declares.
    Undefined,
    ComplexLongDouble,
    Plain {
        classes: [Class; 2],
        size: u32,
        align: u32,
        /// Which of the two words have a hole that an unnamed bit-field may fill.
        holes: [bool; 2],
    },
}

impl Shape {
    /// DWARF leaves out a bit-field without a name, which gcc counts as an integer and clang as
    /// padding. So a word with a hole may have either class.
    fn alternatives(self) -> Vec<Shape> {
        let mut alternatives = vec![self];
        for word in 0..2 {
            for index in 0..alternatives.len() {
                let mut other = alternatives[index];
                if let Shape::Plain { classes, holes, .. } = &mut other
                    && holes[word]
                    && matches!(classes[word], Class::Padding | Class::Sse)
                {
                    classes[word] = Class::Integer;
                    alternatives.push(other);
                }
            }
        }
        alternatives
    }
}

/// Compilers leave out the definition of a class whose constructor or vtable is elsewhere. Most such
/// classes are non-trivial, but one or two registers are possible too.
const GUESSES: [Shape; 3] = [
    Shape::NonTrivial,
    integers(Class::Padding, 8),
    integers(Class::Integer, 16),
];

const fn integers(second: Class, size: u32) -> Shape {
    Shape::Plain {
        classes: [Class::Integer, second],
        size,
        align: 8,
        holes: [false; 2],
    }
}

pub(super) fn models<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Vec<Model> {
    let result = function.result.and_then(|of| nodes.definition(of));
    let result = result.map(|of| shape(of, nodes, function.compiler));
    if let Some(None) = result {
        return Vec::new();
    }
    let alternatives = |shape: Shape| match function.language {
        Language::C => shape.alternatives(),
        Language::Rust => vec![shape],
    };
    let mut lists = vec![Vec::new()];
    let parameters = function.parameters.iter();
    for shape in parameters.map_while(|parameter| shape(parameter.of, nodes, function.compiler)) {
        match alternatives(shape)[..] {
            [only] => lists.iter_mut().for_each(|list| list.push(only)),
            ref several if lists.len() * several.len() > MAX_ALTERNATIVES => break,
            ref several => {
                let longer = |&next| lists.iter().map(move |list| [list, &[next][..]].concat());
                lists = several.iter().flat_map(longer).collect();
            }
        }
    }
    let results = result.flatten().map_or(vec![None], |shape| {
        alternatives(shape).into_iter().map(Some).collect()
    });
    let mut models = Vec::new();
    for result in results {
        models.extend(lists.iter().flat_map(|list| with_guesses(result, list)));
    }
    models
}

/// A model for each guess at the classes that are only declared.
fn with_guesses(result: Option<Shape>, parameters: &[Shape]) -> Vec<Model> {
    let mut models = Vec::new();
    for [for_result, for_arguments] in (0..9).map(|n| [GUESSES[n / 3], GUESSES[n % 3]]) {
        let or = |shape, guess| match shape {
            Shape::Undefined => guess,
            known => known,
        };
        let mut rest = Allocator::default();
        let result = result.map(|shape| place_result(or(shape, for_result), &mut rest));
        let place = |&shape| place_argument(or(shape, for_arguments), &mut rest);
        models.push(Model {
            arguments: parameters.iter().map(place).collect(),
            result,
            rest: Some(rest),
        });
    }
    models
}

fn place_result(shape: Shape, arguments: &mut Allocator) -> Passing {
    match shape {
        Shape::ComplexLongDouble => Passing::whole(32, spot::X87),
        Shape::Plain { classes, .. } if classes[0] == Class::X87 => Passing::whole(16, spot::X87),
        Shape::Plain { classes, size, .. } if classes[0] != Class::Memory => {
            let mut registers = Results::default();
            in_registers(classes, size, |is_float| registers.next(is_float))
        }
        _ => {
            arguments.integer();
            Passing::in_callers_memory()
        }
    }
}

fn place_argument(shape: Shape, free: &mut Allocator) -> Passing {
    let (size, align) = match shape {
        Shape::NonTrivial | Shape::Undefined => return Passing::behind(free.integer()),
        Shape::ComplexLongDouble => (32, 16),
        Shape::Plain {
            classes,
            size,
            align,
            ..
        } => {
            let count = |class| classes.iter().filter(|&&other| other == class).count() as u32;
            if !matches!(classes[0], Class::Memory | Class::X87)
                && free.has(count(Class::Integer), count(Class::Sse))
            {
                let next = |is_float| free.next(is_float, 8);
                return in_registers(classes, size, next);
            }
            (size, align)
        }
    };
    Passing::whole(size, free.stack(size, align))
}

fn in_registers(classes: [Class; 2], size: u32, mut next: impl FnMut(bool) -> u32) -> Passing {
    if classes == [Class::Sse, Class::SseUp] {
        return Passing::whole(16, next(true));
    }
    let filled = [0, 8].into_iter().zip(classes);
    let filled = filled.filter(|&(_, class)| class != Class::Padding);
    let part = |(at, class)| {
        let size = size.saturating_sub(at).min(8);
        Part::new(at, size, next(class != Class::Integer))
    };
    Passing::direct(filled.map(part).collect())
}

fn shape<'a>(of: Entry<'a>, nodes: &mut TypeNodes<'a>, compiler: Compiler) -> Option<Shape> {
    let node = nodes.get(of);
    match (&node.kind, node.size) {
        (Kind::Opaque, None) if node.name.starts_with("basic_string<") => {
            return Some(Shape::NonTrivial);
        }
        (Kind::Opaque, None) if !node.name.is_empty() => return Some(Shape::Undefined),
        (Kind::Base(gimli::DW_ATE_complex_float), Some(32)) if !node.is_binary128 => {
            return Some(Shape::ComplexLongDouble);
        }
        _ => {}
    }
    let mut classifier = Classifier {
        nodes,
        classes: [Class::Padding; 2],
        holes: [false; 2],
        is_non_trivial: false,
        is_classified: true,
        size: node.size?,
        compiler,
        steps: 0,
    };
    let align = classifier.visit(of, 0, 0);
    let stated = node.record().filter(|record| record.is_passing_stated);
    if stated.map_or(classifier.is_non_trivial, |record| record.is_non_trivial) {
        return Some(Shape::NonTrivial);
    }
    if !classifier.is_classified {
        return None;
    }
    let Some(align) = align else {
        return node.record().map(|_| Shape::Undefined);
    };
    let size = node.size?.try_into().ok()?;
    let classes = match classifier.classes {
        _ if size > 16 => [Class::Memory; 2],
        [Class::X87, Class::X87Up] => classifier.classes,
        [Class::Memory | Class::X87, _] | [_, Class::Memory | Class::X87Up] => [Class::Memory; 2],
        other => other,
    };
    Some(Shape::Plain {
        classes,
        size,
        align: align as u32,
        holes: classifier.holes,
    })
}

/// Whether a class can't be copied bit by bit, if that is known.
pub(super) fn is_non_trivial<'a>(of: Entry<'a>, nodes: &mut TypeNodes<'a>) -> Option<bool> {
    match shape(of, nodes, Compiler::Llvm)? {
        Shape::Undefined => None,
        shape => Some(matches!(shape, Shape::NonTrivial)),
    }
}

/// Works out the classes of a value from every scalar in it.
struct Classifier<'n, 'a> {
    nodes: &'n mut TypeNodes<'a>,
    classes: [Class; 2],
    holes: [bool; 2],
    is_non_trivial: bool,
    /// False once there is a part whose class we don't know, and which decides that of the whole.
    is_classified: bool,
    /// The size of the whole value.
    size: u64,
    compiler: Compiler,
    steps: u32,
}

impl<'a> Classifier<'_, 'a> {
    fn mark(&mut self, at: u64, size: u64, class: Class) {
        for word in (at / 8..(at + size).div_ceil(8)).take_while(|&word| word < 2) {
            self.classes[word as usize] = self.classes[word as usize].merge(class);
        }
    }

    /// Notes the bytes between two members of the record at `at`. Only gcc gives a class to a
    /// bit-field that fills no more than the padding before the second.
    fn mark_gap(&mut self, at: u64, gap: Range<u64>, align: u64) {
        let is_by_gcc = self.compiler == Compiler::Gcc;
        let align = if is_by_gcc { 1 } else { align };
        if gap.end > gap.start.next_multiple_of(align) {
            for (start, hole) in [0, 8].into_iter().zip(&mut self.holes) {
                *hole |= at + gap.start < start + 8 && start < at + gap.end;
            }
        }
    }

    /// Notes a part whose class we don't know. A large value is in memory whatever it holds.
    fn mark_unknown(&mut self) -> Class {
        self.is_classified &= self.size > 16;
        Class::Memory
    }

    fn vector_class(&mut self, size: u64, is_integer: bool) -> Class {
        match size {
            8 | 16 => Class::Sse,
            ..8 if is_integer => Class::Integer,
            ..8 => self.mark_unknown(),
            _ => {
                // Where a wider vector goes by itself depends on the compiler's options.
                self.is_classified &= size != self.size;
                Class::Memory
            }
        }
    }

    /// Classifies the part of this type at this offset, and gives the type's alignment.
    fn visit(&mut self, of: Entry<'a>, at: u64, nesting: u32) -> Option<u64> {
        self.steps += 1;
        if self.steps > MAX_STEPS || nesting > MAX_NESTING {
            return None;
        }
        let node = self.nodes.get(of);
        let size = node.size?;
        let (class, align) = match node.kind {
            Kind::Opaque | Kind::Function => return None,
            // Rust's vectors look like structs.
            Kind::Record(_) if node.name.starts_with("__m") && node.align == Some(size) => {
                (self.vector_class(size, false), size)
            }
            Kind::Record(_) => return self.visit_record(&node, at, nesting),
            Kind::Array(ref array) if array.is_vector => {
                let element = self.nodes.get(array.element);
                let is_integer = !matches!(element.kind, Kind::Base(gimli::DW_ATE_float));
                // Compilers disagree on a vector of one element, and on one of bits.
                let is_bits = matches!(element.kind, Kind::Base(gimli::DW_ATE_boolean));
                if is_bits || element.size == Some(size) {
                    self.mark_unknown();
                }
                (self.vector_class(size, is_integer), size)
            }
            Kind::Array(Array { element, .. }) => {
                let stride = self.nodes.get(element).size?.max(1);
                let mut align = 1;
                for offset in (0..size.clamp(1, 16)).step_by(stride as usize) {
                    // An array without elements has an alignment, but no class.
                    let at = if size == 0 { 16 } else { at + offset };
                    align = self.visit(element, at, nesting + 1)?;
                }
                return Some(align);
            }
            Kind::Base(gimli::DW_ATE_float) if size == 16 && !node.is_binary128 => (Class::X87, 16),
            Kind::Base(gimli::DW_ATE_float | gimli::DW_ATE_decimal_float) => (Class::Sse, size),
            Kind::Base(gimli::DW_ATE_complex_float) => (Class::Sse, size / 2),
            Kind::MemberPointer => (Class::Integer, 8),
            Kind::Base(DW_ATE_GNU_COMPLEX_INTEGER) => (Class::Integer, size / 2),
            Kind::Base(_) if node.name.contains("_BitInt") => (Class::Integer, size.min(8)),
            Kind::Base(encoding) if !INTEGERS.contains(&encoding) => (self.mark_unknown(), size),
            Kind::Base(_) | Kind::Enum(_) | Kind::Pointer(_) | Kind::Reference(_) => {
                (Class::Integer, size)
            }
        };
        let align = align.clamp(1, 64);
        match (class, align) {
            _ if !at.is_multiple_of(align) => self.mark(at, size, Class::Memory),
            (Class::Sse | Class::X87, 16) => {
                self.mark(at, 8, class);
                let upper = match class {
                    Class::Sse => Class::SseUp,
                    _ => Class::X87Up,
                };
                self.mark(at + 8, 8, upper);
            }
            _ => self.mark(at, size, class),
        }
        Some(align)
    }

    fn visit_record(&mut self, node: &TypeNode<'a>, at: u64, nesting: u32) -> Option<u64> {
        let record = node.record()?;
        self.is_non_trivial |= record.is_non_trivial;
        // Of Rust's enums with data, only an optional pointer is fit for C.
        if record.variants.is_some() {
            self.mark(at, node.size?, Class::Integer);
        }
        let (mut align, mut is_packed) = (Some(1), false);
        let mut end = 0;
        for member in &record.members {
            let whole = self.nodes.get(member.of).size;
            let (size, own) = match member.bits {
                Some((first, count)) => {
                    let size = (u64::from(first) + u64::from(count)).div_ceil(8);
                    self.mark(at + member.at, size, Class::Integer);
                    (size, whole.map(|size| size.clamp(1, 16)))
                }
                None => {
                    let own = self.visit(member.of, at + member.at, nesting + 1);
                    is_packed |= own.is_some_and(|own| !member.at.is_multiple_of(own));
                    (whole.unwrap_or(0), own)
                }
            };
            self.mark_gap(at, end..member.at, own.unwrap_or(1));
            end = end.max(member.at + size);
            // A later member may yet show that the class is non-trivial.
            align = align.zip(own).map(|(align, own)| own.max(align));
        }
        let align = align?;
        is_packed |= !node.size?.is_multiple_of(align);
        let align = node.align.unwrap_or(if is_packed { 1 } else { align });
        // An empty class has one byte.
        self.mark_gap(at, end.max(1)..node.size?, align);
        if record.is_union && self.compiler == Compiler::Gcc {
            self.mark_gap(at, 0..node.size?, 1);
        }
        Some(align)
    }
}
