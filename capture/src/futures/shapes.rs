//! Compiles types into routines that mark the futures in a value, and those that these await.
//!
//! A routine reads only what is sure to be valid: the active variant of an enum, and the targets of
//! boxes and of `&mut`. Of a suspended future it reads the awaited value alone, since DWARF does not
//! say which of its other variables are initialised.

use std::collections::HashMap;
use std::rc::Rc;

use fntrace_libmcount::plan::{Code, Op};
use fntrace_symbols::{DebugInfo, Entry, Unit};
use fntrace_values::{Await, FutureType, Mark};

use super::scopes::{AwaitKey, Scopes, name_of, origin, receiver, spell, state_lines};
use super::step;
use crate::dwarf::{Kind, Member, Node, Nodes, VariantPart, bare, truncate};

/// Damaged types can contain themselves.
const MAX_NESTING: u32 = 64;
/// A value that would take more ops is left unread.
const MAX_OPS: usize = 512;

/// What tells one future's type from all others: its path, its size, and where it begins.
type Identity<'a> = (Vec<&'a str>, Option<u64>, Option<(String, u32)>);

/// Futures, by the namespace and the name of the async body that polls them.
type ByBody<'a> = HashMap<(Vec<&'a str>, String), Vec<Entry<'a>>>;

/// Which pointers to follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    /// Boxes, whose targets are dropped with them. Futures are marked, but not looked into.
    Owned,
    /// Also `&mut` and trait objects, through which a value can poll.
    Borrowed,
}

/// The ops for a value at offset 0, and the futures that they mark first. Until [`Shapes::finish`],
/// a `Visit` links to an index into `Shapes::routines`.
#[derive(Default)]
struct Shape {
    ops: Vec<Op>,
    futures: Vec<u32>,
}

impl Shape {
    fn add(&mut self, other: &Shape, at: u64) {
        let Some(at) = u32::try_from(at).ok().filter(|&at| at < 1 << 30) else {
            return;
        };
        let moved = |&op: &Op| match (op.code, op.size) {
            (Code::Skip, _) => op,
            _ => Op {
                at: op.at.saturating_add(at),
                ..op
            },
        };
        self.ops.extend(other.ops.iter().map(moved));
        self.futures.extend(&other.futures);
    }
}

