//! Compiles types into routines that mark the futures in a value, and the futures that they await.
//!
//! A routine reads only what is sure to be valid: the active variant of an enum, and the targets of
//! boxes and of `&mut`. Of a suspended future it reads the awaited value alone, since DWARF does not
//! say which of its other variables are initialised.

use std::collections::HashMap;
use std::rc::Rc;

use fntrace_libmcount::plan::{Code, Op};
use fntrace_symbols::{DebugInfo, Entry, Unit};
use fntrace_values::{Await, FutureType, Mark};

use super::scopes::{AwaitKey, Scopes, origin, receiver, spell, state_lines};
use crate::dwarf::{Kind, Member, TypeNode, TypeNodes, VariantPart, bare, truncate};
use crate::ops::{self, op};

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

/// The ops for a value at offset 0, and the futures that they mark first. Until [`Routines::finish`],
/// a `Visit` links to an index into `Routines::starts`.
#[derive(Default)]
struct Marks {
    ops: Vec<Op>,
    futures: Vec<u32>,
}

impl Marks {
    fn add(&mut self, other: &Marks, at: u64) {
        let Some(at) = u32::try_from(at).ok().filter(|&at| at < 1 << 30) else {
            return;
        };
        for mut op in other.ops.iter().copied() {
            if op.code != Code::Skip {
                op.at = op.at.saturating_add(at);
            }
            self.ops.push(op);
        }
        self.futures.extend(&other.futures);
    }
}

