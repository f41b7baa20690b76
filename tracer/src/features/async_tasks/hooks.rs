//! The hooks and the capture plans for `--async` in one module. They take the place of a function's other values.

use super::notices::missing_notice;
use fntrace_capture::{Function, may_handle_futures, plan_futures};
use fntrace_drain::Drain;
use fntrace_filter::Name;
use fntrace_plan::{CapturePlans, Catalog, Feature, File, ModuleFeature, ModulePlan};
use fntrace_symbols::{LocatedElf, Routine};
use fntrace_values::{FutureType, Role};
use std::collections::{HashMap, HashSet};

#[derive(Debug)]
pub(crate) struct AsyncTasks;

impl Feature for AsyncTasks {
    fn for_module(&self, _: &File, _: fntrace_plan::Role) -> Option<Box<dyn ModuleFeature>> {
        Some(Box::new(Futures::default()))
    }
}

/// What the trace is told of a module's futures.
#[derive(Default)]
pub(super) struct Futures {
    /// Whether the module has futures, or seems to and the user is told why they can't be read.
    are_present: bool,
    /// By hook: the role, and the ids of the futures that it finds first.
    pub(super) roles: HashMap<usize, (Role, Vec<u32>)>,
    /// By id, each with the ids of the futures that it may hold.
    pub(super) types: Vec<(FutureType, Vec<u32>)>,
}

impl ModuleFeature for Futures {
    fn also_selects(&self, elf: &LocatedElf, unselected: &[&Routine<'_>]) -> HashSet<u64> {
        let functions = Vec::from_iter(unselected.iter().filter_map(|routine| {
            let name = str::from_utf8(routine.symbol?).ok()?;
            let has_aliases = !routine.aliases.is_empty();
            candidate(name, has_aliases, routine.address, routine.size)
        }));
        let plans = plan_futures(elf, &functions, &mut Vec::new());
        let planned = (functions.iter().zip(plans.functions)).filter(|(_, plan)| plan.is_some());
        planned.map(|(function, _)| function.address).collect()
    }

    fn plan_values(&mut self, file: &File, plan: &ModulePlan, values: &mut CapturePlans) {
        // Another feature needs the values of a hook that it has required.
        let is_free = |&(hook, function): &(usize, &fntrace_plan::Function)| {
            !function.is_import() && !plan.hooks[hook].is_required
        };
        let candidates = (plan.functions().filter(is_free)).filter_map(|(hook, function)| {
            let has_aliases = !function.aliases.is_empty();
            let found = candidate(&function.name, has_aliases, function.address, function.size);
            Some((hook, found?))
        });
        let (hooks, functions): (Vec<_>, Vec<_>) = candidates.unzip();
        let mut plans = plan_futures(&file.elf, &functions, &mut values.ops);
        for (index, handler) in plans.functions.iter_mut().enumerate() {
            let is_merged = || plan.function(hooks[index]).is_some_and(has_other_name);
            let is_poll = handler
                .iter()
                .any(|found| matches!(found.role, Role::Poll { .. }));
            if is_poll && is_merged() {
                *handler = None;
                plans.unseen.merged.push(index);
            }
        }
        if let Some(notice) = missing_notice(file, &functions, &plans) {
            values.notices = vec![notice];
        }
        for (hook, handler) in hooks.into_iter().zip(plans.functions) {
            if let Some(handler) = handler {
                values.set(hook, handler.planned);
                values.opaque.insert(hook);
                self.roles.insert(hook, (handler.role, handler.futures));
            }
        }
        self.are_present = !functions.is_empty();
        self.types = plans.types;
    }
}

/// The function, if its name says that it may handle futures.
fn candidate(name: &str, has_aliases: bool, address: u64, size: u64) -> Option<Function<'_>> {
    may_handle_futures(name).then(|| Function {
        name,
        has_aliases,
        address,
        size,
        ..Function::default()
    })
}

/// Whether a function shares its code with one that is not just another instance of it. DWARF then has only one of them.
fn has_other_name(function: &fntrace_plan::Function) -> bool {
    let without_type = |symbol: &String| {
        let name = Name::new(symbol.into());
        name.simple().rsplit('>').next().map(str::to_owned)
    };
    (function.aliases.iter()).any(|alias| without_type(alias) != without_type(&function.name))
}

pub(crate) fn explain_if_absent(catalog: &Catalog, drain: &Drain) {
    let mut modules = (catalog.modules()).filter_map(|module| module.feature::<Futures>());
    if !modules.any(|futures| futures.are_present) {
        drain.notice(
            "no async tasks were recorded: no traced function handles a Rust future\n  \
             --async needs a Rust program with its symbols; -P .@LIBRARY selects a library's code"
                .into(),
        );
    }
}
