//! Call trees while they are read: quick to add to, and in no order.

use std::cmp::Reverse;

use fntrace_format::{Nanos, SiteId, ThreadId};
use rustc_hash::FxHashMap;

use super::child_lists::ChildLists;
use super::nodes::{CallTree, Node, SiblingOrder};
use crate::analysis::{Definition, Names, Shares};
use crate::weights::Measure;

const SEVERAL: u32 = u32::MAX;

/// The earliest frame of a path. The fields are in the order that makes the least the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FirstFrame {
    pub(super) time: Nanos,
    /// Counts the parts of all threads, by thread and then by time.
    pub(super) part: u32,
    /// Orders the frames of one part that opened in the same nanosecond.
    pub(super) sequence: u32,
    pub(super) site: Option<SiteId>,
}

/// What the frames on one path of names add up to so far.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) total: u64,
    pub(super) calls: u64,
    pub(super) parent: u32,
    name: u32,
    /// The [`Definition`] of all its frames, or [`SEVERAL`]. An `Option` would outgrow a cache line.
    definition: u32,
    /// The name and the place of the child that was asked for last, which spares most look-ups.
    recent: (u32, u32),
    pub(super) is_estimated: bool,
    is_sampled: bool,
    pub(super) first: FirstFrame,
}

impl Path {
    const EMPTY: Self = Self {
        total: 0,
        calls: 0,
        parent: 0,
        name: 0,
        definition: SEVERAL,
        recent: (u32::MAX, 0),
        is_estimated: false,
        is_sampled: false,
        first: FirstFrame {
            time: Nanos(u64::MAX),
            part: u32::MAX,
            sequence: 0,
            site: None,
        },
    };

    fn add(&mut self, total: u64, calls: u64, is_estimated: bool, first: FirstFrame) {
        self.total = self.total.saturating_add(total);
        self.calls += calls;
        self.is_estimated |= is_estimated;
        self.first = self.first.min(first);
    }

    /// Must be called before [`add`](Self::add) is, for the same frames.
    fn add_definition(&mut self, definition: u32) {
        let is_the_only = self.first.site.is_none() || self.definition == definition;
        self.definition = if is_the_only { definition } else { SEVERAL };
    }
}

/// The roots come first, and every other path comes after its parent.
pub(super) struct TreeBuilder {
    roots: usize,
    pub(super) paths: Vec<Path>,
    /// By parent and name.
    children: FxHashMap<u64, u32>,
    /// By name: the parent and the place of the path that was looked up last. Most functions have
    /// one caller at a time, and this is far smaller than `children`, and in order of first calls.
    latest: Vec<(u32, u32)>,
    /// By path, without the weights of its children.
    weights: FxHashMap<u32, u64>,
    /// By the path of the innermost open frame, and the path of the innermost that was sampled.
    pub(super) samples: Shares<u32>,
    /// Whether the totals are weights. Paths without any are then left out.
    is_weighed: bool,
}

impl TreeBuilder {
    pub(super) fn new(roots: usize) -> Self {
        Self {
            roots,
            paths: vec![Path::EMPTY; roots],
            children: FxHashMap::default(),
            latest: Vec::new(),
            weights: FxHashMap::default(),
            samples: Shares::default(),
            is_weighed: false,
        }
    }

