//! Decides what to hook in one file, and has the patcher plan it.
//!
//! For most libraries, their symbols and a search for system calls show that little needs a hook. Only a module in
//! which something is to be hooked has its code decoded.

mod cache;
mod decoded;
mod decoding_scope;
mod hook_choice;
mod ifuncs;
mod language_runtimes;
mod partly_instrumented;
mod special_names;
mod start_up;
mod symbol_scan;
mod syscalls;
mod true_entries;

pub use special_names::is_c_library;

use fntrace_filter::Rules;
use std::fs::Metadata;

use crate::arch::RESERVED_REGISTER;
use crate::feature::ModuleFeature;
use crate::file::{File, Role};
use crate::module_plan::ModulePlan;
use crate::runtime_filters::Hiding;
use crate::selection::Selection;
use cache::CacheEntry;
use decoded::Decoded;
use decoding_scope::Scope;
use hook_choice::HookChoice;
use language_runtimes::{Runtime, Tolerance};
use symbol_scan::Scan;

/// Decides what to hook in a file. A library needs the plan of its `executable`.
pub(crate) fn plan(
    file: &File,
    metadata: &Metadata,
    role: Role,
    selection: &Selection,
    filters: &Rules,
    executable: Option<&ModulePlan>,
) -> (ModulePlan, Vec<Box<dyn ModuleFeature>>) {
    if executable.is_some_and(|executable| executable.left_alone) {
        return (ModulePlan::left_alone(None), Vec::new());
    }
    let hiding = Hiding::new(filters, selection, file);
    let mut scan = Scan::new(file, role, selection, filters, hiding, executable);
    let advice = scan.advice();
    let inherited = executable.is_some_and(|executable| executable.entries_only);
    let entry = CacheEntry::of(&scan, metadata, inherited);
    let kept = entry.as_ref().and_then(CacheEntry::load);
    let kept = kept.filter(|(plan, _)| hiding.is_none_or(|hiding| hiding.agrees_with(plan)));
    let mut plan = match kept {
        Some((plan, matched)) => {
            scan.rules.note_matched(&matched);
            plan
        }
        None => {
            let plan = decide(&mut scan, inherited);
            entry.and_then(|entry| entry.store(&plan, &scan.rules.matched()));
            plan
        }
    };
    plan.notice = plan.notice.or(advice);
    (plan, scan.features)
}

/// Decodes the module. `inherited` says whether its executable has only entries recorded.
fn decide(scan: &mut Scan, inherited: bool) -> ModulePlan {
    let runtime = Runtime::detect(scan.file, |name| scan.mentions(name));
    let tolerance = runtime.map(Runtime::tolerance);
    let notable = runtime.filter(|_| scan.selects_functions());
    let notice = notable.map(|runtime| runtime.notice(scan.name));
    if tolerance == Some(Tolerance::Nothing) {
        return ModulePlan::left_alone(notice);
    }

    let scope = Scope::of(scan);
    if scope.as_ref().is_some_and(|scope| scope.focus.is_empty()) {
        return ModulePlan::default();
    }
    let module = Decoded::new(scan, runtime, scope);
    let takes_reserved_register = module.survey.sets_reserved_register();
    let for_syscalls_only = || ModulePlan {
        takes_reserved_register,
        patches: syscalls::plan(scan, &module.survey),
        ..ModulePlan::default()
    };
    if !scan.has_work() {
        return for_syscalls_only();
    }
    // The few functions that only support the tracing are hooked whatever the rest of their module does.
    if module.survey.uses_reserved_register() && scan.support_code().is_none() {
        let mut plan = for_syscalls_only();
        plan.patches.take_if(|_| scan.role == Role::Executable);
        plan.left_alone = true;
        plan.notice = Some(format!(
            "{} is not traced: it uses {RESERVED_REGISTER}, where fntrace keeps each thread's state",
            scan.name
        ));
        return plan;
    }
    let entries_only = scan.selection.estimate_returns || inherited || tolerance.is_some();
    let choice = HookChoice::new(scan, &module, entries_only);
    let partial = partly_instrumented::notice(scan, &module, &choice.instrumented);
    let (mut plan, outcomes) = choice.plan();
    plan.takes_reserved_register = takes_reserved_register;
    for (feature, outcomes) in scan.features.iter_mut().zip(outcomes) {
        feature.add_hooks(scan.file, &outcomes, &mut plan);
        feature.review(scan.file, &module.routines, &plan);
    }
    plan.indirect_names = ifuncs::names(&module.indirect);
    let of_indirect = ifuncs::notice(scan, &module.indirect);
    // The executable's notice speaks for its libraries.
    let of_runtime = notice.filter(|_| !inherited);
    plan.notice = of_runtime.or(plan.notice).or(partial).or(of_indirect);
    plan
}
