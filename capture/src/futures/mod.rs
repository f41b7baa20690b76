//! Finds the functions that poll, drop, wake and spawn Rust's futures, and plans what to read there.
//!
//! Nothing here knows an executor. Functions are told by their types, and by the names that the
//! language and custom give them.

mod scopes;
mod shapes;

use std::collections::{BTreeSet, HashSet};

use fntrace_libmcount::plan::{Code, Op, spot};
use fntrace_symbols::{Entry, LocatedElf};
use fntrace_values::{FutureType, Role, Signature};

use crate::code::is_read_first;
use crate::dwarf::{Subprogram, Units, bare};
use crate::placement::{self, Body};
use crate::{Function, Plan, Planned, result_layout};
use shapes::{Reach, Shapes};

/// The most bytes in one event.
const BUDGET: u32 = 2 << 10;
/// No function's own result takes all the registers that this number stands for.
const MARKS_LAYOUT: u8 = u8::MAX;

/// The plans for the futures of one module.
#[derive(Debug, Default)]
pub struct FuturePlans {
    /// One for each function that was given, if it has a role.
    pub functions: Vec<Option<Handler>>,
    /// By id, each with the ids of the futures that it may hold.
    pub types: Vec<(FutureType, Vec<u32>)>,
    /// The ids of those that are inlined into the loop that polls them.
    pub hidden: BTreeSet<u32>,
}

/// A function that does something with futures.
#[derive(Clone, Debug)]
pub struct Handler {
    /// What it does.
    pub role: Role,
    /// The ids of the futures that it finds first.
    pub futures: Vec<u32>,
    /// What to record. Its signature is empty.
    pub planned: Planned,
}

/// Whether a function with this symbol may have a [`Role`]. It is much quicker than finding out.
pub fn may_handle_futures(symbol: &str) -> bool {
    let words = [
        "closure",
        "poll",
        "drop_in_place",
        "wake",
        "spawn",
        "dealloc",
        "block_on",
    ];
    symbol.starts_with("_RNC")
        || (symbol.starts_with("_R") || symbol.starts_with("_ZN"))
            && words.iter().any(|word| symbol.contains(word))
}

/// Plans for those of a module's functions that have a role, and appends their ops to `ops`.
pub fn plan_futures(
    elf: &LocatedElf,
    functions: &[Function<'_>],
    ops: &mut Vec<Op>,
) -> FuturePlans {
    let mut planner = Planner {
        elf,
        units: Units::default(),
        shapes: Shapes::new(ops),
        hidden: BTreeSet::new(),
    };
    let functions = functions.iter().map(|it| planner.handler(it)).collect();
    FuturePlans {
        functions,
        types: planner.shapes.finish(),
        hidden: planner.hidden,
    }
}

struct Planner<'a, 'o> {
    elf: &'a LocatedElf,
    units: Units<'a>,
    shapes: Shapes<'a, 'o>,
    hidden: BTreeSet<u32>,
}

/// A function, as DWARF and its code have it.
struct Subject<'a> {
    entry: Entry<'a>,
    subprogram: Subprogram<'a>,
    body: Body<'a>,
    returns_poll: bool,
}