#[derive(Default)]
pub(super) struct Routines<'a> {
    pub(super) nodes: TypeNodes<'a>,
    info: Option<&'a DebugInfo>,
    ops: Vec<Op>,
    /// The first of `ops` that is ours.
    first_op: usize,
    /// Where each routine starts, once it is written.
    starts: Vec<u32>,
    scopes: HashMap<Unit<'a>, Scopes<'a>>,
    marks: HashMap<(Entry<'a>, Reach), Rc<Marks>>,
    wakers: HashMap<Unit<'a>, Option<u32>>,
    /// `None` where a key has several lines.
    closure_awaits: HashMap<AwaitKey<'a>, Option<(String, u32)>>,
    nesting: u32,
    /// The id of each future. Every unit has its own copy of the type, so an entry is no key.
    ids: HashMap<Identity<'a>, u32>,
    /// The futures of all units, indexed when first needed.
    by_body: Option<ByBody<'a>>,
    /// By id: its type, and its routine.
    futures: Vec<(Entry<'a>, u32)>,
}

impl<'a> Routines<'a> {
    /// It appends to `ops`, which [`Routines::finish`] gives back.
    pub(super) fn new(info: Option<&'a DebugInfo>, ops: Vec<Op>) -> Self {
        Routines {
            info,
            first_op: ops.len(),
            ops,
            ..Self::default()
        }
    }

    /// Appends a plan or a routine, and gives the index of its first op.
    pub(super) fn write(&mut self, ops: Vec<Op>) -> u32 {
        let first = self.ops.len() as u32;
        self.ops.extend(ops);
        self.ops.push(Op::default());
        first
    }

    fn add_routine(&mut self, ops: Vec<Op>) -> u32 {
        let first = self.write(ops);
        self.starts.push(first);
        self.starts.len() as u32 - 1
    }

    /// The routine for a type that may hold futures, and the ids of those.
    pub(super) fn routine(&mut self, of: Entry<'a>, reach: Reach) -> Option<(u32, Vec<u32>)> {
        let marks = Some(self.marks(of, reach)).filter(|marks| !marks.ops.is_empty())?;
        Some((self.add_routine(marks.ops.clone()), marks.futures.clone()))
    }

    /// The ids of the futures that a type holds.
    pub(super) fn futures_in(&mut self, of: Entry<'a>, reach: Reach) -> Vec<u32> {
        self.marks(of, reach).futures.clone()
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
            let routine = self.add_routine(vec![visit(data as u32, routine)]);
            Some(self.add_routine(vec![visit(reference.at as u32, routine)]))
        };
        let routine = make();
        *self.wakers.entry(unit).or_insert(routine)
    }

    /// What a pointer, or a struct that holds nothing but one, points to.
    pub(super) fn pointee(&mut self, mut of: Entry<'a>) -> Option<Entry<'a>> {
        for _ in 0..MAX_NESTING {
            let node = Some(self.nodes.get(of)).filter(|node| node.size == Some(8))?;
            if let Kind::Pointer(target) = node.kind {
                return target;
            }
            let is_word = |member: &&Member<'a>| self.nodes.get(member.of).size == Some(8);
            of = node.record()?.members.iter().find(is_word)?.of;
        }
        None
    }

    /// Whether a struct's first field is of the other type.
    pub(super) fn starts_with(&mut self, outer: Entry<'a>, first: Entry<'a>) -> bool {
        let (outer, path) = (self.nodes.get(outer), self.path(first));
        let members = outer.record().map_or(&[][..], |record| &record.members);
        let is_first = |member: &Member<'a>| member.at == 0 && self.path(member.of) == path;
        !path.is_empty() && members.iter().any(is_first)
    }

    /// Gives nothing unless the type is an async fn's or an async block's.
    pub(super) fn future_id(&mut self, of: Entry<'a>) -> Option<u32> {
        let node = self.nodes.get(of);
        state_of(&node)?;
        let start = state_lines(of).remove(&Mark::UNRESUMED.into());
        let key = (self.path(of), node.size, start);
        Some(*self.ids.entry(key).or_insert_with(|| {
            self.futures.push((of, self.starts.len() as u32));
            self.starts.push(0);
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
        let scope = self.scopes(declared.unit).scope_path(declared.offset)?;
        let by_body = self.by_body.take().unwrap_or_else(|| self.index_futures());
        let same_named = (self.by_body.insert(by_body)).get(&(scope, body.name().to_owned()))?;

        // Two versions of a crate share their paths, and so do async fns in two blocks of one function.
        let line = body.declared_at()?;
        let with_line = |&of: &Entry<'a>| {
            let (file, number) = state_lines(of).remove(&Mark::UNRESUMED.into())?;
            (*file == *line.file).then_some((of, number))
        };
        let mut same_named = Vec::from_iter(same_named.iter().filter_map(with_line));
        if same_named.iter().any(|&(_, number)| number == line.line) {
            same_named.retain(|&(_, number)| number == line.line);
        }
        let (first, _) = *same_named.first()?;
        let id = self.future_id(first)?;
        let mut ids = same_named.iter().map(|&(of, _)| self.future_id(of));
        ids.all(|other| other == Some(id)).then_some(first)
    }

    fn index_futures(&mut self) -> ByBody<'a> {
        let mut by_body = ByBody::new();
        for unit in self.info.into_iter().flat_map(DebugInfo::units) {
            let scopes = self.scopes(unit);
            for &offset in &scopes.futures {
                let mut scope = scopes.path(offset);
                let body = scope.pop().unwrap_or_default().replacen("_env#", "#", 1);
                (by_body.entry((scope, body)).or_default()).push(Entry { unit, offset });
            }
        }
        by_body
    }

    /// Writes the routines of the futures that were met, and resolves every link.
    pub(super) fn finish(mut self, ops: &mut Vec<Op>) -> Vec<(FutureType, Vec<u32>)> {
        let mut types = Vec::new();
        while let Some(&(of, routine)) = self.futures.get(types.len()) {
            let (described, marks) = self.future(of, types.len() as u32);
            self.starts[routine as usize] = self.write(marks.ops);
            types.push((described, marks.futures));
        }
        for (index, op) in self.ops.iter_mut().enumerate().skip(self.first_op) {
            if op.code == Code::Visit {
                op.link = (index as u32).wrapping_sub(self.starts[op.link as usize]);
            }
        }
        *ops = self.ops;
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
        members.find(|member| member.name == name).copied()
    }

    fn future(&mut self, of: Entry<'a>, id: u32) -> (FutureType, Marks) {
        let (node, mut lines) = (self.nodes.get(of), state_lines(of));
        let mut described = FutureType {
            name: self.future_name(of, &node),
            source: lines.remove(&Mark::UNRESUMED.into()),
            ..FutureType::default()
        };
        let mut marks = Marks::default();
        let Some((state, part)) = state_of(&node) else {
            return (described, marks);
        };
        let tag = self.tag(state);
        marks.ops.push(mark(id, tag));
        for &(value, variant) in &part.variants {
            let Some(value) = value.filter(|&value| value > Mark::PANICKED.into()) else {
                continue;
            };
            let awaitee = self.member(variant, "__awaitee");
            let (awaited, is_direct) = match awaitee {
                Some(awaitee) => self.awaited(awaitee.of),
                None => (Await::UNKNOWN.into(), true),
            };
            let is_here = |line: &(String, u32)| described.source.iter().any(|own| own.0 == line.0);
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
                let inner = self.marks(awaitee.of, Reach::Borrowed);
                if !inner.ops.is_empty() {
                    marks.ops.push(unless(tag, value, inner.ops.len()));
                    marks.add(&inner, awaitee.at);
                }
            }
        }
        (described, marks)
    }

    /// DWARF numbers `impl` blocks. A method's `self` says what type its block is for.
    fn future_name(&mut self, of: Entry<'a>, node: &TypeNode<'a>) -> String {
        let path = self.path(of);
        let unresumed = state_of(node).and_then(|state| state.1.variants.first());
        let receiver = unresumed.and_then(|variant| self.member(variant.1, "self"));
        let owner = receiver.map(|member| self.awaited(member.of).0);
        let owner = owner.filter(|name| name.contains("::") && !name.starts_with("alloc::"));
        match (&path[..], owner) {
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
        let size = self.nodes.get(tag.of).size.filter(|&size| size <= 8)?;
        Some((tag.at.try_into().ok()?, size as u8))
    }

    fn marks(&mut self, of: Entry<'a>, reach: Reach) -> Rc<Marks> {
        if let Some(known) = self.marks.get(&(of, reach)) {
            return Rc::clone(known);
        }
        // A type that leads back to itself, as a list does, is read to its first link.
        self.marks.insert((of, reach), Rc::default());
        self.nesting += 1;
        let marks = (self.nesting < MAX_NESTING).then(|| self.read(of, reach));
        self.nesting -= 1;
        let marks = marks.flatten().filter(|marks| marks.ops.len() <= MAX_OPS);
        let marks = Rc::new(marks.unwrap_or_default());
        self.marks.insert((of, reach), Rc::clone(&marks));
        marks
    }

    fn read(&mut self, of: Entry<'a>, reach: Reach) -> Option<Marks> {
        let node = self.nodes.get(of);
        let is_followed = node.name.starts_with("alloc::boxed::Box<")
            || reach == Reach::Borrowed && node.name.starts_with("&mut ");

        let (visit, futures) = match &node.kind {
            _ if is_erased(&node) && reach == Reach::Borrowed => {
                let at = self.member(of, "pointer")?.at as u32;
                let routine = self.add_routine(vec![mark(Mark::ERASED, None)]);
                (visit(at, routine), vec![Mark::ERASED])
            }
            &Kind::Pointer(Some(target)) if is_followed => {
                let (routine, futures) = self.routine(target, reach)?;
                (visit(0, routine), futures)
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
                (visit_in_place(routine), vec![id])
            }
            // These may hold what has been moved out or dropped.
            Kind::Record(record) if !record.is_union && bare(node.name) != "ManuallyDrop" => {
                let mut marks = Marks::default();
                for member in &record.members {
                    marks.add(&self.marks(member.of, reach), member.at);
                }
                if let Some(part) = &record.variants {
                    marks.add(&self.variants(part, reach)?, 0);
                }
                return Some(marks);
            }
            _ => return None,
        };
        let ops = vec![visit];
        Some(Marks { ops, futures })
    }

    fn variants(&mut self, part: &VariantPart<'a>, reach: Reach) -> Option<Marks> {
        let mut marks = Marks::default();
        for &(value, variant) in &part.variants {
            let inner = self.marks(variant, reach);
            if inner.ops.is_empty() {
                continue;
            }
            match (part.tag, value) {
                (None, _) => {}
                (Some(tag), Some(value)) => {
                    (marks.ops).push(unless(self.tag(tag)?, value, inner.ops.len()));
                }
                // The tag is a niche in this variant, which is active if no other is.
                (Some(tag), None) => {
                    let others =
                        Vec::from_iter(part.variants.iter().filter_map(|variant| variant.0));
                    for (index, &other) in others.iter().enumerate() {
                        let rest = 2 * (others.len() - index - 1) + inner.ops.len();
                        let skip = ops::skip(rest);
                        marks.ops.extend([unless(self.tag(tag)?, other, 1), skip]);
                    }
                }
            }
            marks.add(&inner, 0);
        }
        Some(marks)
    }
}

/// The field with the state of an async fn's or an async block's future, and its variants.
fn state_of<'n, 'a>(node: &'n TypeNode<'a>) -> Option<(Member<'a>, &'n VariantPart<'a>)> {
    let part = node.record()?.variants.as_ref()?;
    let state = part.tag.filter(|tag| tag.name == "__state")?;
    node.name.starts_with("{async_").then_some((state, part))
}

/// Whether a type is a box of, or `&mut` to, a trait object that can be polled.
fn is_erased(node: &TypeNode<'_>) -> bool {
    let mut targets = ["alloc::boxed::Box<", "&mut "].into_iter();
    let target = targets.find_map(|prefix| node.name.strip_prefix(prefix));
    let traits = target.and_then(|target| target.trim_start_matches('(').strip_prefix("dyn "));
    traits.is_some_and(|names| names.contains("Future") || names.contains("Stream"))
}

fn mark(id: u32, state: Option<(u32, u8)>) -> Op {
    let (at, size) = state.unwrap_or_default();
    Op {
        size,
        other: id,
        ..op(Code::Mark, at)
    }
}

/// The op that runs a routine on the target of the pointer at `at`.
pub(super) fn visit(at: u32, routine: u32) -> Op {
    Op {
        size: 8,
        link: routine,
        ..op(Code::Visit, at)
    }
}

/// The same for the value at offset 0, which needs no pointer.
fn visit_in_place(routine: u32) -> Op {
    Op {
        link: routine,
        ..op(Code::Visit, 0)
    }
}

fn unless(tag: (u32, u8), value: u128, count: usize) -> Op {
    ops::unless(tag, truncate(value, tag.1.into()), count)
}
