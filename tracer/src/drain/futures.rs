//! Writes what a function does with futures, and the types of those, when it is first called.

use crate::catalog::Module;
use fntrace_format::{FunctionId, Record, TraceWriter};
use std::collections::HashSet;

/// The types that have been written, each by its table and its id there.
#[derive(Default)]
pub(super) struct FutureTypes(HashSet<(u32, u32)>);

impl FutureTypes {
    /// Gives whether the hook has a role.
    pub(super) fn describe(
        &mut self,
        (module, hook): (&Module, usize),
        function: FunctionId,
        writer: &mut TraceWriter,
    ) -> bool {
        let (futures, table) = (&module.values.futures, module.first_function);
        let Some((role, mut due)) = futures.roles.get(&hook).cloned() else {
            return false;
        };
        let mut types = Vec::new();
        while let Some(id) = due.pop() {
            if let Some((described, held)) = futures.types.get(id as usize)
                && self.0.insert((table, id))
            {
                types.push((id, described.clone()));
                due.extend(held);
            }
        }
        writer.describe(&Record::Futures {
            function,
            role: Some(role),
            table,
            types,
        });
        true
    }
}
