//! The labels that all views share: for unusual endings, stalls, gaps, compensation and partial counts.

use fntrace_format::{Ending, Reopened, SiteId, Stall};

use super::{NameId, Node, UNKNOWN_CALLERS, View};

impl View<'_> {
    /// If the hooks' cost is taken out of its durations, the words that say so.
    pub fn compensation(&self) -> Option<String> {
        let nanos = self.costs.as_ref()?.plain.nanos();
        Some(format!(
            "compensated: {nanos:.1} ns taken out for each call"
        ))
    }

    /// The line that text begins with if it is compensated, or else nothing.
    pub(crate) fn preface(&self) -> String {
        (self.compensation()).map_or_else(String::new, |text| format!("# {text}\n"))
    }

    /// What follows the count of calls with this name: `+` if it is partial.
    pub fn partial_mark(&self, name: NameId) -> &'static str {
        if self.is_partial(name) { "+" } else { "" }
    }

    /// The count of a node's calls, with `+` if it is partial, or `-` if no hook has counted them.
    pub fn count_text(&self, node: &Node) -> String {
        let mark = node.name_id().map_or("", |name| self.partial_mark(name));
        match self.is_counted(node.site, node.calls, node.is_sampled) {
            true => format!("{}{mark}", node.calls),
            false => "-".into(),
        }
    }

    /// Whether `calls` tells anything of some frames, of which one has this site.
    pub fn is_counted(&self, site: Option<SiteId>, calls: u64, is_sampled: bool) -> bool {
        calls > 0
            || !(is_sampled
                || site.is_some_and(|site| {
                    self.kind(site).is_located()
                        || self.name(site) == UNKNOWN_CALLERS && self.is_sampled()
                }))
    }

    /// The label for a frame that no call opened.
    pub fn reopened_mark(&self, site: SiteId, why: Reopened) -> &'static str {
        match why {
            Reopened::Inherited => "inherited",
            Reopened::Resumed => "resumed",
            Reopened::Earlier => "began earlier",
            Reopened::Found => "open at attach",
            Reopened::Located if self.kind(site).is_inlined() => "inlined",
            Reopened::Located => "not traced",
        }
    }
}

/// What follows a name whose times come from samples, in whole or in part.
pub fn sampled_mark(is_sampled: bool) -> &'static str {
    if is_sampled { " (sampled)" } else { "" }
}

/// The label for an ending that is not a plain return.
pub fn ending_mark(ending: Option<Ending>) -> Option<&'static str> {
    match ending {
        Some(Ending::Returned) => None,
        Some(Ending::Unwound) => Some("unwound"),
        Some(Ending::Suspended) => Some("suspended"),
        Some(Ending::Estimated) => Some("estimated"),
        Some(Ending::TailCalled) => Some("tail call"),
        Some(Ending::Replaced) => Some("replaced by exec"),
        None => Some("still open"),
    }
}

/// The label for a stall.
pub(crate) fn stall_text(why: Stall) -> &'static str {
    match why {
        Stall::RingFull => "stalled by fntrace: ring full",
        Stall::Patching => "stalled by fntrace: patching",
        Stall::Stopped => "stalled by fntrace: ptrace stop",
        Stall::Hooks | Stall::Hidden | Stall::Other => "stalled by fntrace",
    }
}

/// The label for a gap.
pub(crate) const GAP_TEXT: &str = "gap: events were lost";
