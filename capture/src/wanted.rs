//! What the user wants of a function, applied to what is known of it.

use fntrace_libmcount::plan::spot;
use fntrace_values::{Field, Language, Notation, Span, Type, TypeId};

use crate::abi::{Allocator, Part};
use crate::display::Arena;
use crate::known::{Known, Located};
use crate::spec::{Format, Spec, Subject};

/// Which values of one function to record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// All its arguments, unless a spec names some.
    pub arguments: bool,
    /// Its result, unless a spec says how.
    pub result: bool,
    /// In the order that they are shown.
    pub specs: Vec<Spec>,
    /// Each N whose `argN` a condition tests. These are recorded, but not shown for that alone.
    pub tested: Vec<u32>,
    /// How many argument registers the recorder needs for itself. They begin an entry's bytes.
    pub registers: usize,
    /// Whether it needs rax in place of the result. That then begins a return's bytes.
    pub rax: bool,
    /// Whether it also needs, as a block, the word that the first argument points to at the return.
    pub stored_word: bool,
}

/// A value to record.
pub(crate) struct Chosen {
    pub(crate) value: Located,
    pub(crate) number: Option<u32>,
    pub(crate) hidden: bool,
}

impl Chosen {
    /// Some words that the recorder needs, and the user has not asked for.
    fn unasked(of: TypeId, spots: &[u32]) -> Self {
        let parts = (0..)
            .zip(spots)
            .map(|(at, &spot)| Part::new(8 * at, 8, spot));
        Chosen {
            value: Located::new("", of, parts.collect()),
            number: None,
            hidden: true,
        }
    }

