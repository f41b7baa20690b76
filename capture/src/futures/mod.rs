//! Finds the functions that poll, drop, wake and spawn Rust's futures, and plans what to read there.
//!
//! Nothing here knows an executor. Functions are told by their types, and by the names that the
//! language and custom give them.

mod endings;
mod inlining;
mod scopes;
mod shapes;
mod state_load;
mod unseen;

use std::collections::HashSet;

use fntrace_libmcount::plan::{Code, Op, spot};
use fntrace_symbols::{Entry, LocatedElf};
use fntrace_values::{FutureType, Language, Mark, Role, Signature};

use crate::code::is_read_first;
use crate::dwarf::{Subprogram, Units, bare};
use crate::placement::{self, Body};
use crate::{Function, Plan, Planned, result_layout};
use endings::CANCELLERS;
use inlining::Inlining;
use scopes::{Callee, DROP_GLUE};
use shapes::{Reach, Shapes};
use unseen::{Hooks, Unhooked, UnseenPolls};

/// The most bytes in one event.
const BUDGET: u32 = 16 * (1 + Mark::MOST as u32);
/// No function's own result takes all the registers that this number stands for.
const MARKS_LAYOUT: u8 = u8::MAX;

/// The plans for the futures of one module.
#[derive(Debug, Default)]
pub struct FuturePlans {
    /// One for each function that was given, if it has a role.
    pub functions: Vec<Option<Handler>>,
    /// By id, each with the ids of the futures that it may hold.
    pub types: Vec<(FutureType, Vec<u32>)>,
    /// Those whose polls the trace will lack.
    pub unseen: UnseenPolls,
    /// The compiler of the module's own Rust code, as in `rustc 1.91.0`, if its debug info has types.
    pub compiler: Option<String>,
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
    let words = ["closure", "poll", "wake", "spawn", "dealloc"];
    let mut words = words.iter().chain(&DROP_GLUE).chain(&CANCELLERS);
    symbol.starts_with("_RNC")
        || is_rust_dealloc(symbol)
        || (symbol.starts_with("_R") || symbol.starts_with("_ZN"))
            && words.any(|word| symbol.contains(word))
}

/// Since Rust 1.88 the name is mangled, as an item of a crate `__rustc`.
fn is_rust_dealloc(symbol: &str) -> bool {
    symbol == "__rust_dealloc" || symbol.ends_with("7___rustc14___rust_dealloc")
}

/// Plans for those of a module's functions that have a role, and appends their ops to `ops`.
pub fn plan_futures(
    elf: &LocatedElf,
    functions: &[Function<'_>],
    ops: &mut Vec<Op>,
) -> FuturePlans {
    let info = elf.debug_info().ok();
    let mut planner = Planner {
        elf,
        units: Units::default(),
        shapes: Shapes::new(info, ops),
        hooks: Hooks::default(),
        unseen: UnseenPolls::default(),
    };
    let compiler = planner.compiler(functions);
    let numbered = functions.iter().enumerate();
    let handlers = numbered.map(|(index, function)| planner.handler(index, function));
    let functions = handlers.collect();
    let Planner {
        mut shapes,
        hooks,
        mut unseen,
        ..
    } = planner;
    let inlining = info.filter(|_| compiler.is_some()).map(Inlining::new);
    let unhooked = Unhooked::new(&inlining.unwrap_or_default(), &hooks, &mut shapes);
    let mut types = shapes.finish();
    unhooked.note(&hooks, &mut types, &mut unseen);
    FuturePlans {
        functions,
        types,
        unseen,
        compiler,
    }
}

struct Planner<'a, 'o> {
    elf: &'a LocatedElf,
    units: Units<'a>,
    shapes: Shapes<'a, 'o>,
    hooks: Hooks<'a>,
    unseen: UnseenPolls,
}

/// A function, as DWARF and its code have it.
struct Subject<'a> {
    entry: Entry<'a>,
    subprogram: Subprogram<'a>,
    body: Body<'a>,
    returns_poll: bool,
    /// Whether functions from other places in the source share its code.
    is_merged: bool,
}

