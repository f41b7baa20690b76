//! Holds a trace against what a sample's header expects. Each check gives its complaints.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Counts, Tree};

fn pairs(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split_whitespace().map(|pair| {
        pair.rsplit_once('=')
            .unwrap_or_else(|| panic!("no `=` in {pair:?}"))
    })
}

/// Checks a list of `NAME=N` and `NAME=N+`.
pub(crate) fn numbers(what: &str, list: &str, found: impl Fn(&str) -> u64) -> Vec<String> {
    let check = |(name, wanted): (&str, &str)| {
        let (found, least) = (
            found(name),
            wanted.trim_end_matches('+').parse().expect("a count"),
        );
        let right = found == least || (found > least && wanted.ends_with('+'));
        (!right).then(|| format!("{name}: {found} {what}, not {wanted}"))
    };
    pairs(list).filter_map(check).collect()
}

/// Checks a list of `NAME=CALLER|CALLER`. Frames of functions that the list never names are looked through.
pub(crate) fn nesting(list: &str, tree: &Tree) -> Vec<String> {
    let allowed: BTreeMap<_, Vec<_>> = pairs(list)
        .map(|(name, callers)| (name, callers.split('|').collect()))
        .collect();
    let named: BTreeSet<_> = allowed
        .keys()
        .chain(allowed.values().flatten())
        .copied()
        .collect();
    let mut strays = BTreeMap::<_, u64>::new();
    for frame in &tree.frames {
        let Some(callers) = allowed.get(frame.name.as_str()) else {
            continue;
        };
        let caller = tree
            .callers(frame)
            .map(|outer| outer.name.as_str())
            .find(|name| named.contains(name));
        let caller = caller.unwrap_or("-");
        if !callers.contains(&caller) {
            *strays.entry((&frame.name, caller)).or_default() += 1;
        }
    }
    strays
        .iter()
        .map(|((name, caller), times)| format!("{name}: {times} frames are inside {caller}"))
        .collect()
}

/// Checks that two views of one trace count the same calls.
pub(crate) fn agreement(report: &Counts, replay: &Counts) -> Vec<String> {
    let names: BTreeSet<_> = report.0.keys().chain(replay.0.keys()).collect();
    let differing = names
        .into_iter()
        .filter(|name| report.of(name) != replay.of(name));
    differing
        .map(|name| {
            format!(
                "{name}: {} calls in report, {} in replay",
                report.of(name),
                replay.of(name)
            )
        })
        .collect()
}