    fn shown(value: Located, subject: Subject) -> Self {
        let number = match subject {
            Subject::Argument(number) => Some(number),
            _ => None,
        };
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

    pub(crate) fn choose_arguments(&self, known: Option<&Known>, arena: &mut Arena) -> Vec<Chosen> {
        let specs = self.specs.iter().filter(|spec| !spec.is_result());
        let chosen = |spec: &Spec| Chosen::shown(resolve(spec, known, arena), spec.subject);
        let mut chosen: Vec<_> = specs.map(chosen).collect();
        if let Some(known) = known.filter(|_| self.arguments && chosen.is_empty()) {
            let declared = subjects(known, arena).into_iter().zip(&known.arguments);
            for (index, (subject, value)) in declared.enumerate() {
                let mut value = value.clone();
                if value.name.is_empty() {
                    value.name = format!("#{}", index + 1);
                }
                chosen.push(Chosen::shown(value, subject));
            }
            if known.is_variadic {
                let rest = Located::new("...", arena.add(Type::Omitted), Vec::new());
                chosen.push(Chosen::shown(rest, Subject::Result));
            }
        }
        for &number in &self.tested {
            let value = resolve(&Spec::of(Subject::Argument(number)), known, arena);
            // A format to show it in must not change what a condition makes of a declared type.
            let serves = |other: &Chosen| {
                let is_reformatted = known.is_some()
                    && other.value.parts == value.parts
                    && other.value.of != value.of;
                other.number == Some(number) && (other.hidden || !is_reformatted)
            };
            if !chosen.iter().any(serves) {
                chosen.push(Chosen {
                    value,
                    number: Some(number),
                    hidden: true,
                });
            }
        }
        for &register in spot::ARGUMENTS.iter().take(self.registers) {
            chosen.push(Chosen::unasked(word(arena), &[register]));
        }
        chosen
    }

    pub(crate) fn choose_result(&self, known: Option<&Known>, arena: &mut Arena) -> Option<Chosen> {
        if self.stored_word {
            let word = word(arena);
            let field = |at, of| Field {
                name: String::new(),
                of,
                at,
                bits: None,
            };
            let fields = vec![
                field(0, word),
                field(8, arena.add(Type::Reference(word, 0))),
            ];
            let name = String::new();
            let pair = arena.add(Type::Struct { name, fields });
            return Some(Chosen::unasked(pair, &[spot::RAX, spot::KEPT]));
        }
        if self.rax {
            return Some(Chosen::unasked(word(arena), &[spot::RAX]));
        }
        let value = match self.specs.iter().find(|spec| spec.is_result()) {
            Some(spec) => resolve(spec, known, arena),
            None => known.filter(|_| self.result)?.result.clone()?,
        };
        Some(Chosen::shown(value, Subject::Result))
    }
}

fn word(arena: &mut Arena) -> TypeId {
    arena.add(Type::Integer(8, Notation::Hex))
}

/// How a spec names each declared argument.
fn subjects(known: &Known, arena: &mut Arena) -> Vec<Subject> {
    let (mut others, mut floats) = (0, 0);
    let subject = |argument: &Located| {
        if matches!(arena.get(argument.of), Type::Float(_)) {
            floats += 1;
            return Subject::Float(floats);
        }
        others += 1;
        Subject::Argument(others)
    };
    known.arguments.iter().map(subject).collect()
}

fn resolve(spec: &Spec, known: Option<&Known>, arena: &mut Arena) -> Located {
    let at = |spot: Option<u32>, arena: &mut Arena| {
        let (of, size) = formatted(spec, None, arena);
        let parts = spot.map(|spot| Part::new(0, size.into(), spot));
        Located::new(&spec.name(), of, parts.into_iter().collect())
    };
    let Some(known) = known.filter(|_| spec.spot.is_none()) else {
        let spot = spec
            .spot
            .unwrap_or_else(|| conventional(spec, 0, Allocator::default()));
        return at(Some(spot), arena);
    };
    let subjects = subjects(known, arena);
    let declared = match subjects.iter().position(|&it| it == spec.subject) {
        Some(index) => known.arguments.get(index),
        None => known.result.as_ref().filter(|_| spec.is_result()),
    };
    let Some(mut value) = declared.cloned() else {
        let is_alike = |it: &&Subject| same_kind(**it, spec.subject);
        let before = subjects.iter().filter(is_alike).count() as u32;
        let rest = known
            .rest
            .filter(|_| known.is_variadic && !spec.is_result());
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
        (Some(Format::CString), _) => known.language == Language::Rust && own != Type::Address,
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
        return Located::new(&value.name, arena.add(Type::Unknown), Vec::new());
    }
    value.of = formatted(spec, own_size, arena).0;
    value
}

/// Whether a value's first bytes are no integer or pointer, by their register or by their type.
fn starts_with_float(value: &Located, arena: &mut Arena) -> bool {
    // Damaged types can contain themselves.
    const MAX_NESTING: usize = 64;
    if value.parts.iter().any(|it| it.at == 0 && it.is_vector()) {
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

fn same_kind(a: Subject, b: Subject) -> bool {
    std::mem::discriminant(&a) == std::mem::discriminant(&b)
}

/// Where the C convention puts a value if all before it are plain numbers. The first `placed` of
/// its kind are already accounted for in `free`.
fn conventional(spec: &Spec, placed: u32, mut free: Allocator) -> u32 {
    let is_x87 = spec.size == Some(10);
    let spot = match spec.subject {
        Subject::Argument(number) => (placed..number)
            .map(|_| free.integer())
            .fold(None, |_, it| Some(it)),
        Subject::Float(number) => {
            let next = |_| {
                if is_x87 {
                    free.stack(16, 16)
                } else {
                    free.float(8)
                }
            };
            (placed..number).map(next).fold(None, |_, it| Some(it))
        }
        Subject::Result if is_x87 => Some(spot::X87),
        Subject::Result => (spec.format == Some(Format::Float)).then_some(spot::XMM),
    };
    spot.unwrap_or(spot::RAX)
}

/// The type that a spec asks for, and its size. No more is read than the value's `own_size`.
pub(crate) fn formatted(spec: &Spec, own_size: Option<u8>, arena: &mut Arena) -> (TypeId, u8) {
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
            let fields = vec![Field {
                name: String::new(),
                of: arena.add(Type::Omitted),
                at: 0,
                bits: None,
            }];
            (
                Type::Struct {
                    name: String::new(),
                    fields,
                },
                0,
            )
        }
        (Some(Format::Char), _) => (Type::Char(1), 1),
        (Some(Format::CString), _) => (Type::CString, 8),
        (Some(Format::Function), _) => (Type::Code, 8),
        (Some(Format::StdString), _) => {
            let text = arena.add(Type::Text(Span {
                pointer: 0,
                length: 8,
                skip: 0,
            }));
            (Type::Reference(text, 0), 8)
        }
    };
    (arena.add(of), size)
}
