//! What the filters of all tasks share.

use std::sync::Arc;

use fntrace_format::SiteId;
use fntrace_values::{Signature, Types};

use crate::actions::Actions;
use crate::condition::Condition;
use crate::rules::Rules;
use crate::switches::Switches;

/// What the rules do with one function. The default shows it, unless there is a size filter.
#[derive(Clone, Default)]
pub struct Summary {
    /// What happens at every call.
    pub actions: Actions,
    /// What the size filters compare.
    pub size: u64,
    pub(crate) conditional: Vec<(Condition, Actions)>,
    reader: Option<Arc<(Signature, Arc<Types>)>>,
}

impl Summary {
    /// The N of each `argN` on which further actions depend.
    pub fn tested_arguments(&self) -> impl Iterator<Item = u32> {
        self.conditional.iter().map(|(it, _)| it.argument)
    }

    /// Says how to find those arguments. Until then no condition holds.
    pub fn read_arguments_by(&mut self, signature: Signature, types: Arc<Types>) {
        self.reader = Some(Arc::new((signature, types)));
    }

    pub(crate) fn actions_for(&self, arguments: &[u8]) -> Actions {
        let mut actions = self.actions;
        for (condition, more) in &self.conditional {
            let value = (self.reader.as_deref()).and_then(|(signature, types)| {
                signature.integer(types, arguments, condition.argument)
            });
            if value.is_some_and(|value| condition.holds(value)) {
                actions.add(more);
            }
        }
        actions
    }
}

/// Some rules, and what they come to for each site of one trace.
pub struct Policy {
    rules: Rules,
    /// It grows during a recording, while filters read it at every call.
    sites: boxcar::Vec<Summary>,
    /// For sites without a summary.
    unknown: Summary,
    switches: Switches,
}

impl Policy {
    /// A policy that knows no site yet.
    pub fn new(rules: Rules) -> Self {
        Self {
            switches: Switches::new(!rules.starts_off, rules.switches_both_ways()),
            rules,
            sites: boxcar::Vec::new(),
            unknown: Summary::default(),
        }
    }

    /// The rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Gives the next site its summary. This is needed only if [`Rules::tells_functions_apart`].
    pub fn add_site(&self, summary: Summary) {
        self.sites.push(summary);
    }

    /// A site's summary.
    #[inline(always)]
    pub fn summary(&self, site: SiteId) -> &Summary {
        self.sites.get(site.0 as usize).unwrap_or(&self.unknown)
    }

    /// When tracing is on.
    pub fn switches(&self) -> &Switches {
        &self.switches
    }
}