impl<'a> Planner<'a, '_> {
    fn compiler(&mut self, functions: &[Function<'_>]) -> Option<String> {
        // The standard library may have types where the program has none. `lang_start` is generic, so it is
        // compiled with the program's `main`.
        let is_programs = |function: &&Function| function.name.contains("10lang_start");
        let mut witnesses = Vec::from_iter(functions.iter().filter(is_programs));
        if witnesses.is_empty() {
            witnesses.extend(functions);
        }
        let subject = (witnesses.iter()).find_map(|function| self.subject(function))?;
        scopes::compiler_of(subject.entry.unit)
    }

    fn subject(&mut self, function: &Function<'_>) -> Option<Subject<'a>> {
        let info = self.elf.debug_info().ok()?;
        let mut entries = info.functions_at(function.address);
        let entry = entries.next()?;
        let subprogram = self.units.subprogram(entry, function.address);
        let subprogram = subprogram.filter(|found| found.language == Language::Rust)?;
        let result = subprogram.result.map(|of| self.shapes.nodes.get(of).name);
        Some(Subject {
            entry,
            subprogram,
            body: Body {
                code: (self.elf).bytes_at(function.address, function.size as usize)?,
                entry: function.address,
                is_clone: function.name.contains(".specialized"),
            },
            returns_poll: result.is_some_and(|name| name.starts_with("Poll<")),
            is_merged: entries.any(|other| other.declared_at() != entry.declared_at()),
        })
    }

    fn handler(&mut self, index: usize, function: &Function<'_>) -> Option<Handler> {
        let subject = self.subject(function);
        if is_rust_dealloc(function.name) {
            let handler = self.deallocator(subject.as_ref());
            self.hooks.has_dealloc |= handler.is_some();
            return handler;
        }
        let subject = subject?;
        let handler = self.choose(&subject);
        match &handler {
            Some(found) => {
                _ = (self.hooks.roles).insert(subject.entry, (found.role, found.futures.clone()))
            }
            None if !scopes::is_async_body(subject.subprogram.name) => {}
            None if subject.is_merged => self.unseen.merged.push(index),
            None => self.unseen.unrecognised.push(index),
        }
        handler
    }

    fn choose(&mut self, subject: &Subject<'a>) -> Option<Handler> {
        match bare(subject.subprogram.name) {
            name if DROP_GLUE.contains(&name) => self.dropper(subject),
            "dealloc" => self.freer(subject),
            name if name.starts_with("wake") => self.waker(subject),
            // Each async body holds its own line, for its panics, so optimisers merge only instances
            // of one. Code from several places would give them all the name and the lines of one.
            _ if subject.is_merged => None,
            name if name.starts_with("spawn") => self.spawner(subject),
            _ if subject.returns_poll => self.poller(subject),
            name if name.starts_with("poll") => {
                if name == "poll" {
                    self.note_spawned(subject);
                }
                (self.poller(subject)).or_else(|| self.canceller(subject))
            }
            name if CANCELLERS.iter().any(|start| name.starts_with(start)) => {
                self.canceller(subject)
            }
            _ => None,
        }
    }

    /// Notes the future of an executor's task, given the function that polls it through the task's header.
    fn note_spawned(&mut self, subject: &Subject<'a>) -> Option<()> {
        let header = self
            .shapes
            .pointee(subject.subprogram.parameters.first()?.of)?;
        let header = self.shapes.nodes.get(header);
        (header.record().is_some() && !header.name.contains("{async_")).then_some(())?;
        let future = self.generic_future(subject)?;
        self.hooks.spawned.insert(future);
        Some(())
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

    /// The register that points to the future which a function polls or drops.
    fn pointer_to_future(&mut self, subject: &Subject<'a>, future: Entry<'a>) -> Option<u32> {
        let listed = self
            .pointer(subject)
            .filter(|&(_, target)| target == future);
        let loaded = || state_load::pointer_to_state(subject.body, self.shapes.state(future)?);
        listed.map(|(register, _)| register).or_else(loaded)
    }

    /// For the poll of a box that has its future's body inlined, and that the optimiser passes the box's target.
    fn promoted_future(&mut self, subject: &Subject<'a>) -> Option<(u32, Entry<'a>)> {
        self.pointer(subject).is_none().then_some(())?;
        let boxed = self
            .shapes
            .pointee(subject.subprogram.parameters.first()?.of)?;
        let future = self.shapes.pointee(boxed)?;
        let register = state_load::pointer_to_state(subject.body, self.shapes.state(future)?)?;
        Some((register, future))
    }

    /// An executor erases a task's type by pointing to its first field. The functions that it has inlined know the whole.
    fn task_with_header(&mut self, callees: &[Callee<'a>], header: Entry<'a>) -> Option<Entry<'a>> {
        callees.iter().find_map(|callee| {
            let task = self.shapes.pointee(scopes::receiver(callee.entry)?)?;
            self.shapes.starts_with(task, header).then_some(task)
        })
    }

    fn poller(&mut self, it: &Subject<'a>) -> Option<Handler> {
        let is_body = scopes::is_async_body(it.subprogram.name);
        let mut inlined = HashSet::new();
        let (register, target, is_pinned) = if is_body {
            let future = self.shapes.future_of(it.entry)?;
            (self.pointer_to_future(it, future)?, future, true)
        } else if let Some((register, future)) = self.promoted_future(it) {
            inlined.extend(self.shapes.future_id(future));
            (register, future, true)
        } else {
            let (register, target) = self.pointer(it)?;
            let first = it.subprogram.parameters.first()?.of;
            let is_pinned = self.shapes.nodes.get(first).name.starts_with("Pin<&mut ");
            let callees = scopes::inlined(it.entry, "poll").into_iter();
            let (bodies, polls): (Vec<_>, Vec<_>) =
                callees.partition(|callee| scopes::is_async_body(callee.name));
            for body in bodies {
                let future = self.shapes.future_of(body.entry);
                inlined.extend(future.and_then(|of| self.shapes.future_id(of)));
            }
            let task = self.task_with_header(&polls, target).filter(|_| !is_pinned);
            (register, task.unwrap_or(target), is_pinned)
        };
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
            match self.shapes.futures_in(of, Reach::Owned)[..] {
                [only] => Some(only),
                _ => None,
            }
        })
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
