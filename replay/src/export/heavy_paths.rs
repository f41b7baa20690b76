//! `--min-share` on a timeline: leaves out each call whose path has too little of the total.

use rustc_hash::FxHashMap;

use crate::analysis::{CallTree, NameId, NodeId, View};

/// Follows a walk through the paths that are heavy enough.
pub(super) struct HeavyPaths {
    /// By parent and name.
    children: FxHashMap<(NodeId, NameId), NodeId>,
    /// The path of each open frame that is shown.
    shown: Vec<NodeId>,
}

impl HeavyPaths {
    /// Reads the view. `None` if it shows all paths.
    pub(super) fn new(view: &View) -> Option<Self> {
        let tree = (view.options.min_share > 0.0).then(|| CallTree::new(view))?;
        let least = view.options.least_of(tree[CallTree::ROOT].total);
        let heavy = (tree.nodes().iter().enumerate()).filter(|(_, node)| node.total >= least);
        let keyed = heavy.filter_map(|(id, node)| Some(((node.parent?, node.name_id()?), id)));
        Some(Self {
            children: keyed.collect(),
            shown: Vec::new(),
        })
    }

    /// Whether what happens inside so many open frames is shown.
    pub(super) fn shows_inside(&self, depth: usize) -> bool {
        depth == self.shown.len()
    }

    /// Whether a frame that opens is shown.
    pub(super) fn open(&mut self, name: NameId, depth: usize) -> bool {
        let parent = self.shown.last().copied().unwrap_or(CallTree::ROOT);
        let path = self
            .children
            .get(&(parent, name))
            .filter(|_| self.shows_inside(depth));
        self.shown.extend(path);
        path.is_some()
    }

    /// Whether a frame that closes was shown.
    pub(super) fn close(&mut self, depth: usize) -> bool {
        let was_shown = depth < self.shown.len();
        self.shown.truncate(depth);
        was_shown
    }
}
