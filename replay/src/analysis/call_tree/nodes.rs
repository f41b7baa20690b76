//! The calls of a view, merged so that one function reached by one path is one node.

use std::iter::successors;
use std::ops::{Index, Range};

use fntrace_format::{Nanos, SiteId, ThreadId};

use super::child_lists::ChildLists;
use crate::analysis::{Definition, NameId, View};

/// A node's place in [`CallTree::nodes`].
pub type NodeId = usize;

/// How the children of each node are sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiblingOrder {
    /// By the times of their first calls.
    FirstCall,
    /// By their totals, the largest first.
    Heaviest,
}

/// A direction in the call graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Towards {
    /// From a function to the functions that it calls.
    Callees,
    /// From a function to the functions that call it.
    Callers,
}

/// Every call that was reached by one path of names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// One of the places that it was called from. `None` for a root that stands for a program.
    pub site: Option<SiteId>,
    pub(super) name: u32,
    /// `None` if functions from several lines are spelt alike here, so that the source of `site` is
    /// not true of all the calls.
    pub definition: Option<Definition>,
    /// The thread and the time of the first call from `site`.
    pub(crate) first_thread: ThreadId,
    pub(crate) first_time: Nanos,
    /// `None` for the root.
    pub parent: Option<NodeId>,
    /// How many nodes are above it.
    pub depth: usize,
    pub(super) end: u32,
    /// Frames that were inherited or resumed add to the times, but not to this.
    pub calls: u64,
    /// In nanoseconds, without stalls. In a view with a weight it is the weight, in [`View::unit`].
    pub total: u64,
    /// The part of `total` that is in no callee.
    pub self_time: u64,
    /// Whether a return was not seen, so that the times are guesses.
    pub is_estimated: bool,
    /// Whether its times come from samples, in whole or in part.
    pub is_sampled: bool,
    /// Whether its children were left out to bound the tree's size.
    pub is_truncated: bool,
}

impl Node {
    /// `None` for a root that stands for a program.
    pub fn name_id(&self) -> Option<NameId> {
        self.site.map(|_| self.name as NameId)
    }

    /// The first later node that is not a descendant of this one.
    pub fn end(&self) -> NodeId {
        self.end as NodeId
    }
}

/// A merged call tree. Its size goes by the number of paths, not of calls.
///
/// It is one flat list, so that nothing has to recurse on a stack that is 100,000 frames deep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTree {
    pub(super) program: String,
    pub(super) order: SiblingOrder,
    nodes: Vec<Node>,
}

impl CallTree {
    /// The ancestor of all other nodes.
    pub const ROOT: NodeId = 0;

    /// A root with no calls.
    pub fn empty() -> Self {
        let root = Node {
            end: 1,
            ..Node::default()
        };
        Self {
            program: String::new(),
            order: SiblingOrder::FirstCall,
            nodes: vec![root],
        }
    }

    /// Lists `top` and all that is below it in `lists`, which are sorted by `order`. `node_of` need
    /// not say where in the tree a node is.
    pub(super) fn flatten(
        program: String,
        order: SiblingOrder,
        lists: &ChildLists,
        top: u32,
        node_of: impl Fn(u32) -> Node,
    ) -> Self {
        let mut nodes: Vec<Node> = Vec::new();
        let mut pending = vec![(top, None)];
        while let Some((item, parent)) = pending.pop() {
            let id = nodes.len();
            pending.extend(lists.of(item).iter().rev().map(|&child| (child, Some(id))));
            nodes.push(Node {
                parent,
                depth: parent.map_or(0, |parent| nodes[parent].depth + 1),
                end: id as u32 + 1,
                ..node_of(item)
            });
        }
        for id in (0..nodes.len()).rev() {
            if let Some(parent) = nodes[id].parent {
                nodes[parent].end = nodes[parent].end.max(nodes[id].end);
            }
        }
        Self {
            program,
            order,
            nodes,
        }
    }

    /// Each node before its descendants, and siblings in the tree's [`SiblingOrder`].
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// A node and all its descendants.
    pub fn subtree(&self, id: NodeId) -> Range<NodeId> {
        id..self[id].end()
    }

    /// The nodes directly below one.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self[id].end();
        let within = move |child: NodeId| (child < end).then_some(child);
        successors(within(id + 1), move |&child| within(self[child].end()))
    }

    /// The next child of a node's parent.
    pub fn next_sibling(&self, id: NodeId) -> Option<NodeId> {
        let end = self[self[id].parent?].end();
        Some(self[id].end()).filter(|&next| next < end)
    }

    /// The previous child of a node's parent.
    pub fn previous_sibling(&self, id: NodeId) -> Option<NodeId> {
        let siblings = self.children(self[id].parent?);
        siblings.take_while(|&sibling| sibling != id).last()
    }

    /// A node, its parent and so on, up to the root.
    pub fn ancestry(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(Some(id), |&id| self[id].parent)
    }

    /// The name of a node's function or program, safe to print, and marked if it is inlined.
    pub fn name<'a>(&'a self, view: &'a View, id: NodeId) -> &'a str {
        (self[id].name_id()).map_or(&self.program, |name| view.label_at(name))
    }

    /// The nodes of a function that have none of the same function above them. Their ancestries are
    /// the function's backtraces.
    pub fn outermost_nodes(&self, function: NameId) -> impl Iterator<Item = NodeId> {
        self.outermost_among(self.subtree(Self::ROOT), function)
    }

    pub(super) fn outermost_among(
        &self,
        ids: Range<NodeId>,
        function: NameId,
    ) -> impl Iterator<Item = NodeId> {
        let find = move |from| (from..ids.end).find(|&id| self[id].name_id() == Some(function));
        successors(find(ids.start), move |&found| find(self[found].end()))
    }

    /// For each node, whether it is among the [`outermost_nodes`](Self::outermost_nodes) of its function.
    pub fn outermost_flags(&self, view: &View) -> impl Iterator<Item = bool> {
        let mut covered_until = vec![0; view.names().len()];
        self.nodes.iter().enumerate().map(move |(id, node)| {
            node.name_id().is_some_and(|name| {
                let until = covered_until[name];
                covered_until[name] = until.max(node.end());
                id >= until
            })
        })
    }
}

impl Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
