//! Compiles values into the plans that the runtime follows.
//!
//! A plan must copy what rendering will look at, so the two count depth in the same way. Where a
//! plan copies less, the rest shows as cut.

use std::collections::HashMap;

use fntrace_libmcount::plan::{Code, Op, spot};
use fntrace_values::{
    Block, Capture, Language, Limits, Piece, Place, Signature, Span, Tag, Type, TypeId, Value,
    Variant,
};

use crate::arch::registers::{needs_spill, result_layout};
use crate::ops::{self, op};
use crate::passing::Part;
use crate::plans::{FunctionPlan, Plan, Plans};
use crate::types::TypeArena;
use crate::wanted::Chosen;

/// Each pointer that is followed takes some of the program's stack.
const MAX_POINTERS: u8 = 8;
/// A routine visits at most this many parts of its object, and has at most this many ops.
const MAX_STEPS: u32 = 4096;
const MAX_OPS: usize = 512;
const MAX_WRAPPERS: u32 = 64;

/// How many more levels of brackets and of pointers may be followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Depth {
    brackets: u8,
    pointers: u8,
}

/// What to do with an object that has been copied.
#[derive(Clone, Copy)]
struct Routine {
    /// How many of its bytes are shown.
    extent: u64,
    first_op: Option<u32>,
    has_names: bool,
}

/// The ops for one object, while they are being written. A `link` to a routine is its index plus 1.
#[derive(Default)]
struct Draft<'p> {
    /// The parts of a value in registers or on the stack. An object that was copied has none.
    parts: Option<&'p [Part]>,
    ops: Vec<Op>,
    extent: u64,
    steps: u32,
    wrappers: u32,
    has_names: bool,
}

impl Draft<'_> {
    /// Notes that some bytes are shown, and gives where an op finds them.
    fn need(&mut self, at: u64, size: u64) -> Option<u32> {
        let last = at.checked_add(size.checked_sub(1)?)?;
        self.extent = self.extent.max(last.saturating_add(1));
        let Some(parts) = self.parts else {
            return (last < 1 << 16).then_some(at as u32);
        };
        (parts.iter()).find_map(|part| part.spot_of(last).and(part.spot_of(at)))
    }

    fn push(&mut self, op: Op) {
        if self.ops.len() < MAX_OPS {
            self.ops.push(op);
        }
    }
}

/// What compiling one kind of event gives.
#[derive(Default)]
pub(crate) struct Compiled {
    capture: Capture,
    plan: Option<Plan>,
    /// The spots of the words that the plan copies.
    pub(crate) words: Vec<u32>,
    has_names: bool,
}

#[derive(Default)]
pub(crate) struct PlanCompiler<'a> {
    pub(crate) arena: TypeArena<'a>,
    ops: Vec<Op>,
    limits: Limits,
    routines: HashMap<(TypeId, Depth), Routine>,
}

