//! rustc's own calling convention, which is not stable. These rules are those of its current versions.
//!
//! A value of one or two scalars travels as those scalars. Any other travels in one integer
//! register if it fits, and otherwise by pointer.

use fntrace_symbols::Entry;

use super::model::{Allocator, MAX_NESTING, MAX_STEPS, Model, Results};
use super::system_v;
use crate::dwarf::{Kind, Member, Subprogram, TypeNode, TypeNodes, VariantPart, bare};
use crate::passing::{Part, Passing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Scalar {
    at: u64,
    size: u64,
    is_float: bool,
    /// Whether it is only ever 0 or 1, so that LLVM has it as one bit.
    is_bit: bool,
}

impl Scalar {
    fn whole(size: u64, is_float: bool, is_bit: bool) -> Self {
        Scalar {
            at: 0,
            size,
            is_float,
            is_bit,
        }
    }
}

/// The one or two scalars of a value, none if it has no size, or `None` if it is just memory.
type Scalars = Option<Vec<Scalar>>;

pub(super) fn models<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Vec<Model> {
    // These take their last argument, a tuple, as its fields if they are the `Fn` traits' methods.
    let may_spread = matches!(bare(function.name), "call" | "call_mut" | "call_once");
    let mut models = Vec::new();
    // What a closure has captured comes first, but DWARF lists it only if it is nothing. It is a
    // pointer, or for a closure that is called once, up to two integers or floats.
    let is_closure = function.name.starts_with('{');
    let hidden: &[_] = match is_closure && !function.lists_environment(nodes) {
        true => &[(1, 0), (0, 0), (2, 0), (0, 1), (1, 1), (0, 2)],
        false => &[(0, 0)],
    };
    // The result's type may be `#[repr(C)]` where those of the arguments are not, or the reverse.
    for repr_c in [[false, false], [false, true], [true, false], [true, true]] {
        let mut layouts = Layouts {
            nodes,
            repr_c,
            wrappers_are_c: false,
            steps: 0,
        };
        for &hidden in hidden {
            models.extend(layouts.model(function, false, hidden));
        }
        if may_spread {
            models.extend(layouts.model(function, true, (0, 0)));
        }
    }
    if may_be_extern(function, nodes) {
        models.extend(system_v::models(function, nodes));
    }
    models
}

/// Whether a function may have been declared with one of C's conventions.
pub(super) fn may_be_extern<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> bool {
    let parameters = function.parameters.iter().map(|parameter| parameter.of);
    let mut types = parameters.chain(function.result);
    !function.name.starts_with('{') && types.all(|of| may_be_c(of, nodes, 0))
}

/// Whether a type is fit for `extern "C"`.
fn may_be_c<'a>(of: Entry<'a>, nodes: &mut TypeNodes<'a>, nesting: u32) -> bool {
    let node = nodes.get(of);
    match &node.kind {
        _ if nesting > 4 => false,
        Kind::Array(array) => nesting > 0 && may_be_c(array.element, nodes, nesting + 1),
        // An optional pointer.
        Kind::Record(record) if let Some(part) = &record.variants => {
            node.size == Some(8) && part.variants.iter().any(|variant| variant.0.is_none())
        }
        Kind::Record(record) => {
            let mut members = record.members.iter().take(64);
            may_be_repr_c(&node) && members.all(|member| may_be_c(member.of, nodes, nesting + 1))
        }
        _ => true,
    }
}

/// Whether a struct is the user's, and has its fields in the order of their declaration.
fn may_be_repr_c(node: &TypeNode<'_>) -> bool {
    const STANDARD: [&str; 10] = [
        "Range<",
        "RangeFrom<",
        "RangeTo<",
        "Duration",
        "Layout",
        "Wrapping<",
        "Reverse<",
        "Pin<",
        "Cell<",
        "alloc::",
    ];
    node.name
        .starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !STANDARD.iter().any(|name| node.name.starts_with(name))
        && (node.record()).is_some_and(|record| record.members.is_sorted_by_key(|member| member.at))
}

struct Layouts<'n, 'a> {
    nodes: &'n mut TypeNodes<'a>,
    /// Whether a struct of one number is taken to be `#[repr(C)]`, which makes it memory and no scalar.
    wrappers_are_c: bool,
    /// The value of `wrappers_are_c` for the arguments, and for the result.
    repr_c: [bool; 2],
    steps: u32,
}

