//! The tree of one function, over all the paths that reach it: what it calls, or who calls it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::child_lists::ChildLists;
use super::nodes::{CallTree, Node, NodeId, SiblingOrder, Towards};
use crate::analysis::NameId;

/// Which tree [`CallTree::rooted_at`] makes.
#[derive(Clone, Copy)]
pub struct FunctionTree<'a> {
    /// The root.
    pub function: NameId,
    /// What a node's children are.
    pub towards: Towards,
    /// How many levels of callees to keep from each call of the function on, the call included.
    pub max_depth: Option<u32>,
    /// Once the tree has this many nodes, the lighter ones get no children. The callers of a
    /// function can have far more paths than the whole tree.
    pub max_nodes: usize,
    /// Asked once for each node.
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl FunctionTree<'_> {
    /// All that the function calls.
    pub fn of_callees(function: NameId) -> Self {
        Self {
            function,
            towards: Towards::Callees,
            max_depth: None,
            max_nodes: usize::MAX,
            is_cancelled: &|| false,
        }
    }
}

/// A node of the whole tree that goes into a node of the function's tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    node: NodeId,
    /// The node whose times and calls count. Towards the callers, that stays the function's own.
    counted: NodeId,
}

impl Member {
    fn of(node: NodeId) -> Self {
        let counted = node;
        Self { node, counted }
    }
}

impl CallTree {
    /// `None` if the function is not in this tree, or the work was cancelled. A recursive function
    /// counts by its outermost calls, so no time is counted twice.
    pub fn rooted_at(&self, wanted: FunctionTree) -> Option<Self> {
        let function = wanted.function;
        let levels = wanted.max_depth.unwrap_or(u32::MAX).saturating_sub(1);
        let tops = Vec::from_iter(self.outermost_nodes(function).map(Member::of));
        let (root, example) = self.sum(&tops, None)?;
        let (mut sums, mut examples) = (vec![root], vec![example]);
        // The heaviest node gets its children first. Each has the number of levels left below it.
        let mut pending = BinaryHeap::from([(sums[0].total, 0, levels, tops)]);
        let mut next = Vec::new();
        while let Some((total, id, levels_left, members)) = pending.pop() {
            if (wanted.is_cancelled)() {
                return None;
            }
            next.clear();
            for member in members {
                match wanted.towards {
                    Towards::Callers => {
                        let caller = self[member.node].parent.filter(|&node| node != Self::ROOT);
                        next.extend(caller.map(|node| Member { node, ..member }));
                    }
                    Towards::Callees if levels_left == 0 => {
                        let below = member.node + 1..self[member.node].end();
                        next.extend(self.outermost_among(below, function).map(Member::of));
                    }
                    Towards::Callees => next.extend(self.children(member.node).map(Member::of)),
                }
            }
            if levels_left == 0 {
                let kept = next.iter().map(|member| self[member.node].total);
                sums[id].self_time = kept.fold(total, u64::saturating_sub);
            }
            if sums.len() >= wanted.max_nodes {
                sums[id].is_truncated = !next.is_empty();
                continue;
            }
            let name = |member: &Member| self[member.node].name as NameId;
            next.sort_by_key(name);
            for group in next.chunk_by(|a, b| name(a) == name(b)) {
                let levels_left = match name(&group[0]) == function {
                    true => levels,
                    false => levels_left.saturating_sub(1),
                };
                let (sum, example) = self.sum(group, Some(id))?;
                pending.push((sum.total, sums.len(), levels_left, group.to_vec()));
                sums.push(sum);
                examples.push(example);
            }
        }
        let children = Vec::from_iter(1..sums.len() as u32);
        let parent = |id: usize| sums[id].parent.unwrap_or(Self::ROOT) as u32;
        let lists = match self.order {
            SiblingOrder::FirstCall => ChildLists::new(sums.len(), children, |id| {
                (parent(id), self.first_call(examples[id]))
            }),
            SiblingOrder::Heaviest => ChildLists::new(sums.len(), children, |id| {
                (parent(id), (Reverse(sums[id].total), id))
            }),
        };
        let (program, node_of) = (self.program.clone(), |id| sums[id as usize]);
        Some(Self::flatten(program, self.order, &lists, 0, node_of))
    }

    /// The node that the members add up to, and the member whose site it shows. `None` for no members.
    fn sum(&self, members: &[Member], parent: Option<NodeId>) -> Option<(Node, NodeId)> {
        let all = members.iter();
        let example = match self.order {
            SiblingOrder::FirstCall => all.min_by_key(|member| self.first_call(member.node))?,
            SiblingOrder::Heaviest => all.max_by_key(|member| self[member.counted].total)?,
        };
        let mut sum = self[example.node];
        (sum.calls, sum.total, sum.self_time) = (0, 0, 0);
        (sum.parent, sum.is_estimated, sum.is_sampled) = (parent, false, false);
        for member in members {
            let (definition, counted) = (self[member.node].definition, &self[member.counted]);
            sum.definition = definition.filter(|_| definition == sum.definition);
            sum.calls += counted.calls;
            sum.total = sum.total.saturating_add(counted.total);
            sum.self_time = sum.self_time.saturating_add(counted.self_time);
            sum.is_estimated |= counted.is_estimated;
            sum.is_sampled |= counted.is_sampled;
        }
        Some((sum, example.node))
    }

    fn first_call(&self, id: NodeId) -> impl Ord {
        (self[id].first_time, self[id].first_thread, id)
    }
}
