//! The boxes of a flame graph: the trees of all programs as one list, without what is too small.

use std::collections::HashMap;

use super::palette::{self, Kind};
use crate::analysis::{CallTree, Node, View};
use crate::export::timeline::source_text;
use crate::text::short_forms;
use crate::weights::Unit;

/// A browser reads this many in a moment.
const MOST_BLOCKS: usize = 200_000;

/// What follows a time. `viewer.js` has the same list.
pub(super) const TIME_MARKS: [&str; 3] = ["", ", estimated", ", sampled"];

pub(super) struct Name {
    pub(super) text: String,
    pub(super) short_forms: Vec<String>,
    pub(super) kind: Kind,
    pub(super) color: String,
    /// Where the function is defined, or nothing.
    pub(super) source: String,
}

#[derive(Default)]
pub(super) struct Block {
    /// An index into [`Boxes::names`].
    pub(super) name: usize,
    pub(super) depth: usize,
    /// The nanoseconds to its left.
    pub(super) offset: u64,
    pub(super) total: u64,
    pub(super) self_time: u64,
    pub(super) calls: u64,
    /// Why its times are not exact, as an index into [`TIME_MARKS`].
    pub(super) time_mark: usize,
}

pub(super) struct Boxes {
    /// The first is that of the first block.
    pub(super) names: Vec<Name>,
    /// Each before those below it. The first spans all others.
    pub(super) blocks: Vec<Block>,
    /// Of all paths, kept or not.
    pub(super) calls: u64,
    /// Set if paths with a smaller total were left out.
    pub(super) least_total: Option<u64>,
    pub(super) unit: Unit,
}

impl Boxes {
    /// A path that has the share `always_kept` of the time is never left out.
    pub(super) fn new(view: &View, trees: &[CallTree], always_kept: f64) -> Self {
        let nodes = || trees.iter().flat_map(CallTree::nodes);
        let total = CallTree::total_of(trees);
        let mut totals: Vec<_> = nodes().map(|node| node.total).collect();
        let least_total = (totals.len().checked_sub(MOST_BLOCKS))
            .map(|surplus| totals.select_nth_unstable(surplus).1.saturating_add(1))
            .map(|least| least.min((total as f64 * always_kept) as u64))
            .filter(|&least| totals.iter().any(|&total| total < least));
        let below_roots = nodes().filter(|node| node.depth > 0);
        let mut boxes = Self {
            names: Vec::new(),
            blocks: Vec::new(),
            calls: below_roots.map(|node| node.calls).sum(),
            least_total,
            unit: view.unit(),
        };
        if trees.len() != 1 {
            let text = format!("{} programs", trees.len());
            boxes.names.push(Name::new(view, &text, None));
            boxes.blocks.push(Block {
                total,
                ..Block::default()
            });
        }
        boxes.add(view, trees);
        boxes
    }

    fn add(&mut self, view: &View, trees: &[CallTree]) {
        let first_depth = self.blocks.len();
        let mut indices = HashMap::new();
        // Where the next block of each row begins.
        let mut offsets = vec![0; first_depth + 1];
        for tree in trees {
            // A callee's total is no more than its caller's, so every stack that is kept is whole.
            let nodes = tree.nodes().iter().enumerate();
            for (id, node) in nodes.filter(|(_, node)| node.total >= self.least_total.unwrap_or(0))
            {
                let text = tree.name(view, id);
                let key = (text, node.depth == 0, node.definition);
                let name = *indices.entry(key).or_insert_with(|| {
                    self.names.push(Name::new(view, text, Some(node)));
                    self.names.len() - 1
                });
                let depth = first_depth + node.depth;
                offsets.truncate(depth + 1);
                let offset: u64 = offsets[depth];
                offsets[depth] = offset.saturating_add(node.total);
                offsets.push(offset);
                self.blocks.push(Block {
                    name,
                    depth,
                    offset,
                    total: node.total,
                    self_time: node.self_time,
                    calls: if node.depth == 0 { 0 } else { node.calls },
                    time_mark: if node.is_sampled {
                        2
                    } else {
                        node.is_estimated.into()
                    },
                });
            }
        }
    }
}

impl Name {
    fn new(view: &View, text: &str, node: Option<&Node>) -> Self {
        let site = node.and_then(|node| node.site);
        let kind = site.map_or(Kind::Program, |site| Kind::of(text, view.function(site)));
        let has_one_definition = node.is_some_and(|node| node.definition.is_some());
        let source = site.and_then(|site| view.source(site).filter(|_| has_one_definition));
        Self {
            text: text.into(),
            short_forms: short_forms(text),
            kind,
            color: palette::color(kind, text),
            source: source.map_or_else(String::new, source_text),
        }
    }
}