impl<'a> Layouts<'_, 'a> {
    fn model(
        &mut self,
        function: &Subprogram<'a>,
        spreads: bool,
        (integers, floats): (u32, u32),
    ) -> Option<Model> {
        let mut rest = Allocator::default();
        self.wrappers_are_c = self.repr_c[1];
        let result = match function.result {
            Some(of) => Some(self.place_result(of, &mut rest)?),
            None => None,
        };
        self.wrappers_are_c = self.repr_c[0];
        rest.integers += integers;
        rest.vectors += floats;
        let mut arguments = Vec::new();
        for (index, parameter) in function.parameters.iter().enumerate() {
            let node = self.nodes.get(parameter.of);
            let is_last = index + 1 == function.parameters.len();
            let passing = match node.record() {
                Some(tuple) if spreads && is_last && node.name.starts_with('(') => {
                    self.spread(&tuple.members, &mut rest)
                }
                _ => self.place_argument(parameter.of, &mut rest),
            };
            let Some(passing) = passing else { break };
            arguments.push(passing);
        }
        Some(Model {
            arguments,
            result,
            rest: Some(rest),
        })
    }

    fn place_result(&mut self, of: Entry<'a>, arguments: &mut Allocator) -> Option<Passing> {
        let size = self.nodes.get(of).size?;
        let scalars = self.outermost(of)?.filter(|_| size <= 16);
        let Some(scalars) = scalars.or_else(|| as_integer(size)) else {
            arguments.integer();
            return Some(Passing::in_callers_memory());
        };
        let (mut registers, mut parts) = (Results::default(), Vec::new());
        for scalar in &scalars {
            let (at, size) = (scalar.at as u32, scalar.size as u32);
            if size == 16 && !scalar.is_float {
                parts.extend([0, 8].map(|half| Part::new(half, 8, registers.next(false))));
                continue;
            }
            parts.push(Part {
                is_bit: scalar.is_bit && scalars.len() == 2,
                ..Part::new(at, size, registers.next(scalar.is_float))
            });
        }
        Some(Passing::direct(parts))
    }

    fn place_argument(&mut self, of: Entry<'a>, free: &mut Allocator) -> Option<Passing> {
        let size = self.nodes.get(of).size?;
        let Some(scalars) = self.outermost(of)?.or_else(|| as_integer(size)) else {
            return Some(Passing::behind(free.integer()));
        };
        let mut parts = Vec::new();
        for scalar in scalars {
            let (at, size) = (scalar.at as u32, scalar.size as u32);
            match size {
                _ if scalar.is_float => parts.push(Part::new(at, size, free.float(size))),
                16 if free.has(2, 0) => {
                    parts.extend([at, at + 8].map(|at| Part::new(at, 8, free.integer())));
                }
                16 => parts.push(Part::new(at, 16, free.stack(16, 16))),
                _ => parts.push(Part::new(at, size, free.integer())),
            }
        }
        Some(Passing::direct(parts))
    }

    /// Fields that travel by pointer are left unknown.
    fn spread(&mut self, fields: &[Member<'a>], free: &mut Allocator) -> Option<Passing> {
        let mut parts = Vec::new();
        for field in fields {
            let passing = self.place_argument(field.of, free)?;
            let start = u32::try_from(field.at).ok().filter(|&at| at < 1 << 28)?;
            let own = passing.parts.iter().filter(|_| !passing.is_indirect);
            parts.extend(own.map(|&part| Part {
                at: start + part.at,
                ..part
            }));
        }
        Some(Passing::direct(parts))
    }

    fn outermost(&mut self, of: Entry<'a>) -> Option<Scalars> {
        self.steps = 0;
        self.scalars(of, 0)
    }

    fn scalars(&mut self, of: Entry<'a>, nesting: u32) -> Option<Scalars> {
        self.steps += 1;
        if self.steps > MAX_STEPS || nesting > MAX_NESTING {
            return None;
        }
        let node = self.nodes.get(of);
        let size = node.size?;
        let one = |is_float, is_bit| vec![Scalar::whole(size, is_float, is_bit)];
        let scalars = match &node.kind {
            _ if size == 0 => return Some(Some(Vec::new())),
            _ if size > 32 => None,
            Kind::Opaque | Kind::Function => return None,
            Kind::Array(_) => None,
            &Kind::Base(encoding) => Some(one(
                encoding == gimli::DW_ATE_float,
                encoding == gimli::DW_ATE_boolean,
            )),
            Kind::Enum(declared) => {
                let values = declared.constants.iter().map(|constant| Some(constant.1));
                Some(one(
                    false,
                    size == 1 && !declared.is_signed && are_bits(values),
                ))
            }
            Kind::Record(record) => match &record.variants {
                Some(part) => self.enumeration(part, size, nesting + 1)?,
                None if record.is_union => self.union(&record.members, nesting + 1)?,
                None if self.wrappers_are_c && self.wraps_number(&node) => None,
                None => self.structure(&record.members, nesting + 1)?,
            },
            _ => Some(one(false, false)),
        };
        Some(scalars.filter(|scalars| are_laid_out_naturally(scalars, size, node.align)))
    }

    fn wraps_number(&mut self, node: &TypeNode<'a>) -> bool {
        let members = node.record().map(|record| &record.members[..]);
        matches!(members, Some([only]) if may_be_repr_c(node) && matches!(self.nodes.get(only.of).kind, Kind::Base(_)))
    }

    /// The scalars of each field that has a size, at their offsets in the whole.
    fn fields(&mut self, members: &[Member<'a>], nesting: u32) -> Option<Vec<Scalars>> {
        let mut fields = Vec::new();
        for member in members {
            let mut scalars = self.scalars(member.of, nesting)?;
            for scalar in scalars.iter_mut().flatten() {
                scalar.at += member.at;
            }
            if scalars.as_ref().is_none_or(|scalars| !scalars.is_empty()) {
                fields.push(scalars);
            }
        }
        Some(fields)
    }

    fn structure(&mut self, members: &[Member<'a>], nesting: u32) -> Option<Scalars> {
        Some(match &self.fields(members, nesting)?[..] {
            [] => Some(Vec::new()),
            [only] => only.clone(),
            [Some(first), Some(second)] if first.len() + second.len() == 2 => {
                let mut pair = vec![first[0], second[0]];
                pair.sort_by_key(|scalar| scalar.at);
                Some(pair)
            }
            _ => None,
        })
    }

    fn union(&mut self, members: &[Member<'a>], nesting: u32) -> Option<Scalars> {
        let mut fields = self.fields(members, nesting)?;
        let all = fields.iter_mut().flatten().flatten();
        all.for_each(|scalar| scalar.is_bit = false);
        fields.dedup();
        Some(fields.pop().filter(|_| fields.is_empty()).flatten())
    }

    fn enumeration(&mut self, part: &VariantPart<'a>, size: u64, nesting: u32) -> Option<Scalars> {
        let mut variants = Vec::new();
        for &(tag, of) in &part.variants {
            variants.push((tag, self.nodes.get(of).record()?.members.clone()));
        }
        let mut with_data = Vec::new();
        for (_, members) in &variants {
            let fields = self.fields(members, nesting)?;
            with_data.extend((!fields.is_empty()).then_some((members, fields)));
        }
        let are_all_tagged = variants.iter().all(|variant| variant.0.is_some());
        let Some(tag) = part.tag.filter(|_| are_all_tagged) else {
            // The tag is hidden in a field of the one variant that has any, or there is none.
            let [(members, _)] = with_data[..] else {
                return Some(None);
            };
            let mut scalars = self.structure(members, nesting)?;
            for scalar in scalars.iter_mut().flatten() {
                scalar.is_bit &= part.tag.is_none_or(|tag| tag.at != scalar.at);
            }
            return Some(scalars);
        };

        let tag_node = self.nodes.get(tag.of);
        let is_byte = tag_node.size? == 1 && tag_node.name.starts_with('u');
        let tag = Scalar {
            at: tag.at,
            size: tag_node.size?,
            is_float: false,
            is_bit: is_byte && are_bits(variants.iter().map(|variant| variant.0)),
        };
        if tag.size == size {
            return Some(Some(vec![tag]));
        }
        let only_scalar = |(_, fields): &(_, Vec<Scalars>)| match fields[..] {
            [Some(ref scalars)] if scalars.len() == 1 => Some(Scalar {
                is_bit: false,
                ..scalars[0]
            }),
            _ => None,
        };
        let mut payloads: Vec<_> = with_data.iter().map(only_scalar).collect();
        payloads.dedup();
        Some(match payloads[..] {
            [Some(payload)] => Some(vec![tag, payload]),
            _ => None,
        })
    }
}

fn are_bits(values: impl Iterator<Item = Option<u128>>) -> bool {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values == [Some(0), Some(1)]
}

/// Whether scalars lie just as they would by themselves, neither packed nor spread out.
fn are_laid_out_naturally(scalars: &[Scalar], size: u64, align: Option<u64>) -> bool {
    let (end, natural) = match *scalars {
        [only] if only.at == 0 => (only.size, only.size),
        [first, second] if (first.at, second.at) == (0, first.size.max(second.size)) => {
            (second.at + second.size, second.at)
        }
        _ => return false,
    };
    size == end.next_multiple_of(natural) && align.is_none_or(|align| align == natural)
}

fn as_integer(size: u64) -> Scalars {
    (size <= 8).then(|| vec![Scalar::whole(size, false, false)])
}