impl<'a> Planner<'a, '_> {
    fn handler(&mut self, function: &Function<'_>) -> Option<Handler> {
        let info = self.elf.debug_info().ok()?;
        let mut entries = info.functions_at(function.address);
        let entry = entries.next()?;
        let subprogram = self.units.subprogram(entry, function.address)?;
        let name = bare(subprogram.name);
        let result = subprogram.result.map(|it| self.shapes.nodes.get(it).name);
        let subject = Subject {
            entry,
            subprogram,
            body: Body {
                code: (self.elf).bytes_at(function.address, function.size as usize)?,
                entry: function.address,
                is_clone: function.name.contains(".specialized"),
            },
            returns_poll: result.is_some_and(|name| name.starts_with("Poll<")),
        };
        match name {
            "drop_in_place" => self.dropper(&subject),
            "dealloc" => self.freer(&subject),
            _ if name.starts_with("wake") => self.waker(&subject),
            // Each async body holds its own line, for its panics, so optimisers merge only instances
            // of one. Code from several places would give them all the name and the lines of one.
            _ if entries.any(|other| other.declared_at() != entry.declared_at()) => None,
            _ if name.starts_with("block_on") => {
                self.note_hidden(entry);
                None
            }
            _ if name.starts_with("spawn") => self.spawner(&subject),
            _ if name.starts_with("poll") || subject.returns_poll => self.poller(&subject),
            _ => None,
        }
    }

    /// Notes the future that a function polls in a loop of its own, where no call marks a poll.
    fn note_hidden(&mut self, function: Entry<'a>) {
        let mut polls = scopes::inlined(function, "poll").into_iter();
        let outermost = polls.find(|it| scopes::is_async_body(it.0));
        let future = outermost.and_then(|it| self.shapes.pointee(it.1));
        (self.hidden).extend(future.and_then(|it| self.shapes.future_id(it)));
    }

    /// The register that holds the first parameter, and what that points to.
    fn pointer(&mut self, it: &Subject<'a>) -> Option<(u32, Entry<'a>)> {
        let target = self.shapes.pointee(it.subprogram.parameters.first()?.of)?;
        let placement = placement::place(&it.subprogram, it.body, &mut self.shapes.nodes);
        let passing = placement.arguments.first().filter(|it| !it.is_indirect)?;
        match passing.parts[..] {
            [part] if (part.at, part.size) == (0, 8) && spot::ARGUMENTS.contains(&part.spot) => {
                Some((part.spot, target))
            }
            _ => None,
        }
    }

    fn poller(&mut self, it: &Subject<'a>) -> Option<Handler> {
        let (register, mut target) = self.pointer(it)?;
        let first = it.subprogram.parameters.first()?.of;
        let is_pinned = self.shapes.nodes.get(first).name.starts_with("Pin<&mut ");
        let is_body = scopes::is_async_body(it.subprogram.name);
        let mut inlined = HashSet::new();
        if !is_body {
            for (name, receiver) in scopes::inlined(it.entry, "poll") {
                let Some(inner) = self.shapes.pointee(receiver) else {
                    continue;
                };
                if scopes::is_async_body(name) {
                    inlined.extend(self.shapes.future_id(inner));
                } else if !is_pinned && self.shapes.starts_with(inner, target) {
                    // An executor erases a task's type by pointing to its first field.
                    target = inner;
                }
            }
        }
        let (routine, futures) = self.shapes.routine(target, Reach::Borrowed)?;
        let is_own = is_body || matches!(futures[..], [only] if inlined.contains(&only));
        let context = spot::ARGUMENTS.iter().skip_while(|&&it| it != register);
        let context = context.copied().nth(1).filter(|_| it.returns_poll);
        let role = match (is_own, is_pinned) {
            (true, true) => Role::Poll {
                is_waker_sure: !it.subprogram.is_rewritten
                    && context.is_some_and(|context| is_read_first(it.body.code, context)),
            },
            (true, false) => Role::Run {
                lets_go: !it.returns_poll,
            },
            (false, true) if it.returns_poll => Role::Relay,
            (false, _) => return None,
        };

        let mut entry = vec![step(Code::Keep, register), word(register)];
        if role != Role::Relay {
            entry.push(Shapes::visit(register, routine));
            let waker = context.zip(self.shapes.waker_routine(it.entry.unit));
            entry.extend(waker.map(|(context, routine)| Shapes::visit(context, routine)));
        }
        let exit = vec![word(spot::KEPT), Shapes::visit(spot::KEPT, routine)];
        let (entry, exit) = (self.plan(entry), self.plan(exit));
        Some(handler(role, futures, [Some(entry), Some(exit)]))
    }

    fn dropper(&mut self, it: &Subject<'a>) -> Option<Handler> {
        let target = self.shapes.pointee(it.subprogram.parameters.first()?.of)?;
        let (routine, futures) = self.shapes.routine(target, Reach::Owned)?;
        let (register, _) = self.pointer(it)?;
        let entry = self.plan(vec![word(register), Shapes::visit(register, routine)]);
        Some(handler(Role::Drop, futures, [Some(entry), None]))
    }

    /// A function of a `RawWakerVTable`. Its address is taken, so it keeps the usual convention.
    fn waker(&mut self, it: &Subject<'a>) -> Option<Handler> {
        let [only] = &it.subprogram.parameters[..] else {
            return None;
        };
        if self.shapes.nodes.get(only.of).name != "*const ()" || it.subprogram.is_rewritten {
            return None;
        }
        let entry = self.plan(vec![word(spot::ARGUMENTS[0])]);
        Some(handler(Role::Wake, Vec::new(), [Some(entry), None]))
    }

    /// The future that a function is generic over.
    fn generic_future(&mut self, it: &Subject<'a>) -> Option<u32> {
        scopes::type_arguments(it.entry).find_map(|of| {
            match self.shapes.routine(of, Reach::Owned)?.1[..] {
                [only] => Some(only),
                _ => None,
            }
        })
    }

    /// It tells that a task is over even where its future's drop is inlined.
    fn freer(&mut self, it: &Subject<'a>) -> Option<Handler> {
        self.generic_future(it)?;
        let (register, header) = self.pointer(it)?;
        let callees = ["dealloc", "drop_in_place"].map(|name| scopes::inlined(it.entry, name));
        let size = callees.into_iter().flatten().find_map(|(_, receiver)| {
            let task = self.shapes.pointee(receiver)?;
            let size = self.shapes.nodes.get(task).size;
            size.filter(|_| self.shapes.starts_with(task, header))
        })?;
        let entry = self.plan(vec![word(register)]);
        Some(handler(
            Role::Free { size },
            Vec::new(),
            [Some(entry), None],
        ))
    }

    fn spawner(&mut self, it: &Subject<'a>) -> Option<Handler> {
        let future = self.generic_future(it)?;
        let exit = self.plan(vec![word(spot::RAX)]);
        let mut handler = handler(Role::Spawn { future }, vec![future], [None, Some(exit)]);
        handler.planned.result_layout = result_layout(&[spot::RAX]);
        Some(handler)
    }

    fn plan(&mut self, mut ops: Vec<Op>) -> Plan {
        let begin = Op {
            other: BUDGET,
            ..step(Code::Begin, 0)
        };
        ops.insert(0, begin);
        let mut plan = Plan::default();
        plan.shift(self.shapes.write(ops));
        plan
    }
}

fn handler(role: Role, futures: Vec<u32>, [entry, exit]: [Option<Plan>; 2]) -> Handler {
    Handler {
        role,
        futures,
        planned: Planned {
            signature: Signature::default(),
            entry,
            exit,
            result_layout: exit.map_or(0, |_| MARKS_LAYOUT),
            has_names: false,
        },
    }
}

fn step(code: Code, at: u32) -> Op {
    Op {
        code,
        at,
        ..Op::default()
    }
}

fn word(at: u32) -> Op {
    Op {
        count: 1,
        ..step(Code::Words, at)
    }
}
