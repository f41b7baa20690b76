//! Chooses which of a function's values to record, and in which format, from `-A`, `-R` and conditions.

use std::mem::discriminant;

use fntrace_libmcount::plan::spot;
use fntrace_values::{Language, Notation, Type, TypeId};

use crate::arch::abi::model::{Allocator, EXTENDED_FLOAT_SIZE, float_result};
use crate::passing::Part;
use crate::placed::{PlacedValue, PlacedValues};
use crate::spec::{Format, Spec, Subject};
use crate::types::{TypeArena, span, unnamed_field, unnamed_struct};

/// Which values of one function to record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// All its arguments, unless a spec names some.
    pub arguments: bool,
    /// Its result, unless a spec says how.
    pub result: bool,
    /// The values that are named one by one, in the order that they are shown.
    pub specs: Vec<Spec>,
    /// Each N whose `argN` a condition tests. These are recorded, but not shown for that alone.
    pub tested: Vec<u32>,
    /// How many argument registers the recorder needs for itself. They begin an entry's bytes.
    pub registers: usize,
    /// Whether it needs the first result register in place of the result. That begins a return's bytes.
    pub result_register: bool,
    /// Whether it also needs, as a block, the word that the first argument points to at the return.
    pub stored_word: bool,
}

/// A value to record.
pub(crate) struct Chosen {
    pub(crate) value: PlacedValue,
    pub(crate) number: Option<u32>,
    pub(crate) hidden: bool,
}

impl Chosen {
    /// Some words that the recorder needs, and the user has not asked for.
    fn for_recorder(of: TypeId, spots: &[u32]) -> Self {
        let part = |(at, &spot): (u32, _)| Part::new(8 * at, 8, spot);
        let parts = (0..).zip(spots).map(part).collect();
        Chosen::hidden(PlacedValue::new("", of, parts), None)
    }

    fn hidden(value: PlacedValue, number: Option<u32>) -> Self {
        Chosen {
            value,
            number,
            hidden: true,
        }
    }

    pub(crate) fn shown(value: PlacedValue, number: Option<u32>) -> Self {
        Chosen {
            value,
            number,
            hidden: false,
        }
    }
}

impl Wanted {
    /// Whether anything is left to debug information or a prototype.
    pub(crate) fn needs_signature(&self) -> bool {
        self.arguments && self.specs.iter().all(Spec::is_result)
            || self.result && !self.specs.iter().any(Spec::is_result)
    }

    pub(crate) fn choose_arguments(
        &self,
        declared: Option<&PlacedValues>,
        arena: &mut TypeArena,
    ) -> Vec<Chosen> {
        let specs = self.specs.iter().filter(|spec| !spec.is_result());
        let chosen =
            |spec: &Spec| Chosen::shown(resolve(spec, declared, arena), spec.subject.number());
        let mut chosen: Vec<_> = specs.map(chosen).collect();
        if let Some(declared) = declared.filter(|_| self.arguments && chosen.is_empty()) {
            let found = std::iter::zip(subjects(declared, arena), &declared.arguments);
            for (index, (subject, value)) in found.enumerate() {
                let mut value = value.clone();
                if value.name.is_empty() {
                    value.name = format!("#{}", index + 1);
                }
                chosen.push(Chosen::shown(value, subject.number()));
            }
            if declared.is_variadic {
                let rest = PlacedValue::new("...", arena.add(Type::Omitted), Vec::new());
                chosen.push(Chosen::shown(rest, None));
            }
        }
        for &number in &self.tested {
            let value = resolve(&Spec::of(Subject::Argument(number)), declared, arena);
            // A condition tests the declared type, so a copy in another format does not serve.
            let is_usable = |other: &Chosen| {
                let is_reformatted = declared.is_some()
                    && other.value.parts == value.parts
                    && other.value.of != value.of;
                other.number == Some(number) && (other.hidden || !is_reformatted)
            };
            if !chosen.iter().any(is_usable) {
                chosen.push(Chosen::hidden(value, Some(number)));
            }
        }
        for &register in spot::ARGUMENTS.iter().take(self.registers) {
            chosen.push(Chosen::for_recorder(word(arena), &[register]));
        }
        chosen
    }

    pub(crate) fn choose_result(
        &self,
        declared: Option<&PlacedValues>,
        arena: &mut TypeArena,
    ) -> Option<Chosen> {
        if self.stored_word {
            let word = word(arena);
            let stored = arena.add(Type::Reference(word, 0));
            let fields = vec![unnamed_field(word, 0), unnamed_field(stored, 8)];
            let pair = arena.add(unnamed_struct(fields));
            return Some(Chosen::for_recorder(pair, &[spot::RESULTS[0], spot::KEPT]));
        }
        if self.result_register {
            return Some(Chosen::for_recorder(word(arena), &[spot::RESULTS[0]]));
        }
        let value = match self.specs.iter().find(|spec| spec.is_result()) {
            Some(spec) => resolve(spec, declared, arena),
            None => declared.filter(|_| self.result)?.result.clone()?,
        };
        Some(Chosen::shown(value, None))
    }
}

fn word(arena: &mut TypeArena) -> TypeId {
    arena.add(Type::Integer(8, Notation::Hex))
}

/// How a spec names each declared argument.
fn subjects(declared: &PlacedValues, arena: &mut TypeArena) -> Vec<Subject> {
    let (mut others, mut floats) = (0, 0);
    let subject = |argument: &PlacedValue| {
        if matches!(arena.get(argument.of), Type::Float(_)) {
            floats += 1;
            return Subject::Float(floats);
        }
        others += 1;
        Subject::Argument(others)
    };
    declared.arguments.iter().map(subject).collect()
}

