//! How views say that times are compensated, and that counts are partial.

use fntrace_format::SiteId;

use crate::view::View;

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

    /// Whether a function with the name at this [`name_index`](Self::name_index) was unpatched while
    /// recording, so that its count and its times lack the later calls.
    pub fn is_partial(&self, name: usize) -> bool {
        self.names
            .all()
            .get(name)
            .is_some_and(|found| found.is_partial)
    }

    /// What follows the count of calls with this name: `+` if it is partial.
    pub fn partial_mark(&self, name: usize) -> &'static str {
        if self.is_partial(name) { "+" } else { "" }
    }

    /// What follows the count of a site's calls: `+` if it is partial.
    pub(crate) fn count_mark(&self, site: Option<SiteId>) -> &'static str {
        site.map_or("", |site| self.partial_mark(self.name_index(site)))
    }
}
