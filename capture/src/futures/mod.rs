//! Finds the functions that poll, drop, wake and spawn Rust's futures, and plans what to read there.
//!
//! Nothing here knows an executor. Functions are recognised by their types, and by the names that
//! the language gives them or that executors commonly use.

mod drops;
mod inlining;
mod planner;
mod polls;
mod routines;
mod scopes;
mod unseen;

use fntrace_libmcount::plan::{Op, spot};
use fntrace_symbols::LocatedElf;
use fntrace_values::{FutureType, Role};

use crate::arch::registers::result_layout;
use crate::dwarf::{Units, bare};
use crate::function::Function;
use crate::ops::words;
use drops::CANCELLERS;
use inlining::Inlining;
pub use planner::FutureHook;
use planner::{Candidate, Planner};
use routines::Routines;
use scopes::DROP_GLUE;
use unseen::{Hooks, Unhooked, UnseenPolls};

/// The plans for the futures of one module.
#[derive(Debug, Default)]
pub struct FuturePlans {
    /// One for each function that was given, if it has a role.
    pub functions: Vec<Option<FutureHook>>,
    /// By id, each with the ids of the futures that it may hold.
    pub types: Vec<(FutureType, Vec<u32>)>,
    /// The futures whose polls the trace will lack.
    pub unseen: UnseenPolls,
    /// The compiler of the module's own Rust code, as in `rustc 1.91.0`, if its debug info has types.
    pub compiler: Option<String>,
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
        routines: Routines::new(info, std::mem::take(ops)),
        hooks: Hooks::default(),
        unseen: UnseenPolls::default(),
    };
    let compiler = planner.compiler(functions);
    let numbered = functions.iter().enumerate();
    let found = numbered.map(|(index, function)| planner.plan_function(index, function));
    let functions = found.collect();
    let (mut routines, hooks, mut unseen) = (planner.routines, planner.hooks, planner.unseen);
    let inlining = info.filter(|_| compiler.is_some()).map(Inlining::new);
    let unhooked = Unhooked::new(&inlining.unwrap_or_default(), &hooks, &mut routines);
    let mut types = routines.finish(ops);
    unhooked.note(&hooks, &mut types, &mut unseen);
    FuturePlans {
        functions,
        types,
        unseen,
        compiler,
    }
}

impl<'a> Planner<'a> {
    fn compiler(&mut self, functions: &[Function<'_>]) -> Option<String> {
        // The standard library may have types where the program has none. `lang_start` is generic, so it is
        // compiled with the program's `main`.
        let is_programs = |function: &&Function| function.name.contains("10lang_start");
        let mut samples = Vec::from_iter(functions.iter().filter(is_programs));
        if samples.is_empty() {
            samples.extend(functions);
        }
        let candidate = (samples.iter()).find_map(|function| self.candidate(function))?;
        scopes::compiler_of(candidate.entry.unit)
    }

    fn plan_function(&mut self, index: usize, function: &Function<'_>) -> Option<FutureHook> {
        let candidate = self.candidate(function);
        if is_rust_dealloc(function.name) {
            let hook = self.plan_dealloc(candidate.as_ref());
            self.hooks.has_dealloc |= hook.is_some();
            return hook;
        }
        let candidate = candidate?;
        let hook = self.choose(&candidate);
        match &hook {
            Some(found) => {
                _ = (self.hooks.roles).insert(candidate.entry, (found.role, found.futures.clone()))
            }
            None if !scopes::is_async_body(candidate.subprogram.name) => {}
            None if candidate.is_merged => self.unseen.merged.push(index),
            None => self.unseen.unrecognised.push(index),
        }
        hook
    }

    fn choose(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        match bare(candidate.subprogram.name) {
            name if DROP_GLUE.contains(&name) => self.plan_drop(candidate),
            "dealloc" => self.plan_free(candidate),
            name if name.starts_with("wake") => self.plan_wake(candidate),
            // Each async body holds its own line, for its panics, so optimisers merge only instances
            // of one. Code from several places would give them all the name and the lines of one.
            _ if candidate.is_merged => None,
            name if name.starts_with("spawn") => self.plan_spawn(candidate),
            _ if candidate.returns_poll => self.plan_poll(candidate),
            name if name.starts_with("poll") => {
                if name == "poll" {
                    self.note_spawned(candidate);
                }
                (self.plan_poll(candidate)).or_else(|| self.plan_cancel(candidate))
            }
            name if CANCELLERS.iter().any(|start| name.starts_with(start)) => {
                self.plan_cancel(candidate)
            }
            _ => None,
        }
    }

    /// Notes the future of an executor's task, given the function that polls it through the task's header.
    fn note_spawned(&mut self, candidate: &Candidate<'a>) -> Option<()> {
        let header = self.first_pointee(candidate)?;
        let header = self.routines.nodes.get(header);
        (header.record().is_some() && !header.name.contains("{async_")).then_some(())?;
        let future = self.generic_future(candidate)?;
        self.hooks.spawned.insert(future);
        Some(())
    }

    /// Plans a function of a `RawWakerVTable`. Its address is taken, so it keeps the usual convention.
    fn plan_wake(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        let [only] = &candidate.subprogram.parameters[..] else {
            return None;
        };
        let takes_data = self.routines.nodes.get(only.of).name == "*const ()";
        (takes_data && !candidate.subprogram.is_rewritten)
            .then(|| self.hook(Role::Wake, Vec::new(), &[words(spot::ARGUMENTS[0], 1)], &[]))
    }

    fn plan_spawn(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        let future = self.generic_future(candidate)?;
        let exit = [words(spot::RESULTS[0], 1)];
        let mut hook = self.hook(Role::Spawn { future }, vec![future], &[], &exit);
        hook.planned.result_layout = result_layout(&[spot::RESULTS[0]]);
        Some(hook)
    }
}
