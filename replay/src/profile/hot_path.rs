//! The hot path: from the program's start, always into the function with the most running time.

use fntrace_format::FrameKind;
use rustc_hash::FxHashMap;

use crate::analysis::{CallTree, NameId, NodeId, Origin, Origins, UNKNOWN_CALLERS, View};

/// The path ends before a function with less of the running time.
const LEAST_PERCENT: u64 = 5;

/// A function on the path. Its times are those of its calls below the steps before.
pub(super) struct Step {
    pub(super) name: NameId,
    pub(super) total: u64,
    pub(super) self_time: u64,
    /// For a function of the user's: the time in the library code that it calls.
    pub(super) in_libraries: Option<u64>,
    pub(super) is_sampled: bool,
    /// Of all the running time in the tree.
    pub(super) percent: f64,
}

/// A node's running time, without the hooks that samples have found.
#[derive(Clone, Copy, Default)]
struct Times {
    total: u64,
    /// The part of `total` that is below no further function of the user's, and not the node's own.
    in_libraries: u64,
}

/// Such a closure is a part of the function around it, as the one of an iterator's adapter is.
fn is_inlined_closure(view: &View, name: NameId) -> bool {
    let text = view.name_at(name);
    view.is_inlined(name) && (text.ends_with("{{closure}}") || text.contains("{lambda"))
}

fn times(view: &View, tree: &CallTree, origins: &Origins) -> Vec<Times> {
    let mut all = vec![Times::default(); tree.nodes().len()];
    for (id, node) in tree.nodes().iter().enumerate().rev() {
        if node
            .site
            .is_some_and(|site| view.kind(site) == FrameKind::Hooks)
        {
            continue;
        }
        all[id].total = all[id].total.saturating_add(node.self_time);
        let (times, Some(parent)) = (all[id], node.parent) else {
            continue;
        };
        let parent = &mut all[parent];
        parent.total = parent.total.saturating_add(times.total);
        if node
            .site
            .is_some_and(|site| origins.of(site) != Origin::Own)
        {
            let foreign = times.in_libraries.saturating_add(node.self_time);
            parent.in_libraries = parent.in_libraries.saturating_add(foreign);
        } else if node
            .name_id()
            .is_some_and(|name| is_inlined_closure(view, name))
        {
            parent.in_libraries = parent.in_libraries.saturating_add(times.in_libraries);
        }
    }
    all
}

/// Start-up code and unknown callers are passed through. So is a function that is on the path already, which folds recursion.
pub(super) fn find(
    view: &View,
    tree: &CallTree,
    origins: &Origins,
    wrappers: &[bool],
) -> Vec<Step> {
    let times = times(view, tree, origins);
    let running = times[CallTree::ROOT].total;
    let total_of =
        |nodes: &[NodeId]| (nodes.iter().map(|&id| times[id].total)).fold(0, u64::saturating_add);
    let (mut is_passed, mut steps) = (wrappers.to_vec(), Vec::<Step>::new());
    if let Some(name) = view.names().position(|name| name == UNKNOWN_CALLERS) {
        is_passed[name] = true;
    }
    let mut pending = vec![CallTree::ROOT];
    loop {
        let mut callees = FxHashMap::<NameId, Vec<NodeId>>::default();
        while let Some(id) = pending.pop() {
            let name = tree[id].name_id();
            if let Some(step) = steps.last_mut().filter(|step| Some(step.name) == name) {
                step.self_time = step.self_time.saturating_add(tree[id].self_time);
                step.in_libraries =
                    (step.in_libraries).map(|sum| sum.saturating_add(times[id].in_libraries));
            }
            match name.filter(|&name| !is_passed[name]) {
                Some(name) => callees.entry(name).or_default().push(id),
                None => pending.extend(tree.children(id)),
            }
        }
        let totals = (callees.into_iter()).map(|(name, nodes)| (total_of(&nodes), name, nodes));
        let heaviest = totals
            .max()
            .filter(|&(total, ..)| total > running / 100 * LEAST_PERCENT);
        let Some((total, name, nodes)) = heaviest else {
            return steps;
        };
        steps.push(Step {
            name,
            total,
            self_time: 0,
            is_sampled: nodes.iter().any(|&id| tree[id].is_sampled),
            in_libraries: (origins.of_name(name) == Origin::Own).then_some(0),
            percent: 100.0 * total as f64 / running as f64,
        });
        (is_passed[name], pending) = (true, nodes);
    }
}
