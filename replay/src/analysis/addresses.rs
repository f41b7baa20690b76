//! Where a function lay in the memory of the process that called it.

use std::collections::HashMap;

use fntrace_format::{Mapping, ModuleId, Nanos, SiteId, ThreadId};

use super::view::View;

/// How many generations up to look for the process that loaded an inherited module.
const MAX_ANCESTORS: usize = 64;

pub(crate) struct Addresses<'a> {
    view: &'a View<'a>,
    /// By pid and module, in order of time.
    mappings: HashMap<(u32, ModuleId), Vec<&'a Mapping>>,
}

impl<'a> Addresses<'a> {
    pub(crate) fn new(view: &'a View<'a>) -> Self {
        let mut mappings = HashMap::<_, Vec<_>>::new();
        for mapping in &view.metadata().mappings {
            let key = (mapping.pid, mapping.module);
            mappings.entry(key).or_default().push(mapping);
        }
        Self { view, mappings }
    }

    /// The address of a site's function, as `thread` saw it at that time.
    pub(crate) fn of(&self, site: SiteId, thread: ThreadId, mut time: Nanos) -> Option<u64> {
        let function = (self.view.function(site)).filter(|function| !function.kind.is_inlined())?;
        let lineage = std::iter::successors(self.view.thread(thread), |child| {
            self.view.thread(child.parent?)
        });
        // A fork child has its parent's modules, as they were at the fork.
        for thread in lineage.take(MAX_ANCESTORS) {
            if let Some(mappings) = self.mappings.get(&(thread.pid, function.kind.module()?)) {
                let loaded = mappings.partition_point(|mapping| mapping.time <= time);
                if let Some(mapping) = mappings[..loaded].last() {
                    return Some(mapping.bias.wrapping_add(function.address.0));
                }
            }
            time = time.min(thread.started);
        }
        None
    }
}
