//! The plans for `--async` in one module. They take the place of a function's other values.

use fntrace_capture::{Function, Home, Wanted, may_handle_futures, plan_futures};
use fntrace_values::{FutureType, Role};
use std::collections::HashMap;

use super::ModuleValues;
use crate::catalog::File;
use crate::prepare::{self, Prepared};

/// What the trace is told of a module's futures.
#[derive(Default)]
pub(crate) struct Futures {
    /// By hook: the role, and the ids of the futures that it finds first.
    pub(crate) roles: HashMap<usize, (Role, Vec<u32>)>,
    /// By id, each with the ids of the futures that it may hold.
    pub(crate) types: Vec<(FutureType, Vec<u32>)>,
}

fn candidate(function: &prepare::Function) -> Option<Function<'_>> {
    (!function.is_import && may_handle_futures(&function.name)).then(|| Function {
        name: &function.name,
        has_aliases: !function.aliases.is_empty(),
        address: function.address,
        size: function.size,
        home: Home::Module,
        wanted: Wanted::default(),
    })
}

impl ModuleValues {
    pub(super) fn add_futures(&mut self, file: &File, prepared: &Prepared) {
        let hooks = prepared.hooks.iter().enumerate();
        let (hooks, functions): (Vec<_>, Vec<_>) = hooks
            .filter_map(|(index, hook)| Some((index, candidate(hook.function.as_ref()?)?)))
            .unzip();
        let plans = plan_futures(&file.elf, &functions, &mut self.ops);
        for (hook, handler) in hooks.into_iter().zip(plans.functions) {
            if let Some(handler) = handler {
                self.planned.resize(self.planned.len().max(hook + 1), None);
                self.planned[hook] = Some(handler.planned);
                (self.futures.roles).insert(hook, (handler.role, handler.futures));
            }
        }
        self.futures.types = plans.types;
        if !functions.is_empty() && self.futures.types.is_empty() {
            self.notice = Some(without_futures(file));
        }
    }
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
