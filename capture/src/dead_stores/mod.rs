//! Hides the bytes that an optimiser may have left unwritten.
//!
//! A compiler that sees a callee's code drops the caller's stores to memory that the callee never
//! reads, unless something else does. DWARF says nothing of that. So a field is shown only if the
//! function reads it, or the code of each caller shows that no store to it can have been dropped.

mod accesses;
mod bytes;
mod call_graph;
mod callers;

use std::ops::Range;
use std::rc::Rc;

use fntrace_libmcount::plan::spot;
use fntrace_symbols::LocatedElf;
use fntrace_values::{Limits, Span, Type, TypeId};

pub(crate) use call_graph::CallIndex;

use crate::dataflow::event::Event;
use crate::dataflow::pointer::{Pointer, Root};
use crate::passing::Part;
use crate::placed::{PlacedValue, PlacedValues};
use crate::types::TypeArena;
use accesses::AccessCache;
use bytes::Bytes;
use call_graph::{CallGraph, Function};
use callers::Callers;

/// No more parts of one value than this are ever copied.
const MAX_STEPS: u32 = 4096;
/// Damaged types can contain themselves.
const MAX_NESTING: u32 = 64;

/// Where a value, or a part of one, lies.
#[derive(Clone)]
enum Place<'p> {
    /// At this offset in an argument.
    Argument(&'p [Part], u64),
    /// In the first result register, which holds this pointer.
    Result(Pointer),
    /// In memory. The size is yet to be filled in.
    Memory(Bytes),
}

impl Place<'_> {
    fn plus(&self, bytes: u64) -> Option<Self> {
        Some(match self {
            Place::Argument(parts, at) => Place::Argument(parts, at.checked_add(bytes)?),
            Place::Result(_) => (bytes == 0).then(|| self.clone())?,
            Place::Memory(own) => Place::Memory(Bytes {
                at: own.at.plus(bytes.try_into().ok()?),
                ..own.clone()
            }),
        })
    }

    /// Where the pointer that lies here points.
    fn pointer(&self) -> Option<Pointer> {
        match self {
            Place::Argument(parts, at) => {
                let spot = parts.iter().find_map(|part| part.spot_of(*at))?;
                Some(Pointer::to(Root::Argument(spot)))
            }
            Place::Result(pointer) => Some(*pointer),
            Place::Memory(bytes) => bytes.at.load(),
        }
    }
}

/// The analysis of one module, for one thread.
pub(crate) struct DeadStores<'a> {
    callers: Callers<'a>,
    limits: Limits,
}

impl<'a> DeadStores<'a> {
    pub(crate) fn new(elf: &'a LocatedElf, index: &'a CallIndex, limits: Limits) -> Self {
        DeadStores {
            callers: Callers::new(AccessCache::new(CallGraph::new(elf, index))),
            limits,
        }
    }

    /// Changes the types of the values of the optimised function at this address, so that each field
    /// that may not have been stored is unknown.
    pub(crate) fn hide_dropped(
        &mut self,
        address: u64,
        placed: &mut PlacedValues,
        arena: &mut TypeArena<'a>,
    ) {
        let is_in_memory = |value: &PlacedValue| {
            let is_on_stack = value.parts.iter().any(|part| part.spot >= spot::STACK);
            let of = arena.get(value.of);
            !value.parts.is_empty() && (is_on_stack || number_size(of).is_none())
        };
        let call_graph = &mut self.callers.accesses.call_graph;
        let mut values = placed.arguments.iter().chain(&placed.result);
        if !values.any(is_in_memory) || call_graph.sites(address).next().is_none() {
            return;
        }
        let function = call_graph.at(address);
        let Some(function) = function.filter(|found| found.address == address) else {
            return;
        };
        let mut walk = Walk {
            stores: self,
            function: function.clone(),
            arena,
            steps: 0,
            nesting: 0,
            is_at_return: false,
        };
        for value in &mut placed.arguments {
            if !function.is_by_gcc {
                value.parts.retain(|part| is_used_on_stack(&function, part));
            }
            value.of = walk.value(value.of, &Place::Argument(&value.parts, 0));
        }
        let is_in_register = |result: &&mut PlacedValue| {
            let first = result.parts.first();
            first.is_some_and(|part| (part.at, part.spot) == (0, spot::RESULTS[0]))
        };
        if let Some(result) = placed.result.as_mut().filter(is_in_register) {
            walk.is_at_return = true;
            for (_, event) in &function.events {
                if let &Event::Return(pointer) = event {
                    result.of = walk.value(result.of, &Place::Result(pointer));
                }
            }
        }
    }
}

