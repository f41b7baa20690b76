//! `--min-share`: a tree without its light paths.

use super::child_lists::ChildLists;
use super::nodes::{CallTree, Node};
use crate::analysis::View;

impl CallTree {
    /// The sum of the totals of some trees.
    pub(crate) fn total_of(trees: &[Self]) -> u64 {
        let totals = trees.iter().map(|tree| tree[Self::ROOT].total);
        totals.fold(0, u64::saturating_add)
    }

    /// Leaves out the programs and the paths that have less of the trees' total than the view asks for.
    pub(crate) fn without_light_paths(trees: Vec<Self>, view: &View) -> Vec<Self> {
        let least = view.options.least_of(Self::total_of(&trees));
        let heavy = trees
            .into_iter()
            .filter(|tree| tree[Self::ROOT].total >= least);
        let prune = |tree: Self| if least > 0 { tree.pruned(least) } else { tree };
        heavy.map(prune).collect()
    }

    /// Leaves out the paths whose totals are under `least`. Their time counts for their callers.
    pub(crate) fn pruned(&self, least: u64) -> Self {
        let kept = (1..self.nodes().len() as u32).filter(|&id| self[id as usize].total >= least);
        let lists = ChildLists::new(self.nodes().len(), kept.collect(), |id| {
            (self[id].parent.unwrap_or(Self::ROOT) as u32, id)
        });
        let node_of = |id: u32| {
            let (node, children) = (self[id as usize], self.children(id as usize));
            let light = (children.map(|child| self[child].total)).filter(|&total| total < least);
            Node {
                self_time: light.fold(node.self_time, u64::saturating_add),
                ..node
            }
        };
        Self::flatten(self.program.clone(), self.order, &lists, 0, node_of)
    }
}
