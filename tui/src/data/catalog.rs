//! The whole tree, and what it says of each function.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use fntrace_format::SiteId;
use fntrace_replay::{Definition, View};

use super::profile::{Name, Node, Profile};
use super::regroup::Towards;
use crate::text::{Shortener, width};

pub(crate) struct Catalog {
    pub(crate) profile: Arc<Profile>,
    /// By name. `None` for a function that is not in the tree.
    pub(crate) totals: Vec<Option<Totals>>,
    /// How many columns the longest name in the tree takes.
    pub(crate) longest_name: usize,
    pub(crate) shortener: Shortener,
    names: Vec<String>,
    lower_case_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Totals {
    /// One of the places that it was called from.
    pub(crate) site: SiteId,
    /// `None` if the calls are of functions from several lines.
    pub(crate) definition: Option<Definition>,
    pub(crate) calls: u64,
    /// Recursion is not counted twice.
    pub(crate) total: u64,
    pub(crate) own: u64,
    pub(crate) is_estimated: bool,
}

/// The calls between a function and one of its direct callers or callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub(crate) name: Name,
    /// The one of the two whose calls these are.
    pub(crate) callee: Name,
    pub(crate) calls: u64,
    pub(crate) total: u64,
}

/// The functions that a search finds.
#[derive(Debug, Default)]
pub(crate) struct Matches {
    by_name: Vec<bool>,
    pub(crate) count: usize,
}

impl Matches {
    pub(crate) fn contains(&self, name: Name) -> bool {
        self.by_name.get(name as usize) == Some(&true)
    }
}

impl Catalog {
    pub(crate) fn new(view: &View, profile: Profile) -> Self {
        let mut totals = vec![None; view.names().len()];
        for node in profile.nodes() {
            let Some((name, site)) = node.function else {
                continue;
            };
            let sum = totals[name as usize].get_or_insert(Totals {
                site,
                definition: node.definition,
                calls: 0,
                total: 0,
                own: 0,
                is_estimated: false,
            });
            sum.definition
                .take_if(|first| Some(*first) != node.definition);
            sum.calls += node.calls;
            sum.own = sum.own.saturating_add(node.own);
            sum.is_estimated |= node.is_estimated;
            if node.is_outermost {
                sum.total = sum.total.saturating_add(node.total);
            }
        }
        let shown = view.names().zip(&totals).filter(|(_, it)| it.is_some());
        Self {
            longest_name: shown.map(|(name, _)| width(name)).max().unwrap_or(0),
            shortener: Shortener::new(view.names()),
            profile: Arc::new(profile),
            totals,
            names: view.names().map(str::to_owned).collect(),
            lower_case_names: view.names().map(str::to_lowercase).collect(),
        }
    }

    pub(crate) fn name(&self, name: Name) -> &str {
        &self.names[name as usize]
    }

    /// The functions whose names hold every word. Case counts only if the text has a capital.
    pub(crate) fn search(&self, text: &str) -> Matches {
        let names = match text.contains(char::is_uppercase) {
            true => &self.names,
            false => &self.lower_case_names,
        };
        let words: Vec<_> = text.split_whitespace().collect();
        let by_name: Vec<_> = (names.iter().zip(&self.totals))
            .map(|(name, totals)| totals.is_some() && words.iter().all(|word| name.contains(word)))
            .collect();
        let count = by_name.iter().filter(|&&is_match| is_match).count();
        Matches { by_name, count }
    }

    /// The heaviest first. The time of a call within another of the same edge is not counted again.
    pub(crate) fn edges(&self, function: Name, towards: Towards) -> Vec<Edge> {
        let mut edges = HashMap::new();
        for (id, node) in self.profile.nodes().iter().enumerate() {
            let parent = &self.profile[node.parent as usize];
            let (near, far): (&Node, &Node) = match towards {
                Towards::Callers => (node, parent),
                Towards::Callees => (parent, node),
            };
            let Some(name) = far.name().filter(|_| near.name() == Some(function)) else {
                continue;
            };
            let empty = Edge {
                name,
                callee: node.name().unwrap_or(name),
                calls: 0,
                total: 0,
            };
            let (edge, until) = edges.entry(name).or_insert((empty, 0));
            edge.calls += node.calls;
            if id >= *until {
                (edge.total, *until) = (edge.total.saturating_add(node.total), node.end());
            }
        }
        let mut edges: Vec<_> = edges.into_values().map(|(edge, _)| edge).collect();
        edges.sort_unstable_by_key(|edge| (Reverse(edge.total), edge.name));
        edges
    }
}
