//! A merged call tree in the order in which it is drawn: heavier siblings first.

use std::cmp::Reverse;
use std::iter::successors;
use std::ops::Index;

use fntrace_format::SiteId;
use fntrace_replay::{CallTree, Definition, View};

/// A place in [`View::names`].
pub(crate) type Name = u32;
pub(crate) type NodeId = usize;
pub(crate) const ROOT: NodeId = 0;

/// What the calls on one path add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Node {
    /// `None` for the root that stands for the program.
    pub(crate) function: Option<(Name, SiteId)>,
    /// `None` if its calls are of functions from several lines.
    pub(crate) definition: Option<Definition>,
    pub(crate) calls: u64,
    pub(crate) total: u64,
    pub(crate) own: u64,
    pub(crate) is_estimated: bool,
    /// Whether it has children that there was no room for.
    pub(crate) is_cut: bool,
    /// Whether its function is nowhere above it.
    pub(crate) is_outermost: bool,
    /// The root is its own parent.
    pub(super) parent: u32,
    depth: u32,
    /// The first node that is not below it.
    end: u32,
    /// How many of it and its ancestors have siblings. An only child is not indented.
    indent: u32,
    /// The nearest of those.
    branch: u32,
}

impl Node {
    pub(crate) fn name(&self) -> Option<Name> {
        self.function.map(|(name, _)| name)
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth as usize
    }

    pub(crate) fn end(&self) -> NodeId {
        self.end as usize
    }

    pub(crate) fn indent(&self) -> usize {
        self.indent as usize
    }
}

/// Each node comes before its descendants, so nothing has to recurse.
#[derive(Debug)]
pub(crate) struct Profile {
    nodes: Vec<Node>,
}

impl Profile {
    pub(crate) fn of(view: &View, tree: CallTree) -> Self {
        let nodes = (tree.nodes().iter())
            .map(|node| Node {
                function: node.site.map(|site| (view.name_index(site) as Name, site)),
                definition: node.definition,
                calls: node.calls,
                total: node.total,
                own: node.self_time,
                is_estimated: node.is_estimated,
                parent: node.parent.unwrap_or(ROOT) as u32,
                ..Node::default()
            })
            .collect();
        drop(tree);
        Self::arrange(nodes, view.names().len())
    }

    /// For the time before anything has been read.
    pub(crate) fn empty() -> Self {
        Self::arrange(vec![Node::default()], 0)
    }

    /// Takes the root first, and the rest in any order. Siblings that weigh the same keep theirs.
    pub(super) fn arrange(unordered: Vec<Node>, names: usize) -> Self {
        let mut order: Vec<u32> = (1..unordered.len() as u32).collect();
        order.sort_unstable_by_key(|&id| {
            let node = &unordered[id as usize];
            (node.parent, Reverse(node.total), id)
        });
        let mut first_child = vec![0; unordered.len() + 1];
        for node in &unordered[1..] {
            first_child[node.parent as usize + 1] += 1;
        }
        for id in 1..first_child.len() {
            first_child[id] += first_child[id - 1];
        }
        let children = |id: u32| &order[first_child[id as usize]..first_child[id as usize + 1]];

        let mut nodes: Vec<Node> = Vec::with_capacity(unordered.len());
        let mut pending = vec![(ROOT as u32, ROOT as u32)];
        while let Some((old, parent)) = pending.pop() {
            let (id, mut node) = (nodes.len() as u32, unordered[old as usize]);
            if let Some(above) = nodes.get(parent as usize) {
                let has_siblings = children(node.parent).len() > 1;
                node.depth = above.depth + 1;
                node.indent = above.indent + u32::from(has_siblings);
                node.branch = if has_siblings { id } else { above.branch };
            }
            (node.parent, node.end) = (parent, id + 1);
            nodes.push(node);
            pending.extend(children(old).iter().rev().map(|&child| (child, id)));
        }
        for id in (1..nodes.len()).rev() {
            let Node { parent, end, .. } = nodes[id];
            nodes[parent as usize].end = nodes[parent as usize].end.max(end);
        }
        let mut covered_until = vec![0; names];
        for (id, node) in (0..).zip(&mut nodes) {
            if let Some(until) = node.name().map(|name| &mut covered_until[name as usize]) {
                node.is_outermost = id >= *until;
                *until = node.end.max(*until);
            }
        }
        Self { nodes }
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn parent(&self, id: NodeId) -> Option<NodeId> {
        (id != ROOT).then(|| self[id].parent as usize)
    }

    /// A node, its parent and so on, up to the root.
    pub(crate) fn ancestry(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(Some(id), |&id| self.parent(id))
    }

    /// Those of [`ancestry`](Self::ancestry) that have siblings.
    pub(crate) fn branches(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let nearest = |id: NodeId| Some(self[id].branch as usize).filter(|&id| id != ROOT);
        successors(nearest(id), move |&id| nearest(self[id].parent as usize))
    }

    /// The heaviest first.
    pub(crate) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let first = Some(id + 1).filter(|&first| first < self[id].end());
        successors(first, |&child| self.next_sibling(child))
    }

    pub(crate) fn next_sibling(&self, id: NodeId) -> Option<NodeId> {
        let end = self[self.parent(id)?].end();
        Some(self[id].end()).filter(|&next| next < end)
    }

    pub(crate) fn previous_sibling(&self, id: NodeId) -> Option<NodeId> {
        let siblings = self.children(self.parent(id)?);
        siblings.take_while(|&sibling| sibling != id).last()
    }

    /// The nearest ancestor that has more in it than the way to `id`.
    pub(crate) fn wider_than(&self, id: NodeId) -> NodeId {
        let branch = self.branches(id).next();
        branch.and_then(|it| self.parent(it)).unwrap_or(ROOT)
    }

    pub(crate) fn is_within(&self, id: NodeId, ancestor: NodeId) -> bool {
        (ancestor..self[ancestor].end()).contains(&id)
    }
}

impl Index<NodeId> for Profile {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
