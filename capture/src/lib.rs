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

mod body;
mod clones;
mod compile;
mod dataflow;
mod dead_stores;
mod declared;
mod dwarf;
mod evidence;
mod function;
mod futures;
mod merged_functions;
mod ops;
mod passing;
mod placed;
mod placement;
mod plans;
mod probes;
mod prototypes;
mod spec;
mod types;
mod wanted;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

use fntrace_libmcount::plan::spot;
use fntrace_symbols::LocatedElf;
use fntrace_values::Limits;
use rayon::prelude::*;

pub use function::{DefinedIn, Function};
pub use futures::{FutureHook, FuturePlans, may_handle_futures, plan_futures};
pub use merged_functions::MergeDetector;
pub use plans::{FunctionPlan, Plan, Plans};
pub use probes::{ProbeArgument, ProbeSource};
pub use spec::{Spec, SpecError};
pub use wanted::Wanted;

use compile::PlanCompiler;
use dead_stores::{CallIndex, DeadStores};
use dwarf::Units;

/// Plans the capture of these functions of a module. It is quickest with them in address order.
pub fn plan(elf: &LocatedElf, functions: &[Function<'_>], limits: Limits) -> Plans {
    // Each batch reads its types afresh, so there are only enough to keep every thread busy.
    let batch = functions.len().div_ceil(4 * rayon::current_num_threads());
    let batches = functions.par_chunks(batch.max(256));
    let calls = CallIndex::default();
    let batches = batches.map(|batch| plan_batch(elf, &calls, batch, limits));
    let batches: Vec<Plans> = batches.collect();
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
    let (mut compiler, mut units) = (PlanCompiler::new(limits), Units::default());
    let mut stores = DeadStores::new(elf, calls, limits);
    let mut plans = Plans::default();
    for function in functions {
        let arena = &mut compiler.arena;
        let mut placed = None;
        if function.defined_in != DefinedIn::Module {
            placed = prototypes::find(function.name, arena);
        }
        if function.defined_in != DefinedIn::Import {
            placed = placed.or_else(|| {
                declared::from_debug_info(elf, function, &mut units, &mut stores, arena)
            });
            if function.wanted.needs_signature() {
                plans.sought += 1;
                plans.found += usize::from(placed.is_some());
                if placed.is_none() {
                    let language = declared::unread_language(elf, function, &mut units);
                    plans.unread_languages.extend(language);
                }
            }
        }
        let arguments = function.wanted.choose_arguments(placed.as_ref(), arena);
        let result = function.wanted.choose_result(placed.as_ref(), arena);
        if arguments.is_empty() && result.is_none() {
            plans.functions.push(None);
            continue;
        }
        let exit = compiler.event(result.into_iter().collect(), &spot::RESULTS, false);
        let keeps_first = exit.words.contains(&spot::KEPT);
        let entry = compiler.event(arguments, &spot::ARGUMENTS, keeps_first);
        let language = placed.map(|placed| placed.language).unwrap_or_default();
        let planned = compiler.function_plan(language, entry, exit);
        plans.functions.push(Some(planned));
    }
    compiler.finish(plans)
}
