//! The calls of a view, merged so that one function reached by one path is one node.

use std::ops::Index;

use fntrace_format::{Nanos, SiteId, TaskId};

use super::growth::Growth;
use super::merge::merge;
use super::programs::Programs;
use crate::names::Definition;
use crate::view::View;

/// A node's place in [`CallTree::nodes`].
pub type NodeId = usize;

/// Every call that was reached by one path of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// Where it was first called. `None` for a root that stands for a program.
    pub site: Option<SiteId>,
    /// That of all its calls. `None` if functions from several lines are spelt alike here, so that
    /// the source of `site` is not true of them all.
    pub definition: Option<Definition>,
    /// The task that called it first.
    pub first_task: TaskId,
    /// When that was.
    pub first_time: Nanos,
    /// `None` for the root.
    pub parent: Option<NodeId>,
    /// How many nodes are above it.
    pub depth: usize,
    /// How many nodes are below it. They follow it directly.
    pub descendants: usize,
    /// Frames that were inherited or resumed add to the times, but not to this.
    pub calls: u64,
    /// In nanoseconds, without stalls. In a view with a weight it is that, in [`View::unit`].
    pub total: u64,
    /// What the children leave of `total`.
    pub self_time: u64,
    /// Whether a return was not seen, so that the times are guesses.
    pub is_estimated: bool,
}

/// A merged call tree. Its size goes by the number of paths, not of calls.
///
/// It is one flat list, so that nothing has to recurse on a stack that is 100,000 frames deep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTree {
    pub(super) program: String,
    pub(super) nodes: Vec<Node>,
}

impl CallTree {
    /// The node that all others are below.
    pub const ROOT: NodeId = 0;

    /// Reads all that the view shows, in parallel. The root stands for the program that was started.
    pub fn new(view: &View) -> Self {
        let programs = Programs::as_one(view.metadata());
        merge(view, &programs).finish(0, programs.name(0))
    }

    /// One tree for each executable that made a call, in order of their first calls.
    pub fn per_program(view: &View) -> Vec<Self> {
        let programs = Programs::new(view.metadata());
        let growth = merge(view, &programs);
        let mut trees = growth.finish_all(|root| programs.name(root));
        trees.retain(|tree| tree.nodes.len() > 1 || tree[Self::ROOT].total > 0);
        trees.sort_by_key(|tree| tree[Self::ROOT].first_time);
        trees
    }

    /// Each node before its descendants, and siblings in order of their first calls.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes directly below one, in order of their first calls.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.after(id);
        let within = move |child: NodeId| (child < end).then_some(child);
        std::iter::successors(within(id + 1), move |&child| within(self.after(child)))
    }

    /// A node, its parent and so on, up to the root.
    pub fn ancestry(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// The name of a node's function or program, safe to print.
    pub fn name<'a>(&'a self, view: &'a View, id: NodeId) -> &'a str {
        self[id].site.map_or(&self.program, |site| view.name(site))
    }

    /// The nodes of the function with this [`View::name_index`] that have none of the same above
    /// them. Their ancestries are the function's backtraces.
    pub fn outermost(&self, view: &View, name_index: usize) -> Vec<NodeId> {
        let (mut found, mut id) = (Vec::new(), Self::ROOT);
        while let Some(node) = self.nodes.get(id) {
            if node.site.map(|site| view.name_index(site)) == Some(name_index) {
                found.push(id);
                id = self.after(id);
            } else {
                id += 1;
            }
        }
        found
    }

    /// All that one function calls, by whatever path it was reached. `None` if it is not here.
    pub fn rooted_at(&self, view: &View, name_index: usize) -> Option<Self> {
        let mut growth = Growth::new(1);
        let mut root = None;
        for top in self.outermost(view, name_index) {
            root = Some(growth.graft(view, 0, &self.nodes[top..self.after(top)]));
        }
        Some(growth.finish(root?, self.program.clone()))
    }

    /// The first node after `id` that is not below it.
    pub(crate) fn after(&self, id: NodeId) -> NodeId {
        id + 1 + self[id].descendants
    }
}

impl Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