impl PlanCompiler<'_> {
    pub(crate) fn new(limits: Limits) -> Self {
        PlanCompiler {
            limits,
            ..Self::default()
        }
    }

    pub(crate) fn function_plan(
        &self,
        language: Language,
        entry: Compiled,
        exit: Compiled,
    ) -> FunctionPlan {
        FunctionPlan {
            signature: Signature {
                language,
                limits: self.limits,
                entry: entry.capture,
                exit: exit.capture,
            },
            entry: entry.plan,
            exit: exit.plan,
            result_layout: result_layout(&exit.words),
            has_names: entry.has_names || exit.has_names,
        }
    }

    /// Gives `plans` the ops and the types that its functions refer to.
    pub(crate) fn finish(self, mut plans: Plans) -> Plans {
        (plans.ops, plans.types) = (self.ops, self.arena.into_types());
        plans
    }

    /// The most bytes in one event.
    fn budget(&self) -> u32 {
        let longest = u32::from(self.limits.string).max(32 * u32::from(self.limits.elements));
        (4 * longest).clamp(4 << 10, 64 << 10).next_multiple_of(16)
    }

    /// Compiles an entry or a return. `short` are the registers of a short plan. With `keeps_first`,
    /// the first argument points to the result and is kept for the return.
    pub(crate) fn event(
        &mut self,
        values: Vec<Chosen>,
        short: &[u32],
        keeps_first: bool,
    ) -> Compiled {
        let depth = Depth {
            brackets: self.limits.depth,
            pointers: MAX_POINTERS,
        };
        let (mut compiled, mut follow, mut extents) = (Compiled::default(), Vec::new(), Vec::new());
        for Chosen { value, .. } in &values {
            let mut draft = Draft {
                parts: Some(&value.parts),
                ..Draft::default()
            };
            self.walk(value.of, 0, depth, &mut draft);
            let extent = draft.extent.min(u64::from(self.budget() / 4)) as u32;
            for part in value.parts.iter().filter(|part| part.at < extent) {
                let end = part.spot + part.size.min(extent - part.at);
                compiled.words.extend((part.spot & !7..end).step_by(8));
            }
            extents.push(extent);
            compiled.has_names |= draft.has_names;
            follow.append(&mut draft.ops);
        }

        let words = &mut compiled.words;
        let position = |word: &u32| short.iter().position(|register| register == word);
        if let Some(last) = words.iter().filter_map(position).max() {
            words.extend(&short[..last]);
        }
        words.sort_unstable_by_key(|word| (position(word).unwrap_or(usize::MAX), *word));
        words.dedup();
        words.truncate(self.budget() as usize / 16);
        let is_short =
            follow.is_empty() && !keeps_first && words.iter().all(|word| short.contains(word));
        if keeps_first || !words.is_empty() {
            compiled.plan = Some(Plan {
                first_op: self.write_plan(words, keeps_first, follow),
                short_words: if is_short { words.len() as u32 } else { 0 },
            });
        }
        compiled.capture.size = 8 * words.len() as u32;
        let described = |(chosen, extent)| value_in_event(chosen, extent, words);
        compiled.capture.values = values.into_iter().zip(extents).map(described).collect();
        compiled
    }

    fn write_plan(&mut self, words: &[u32], keeps_first: bool, mut follow: Vec<Op>) -> u32 {
        let mut draft = Draft::default();
        draft.push(ops::begin(self.budget(), words.iter().any(needs_spill)));
        if keeps_first {
            draft.push(op(Code::Keep, spot::ARGUMENTS[0]));
        }
        for run in words.chunk_by(|word, next| word + 8 == *next) {
            draft.push(ops::words(run[0], run.len() as u16));
        }
        draft.ops.append(&mut follow);
        self.write(draft.ops)
    }

    /// Appends a plan or a routine, and gives the index of its first op.
    fn write(&mut self, ops: Vec<Op>) -> u32 {
        let first = self.ops.len() as u32;
        for mut op in ops {
            if matches!(op.code, Code::Object | Code::Elements) && op.link != 0 {
                op.link = self.ops.len() as u32 - (op.link - 1);
            }
            self.ops.push(op);
        }
        self.ops.push(Op::default());
        first
    }

    fn routine(&mut self, id: TypeId, depth: Depth) -> Routine {
        if let Some(&known) = self.routines.get(&(id, depth)) {
            return known;
        }
        let mut draft = Draft::default();
        self.walk(id, 0, depth, &mut draft);
        let routine = Routine {
            extent: draft.extent,
            has_names: draft.has_names,
            first_op: (!draft.ops.is_empty()).then(|| self.write(draft.ops)),
        };
        self.routines.insert((id, depth), routine);
        routine
    }

    /// Adds the ops for a value at `at`. Gives nothing if some of it is left uncopied, which is no error.
    fn walk(&mut self, id: TypeId, at: u64, depth: Depth, draft: &mut Draft) -> Option<()> {
        draft.steps += 1;
        if draft.steps > MAX_STEPS || draft.wrappers > MAX_WRAPPERS {
            return None;
        }
        draft.wrappers += 1;
        let of = self.arena.get(id).clone();
        let done = self.walk_type(of, at, depth, draft);
        draft.wrappers -= 1;
        done
    }

    fn walk_type(&mut self, of: Type, at: u64, depth: Depth, draft: &mut Draft) -> Option<()> {
        let brackets = depth.brackets.checked_sub(1);
        let inside = brackets.map(|brackets| Depth { brackets, ..depth });
        let string = self.limits.string.min(Block::MAX_LENGTH as u16 - 1);

        match of {
            Type::Unknown | Type::Omitted => {}
            Type::Integer(size, _)
            | Type::Float(size)
            | Type::Char(size)
            | Type::Enum { size, .. } => {
                draft.need(at, size.into())?;
            }
            Type::BigEndian(number, _) | Type::LowBits(number, _) => {
                self.walk(number, at, depth, draft)?
            }
            Type::Bool => drop(draft.need(at, 1)),
            Type::Address => drop(draft.need(at, 8)),
            Type::CharArray(count) | Type::Chars(count) => {
                draft.need(at, count.min(u64::from(string) + 1));
            }
            Type::Code => {
                let at = draft.need(at, 8)?;
                draft.has_names = true;
                draft.push(op(Code::Name, at));
            }
            // One byte more tells whether the string ends at the limit.
            Type::CString => {
                let copy = op(Code::CString, draft.need(at, 8)?);
                let count = string + 1;
                draft.push(Op { count, ..copy });
            }
            Type::Text(span) => {
                let copy = elements(span, at, string, draft)?;
                draft.push(Op { stride: 1, ..copy });
            }
            Type::Reference(target, skip) => {
                let at = draft.need(at, 8)?;
                let (routine, link) = self.follow(target, depth, draft)?;
                let stride = routine.extent.min(u64::from(self.budget() / 4)) as u32;
                let skip = skip.try_into().ok().filter(|_| stride != 0)?;
                draft.push(Op {
                    skip,
                    stride,
                    link,
                    ..op(Code::Object, at)
                });
            }
            Type::Slice {
                element,
                stride,
                span,
            } => {
                let copy = elements(span, at, self.limits.elements, draft)?;
                let (_, link) = self.follow(element, inside?, draft)?;
                let stride = stride.try_into().ok().filter(|&stride| stride != 0)?;
                draft.push(Op {
                    stride,
                    link,
                    ..copy
                });
            }
            Type::Inner(inner, offset) => {
                self.walk(inner, at.checked_add(offset)?, depth, draft)?
            }
            Type::Array {
                element,
                stride,
                count,
            } => {
                for index in 0..count.min(self.limits.elements.into()) {
                    let at = at.checked_add(index.checked_mul(stride)?)?;
                    // Rendering takes an element whose first byte is missing to be cut.
                    draft.need(at, stride.min(1));
                    self.walk(element, at, inside?, draft);
                }
            }
            Type::Struct { fields, .. } => {
                for field in fields {
                    let at = at.checked_add(field.at)?;
                    if let Some((first, count)) = field.bits {
                        // Rendering needs these types, and the arena reads only those asked for.
                        if let &Type::BigEndian(number, _) = self.arena.get(field.of) {
                            self.arena.get(number);
                        }
                        draft.need(at, (u64::from(first) + u64::from(count)).div_ceil(8));
                    } else {
                        self.walk(field.of, at, inside?, draft);
                    }
                }
            }
            Type::Variants { tag, variants } => self.variants(tag, variants, at, depth, draft)?,
        }
        Some(())
    }

    /// The routine for what a pointer points to, and the link to it.
    fn follow(&mut self, id: TypeId, depth: Depth, draft: &mut Draft) -> Option<(Routine, u32)> {
        let pointers = depth.pointers.checked_sub(1)?;
        let routine = self.routine(id, Depth { pointers, ..depth });
        draft.has_names |= routine.has_names;
        Some((routine, routine.first_op.map_or(0, |first| first + 1)))
    }

    /// Each variant gets a test, its own ops and a skip to the end. The one without a tag is last.
    fn variants(
        &mut self,
        tag: Option<Tag>,
        mut variants: Vec<Variant>,
        at: u64,
        depth: Depth,
        draft: &mut Draft,
    ) -> Option<()> {
        let tag = match tag {
            Some(Tag { at: offset, size }) => {
                let at = at.checked_add(offset)?;
                draft.need(at, size.into());
                Some((draft.need(at, size.min(8).into()), size.min(8)))
            }
            None => None,
        };
        variants.sort_by_key(|variant| variant.tag.is_none());
        let outer = std::mem::take(&mut draft.ops);
        let mut bodies = Vec::new();
        for variant in variants {
            self.walk(variant.of, at, depth, draft);
            bodies.push((variant.tag, std::mem::take(&mut draft.ops)));
        }
        draft.ops = outer;
        let has_default = matches!(&bodies[..], [.., (None, ops)] if !ops.is_empty());
        bodies.retain(|(_, ops)| has_default || !ops.is_empty());

        let mut choice = Vec::new();
        for (value, mut ops) in bodies.into_iter().rev() {
            if let (Some(value), Some((at, size))) = (value, tag) {
                ops.push(ops::skip(choice.len()));
                ops.insert(0, ops::unless((at?, size), value, ops.len()));
            }
            ops.append(&mut choice);
            choice = ops;
            if draft.ops.len() + choice.len() > MAX_OPS {
                return None;
            }
        }
        draft.ops.append(&mut choice);
        Some(())
    }
}

