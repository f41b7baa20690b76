//! Works out where a module's arguments and results live, and plans their capture.
//!
//! [`plan`] takes functions and what is [`Wanted`] of each. It gives their signatures and types for
//! the trace, and the ops that the runtime follows. A value is placed only where the calling
//! convention, DWARF and the function's code agree; any other gets no place, and shows as `?`.
//! No content of a file makes it panic.
//!
//! The caller says which functions are wanted, writes the ops into the program, and names function
//! pointers. Rendering is left to `fntrace-values`. This crate is internal to fntrace.

#![forbid(unsafe_code)]

mod abi;
mod clones;
mod code;
mod compile;
mod display;
mod dwarf;
mod futures;
mod known;
mod merging;
mod placement;
mod probes;
mod prototypes;
mod spec;
mod stores;
mod wanted;

use std::collections::BTreeSet;

use fntrace_libmcount::plan::{Op, spot};
use fntrace_symbols::LocatedElf;
use fntrace_values::{Limits, Signature, Type, TypeId};
use rayon::prelude::*;

pub use compile::Plan;
pub use futures::{FuturePlans, Handler, may_handle_futures, plan_futures};
pub use merging::Merging;
pub use probes::{ProbeArgument, ProbeSource};
pub use spec::{Spec, SpecError};
pub use wanted::Wanted;

use compile::Compiler;
use dwarf::Units;
use stores::{CallIndex, Stores};

/// A function whose values are wanted.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    /// Its symbol, not demangled.
    pub name: &'a str,
    /// Whether other symbols name the same code, and stand for other functions. See [`Merging`].
    pub has_aliases: bool,
    /// The file address of its entry.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where it is defined.
    pub home: Home,
    /// What to record.
    pub wanted: Wanted,
}

/// Where a function is defined, which says where to look for its signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In the module. Only its debug information counts.
    Module,
    /// In the module, which is a part of the C library. The usual prototypes come first.
    CLibrary,
    /// In some other module. Only the usual prototypes count.
    Import,
}

/// How to record and read one function's values.
#[derive(Clone, Debug)]
pub struct Planned {
    /// For the trace. Its ids are indices into [`Plans::types`].
    pub signature: Signature,
    /// What to do at its entry.
    pub entry: Option<Plan>,
    /// What to do at its return.
    pub exit: Option<Plan>,
    /// Two functions with the same number here copy the same registers at a return, so that one's
    /// bytes serve the other after a tail call. It is 0 without an `exit`.
    pub result_layout: u8,
    /// Whether its events may have blocks that are to be filled with functions' names.
    pub has_names: bool,
}

impl Planned {
    /// For when so many ops are put before those that it was made with.
    pub fn shift(&mut self, ops: u32) {
        (self.entry.iter_mut().chain(&mut self.exit)).for_each(|plan| plan.shift(ops));
    }
}

/// The plans for one module.
#[derive(Debug, Default)]
pub struct Plans {
    /// One for each function that was given, unless there is nothing to record or show.
    pub functions: Vec<Option<Planned>>,
    /// By id.
    pub types: Vec<Type>,
    /// They hold no address, and may be put anywhere.
    pub ops: Vec<Op>,
    /// How many of the module's own functions needed a signature.
    pub sought: usize,
    /// How many of those had one.
    pub found: usize,
    /// The languages of those that had none because we don't read that language.
    pub unread_languages: BTreeSet<&'static str>,
}

/// Plans the capture of these functions of a module. Neighbours are best given together.
pub fn plan(elf: &LocatedElf, functions: &[Function<'_>], limits: Limits) -> Plans {
    // Each batch reads its types afresh, so there are only enough to keep every thread busy.
    let batch = functions.len().div_ceil(4 * rayon::current_num_threads());
    let batches = functions.par_chunks(batch.max(256));
    let calls = CallIndex::default();
    let batches: Vec<Plans> = batches
        .map(|batch| plan_batch(elf, &calls, batch, limits))
        .collect();
    let mut all = Plans::default();
    batches.into_iter().for_each(|batch| all.append(batch));
    all
}

fn plan_batch(
    elf: &LocatedElf,
    calls: &CallIndex,
    functions: &[Function<'_>],
    limits: Limits,
) -> Plans {
    let (mut compiler, mut units) = (Compiler::new(limits), Units::default());
    let mut stores = Stores::new(elf, calls, limits);
    let mut plans = Plans::default();
    for function in functions {
        let arena = &mut compiler.arena;
        let mut known = None;
        if function.home != Home::Module {
            known = prototypes::find(function.name, arena);
        }
        if function.home != Home::Import {
            known = known
                .or_else(|| known::from_debug_info(elf, function, &mut units, &mut stores, arena));
            if function.wanted.needs_signature() {
                plans.sought += 1;
                plans.found += usize::from(known.is_some());
                if known.is_none() {
                    let language = known::unread_language(elf, function, &mut units);
                    plans.unread_languages.extend(language);
                }
            }
        }
        let arguments = function.wanted.choose_arguments(known.as_ref(), arena);
        let result = function.wanted.choose_result(known.as_ref(), arena);
        if arguments.is_empty() && result.is_none() {
            plans.functions.push(None);
            continue;
        }
        let exit = compiler.event(result.into_iter().collect(), &spot::RESULTS, false);
        let entry = compiler.event(
            arguments,
            &spot::ARGUMENTS,
            exit.words.contains(&spot::KEPT),
        );
        plans.functions.push(Some(Planned {
            signature: Signature {
                language: known.map(|known| known.language).unwrap_or_default(),
                limits,
                entry: entry.capture,
                exit: exit.capture,
            },
            entry: entry.plan,
            exit: exit.plan,
            result_layout: result_layout(&exit.words),
            has_names: entry.has_names || exit.has_names,
        }));
    }
    plans.ops = compiler.ops;
    plans.types = compiler.arena.into_types();
    plans
}

/// A bit for each register. An x87 register is always copied whole.
fn result_layout(words: &[u32]) -> u8 {
    use spot::{KEPT, RAX, RDX, X87, XMM};
    let registers = [RAX, RDX, KEPT, XMM, XMM + 8, XMM + 16, X87, X87 + 16];
    let bits = registers.iter().enumerate();
    bits.fold(0, |sum, (bit, it)| {
        sum | u8::from(words.contains(it)) << bit
    })
}

impl Plans {
    fn append(&mut self, mut other: Plans) {
        let (types, ops) = (self.types.len() as u32, self.ops.len() as u32);
        let shift = |id: &mut TypeId| id.0 += types;
        other.types.iter_mut().for_each(|it| it.for_each_id(shift));
        for planned in other.functions.iter_mut().flatten() {
            planned.signature.for_each_id(shift);
            planned.shift(ops);
        }
        self.functions.append(&mut other.functions);
        self.types.append(&mut other.types);
        self.ops.append(&mut other.ops);
        self.sought += other.sought;
        self.found += other.found;
        self.unread_languages.append(&mut other.unread_languages);
    }
}