    /// Finds or makes the child of that name.
    #[inline(always)]
    pub(super) fn child(&mut self, parent: u32, name: u32) -> u32 {
        match self.paths[parent as usize].recent {
            (recent, child) if recent == name => child,
            _ => self.look_up(parent, name),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, parent: u32, name: u32) -> u32 {
        let child = match self.latest.get(name as usize) {
            Some(&(above, child)) if above == parent => child,
            _ => self.search(parent, name),
        };
        self.paths[parent as usize].recent = (name, child);
        child
    }

    fn search(&mut self, parent: u32, name: u32) -> u32 {
        let key = u64::from(parent) << 32 | u64::from(name);
        let child = match self.children.get(&key) {
            Some(&child) => child,
            None => self.add_path(key, parent, name),
        };
        self.latest[name as usize] = (parent, child);
        child
    }

    #[cold]
    fn add_path(&mut self, key: u64, parent: u32, name: u32) -> u32 {
        let child = self.paths.len() as u32;
        self.paths.push(Path {
            parent,
            name,
            definition: name,
            ..Path::EMPTY
        });
        self.children.insert(key, child);
        let names = self.latest.len().max(name as usize + 1);
        self.latest.resize(names, (u32::MAX, 0));
        child
    }

    /// Adds up two builders that have the same roots.
    pub(super) fn join(self, other: Self) -> Self {
        self.join_as(other, |name| name)
    }

    /// Merges the paths that are spelt alike. So far they were told apart by their definitions.
    pub(super) fn by_names(self, names: &Names) -> Self {
        match names.has_ambiguous() {
            true => Self::new(self.roots).join_as(self, |number| names.name_of(Definition(number))),
            false => self,
        }
    }

    fn join_as(mut self, other: Self, rename: impl Fn(u32) -> u32) -> Self {
        let mut places: Vec<u32> = (0..self.roots as u32).collect();
        for more in &other.paths[other.roots..] {
            let place = self.child(places[more.parent as usize], rename(more.name));
            let path = &mut self.paths[place as usize];
            path.add_definition(more.definition);
            path.add(more.total, more.calls, more.is_estimated, more.first);
            places.push(place);
        }
        for (path, amount) in other.weights {
            self.add_weight(places[path as usize], amount);
        }
        let place_of = |path: u32| places[path as usize];
        self.samples.merge_as(other.samples, place_of, place_of);
        self
    }

    pub(super) fn add_weight(&mut self, path: u32, amount: u64) {
        let sum = self.weights.entry(path).or_default();
        *sum = sum.saturating_add(amount);
    }

    /// Puts the weights in place of the times, if there is a measure.
    pub(super) fn weighed_by(mut self, measure: Option<&Measure>) -> Self {
        let Some(measure) = measure else { return self };
        let mut below = vec![0u64; self.paths.len()];
        for (id, path) in self.paths.iter_mut().enumerate().rev() {
            let weight = below[id].saturating_add(*self.weights.get(&(id as u32)).unwrap_or(&0));
            // A root gets the totals of its children later.
            let parent = path.parent as usize;
            if parent >= self.roots {
                below[parent] = below[parent].saturating_add(weight);
            }
            path.total = match measure.is_remainder {
                true => path.total.saturating_sub(weight),
                false => weight,
            };
        }
        self.is_weighed = true;
        self
    }

    /// Hands each path's self time down to the paths that its samples have found.
    pub(super) fn divided_by_samples(mut self) -> Self {
        let mut self_times = Vec::from_iter(self.paths.iter().map(|path| path.total));
        for path in &self.paths[self.roots..] {
            let parent = &mut self_times[path.parent as usize];
            *parent = parent.saturating_sub(path.total);
        }
        for (owner, mut id, nanos) in self.samples.divide(|owner| self_times[owner as usize]) {
            while Some(id) != owner && id as usize >= self.roots {
                let path = &mut self.paths[id as usize];
                (path.total, path.is_sampled) = (path.total.saturating_add(nanos), true);
                id = path.parent;
            }
        }
        self
    }

    /// The tree of each root. `threads` has the thread of each part, and `program` names a root.
    pub(super) fn finish(
        self,
        order: SiblingOrder,
        threads: &[ThreadId],
        program: impl Fn(u32) -> String,
    ) -> Vec<CallTree> {
        let (roots, mut paths) = (self.roots, self.paths);
        drop(self.children);
        let mut kept = Vec::from_iter(roots as u32..paths.len() as u32);
        kept.retain(|&id| !self.is_weighed || paths[id as usize].total > 0);
        for &id in &kept {
            let path = paths[id as usize];
            if let Some(root) = paths[..roots].get_mut(path.parent as usize) {
                root.add(path.total, 0, false, path.first);
                (root.calls, root.first.site) = (1, None);
            }
        }
        let lists = match order {
            SiblingOrder::FirstCall => {
                ChildLists::new(paths.len(), kept, |id| (paths[id].parent, paths[id].first))
            }
            SiblingOrder::Heaviest => ChildLists::new(paths.len(), kept, |id| {
                let path = &paths[id];
                (path.parent, (Reverse(path.total), path.first))
            }),
        };
        let node_of = |id: u32| {
            let path = &paths[id as usize];
            let callees = (lists.of(id).iter()).map(|&child| paths[child as usize].total);
            Node {
                site: path.first.site,
                name: path.name,
                definition: (path.definition != SEVERAL).then_some(Definition(path.definition)),
                first_thread: *threads
                    .get(path.first.part as usize)
                    .unwrap_or(&ThreadId(0)),
                first_time: path.first.time,
                calls: path.calls,
                total: path.total,
                self_time: callees.fold(path.total, u64::saturating_sub),
                is_estimated: path.is_estimated,
                is_sampled: path.is_sampled,
                ..Node::default()
            }
        };
        let tree_of = |root| CallTree::flatten(program(root), order, &lists, root, node_of);
        (0..roots as u32).map(tree_of).collect()
    }
}