pub(super) struct Shapes<'a, 'o> {
    pub(super) nodes: Nodes<'a>,
    info: Option<&'a DebugInfo>,
    ops: &'o mut Vec<Op>,
    /// The first of `ops` that is ours.
    first_op: usize,
    /// Where each routine starts, once it is written.
    routines: Vec<u32>,
    scopes: HashMap<Unit<'a>, Scopes<'a>>,
    shapes: HashMap<(Entry<'a>, Reach), Rc<Shape>>,
    wakers: HashMap<Unit<'a>, Option<u32>>,
    /// `None` where a key has several lines.
    closure_awaits: HashMap<AwaitKey<'a>, Option<(String, u32)>>,
    nesting: u32,
    /// Each unit has its own copy of a type.
    ids: HashMap<Identity<'a>, u32>,
    /// Of all units. It is made when first needed.
    by_body: Option<ByBody<'a>>,
    /// By id: its type, and its routine.
    futures: Vec<(Entry<'a>, u32)>,
}

impl<'a, 'o> Shapes<'a, 'o> {
    pub(super) fn new(info: Option<&'a DebugInfo>, ops: &'o mut Vec<Op>) -> Self {
        Shapes {
            nodes: Nodes::default(),
            info,
            first_op: ops.len(),
            ops,
            routines: Vec::new(),
            scopes: HashMap::new(),
            shapes: HashMap::new(),
            wakers: HashMap::new(),
            closure_awaits: HashMap::new(),
            nesting: 0,
            ids: HashMap::new(),
            by_body: None,
            futures: Vec::new(),
        }
    }

    /// The op that runs a routine on the target of the pointer at `at`.
    pub(super) fn visit(at: u32, routine: u32) -> Op {
        Op {
            size: 8,
            link: routine,
            ..step(Code::Visit, at)
        }
    }

    /// Gives the index of the first op.
    pub(super) fn write(&mut self, ops: Vec<Op>) -> u32 {
        let first = self.ops.len() as u32;
        self.ops.extend(ops);
        self.ops.push(Op::default());
        first
    }

    fn add_routine(&mut self, ops: Vec<Op>) -> u32 {
        let first = self.write(ops);
        self.routines.push(first);
        self.routines.len() as u32 - 1
    }

    /// The routine for a type that may hold futures, and the ids of those.
    pub(super) fn routine(&mut self, of: Entry<'a>, reach: Reach) -> Option<(u32, Vec<u32>)> {
        let shape = Some(self.shape(of, reach)).filter(|it| !it.ops.is_empty())?;
        Some((self.add_routine(shape.ops.clone()), shape.futures.clone()))
    }

    /// The ids of the futures that a type holds.
    pub(super) fn futures_in(&mut self, of: Entry<'a>, reach: Reach) -> Vec<u32> {
        self.shape(of, reach).futures.clone()
    }

    /// The routine that marks the data of a `Context`'s waker.
    pub(super) fn waker_routine(&mut self, unit: Unit<'a>) -> Option<u32> {
        if let Some(&known) = self.wakers.get(&unit) {
            return known;
        }
        let mut make = || {
            let offset = self.scopes(unit).context?;
            let reference = self.member(Entry { unit, offset }, "waker")?;
            let waker = self.pointee(reference.of)?;
            let raw = self.member(waker, "waker")?;
            let data = raw.at + self.member(raw.of, "data")?.at;
            let routine = self.add_routine(vec![mark(Mark::WAKER, None)]);
            let routine = self.add_routine(vec![Self::visit(data as u32, routine)]);
            Some(self.add_routine(vec![Self::visit(reference.at as u32, routine)]))
        };
        let routine = make();
        *self.wakers.entry(unit).or_insert(routine)
    }

    /// What a pointer, or a wrapper round nothing but one, points to.
    pub(super) fn pointee(&mut self, mut of: Entry<'a>) -> Option<Entry<'a>> {
        for _ in 0..MAX_NESTING {
            let node = Some(self.nodes.get(of)).filter(|it| it.size == Some(8))?;
            if let Kind::Pointer(target) = node.kind {
                return target;
            }
            let mut members = node.record()?.members.iter();
            of = members.find(|it| self.nodes.get(it.of).size == Some(8))?.of;
        }
        None
    }

    /// Whether a struct's first field is of the other type.
    pub(super) fn starts_with(&mut self, outer: Entry<'a>, first: Entry<'a>) -> bool {
        let (outer, path) = (self.nodes.get(outer), self.path(first));
        let mut members = outer.record().into_iter().flat_map(|it| &it.members);
        !path.is_empty() && members.any(|it| it.at == 0 && self.path(it.of) == path)
    }

    /// Gives nothing unless the type is an async fn's or an async block's.
    pub(super) fn future_id(&mut self, of: Entry<'a>) -> Option<u32> {
        let node = self.nodes.get(of);
        state_of(&node)?;
        let start = state_lines(of).remove(&Mark::UNRESUMED.into());
        let key = (self.path(of), node.size, start);
        Some(*self.ids.entry(key).or_insert_with(|| {
            self.futures.push((of, self.routines.len() as u32));
            self.routines.push(0);
            self.futures.len() as u32 - 1
        }))
    }

    /// The offset and the size of a future's state.
    pub(super) fn state(&mut self, future: Entry<'a>) -> Option<(u32, u8)> {
        let (state, _) = state_of(&self.nodes.get(future))?;
        self.tag(state)
    }

    /// The type of the future that an async body polls.
    pub(super) fn future_of(&mut self, body: Entry<'a>) -> Option<Entry<'a>> {
        let listed = receiver(body).and_then(|pin| self.pointee(pin));
        let listed = listed.filter(|&of| self.state(of).is_some());
        listed.or_else(|| self.future_beside(body))
    }

    /// Before rustc 1.93 an async body may not list its future. The type of that is declared beside the body,
    /// in some unit: `{async_fn_env#0}<T>` for `{async_fn#0}<T>`.
    fn future_beside(&mut self, body: Entry<'a>) -> Option<Entry<'a>> {
        let declared = origin(body)?.entry();
        let home = self.scopes(declared.unit).home(declared.offset)?;
        let by_body = self.by_body.take().unwrap_or_else(|| self.index_futures());
        let namesakes = (self.by_body.insert(by_body)).get(&(home, name_of(body).to_owned()))?;

        // Two versions of a crate share their paths, and so do async fns in two blocks of one function.
        let line = body.declared_at()?;
        let with_line = |&of: &Entry<'a>| {
            let (file, number) = state_lines(of).remove(&Mark::UNRESUMED.into())?;
            (*file == *line.file).then_some((of, number))
        };
        let mut namesakes = Vec::from_iter(namesakes.iter().filter_map(with_line));
        if namesakes.iter().any(|&(_, number)| number == line.line) {
            namesakes.retain(|&(_, number)| number == line.line);
        }
        let (first, _) = *namesakes.first()?;
        let id = self.future_id(first)?;
        (namesakes
            .iter()
            .all(|&(of, _)| self.future_id(of) == Some(id)))
        .then_some(first)
    }

    fn index_futures(&mut self) -> ByBody<'a> {
        let mut by_body = ByBody::new();
        for unit in self.info.into_iter().flat_map(DebugInfo::units) {
            let scopes = self.scopes(unit);
            for &offset in &scopes.futures {
                let mut home = scopes.path(offset);
                let body = home.pop().unwrap_or_default().replacen("_env#", "#", 1);
                (by_body.entry((home, body)).or_default()).push(Entry { unit, offset });
            }
        }
        by_body
    }

    /// Writes the routines of the futures that were met, and links all.
    pub(super) fn finish(mut self) -> Vec<(FutureType, Vec<u32>)> {
        let mut types = Vec::new();
        while let Some(&(of, routine)) = self.futures.get(types.len()) {
            let (described, shape) = self.future(of, types.len() as u32);
            self.routines[routine as usize] = self.write(shape.ops);
            types.push((described, shape.futures));
        }
        for (index, op) in self.ops.iter_mut().enumerate().skip(self.first_op) {
            if op.code == Code::Visit {
                op.link = (index as u32).wrapping_sub(self.routines[op.link as usize]);
            }
        }
        types
    }

    fn scopes(&mut self, unit: Unit<'a>) -> &Scopes<'a> {
        self.scopes.entry(unit).or_insert_with(|| {
            let scopes = Scopes::new(unit);
            for (key, line) in scopes.closure_awaits() {
                let known = self.closure_awaits.entry(key).or_insert(Some(line.clone()));
                known.take_if(|known| *known != line);
            }
            scopes
        })
    }

    fn path(&mut self, of: Entry<'a>) -> Vec<&'a str> {
        self.scopes(of.unit).path(of.offset)
    }

    fn member(&mut self, of: Entry<'a>, name: &str) -> Option<Member<'a>> {
        let node = self.nodes.get(of);
        let mut members = node.record()?.members.iter();
        members.find(|it| it.name == name).copied()
    }

    fn future(&mut self, of: Entry<'a>, id: u32) -> (FutureType, Shape) {
        let (node, mut lines) = (self.nodes.get(of), state_lines(of));
        let mut described = FutureType {
            name: self.future_name(of, &node),
            source: lines.remove(&Mark::UNRESUMED.into()),
            ..FutureType::default()
        };
        let mut shape = Shape::default();
        let Some((state, part)) = state_of(&node) else {
            return (described, shape);
        };
        let tag = self.tag(state);
        shape.ops.push(mark(id, tag));
        for &(value, variant) in &part.variants {
            let Some(value) = value.filter(|&it| it > Mark::PANICKED.into()) else {
                continue;
            };
            let awaitee = self.member(variant, "__awaitee");
            let (awaited, is_direct) = match awaitee {
                Some(awaitee) => self.awaited(awaitee.of),
                None => (Await::UNKNOWN.into(), true),
            };
            let is_here = |it: &(String, u32)| described.source.iter().any(|own| own.0 == it.0);
            let mut source = lines.remove(&value);
            if let Some(awaitee) = awaitee.filter(|_| !source.as_ref().is_some_and(is_here)) {
                let mut key = (self.path(of), self.nodes.get(awaitee.of).name);
                key.0.pop();
                let outer = self.closure_awaits.get(&key).cloned().flatten();
                source = outer.filter(is_here).or(source);
            }
            described.awaits.push(Await {
                state: value as u32,
                source,
                awaited,
                is_direct,
            });
            if let Some((awaitee, tag)) = awaitee.zip(tag) {
                let inner = self.shape(awaitee.of, Reach::Borrowed);
                if !inner.ops.is_empty() {
                    shape.ops.push(unless(tag, value, inner.ops.len()));
                    shape.add(&inner, awaitee.at);
                }
            }
        }
        (described, shape)
    }

    /// DWARF numbers `impl` blocks. A method's `self` says what type its block is for.
    fn future_name(&mut self, of: Entry<'a>, node: &Node<'a>) -> String {
        let path = self.path(of);
        let unresumed = state_of(node).and_then(|it| it.1.variants.first());
        let receiver = unresumed.and_then(|it| self.member(it.1, "self"));
        let owner = receiver.map(|it| self.awaited(it.of).0);
        match (
            &path[..],
            owner.filter(|it| it.contains("::") && !it.starts_with("alloc::")),
        ) {
            ([.., block, method, _], Some(owner)) if block.starts_with("{impl#") => {
                format!("{owner}::{method}")
            }
            _ => spell(&path),
        }
    }

    /// The fields of an [`Await`] that say what is awaited.
    fn awaited(&mut self, mut of: Entry<'a>) -> (String, bool) {
        for _ in 0..MAX_NESTING {
            let node = self.nodes.get(of);
            match &node.kind {
                _ if is_erased(&node) => return (Await::ERASED.into(), true),
                &Kind::Pointer(Some(target)) => of = target,
                Kind::Record(pin) if bare(node.name) == "Pin" && pin.members.len() == 1 => {
                    of = pin.members[0].of;
                }
                _ => return (spell(&self.path(of)), state_of(&node).is_some()),
            }
        }
        (Await::UNKNOWN.into(), true)
    }

    fn tag(&mut self, tag: Member<'a>) -> Option<(u32, u8)> {
        let size = self.nodes.get(tag.of).size.filter(|&it| it <= 8)?;
        Some((tag.at.try_into().ok()?, size as u8))
    }

    fn shape(&mut self, of: Entry<'a>, reach: Reach) -> Rc<Shape> {
        if let Some(known) = self.shapes.get(&(of, reach)) {
            return Rc::clone(known);
        }
        // A type that leads back to itself, as a list does, is read to its first link.
        self.shapes.insert((of, reach), Rc::default());
        self.nesting += 1;
        let shape = (self.nesting < MAX_NESTING).then(|| self.read(of, reach));
        self.nesting -= 1;
        let shape = shape.flatten().filter(|it| it.ops.len() <= MAX_OPS);
        let shape = Rc::new(shape.unwrap_or_default());
        self.shapes.insert((of, reach), Rc::clone(&shape));
        shape
    }

    fn read(&mut self, of: Entry<'a>, reach: Reach) -> Option<Shape> {
        let node = self.nodes.get(of);
        let is_followed = node.name.starts_with("alloc::boxed::Box<")
            || reach == Reach::Borrowed && node.name.starts_with("&mut ");
        let within = |routine| Op {
            size: 0,
            ..Self::visit(0, routine)
        };
        let (op, futures) = match &node.kind {
            _ if is_erased(&node) && reach == Reach::Borrowed => {
                let at = self.member(of, "pointer")?.at as u32;
                let routine = self.add_routine(vec![mark(Mark::ERASED, None)]);
                (Self::visit(at, routine), vec![Mark::ERASED])
            }
            &Kind::Pointer(Some(target)) if is_followed => {
                let (routine, futures) = self.routine(target, reach)?;
                (Self::visit(0, routine), futures)
            }
            Kind::Record(_) if let Some((state, _)) = state_of(&node) => {
                let id = self.future_id(of)?;
                let routine = match reach {
                    Reach::Borrowed => self.futures[id as usize].1,
                    Reach::Owned => {
                        let tag = self.tag(state);
                        self.add_routine(vec![mark(id, tag)])
                    }
                };
                (within(routine), vec![id])
            }
            // These may hold what has been moved out or dropped.
            Kind::Record(record) if !record.is_union && bare(node.name) != "ManuallyDrop" => {
                let mut shape = Shape::default();
                for member in &record.members {
                    shape.add(&self.shape(member.of, reach), member.at);
                }
                if let Some(part) = &record.variants {
                    shape.add(&self.variants(part, reach)?, 0);
                }
                return Some(shape);
            }
            _ => return None,
        };
        let ops = vec![op];
        Some(Shape { ops, futures })
    }

    fn variants(&mut self, part: &VariantPart<'a>, reach: Reach) -> Option<Shape> {
        let mut shape = Shape::default();
        for &(value, variant) in &part.variants {
            let inner = self.shape(variant, reach);
            if inner.ops.is_empty() {
                continue;
            }
            match (part.tag, value) {
                (None, _) => {}
                (Some(tag), Some(value)) => {
                    (shape.ops).push(unless(self.tag(tag)?, value, inner.ops.len()));
                }
                // The tag is a niche in this variant, which is active if no other is.
                (Some(tag), None) => {
                    let others = Vec::from_iter(part.variants.iter().filter_map(|it| it.0));
                    for (index, &other) in others.iter().enumerate() {
                        let rest = 2 * (others.len() - index - 1) + inner.ops.len();
                        let skip = Op {
                            link: rest as u32,
                            ..step(Code::Skip, 0)
                        };
                        shape.ops.extend([unless(self.tag(tag)?, other, 1), skip]);
                    }
                }
            }
            shape.add(&inner, 0);
        }
        Some(shape)
    }
}

/// The field with the state of an async fn's or an async block's future, and its variants.
fn state_of<'n, 'a>(node: &'n Node<'a>) -> Option<(Member<'a>, &'n VariantPart<'a>)> {
    let part = node.record()?.variants.as_ref()?;
    let state = part.tag.filter(|it| it.name == "__state")?;
    node.name.starts_with("{async_").then_some((state, part))
}

/// Whether a type is a box of, or `&mut` to, a trait object that can be polled.
fn is_erased(node: &Node<'_>) -> bool {
    let mut targets = ["alloc::boxed::Box<", "&mut "].into_iter();
    let target = targets.find_map(|it| node.name.strip_prefix(it));
    let traits = target.and_then(|it| it.trim_start_matches('(').strip_prefix("dyn "));
    traits.is_some_and(|it| it.contains("Future") || it.contains("Stream"))
}

fn mark(id: u32, state: Option<(u32, u8)>) -> Op {
    let (at, size) = state.unwrap_or_default();
    Op {
        size,
        other: id,
        ..step(Code::Mark, at)
    }
}

fn unless((at, size): (u32, u8), value: u128, skipped: usize) -> Op {
    let value = truncate(value, size.into());
    Op {
        size,
        other: value as u32,
        skip: (value >> 32) as u32,
        link: skipped as u32,
        ..step(Code::Unless, at)
    }
}
