//! Await stacks: the futures that a parked task waits through, with their names and lines.

use std::sync::Arc;

use fntrace_format::{Metadata, Source};
use fntrace_values::{Await, Mark};

/// A type of future: its table, and its id there.
pub(super) type FutureId = (u32, u32);

/// A suspended future.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) level: u8,
    pub(super) future: FutureId,
    pub(super) state: u32,
}

impl Node {
    /// Stands for the branches that did not fit in an event. No type has its id, so it shows as `?`.
    pub(super) fn cut(table: u32) -> Self {
        Self {
            level: 1,
            future: (table, Mark::ERASED),
            state: 0,
        }
    }
}

/// A task's future, and after each future those that it awaits. Empty if it is not known.
pub(super) type Stack = Arc<[Node]>;

/// A future, and the line at which it waits if it is an async fn or block. Nothing is escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Level {
    pub(super) name: String,
    pub(super) line: Option<(String, u32)>,
}

impl Level {
    pub(super) fn named(name: &str) -> Self {
        let (name, line) = (name.to_owned(), None);
        Self { name, line }
    }

    pub(super) fn source(&self) -> Option<Source> {
        source(self.line.as_ref())
    }
}

pub(super) fn source(line: Option<&(String, u32)>) -> Option<Source> {
    let (file, line) = line.map(|(file, line)| (file.as_str().into(), *line))?;
    Some(Source { file, line })
}

pub(super) fn name(metadata: &Metadata, future: FutureId) -> &str {
    let found = metadata.futures.get(&future);
    found.map_or("?", |found| &found.name)
}

/// Each way from a task's future to something that it waits for, outermost first. There are several
/// if it joins or selects. Each has at least two levels.
pub(super) fn branches(metadata: &Metadata, root: FutureId, stack: &[Node]) -> Vec<Vec<Level>> {
    if stack.is_empty() {
        return vec![[name(metadata, root), "?"].map(Level::named).into()];
    }
    let (mut branches, mut path) = (Vec::new(), Vec::new());
    // The level of each node on the path, and where in the path it begins.
    let mut open: Vec<(u8, usize)> = Vec::new();
    for (index, node) in stack.iter().enumerate() {
        while let Some((_, start)) = open.pop_if(|(level, _)| *level >= node.level) {
            path.truncate(start);
        }
        open.push((node.level, path.len()));
        let future = metadata.futures.get(&node.future);
        let mut awaits = future.into_iter().flat_map(|future| &future.awaits);
        let place = awaits.find(|place| place.state == node.state);
        path.push(Level {
            line: place.and_then(|place| place.source.clone()),
            ..Level::named(name(metadata, node.future))
        });
        let is_leaf = (stack.get(index + 1)).is_none_or(|next| next.level <= node.level);
        if is_leaf || place.is_some_and(|place| !place.is_direct) {
            path.push(Level::named(place.map_or("?", |place| &place.awaited)));
        }
        // An async fn that is awaited waits for something itself, so the stack was cut.
        if is_leaf && place.is_some_and(Await::is_of_async_body) {
            path.push(Level::named("?"));
        }
        if is_leaf {
            branches.push(path.clone());
        }
    }
    branches
}

/// What all branches share, and then one level that names them.
pub(super) fn common_path(branches: &[Vec<Level>]) -> Vec<Level> {
    let Some((first, others)) = branches.split_first() else {
        return Vec::new();
    };
    let shared = |other: &Vec<Level>| first.iter().zip(other).take_while(|(a, b)| a == b).count();
    let length = others.iter().map(shared).min().unwrap_or(first.len());
    let mut common_path = first[..length].to_vec();
    let next_levels = branches.iter().filter_map(|branch| branch.get(length));
    let names = Vec::from_iter(next_levels.map(|level| &*level.name));
    if !names.is_empty() {
        common_path.push(Level::named(&names.join(" | ")));
    }
    common_path
}
