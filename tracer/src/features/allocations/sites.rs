//! What recording allocations means for each site.

use super::allocators::Allocator;
use super::hooks::ModuleAllocators;
use fntrace_plan::{Module, is_unasked};
use fntrace_values::Capture;
use std::sync::Arc;

/// What to do about the calls of one site.
#[derive(Clone, Copy, Default)]
pub(crate) struct SitePolicy {
    pub(crate) allocator: Option<Allocator>,
    /// Whether the function is hooked only for what it allocates.
    pub(crate) is_hidden: bool,
    /// Whether its arguments, and its result, are captured for no other reason.
    pub(crate) hides_arguments: bool,
    pub(crate) hides_result: bool,
    /// Where the blocks begin in the bytes of its return.
    pub(super) result_size: usize,
}

impl SitePolicy {
    pub(crate) fn new(module: &Module, hook: usize) -> Self {
        let allocators = module.feature::<ModuleAllocators>();
        let allocator = allocators.and_then(|allocators| allocators.by_hook.get(&hook).copied());
        let signature = module.values.of(hook).map(|planned| &planned.signature);
        Self {
            allocator,
            is_hidden: allocator.is_some() && !module.plan.hooks[hook].is_selected,
            hides_arguments: signature.is_some_and(|signature| is_all_unasked(&signature.entry)),
            hides_result: signature.is_some_and(|signature| is_all_unasked(&signature.exit)),
            result_size: signature.map_or(0, |signature| signature.exit.size as usize),
        }
    }
}

fn is_all_unasked(capture: &Capture) -> bool {
    !capture.values.is_empty() && capture.values.iter().all(is_unasked)
}

/// By site. It grows while threads' events are read.
pub(super) type SitePolicies = Arc<boxcar::Vec<SitePolicy>>;
