//! The hooks and the capture plans that allocations need in one module.

use super::allocators::{self, Allocator};
use super::rust_allocator::RustLayer;
use fntrace_capture::{DefinedIn, Function, Wanted};
use fntrace_format::{HeapApi, HeapEvent};
use fntrace_plan::{CapturePlans, Feature, File, Mode, ModuleFeature, ModulePlan, Role};
use fntrace_symbols::{Demangle, LocatedElf, Routine, demangle};
use fntrace_values::Limits;
use std::collections::HashMap;

const MISSING: &str = HeapEvent::NOTICE;

#[derive(Debug)]
pub(crate) struct Allocations;

impl Feature for Allocations {
    fn for_module(&self, file: &File, role: Role) -> Option<Box<dyn ModuleFeature>> {
        let has_any = allocators::are_in(&file.elf, role);
        let is_static = role == Role::Executable && file.elf.interpreter().is_none();
        let rust_layer = has_any.then(|| RustLayer::of(&file.elf));
        let module = ModuleAllocators {
            has_any,
            rust_layer: rust_layer.unwrap_or_default(),
            by_hook: HashMap::new(),
            missing_notice: None,
        };
        (has_any || is_static).then(|| Box::new(module) as _)
    }

    fn needs_total_order(&self) -> bool {
        true
    }
}

/// The allocators that one module defines.
pub(super) struct ModuleAllocators {
    /// False only for a static program, which should have had some.
    has_any: bool,
    rust_layer: RustLayer,
    pub(super) by_hook: HashMap<usize, Allocator>,
    /// Why some allocations will be missing, for the user.
    missing_notice: Option<String>,
}

impl ModuleAllocators {
    fn identify(&self, routine: &Routine<'_>) -> Option<Allocator> {
        if !self.has_any || routine.is_resolver {
            return None;
        }
        let mut symbols = routine.symbol.iter().chain(&routine.aliases);
        let allocator = symbols.find_map(|name| Allocator::named(name))?;
        let is_reliable = allocator.api != HeapApi::Rust || self.rust_layer == RustLayer::Reliable;
        is_reliable.then_some(allocator)
    }

    fn wanted(&self, values: &CapturePlans, hook: usize) -> Option<Wanted> {
        let Some(allocator) = self.by_hook.get(&hook) else {
            // An allocator may end in a tail call of this function, whose hook alone then sees the result.
            let has_result = (values.of(hook)).is_some_and(|planned| planned.exit.is_some());
            return (!has_result).then(|| Wanted {
                result_register: true,
                ..Wanted::default()
            });
        };
        Some(Wanted {
            registers: allocator.arguments(),
            result_register: !allocator.size.is_empty(),
            stored_word: allocator.stores_block,
            ..Wanted::default()
        })
    }
}

impl ModuleFeature for ModuleAllocators {
    fn requires_any(&self) -> bool {
        self.has_any
    }

    fn requires(&self, elf: &LocatedElf, routine: &Routine<'_>) -> bool {
        self.identify(routine).is_some() && !is_empty(elf, routine)
    }

    fn review(&mut self, file: &File, routines: &[Routine<'_>], plan: &ModulePlan) {
        let (name, mut lost, mut empty) = (file.name(), None, None);
        let required = plan
            .functions()
            .filter(|&(hook, _)| plan.hooks[hook].is_required);
        let hooks =
            HashMap::<_, _>::from_iter(required.map(|(hook, function)| (function.address, hook)));
        for routine in routines {
            let Some(allocator) = self.identify(routine) else {
                continue;
            };
            if is_empty(&file.elf, routine) {
                empty = empty.or(Some(routine));
                continue;
            }
            let hook = hooks.get(&routine.address).copied();
            self.by_hook.extend(hook.map(|hook| (hook, allocator)));
            let is_seen =
                |hook: usize| plan.hooks[hook].mode == Mode::Timed || allocator.size.is_empty();
            if !hook.is_some_and(is_seen) {
                lost = lost.or(Some(routine));
            }
        }
        let shown =
            |routine: &Routine| demangle(&routine.name(name), Demangle::Simple).into_owned();
        self.missing_notice = if !self.has_any {
            Some(format!(
                "{MISSING}: {name} is linked statically, and has no symbol for malloc, operator new \
                 or Rust's allocator\n  if it uses one of them, record a build that is not stripped"
            ))
        } else if self.rust_layer == RustLayer::Inlined {
            Some(format!(
                "{MISSING} unless they reach malloc: {name} may have inlined its own global \
                 allocator, so only what that takes from malloc, jemalloc or mimalloc counts\n  \
                 record a debug build to see them all"
            ))
        } else if let Some(function) = lost.map(shown) {
            Some(format!(
                "{MISSING}: {function} in {name} cannot be patched, or must see its true return address"
            ))
        } else {
            empty.map(shown).map(|function| {
                format!(
                    "{MISSING} their frees: {function} in {name} is empty and cannot be patched, \
                     so freed blocks count as leaked"
                )
            })
        };
    }

    /// An allocator's plans take the place of any that it had. The trace is never told of their
    /// values, so their types are left out.
    fn plan_values(&mut self, file: &File, plan: &ModulePlan, values: &mut CapturePlans) {
        values.notices.extend(self.missing_notice.take());
        if self.by_hook.is_empty() {
            return;
        }
        let requests = plan.functions().filter_map(|(hook, function)| {
            let function = Function {
                address: function.address,
                // Registers need no debug information, which is slow to read.
                defined_in: DefinedIn::Import,
                wanted: self.wanted(values, hook)?,
                ..Function::default()
            };
            Some((hook, function))
        });
        let (hooks, functions): (Vec<_>, Vec<_>) = requests.unzip();
        let mut plans = fntrace_capture::plan(&file.elf, &functions, Limits::default());
        for (hook, planned) in hooks.into_iter().zip(plans.functions) {
            let Some(mut ours) = planned else { continue };
            ours.shift(values.ops.len() as u32);
            match values.planned.get_mut(hook) {
                Some(Some(theirs)) if !self.by_hook.contains_key(&hook) => {
                    (theirs.exit, theirs.result_layout) = (ours.exit, ours.result_layout);
                    theirs.signature.exit = ours.signature.exit;
                }
                _ => values.set(hook, ours),
            }
        }
        values.ops.append(&mut plans.ops);
    }
}

/// Compilers merge a `free` that does nothing with every other empty function, so it can't be hooked.
fn is_empty(elf: &LocatedElf, routine: &Routine<'_>) -> bool {
    fntrace_patcher::starts_with_return(elf.bytes_from(routine.address).unwrap_or_default())
}
