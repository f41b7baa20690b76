//! The plans for `--async` in one module. They take the place of a function's other values.

use fntrace_capture::{Function, FuturePlans, plan_futures};
use fntrace_filter::Name;
use fntrace_values::{FutureType, Role};
use std::collections::HashMap;

use super::ModuleValues;
use crate::file::File;
use crate::prepare::{self, Prepared};
use crate::values::future_candidate;

const OTHER_COMPILER: &str = "build it with another version of rustc, or use a newer fntrace";

/// What the trace is told of a module's futures.
#[derive(Default)]
pub(crate) struct Futures {
    /// Whether it has any, or seems to and the user is told why they can't be read.
    pub(crate) are_present: bool,
    /// By hook: the role, and the ids of the futures that it finds first.
    pub(crate) roles: HashMap<usize, (Role, Vec<u32>)>,
    /// By id, each with the ids of the futures that it may hold.
    pub(crate) types: Vec<(FutureType, Vec<u32>)>,
}

impl ModuleValues {
    pub(super) fn add_futures(&mut self, file: &File, prepared: &Prepared) {
        let hooks = prepared.hooks.iter().enumerate();
        let (hooks, functions): (Vec<_>, Vec<_>) = hooks
            .filter_map(|(index, hook)| {
                // With `--allocs`, an allocator's plans take the place of these.
                prepared.allocator(index).is_none().then_some(())?;
                let it = hook.function.as_ref().filter(|it| !it.is_import)?;
                Some((
                    index,
                    future_candidate(&it.name, !it.aliases.is_empty(), it.address, it.size)?,
                ))
            })
            .unzip();
        let mut plans = plan_futures(&file.elf, &functions, &mut self.ops);
        for (index, handler) in plans.functions.iter_mut().enumerate() {
            let is_merged = || {
                prepared.hooks[hooks[index]]
                    .function
                    .as_ref()
                    .is_some_and(has_other_name)
            };
            if handler
                .take_if(|found| matches!(found.role, Role::Poll { .. }) && is_merged())
                .is_some()
            {
                plans.unseen.merged.push(index);
            }
        }
        self.notice = shortfall(file, &functions, &plans).or(self.notice.take());
        for (hook, handler) in hooks.into_iter().zip(plans.functions) {
            if let Some(handler) = handler {
                self.planned.resize(self.planned.len().max(hook + 1), None);
                self.planned[hook] = Some(handler.planned);
                (self.futures.roles).insert(hook, (handler.role, handler.futures));
            }
        }
        self.futures.are_present = !functions.is_empty();
        self.futures.types = plans.types;
    }
}

/// Whether a function shares its code with one that is not just another instance of it. DWARF then has only one of them.
fn has_other_name(function: &prepare::Function) -> bool {
    let without_type = |symbol: &String| {
        let name = Name::new(symbol.into());
        name.simple().rsplit('>').next().map(str::to_owned)
    };
    (function.aliases.iter()).any(|alias| without_type(alias) != without_type(&function.name))
}

/// What the trace will lack of a module's tasks, with each cause and its remedy.
fn shortfall(file: &File, functions: &[Function<'_>], plans: &FuturePlans) -> Option<String> {
    let unseen = &plans.unseen;
    if plans.types.is_empty() && unseen.unrecognised.is_empty() && unseen.merged.is_empty() {
        return (!functions.is_empty()).then(|| without_futures(file, plans.compiler.as_deref()));
    }
    let bodies = |indices: &[usize]| {
        let first = Name::new(functions[*indices.first()?].name.into());
        Some(and_more(first.simple(), indices.len()))
    };
    let compiler = plans.compiler.as_deref().unwrap_or("its compiler");
    let causes = [
        bodies(&unseen.unrecognised).map(|names| {
            format!(
                "no task is shown for {names}: fntrace does not recognise how {compiler} has laid out the future\n  \
                 {OTHER_COMPILER}"
            )
        }),
        bodies(&unseen.merged).map(|names| {
            format!(
                "no task is shown for {names}: its code is merged with another async fn's\n  \
                 record a debug build"
            )
        }),
        (unseen.inlined.first_key_value()).map(|(&first, function)| {
            format!(
                "no task is shown for {} where the optimiser has inlined the future into {function}\n  \
                 have the program spawn it, or record a debug build",
                and_more(&plans.types[first as usize].0.name, unseen.inlined.len())
            )
        }),
    ];
    (causes.into_iter().flatten()).reduce(|message, cause| format!("{message}\n  also, {cause}"))
}

fn and_more(first: &str, count: usize) -> String {
    match count {
        1 => first.to_owned(),
        _ => format!("{first} and {} more", count - 1),
    }
}

fn without_futures(file: &File, compiler: Option<&str>) -> String {
    const ADD_TYPES: &str = "build it with `debug = true` in Cargo's profile; line tables and \"limited\" are not enough";
    let cause = match (file.elf.debug_info(), compiler) {
        (Err(_), _) => format!("it has no debug info\n  {ADD_TYPES}"),
        (Ok(_), None) => {
            format!("it has no debug info with the types of its own code\n  {ADD_TYPES}")
        }
        (Ok(_), Some(compiler)) => format!(
            "it has no async fn or block, or fntrace does not recognise those of {compiler}\n  \
             if it has some, {OTHER_COMPILER}"
        ),
    };
    format!("no async tasks can be seen in {}: {cause}", file.name())
}
