//! The tree of one function, over all the paths that reach it: what it calls, or who calls it.

use std::collections::BinaryHeap;

use super::profile::{Name, Node, NodeId, Profile, ROOT};

/// The callers of a function can have far more paths than the whole tree. The lightest are left out.
const MAX_NODES: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Towards {
    Callees,
    Callers,
}

/// A node of the whole tree that a new node stands for.
#[derive(Clone, Copy)]
struct Member {
    at: NodeId,
    /// Whose times and calls count. Towards the callers, that stays the function itself.
    counted: NodeId,
}

/// `None` if the function is not in the tree, or the work was cancelled. A recursive function
/// counts by its outermost calls, so no time is counted twice.
pub(crate) fn regroup(
    whole: &Profile,
    names: usize,
    function: Name,
    towards: Towards,
    is_cancelled: &dyn Fn() -> bool,
) -> Option<Profile> {
    let is_top = |&id: &NodeId| whole[id].is_outermost && whole[id].name() == Some(function);
    let tops: Vec<_> = ((0..whole.nodes().len()).filter(is_top))
        .map(|at| Member { at, counted: at })
        .collect();
    let mut nodes = vec![sum(whole, &tops, ROOT)?];
    let mut members = vec![tops];
    let mut heaviest = BinaryHeap::from([(nodes[ROOT].total, ROOT)]);
    while let Some((_, id)) = heaviest.pop() {
        if is_cancelled() {
            return None;
        }
        let mut next = Vec::new();
        for member in std::mem::take(&mut members[id]) {
            match towards {
                Towards::Callees => {
                    next.extend((whole.children(member.at)).map(|at| Member { at, counted: at }));
                }
                Towards::Callers => {
                    let caller = whole.parent(member.at).filter(|&at| at != ROOT);
                    next.extend(caller.map(|at| Member { at, ..member }));
                }
            }
        }
        if nodes.len() >= MAX_NODES {
            nodes[id].is_cut = !next.is_empty();
            continue;
        }
        next.sort_by_key(|member| whole[member.at].name());
        for group in next.chunk_by(|a, b| whole[a.at].name() == whole[b.at].name()) {
            let node = sum(whole, group, id)?;
            heaviest.push((node.total, nodes.len()));
            nodes.push(node);
            members.push(group.to_vec());
        }
    }
    Some(Profile::arrange(nodes, names))
}

fn sum(whole: &Profile, members: &[Member], parent: NodeId) -> Option<Node> {
    let heaviest = members.iter().max_by_key(|it| whole[it.counted].total)?;
    let mut sum = Node::default();
    (sum.function, sum.parent) = (whole[heaviest.at].function, parent as u32);
    sum.definition = whole[heaviest.at].definition;
    let differs = |member: &Member| whole[member.at].definition != sum.definition;
    if members.iter().any(differs) {
        sum.definition = None;
    }
    for node in members.iter().map(|member| &whole[member.counted]) {
        sum.calls += node.calls;
        sum.total = sum.total.saturating_add(node.total);
        sum.own = sum.own.saturating_add(node.own);
        sum.is_estimated |= node.is_estimated;
    }
    Some(sum)
}