fn resolve(spec: &Spec, declared: Option<&PlacedValues>, arena: &mut TypeArena) -> PlacedValue {
    let at = |spot: Option<u32>, arena: &mut TypeArena| {
        let (of, size) = formatted(spec, None, arena);
        let parts = spot.map(|spot| Part::new(0, size.into(), spot));
        PlacedValue::new(&spec.name(), of, parts.into_iter().collect())
    };
    let Some(declared) = declared.filter(|_| spec.spot.is_none()) else {
        let usual = || conventional(spec, 0, Allocator::default());
        return at(Some(spec.spot.unwrap_or_else(usual)), arena);
    };
    let subjects = subjects(declared, arena);
    let found = match subjects.iter().position(|&subject| subject == spec.subject) {
        Some(index) => declared.arguments.get(index),
        None => declared.result.as_ref().filter(|_| spec.is_result()),
    };
    let Some(mut value) = found.cloned() else {
        let is_alike = |subject: &&Subject| discriminant(*subject) == discriminant(&spec.subject);
        let before = subjects.iter().filter(is_alike).count() as u32;
        let is_further = declared.is_variadic && !spec.is_result();
        let rest = declared.rest.filter(|_| is_further);
        return at(rest.map(|rest| conventional(spec, before, rest)), arena);
    };
    if value.name.is_empty() {
        value.name = spec.name();
    }
    let own = arena.get(value.of).clone();
    let own_size = match own {
        Type::Integer(size, _) | Type::Float(size) | Type::Char(size) | Type::Enum { size, .. } => {
            Some(size)
        }
        Type::Bool => Some(1),
        _ => None,
    };
    let keeps_own_type = match (spec.format, &own) {
        (None | Some(Format::Enum), _) | (Some(Format::Float), Type::Float(_)) => true,
        // Rust's strings don't end with a zero byte.
        (Some(Format::CString), _) => declared.language == Language::Rust && own != Type::Address,
        (Some(Format::Struct), Type::Address | Type::Code | Type::CString) => false,
        (Some(Format::Struct), _) => own_size.is_none(),
        _ => false,
    };
    if keeps_own_type {
        return value;
    }
    if matches!(spec.format, Some(Format::Float | Format::Struct))
        || starts_with_float(&value, arena)
    {
        return PlacedValue::new(&value.name, arena.add(Type::Unknown), Vec::new());
    }
    value.of = formatted(spec, own_size, arena).0;
    value
}

/// Whether a value's first bytes are no integer or pointer, by their register or by their type.
fn starts_with_float(value: &PlacedValue, arena: &mut TypeArena) -> bool {
    // Damaged types can contain themselves.
    const MAX_NESTING: usize = 64;
    let is_in_vector = |part: &Part| part.at == 0 && part.is_vector();
    if value.parts.iter().any(is_in_vector) {
        return true;
    }
    let mut id = value.of;
    for _ in 0..MAX_NESTING {
        id = match arena.get(id) {
            Type::Float(_) => return true,
            &Type::Inner(first, 0) | &Type::Array { element: first, .. } => first,
            Type::Struct { fields, .. } => {
                let mut first = fields.iter().filter(|field| field.at == 0);
                match (first.next(), first.next()) {
                    (Some(only), None) => only.of,
                    _ => break,
                }
            }
            _ => break,
        };
    }
    false
}

/// Where the C convention puts a value if all before it are plain numbers. The first `placed` of
/// its kind are already accounted for in `free`.
fn conventional(spec: &Spec, placed: u32, mut free: Allocator) -> u32 {
    let size = match spec.size {
        Some(EXTENDED_FLOAT_SIZE) => EXTENDED_FLOAT_SIZE,
        _ => 8,
    };
    let (is_float, number) = match spec.subject {
        Subject::Argument(number) => (false, number),
        Subject::Float(number) => (true, number),
        Subject::Result if spec.format == Some(Format::Float) => return float_result(size),
        Subject::Result => return spot::RESULTS[0],
    };
    (placed..number).fold(spot::RESULTS[0], |_, _| free.next(is_float, size.into()))
}

/// The type that a spec asks for, and its size. No more is read than the value's `own_size`.
pub(crate) fn formatted(spec: &Spec, own_size: Option<u8>, arena: &mut TypeArena) -> (TypeId, u8) {
    let size = match (spec.size, own_size) {
        (Some(asked), Some(own)) => asked.min(own),
        (None, None) if spec.format == Some(Format::Enum) => 4,
        (asked, own) => asked.or(own).unwrap_or(8),
    };
    let (of, size) = match (spec.format, spec.subject) {
        (Some(Format::Float), _) | (None, Subject::Float(_)) => (Type::Float(size), size),
        (None, _) => (Type::Integer(size, Notation::Guessed), size),
        (Some(Format::Integer(notation)), _) => (Type::Integer(size, notation), size),
        (Some(Format::Enum), _) => (Type::Integer(size, Notation::Signed), size),
        (Some(Format::Struct), _) => {
            let omitted = unnamed_field(arena.add(Type::Omitted), 0);
            (unnamed_struct(vec![omitted]), 0)
        }
        (Some(Format::Char), _) => (Type::Char(1), 1),
        (Some(Format::CString), _) => (Type::CString, 8),
        (Some(Format::Function), _) => (Type::Code, 8),
        (Some(Format::StdString), _) => {
            let text = arena.add(Type::Text(span(0, 8)));
            (Type::Reference(text, 0), 8)
        }
    };
    (arena.add(of), size)
}