/// LLVM's callers leave a struct on the stack unfilled if the callee never looks there.
fn is_used_on_stack(function: &Function<'_>, part: &Part) -> bool {
    let Some(offset) = part.spot.checked_sub(spot::STACK) else {
        return true;
    };
    let own = Pointer::in_frame(offset.into()).bytes(part.size.into());
    part.size <= 16
        || function.events.iter().any(|(_, event)| match *event {
            Event::Read(at, _) | Event::Address(at) => at.is_in_frame() && own.contains(&at.offset),
            _ => false,
        })
}

/// The size of a type that is shown from its own bytes alone.
fn number_size(of: &Type) -> Option<u64> {
    Some(match *of {
        Type::Integer(size, _)
        | Type::Float(size)
        | Type::Char(size)
        | Type::Enum { size, .. }
        | Type::BigEndian(_, size) => size.into(),
        Type::LowBits(_, bits) => bits.div_ceil(8).into(),
        Type::Bool => 1,
        Type::Address | Type::Code => 8,
        _ => return None,
    })
}

/// Goes through the values of one function.
struct Walk<'w, 'a> {
    stores: &'w mut DeadStores<'a>,
    function: Rc<Function<'a>>,
    arena: &'w mut TypeArena<'a>,
    steps: u32,
    nesting: u32,
    is_at_return: bool,
}

impl Walk<'_, '_> {
    fn value(&mut self, id: TypeId, place: &Place) -> TypeId {
        self.steps = 0;
        self.visit(id, Some(place.clone()), self.stores.limits.depth)
    }

    fn is_stored(&mut self, place: &Place, size: u64) -> bool {
        let Place::Memory(bytes) = place else {
            return true;
        };
        let mut bytes = bytes.clone();
        bytes.size = size;
        let is_own = |(_, event): &(u64, Event)| match *event {
            Event::Write(to, size) => {
                to.object == bytes.at.object && to.bytes(size).contains(&bytes.at.offset)
            }
            _ => false,
        };
        self.is_at_return && self.function.events.iter().any(is_own)
            || self.stores.callers.are_stored(&self.function, &bytes)
    }

