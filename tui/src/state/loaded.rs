//! What has been read of the trace, and how far the next reading has got.

use std::sync::Arc;

use fntrace_format::{Nanos, SiteId};
use fntrace_replay::{CallTree, CoarseHistogram, FunctionTotals, Index, Measure, NameId, View};

use super::filters::{self, Filter};
use super::line_shares::LineShares;
use super::tree::Outline;
use crate::text::{Shortener, width};

/// The sizes at which loading takes short cuts.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A trace of several times this size first gets a tree of about this much of its start.
    pub(crate) preview_bytes: u64,
    /// With more paths than this, short calls are left out. A path takes 200 bytes at the peak.
    pub(crate) paths: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            preview_bytes: 4 << 20,
            paths: 1_000_000,
        }
    }
}

/// The trace under one set of filters.
pub(crate) struct Loaded<'t> {
    pub(crate) view: Arc<View<'t>>,
    pub(crate) filters: Vec<Filter>,
    /// Shorter calls are left out, because there would be too many paths.
    pub(crate) forced_min_time: Option<Nanos>,
    pub(crate) tree: Arc<CallTree>,
    /// By name. `None` for a function that is not in the tree.
    pub(crate) totals: Vec<Option<FunctionTotals>>,
    /// By name: the site of one of its inlined or untraced frames. Others may have been traced.
    pub(crate) located_sites: Vec<Option<SiteId>>,
    /// How many columns the longest name in the tree takes.
    pub(crate) longest_name: usize,
    pub(crate) shortener: Shortener,
    pub(crate) lower_case_names: Vec<String>,
    /// Whether the tree is of the trace's start only, or of nothing yet.
    pub(crate) is_preview: bool,
    pub(crate) index: Option<Arc<Index>>,
    /// Read once the source pane needs them.
    pub(crate) line_shares: Option<LineShares>,
}

impl<'t> Loaded<'t> {
    pub(crate) fn preview(view: Arc<View<'t>>, tree: CallTree) -> Self {
        let totals = tree.function_totals(&view);
        let mut located_sites = vec![None; totals.len()];
        let sites = tree.nodes().iter().filter_map(|node| node.site);
        for site in sites.filter(|&site| view.kind(site).is_located()) {
            located_sites[view.name_index(site)] = Some(site);
        }
        let shown = (0..totals.len()).filter(|&name| totals[name].is_some());
        Self {
            longest_name: shown
                .map(|name| width(view.label_at(name)))
                .max()
                .unwrap_or(0),
            shortener: Shortener::new(view.names()),
            lower_case_names: view.names().map(str::to_lowercase).collect(),
            tree: Arc::new(tree),
            totals,
            located_sites,
            filters: filters::given(&view),
            view,
            forced_min_time: None,
            is_preview: true,
            index: None,
            line_shares: None,
        }
    }

    pub(crate) fn outline(&self) -> Outline {
        Outline::new(&self.view, Arc::clone(&self.tree), None)
    }

    pub(crate) fn is_by_running_time(&self) -> bool {
        self.view.options().weight == Some(Measure::RUNNING)
    }

    /// Whether a count of some of a function's calls tells anything.
    pub(crate) fn is_counted(&self, name: NameId, calls: u64, is_sampled: bool) -> bool {
        self.view
            .is_counted(self.located_sites[name], calls, is_sampled)
    }

    pub(crate) fn durations(&self, name: NameId) -> Option<&CoarseHistogram> {
        self.index.as_ref()?.durations.get(name)
    }
}

/// How far a pass over the events has got.
pub(crate) struct Progress<'t> {
    view: Arc<View<'t>>,
    read_before: u64,
    total: u64,
}

impl<'t> Progress<'t> {
    pub(crate) fn of(view: &Arc<View<'t>>) -> Self {
        Self {
            view: Arc::clone(view),
            read_before: view.bytes_read(),
            total: view.bytes_total(),
        }
    }

    pub(crate) fn percent(&self) -> u64 {
        (self.view.bytes_read() - self.read_before).saturating_mul(100) / self.total.max(1)
    }
}
