//! What recording allocations means for each site.

use std::sync::Arc;

use fntrace_format::SiteId;
use fntrace_values::{Capture, Value};

use crate::catalog::Module;
use crate::prepare::Allocator;

/// What to do about the calls of one site.
#[derive(Clone, Copy, Default)]
pub(crate) struct Treatment {
    pub(crate) allocator: Option<Allocator>,
    /// Whether the function is hooked only for what it allocates.
    pub(crate) is_hidden: bool,
    /// Whether its arguments, and its result, are captured for no other reason.
    pub(crate) hides_arguments: bool,
    pub(crate) hides_result: bool,
    /// Where the blocks begin in the bytes of its return.
    pub(super) result_size: usize,
}

impl Treatment {
    pub(crate) fn new(module: &Module, hook: usize) -> Self {
        let allocator = module.prepared.allocator(hook);
        let signature = module.values.of(hook).map(|it| &it.signature);
        Self {
            allocator: allocator.map(|it| it.allocator),
            is_hidden: allocator.is_some_and(|it| !it.is_selected),
            hides_arguments: signature.is_some_and(|it| is_all_unasked(&it.entry)),
            hides_result: signature.is_some_and(|it| is_all_unasked(&it.exit)),
            result_size: signature.map_or(0, |it| it.exit.size as usize),
        }
    }
}

/// Whether the value is neither shown nor tested by a condition.
pub(crate) fn is_unasked(value: &Value) -> bool {
    value.hidden && value.number.is_none()
}

fn is_all_unasked(capture: &Capture) -> bool {
    !capture.values.is_empty() && capture.values.iter().all(is_unasked)
}

/// By site. It grows while threads' events are read.
#[derive(Clone, Default)]
pub(crate) struct Treatments(Arc<boxcar::Vec<Treatment>>);

impl Treatments {
    /// Sites must be added in the order of their ids.
    pub(crate) fn add(&self, treatment: Treatment) {
        self.0.push(treatment);
    }

    pub(crate) fn of(&self, site: SiteId) -> Treatment {
        self.0.get(site.0 as usize).copied().unwrap_or_default()
    }
}
