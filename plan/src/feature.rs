//! How a feature, such as `--allocs`, gets the hooks and the values that it needs.

use std::any::Any;
use std::collections::HashSet;
use std::fmt::Debug;

use fntrace_patcher::{Outcome, Probe, Request};
use fntrace_symbols::{LocatedElf, Routine};

use crate::file::{File, Role};
use crate::module_plan::ModulePlan;
use crate::values::CapturePlans;

/// A feature that is switched on for a recording. The runtime is then set up to capture values.
pub trait Feature: Debug + Send + Sync {
    /// Looks at a module's symbols. Gives nothing if the feature has no business there.
    fn for_module(&self, file: &File, role: Role) -> Option<Box<dyn ModuleFeature>>;

    /// Whether it follows state that all threads share, as the heap is. The filters then spare no
    /// hook, and the times of events keep their order across threads.
    fn needs_total_order(&self) -> bool {
        false
    }
}

/// A feature's part in planning one module, which then keeps it. The methods that take `&mut self`
/// are called in this order, and all but the last only if hooks are planned.
pub trait ModuleFeature: Any + Send + Sync {
    /// Whether [`requires`](Self::requires) may be true of any routine.
    fn requires_any(&self) -> bool {
        false
    }

    /// The slot of an import that it hooks by itself. Its calls are not recorded as library calls.
    fn reserved_import(&self) -> Option<u64> {
        None
    }

    /// The SDT probes that [`requests`](Self::requests) will name.
    fn probes(&self) -> Vec<Probe> {
        Vec::new()
    }

    /// The entries of the `unselected` routines that are to count as selected.
    fn also_selects(&self, _elf: &LocatedElf, _unselected: &[&Routine<'_>]) -> HashSet<u64> {
        HashSet::new()
    }

    /// Whether the routine needs a hook, though its calls need not be in the trace.
    fn requires(&self, _elf: &LocatedElf, _routine: &Routine<'_>) -> bool {
        false
    }

    /// What it asks of the patcher beyond the entries of functions.
    fn requests(&self) -> Vec<Request> {
        Vec::new()
    }

    /// Takes the outcome of each of its requests, and gives each to [`ModulePlan::add_hook`].
    fn add_hooks(&mut self, _file: &File, _outcomes: &[Outcome], _plan: &mut ModulePlan) {}

    /// Sees all the module's routines, and what has become of them.
    fn review(&mut self, _file: &File, _routines: &[Routine<'_>], _plan: &ModulePlan) {}

    /// Adds to the plans of the user's values, and of the features before it.
    fn plan_values(&mut self, file: &File, plan: &ModulePlan, values: &mut CapturePlans);
}
