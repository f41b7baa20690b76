//! How far each node of a tree is indented. As in uftrace, an only child is not.

use std::iter::successors;

use fntrace_replay::{CallTree, NodeId};

/// By node.
pub(crate) struct Indents(Vec<Indent>);

#[derive(Clone, Copy, Default)]
struct Indent {
    /// How many branches lead to the node. A branch is a node that has siblings.
    level: u32,
    /// The nearest of them, which may be the node itself, or else the root.
    branch: u32,
}

impl Indents {
    pub(super) fn of(tree: &CallTree) -> Self {
        let mut indents = vec![Indent::default(); tree.nodes().len()];
        for (id, node) in tree.nodes().iter().enumerate() {
            let Some(parent) = node.parent else { continue };
            indents[id] = indents[parent];
            if id != parent + 1 || tree.next_sibling(id).is_some() {
                indents[id].level += 1;
                indents[id].branch = id as u32;
            }
        }
        Self(indents)
    }

    pub(crate) fn level(&self, id: NodeId) -> usize {
        self.0[id].level as usize
    }

    /// The branches that lead to a node, the nearest first.
    pub(crate) fn branches(&self, tree: &CallTree, id: NodeId) -> impl Iterator<Item = NodeId> {
        let nearest = |id: NodeId| (self.0[id].level > 0).then_some(self.0[id].branch as NodeId);
        successors(nearest(id), move |&branch| nearest(tree[branch].parent?))
    }
}
