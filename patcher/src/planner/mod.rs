//! Decides how to meet each request: first where the jumps go, then what the stubs and edits are.

mod entries;
mod goals;
mod hops;
mod imports;
mod inner;
mod layout;
mod moved_range;
mod probes;
mod sites;
mod syscalls;

use crate::plan::Plan;
use crate::request::{Refusal, Request};
use crate::survey::Survey;
use goals::Goals;
use sites::Sites;

/// What a plan must allow for. The default is for code that has yet to run, and stays hooked.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions {
    /// For code that is running. The edits of each page of this many bytes can be made or undone
    /// by themselves, so whoever makes them may die between any two pages.
    ///
    /// A thread may be inside a call that is to be silenced, so there must be no such request.
    pub page_size: Option<u64>,
    /// Whether the stubs of functions and imports have [switches](Plan::switches).
    pub has_switches: bool,
}

impl Survey<'_> {
    /// Decides how to meet each request.
    pub fn plan(&self, requests: &[Request]) -> Plan {
        self.plan_with(PlanOptions::default(), requests)
    }

    /// Like [`plan`](Self::plan), with other than the default options.
    pub fn plan_with(&self, options: PlanOptions, requests: &[Request]) -> Plan {
        let mut outcomes = vec![Err(Refusal::Conflict); requests.len()];
        let goals = Goals::new(self, requests, options.page_size, &mut outcomes);
        let mut sites = Sites::choose_for_entries(&goals, &mut outcomes);
        sites.choose_for_probes(&goals, &mut outcomes);
        sites.choose_for_syscalls(&goals, requests, &mut outcomes);
        let imports = imports::choose(&goals, requests, &mut outcomes);
        layout::lay_out(&goals, &sites, &imports, outcomes, options.has_switches)
    }
}
