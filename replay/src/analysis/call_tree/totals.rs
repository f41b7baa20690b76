//! What a call tree says of each function, over all the paths that reach it.

use std::cmp::Reverse;
use std::collections::HashMap;

use fntrace_format::SiteId;

use super::nodes::{CallTree, Node, Towards};
use crate::analysis::{Definition, NameId, View};

/// What all the nodes of one function add up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionTotals {
    /// One of the places that it was called from.
    pub site: SiteId,
    /// `None` if the calls are of functions from several lines.
    pub definition: Option<Definition>,
    /// Without frames that were inherited or resumed.
    pub calls: u64,
    /// Recursion is not counted twice.
    pub total: u64,
    /// The part of `total` that is in no other function.
    pub self_time: u64,
    /// Whether a return was not seen, so that the times are guesses.
    pub is_estimated: bool,
    /// Whether the times come from samples, in whole or in part.
    pub is_sampled: bool,
}

/// The calls between a function and one of its direct callers or callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    /// The caller or callee at the far end.
    pub name: NameId,
    /// The end that is called.
    pub callee: NameId,
    /// How often it is called along this edge.
    pub calls: u64,
    /// A call within another of the same edge is not counted again.
    pub total: u64,
}

impl Node {
    /// The figures of this node alone. `None` for a root that stands for a program.
    pub fn totals(&self) -> Option<FunctionTotals> {
        Some(FunctionTotals {
            site: self.site?,
            definition: self.definition,
            calls: self.calls,
            total: self.total,
            self_time: self.self_time,
            is_estimated: self.is_estimated,
            is_sampled: self.is_sampled,
        })
    }
}

impl CallTree {
    /// By [`NameId`]. `None` for a function that is not in the tree.
    pub fn function_totals(&self, view: &View) -> Vec<Option<FunctionTotals>> {
        let mut totals = vec![None::<FunctionTotals>; view.names().len()];
        for (node, is_outermost) in self.nodes().iter().zip(self.outermost_flags(view)) {
            let Some(name) = node.name_id() else { continue };
            // A function's first node is one of its outermost.
            let Some(sum) = &mut totals[name] else {
                totals[name] = node.totals();
                continue;
            };
            sum.definition = sum.definition.filter(|&one| Some(one) == node.definition);
            sum.calls += node.calls;
            sum.self_time = sum.self_time.saturating_add(node.self_time);
            sum.is_estimated |= node.is_estimated;
            sum.is_sampled |= node.is_sampled;
            if is_outermost {
                sum.total = sum.total.saturating_add(node.total);
            }
        }
        totals
    }

    /// A function's direct callers or callees, the heaviest first.
    pub fn edges(&self, function: NameId, towards: Towards) -> Vec<Edge> {
        let mut edges = HashMap::<_, (Edge, _)>::new();
        for (id, node) in self.nodes().iter().enumerate() {
            let caller = node.parent.and_then(|parent| self[parent].name_id());
            let Some((caller, callee)) = caller.zip(node.name_id()) else {
                continue;
            };
            let name = match towards {
                Towards::Callers if callee == function => caller,
                Towards::Callees if caller == function => callee,
                _ => continue,
            };
            let (edge, counted_until) = edges.entry(name).or_default();
            (edge.name, edge.callee) = (name, callee);
            edge.calls += node.calls;
            if id >= *counted_until {
                (edge.total, *counted_until) = (edge.total.saturating_add(node.total), node.end());
            }
        }
        let mut edges: Vec<_> = edges.into_values().map(|(edge, _)| edge).collect();
        edges.sort_unstable_by_key(|edge| (Reverse(edge.total), edge.name));
        edges
    }
}
