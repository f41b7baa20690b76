//! Writes what a function does with futures, and the types of those, when it is first called.

use super::hooks::Futures;
use fntrace_drain::{Extension, ModuleHook};
use fntrace_format::{FunctionId, Record, TraceWriter};
use std::collections::HashSet;

/// The types that have been written, each by its table and its id there.
#[derive(Default)]
pub(crate) struct FutureTypes(HashSet<(u32, u32)>);

impl Extension for FutureTypes {
    fn add_function(&mut self, id: FunctionId, hook: Option<ModuleHook>, writer: &mut TraceWriter) {
        let Some((module, hook)) = hook else { return };
        let Some(futures) = module.feature::<Futures>() else {
            return;
        };
        let Some((role, mut due)) = futures.roles.get(&hook).cloned() else {
            return;
        };
        let table = module.first_function;
        let mut types = Vec::new();
        while let Some(future) = due.pop() {
            if let Some((described, held)) = futures.types.get(future as usize)
                && self.0.insert((table, future))
            {
                types.push((future, described.clone()));
                due.extend(held);
            }
        }
        writer.describe(&Record::Futures {
            function: id,
            role: Some(role),
            table,
            types,
        });
    }
}