/// The op that copies up to `count` elements of the span at `at`. It still lacks their stride.
fn elements(span: Span, at: u64, count: u16, draft: &mut Draft) -> Option<Op> {
    let pointer = draft.need(at.checked_add(span.pointer)?, 8);
    let length = draft.need(at.checked_add(span.length)?, 8);
    Some(Op {
        count,
        other: length?,
        skip: span.skip.try_into().ok()?,
        ..op(Code::Elements, pointer?)
    })
}

/// Says where in an event with these `words` the first `extent` bytes of a value are.
fn value_in_event(chosen: Chosen, extent: u32, words: &[u32]) -> Value {
    let piece = |part: &Part| {
        let index = words.iter().position(|&word| word == part.spot & !7)?;
        let from = 8 * index as u32 + part.spot % 8;
        let size = part.size.min(extent.checked_sub(part.at)?);
        Some(Piece {
            at: part.at,
            size,
            from,
            is_bit: part.is_bit,
        })
    };
    let pieces = Place::Pieces(chosen.value.parts.iter().filter_map(piece).collect());
    Value {
        name: chosen.value.name,
        of: chosen.value.of,
        place: chosen.value.constant.map_or(pieces, Place::Constant),
        number: chosen.number,
        hidden: chosen.hidden,
    }
}
