//! The capture plans that allocations need, added to those of the user's values.

use fntrace_capture::{Function, Home, Wanted};
use fntrace_values::Limits;

use super::ModuleValues;
use crate::file::File;
use crate::prepare::Prepared;

fn wanted(prepared: &Prepared, values: &ModuleValues, hook: usize) -> Option<Wanted> {
    let Some(allocator) = prepared.allocator(hook).map(|it| it.allocator) else {
        // An allocator may end in a tail call of this, and the result is then seen only here.
        let has_result = values.of(hook).is_some_and(|it| it.exit.is_some());
        return (!has_result).then(|| Wanted {
            rax: true,
            ..Wanted::default()
        });
    };
    Some(Wanted {
        registers: allocator.arguments(),
        rax: !allocator.size.is_empty(),
        stored_word: allocator.stores_block,
        ..Wanted::default()
    })
}

/// An allocator's plans take the place of any that it had. No value of these plans is ever
/// described to the trace, so their types are left out.
pub(crate) fn add_plans(values: &mut ModuleValues, file: &File, prepared: &Prepared) {
    if prepared.allocators.is_empty() {
        return;
    }
    let request = |(index, hook): (usize, &crate::prepare::Hook)| {
        let function = Function {
            name: "",
            has_aliases: false,
            address: hook.function.as_ref()?.address,
            size: 0,
            // Registers need no debug information, which is slow to read.
            home: Home::Import,
            wanted: wanted(prepared, values, index)?,
        };
        Some((index, function))
    };
    let requests = prepared.hooks.iter().enumerate().filter_map(request);
    let (hooks, functions): (Vec<_>, Vec<_>) = requests.unzip();
    let mut plans = fntrace_capture::plan(&file.elf, &functions, Limits::default());
    values.planned.resize(prepared.hooks.len(), None);
    for (hook, planned) in hooks.into_iter().zip(plans.functions) {
        let Some(mut ours) = planned else { continue };
        ours.shift(values.ops.len() as u32);
        match &mut values.planned[hook] {
            Some(theirs) if prepared.allocator(hook).is_none() => {
                (theirs.exit, theirs.result_layout) = (ours.exit, ours.result_layout);
                theirs.signature.exit = ours.signature.exit;
            }
            place => *place = Some(ours),
        }
    }
    values.ops.append(&mut plans.ops);
}
