//! The rules as resolved for each site, which the filters of all threads share.

use fntrace_format::SiteId;

use crate::rules::Rules;
use crate::summary::Summary;
use crate::switches::Switches;

/// Some rules, and what they do with each site of one trace.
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