    /// The place that a pointer leads to, unless nothing can be wrong there or further on.
    fn behind(
        &mut self,
        pointer: Option<Place>,
        skip: u64,
        stride: Option<u64>,
    ) -> Option<Place<'static>> {
        let start = pointer?.pointer()?;
        let Root::Argument(_) = start.object.root else {
            return None;
        };
        let at = start.plus(skip.try_into().ok()?);
        let accesses = self.stores.callers.accesses.of(&self.function, at.object);
        (!accesses.covers_all_behind()).then_some(Place::Memory(Bytes {
            at,
            size: 0,
            start: start.offset,
            sequence: stride.map(|_| i64::MIN..i64::MAX),
            is_open_ended: stride == Some(1),
        }))
    }

    fn is_span_stored(&mut self, place: &Place, span: Span) -> bool {
        let words = [span.pointer, span.length].map(|at| place.plus(at));
        words.iter().flatten().all(|word| self.is_stored(word, 8))
    }

    fn is_text_stored(&mut self, pointer: Option<Place>, skip: u64) -> bool {
        (self.behind(pointer, skip, Some(1))).is_none_or(|text| self.is_stored(&text, 1))
    }

    /// The type that shows only what was stored. `brackets` is how many more levels are shown.
    fn visit(&mut self, id: TypeId, place: Option<Place>, brackets: u8) -> TypeId {
        self.steps += 1;
        let Some(place) = place.filter(|_| self.steps < MAX_STEPS && self.nesting < MAX_NESTING)
        else {
            return id;
        };
        let original = self.arena.get(id).clone();
        let mut of = original.clone();
        self.nesting += 1;
        if !self.visit_parts(&mut of, place, brackets) {
            of = Type::Unknown;
        }
        self.nesting -= 1;
        if of == original {
            return id;
        }
        self.arena.add(of)
    }

    /// Gives whether anything of the value can be shown.
    fn visit_parts(&mut self, of: &mut Type, place: Place, brackets: u8) -> bool {
        let inside = brackets.saturating_sub(1);
        match of {
            Type::Struct { .. } | Type::Array { .. } | Type::Slice { .. } if brackets == 0 => {}
            Type::CString => {
                return self.is_stored(&place, 8) && self.is_text_stored(Some(place), 0);
            }
            Type::Text(span) => {
                return self.is_span_stored(&place, *span)
                    && self.is_text_stored(place.plus(span.pointer), span.skip);
            }
            Type::CharArray(count) | Type::Chars(count) => {
                let text = as_sequence(place, 1, *count);
                return *count == 0 || self.is_stored(&text, 1);
            }
            Type::Reference(target, skip) => {
                if !self.is_stored(&place, 8) {
                    return false;
                }
                let place = self.behind(Some(place), *skip, None);
                *target = self.visit(*target, place, brackets);
            }
            Type::Inner(inner, offset) => {
                *inner = self.visit(*inner, place.plus(*offset), brackets)
            }
            Type::Slice {
                element,
                stride,
                span,
            } => {
                if !self.is_span_stored(&place, *span) {
                    return false;
                }
                let first = self.behind(place.plus(span.pointer), span.skip, Some(*stride));
                *element = self.visit(*element, first.map(open_ended), inside);
            }
            Type::Array {
                element,
                stride,
                count,
            } => {
                let place = as_sequence(place, *stride, *count);
                // The elements share one type, so what is hidden of one is hidden of all.
                for index in 0..(*count).min(self.stores.limits.elements.into()) {
                    *element =
                        self.visit(*element, place.plus(index.saturating_mul(*stride)), inside);
                }
            }
            Type::Struct { fields, .. } => {
                for field in fields {
                    let place = place.plus(field.at);
                    field.of = match (field.bits, place) {
                        (Some(_), Some(place)) if self.is_stored(&place, 1) => field.of,
                        (Some(_), Some(_)) => self.arena.add(Type::Unknown),
                        (_, place) => self.visit(field.of, place, inside),
                    };
                }
            }
            Type::Variants { tag, variants } => {
                if let Some(tag) = tag
                    && let Some(at) = place.plus(tag.at)
                    && !self.is_stored(&at, tag.size.into())
                {
                    return false;
                }
                for variant in variants {
                    variant.of = self.visit(variant.of, Some(place.clone()), brackets);
                }
            }
            _ => return number_size(of).is_none_or(|size| self.is_stored(&place, size)),
        }
        true
    }
}

/// Marks a place as the elements of an array. A loop over them may be written to start one before the first.
fn as_sequence(mut place: Place<'_>, stride: u64, count: u64) -> Place<'_> {
    if let Place::Memory(bytes) = &mut place {
        let Range { start, end } = bytes.at.bytes(stride.saturating_mul(count));
        (bytes.sequence).get_or_insert(start.saturating_sub_unsigned(stride)..end);
    }
    place
}

/// Marks a place as the first of an unknown number of elements, which stands for all.
fn open_ended(mut place: Place<'_>) -> Place<'_> {
    if let Place::Memory(bytes) = &mut place {
        bytes.is_open_ended = true;
    }
    place
}
