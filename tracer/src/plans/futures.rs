//! The plans for `--async` in one module. They take the place of a function's other values.

use fntrace_capture::plan_futures;
use fntrace_values::{FutureType, Role};
use std::collections::HashMap;

use super::ModuleValues;
use crate::file::File;
use crate::prepare::Prepared;
use crate::values::future_candidate;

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
                let it = hook.function.as_ref().filter(|it| !it.is_import)?;
                Some((
                    index,
                    future_candidate(&it.name, !it.aliases.is_empty(), it.address, it.size)?,
                ))
            })
            .unzip();
        let plans = plan_futures(&file.elf, &functions, &mut self.ops);
        for (hook, handler) in hooks.into_iter().zip(plans.functions) {
            if let Some(handler) = handler {
                self.planned.resize(self.planned.len().max(hook + 1), None);
                self.planned[hook] = Some(handler.planned);
                (self.futures.roles).insert(hook, (handler.role, handler.futures));
            }
        }
        let mut hidden = plans.hidden.iter().map(|&id| &plans.types[id as usize].0);
        if let Some(first) = hidden.next() {
            self.notice = Some(inlined(first, hidden.len()));
        } else if !functions.is_empty() && plans.types.is_empty() {
            self.notice = Some(without_futures(file));
        }
        self.futures.are_present = !functions.is_empty();
        self.futures.types = plans.types;
    }
}

fn inlined(first: &FutureType, others: usize) -> String {
    let others = match others {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    format!(
        "no task is shown for {}{others}: the optimiser has inlined the future into block_on\n  \
         have the program spawn it, or record a debug build",
        first.name
    )
}

fn without_futures(file: &File) -> String {
    let cause = match file.elf.debug_info() {
        Err(_) => "it has no debug info",
        Ok(_) => "its debug info has the type of no async fn or block",
    };
    format!(
        "no async tasks can be seen in {}: {cause}\n  \
         build it with `debug = true` in Cargo's profile; line tables and \"limited\" are not enough",
        file.name()
    )
}
