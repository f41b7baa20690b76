//! Call trees while they grow: quick to add to, and in no order.

use fntrace_format::{Nanos, SiteId, TaskId};
use rustc_hash::FxHashMap;

use super::call_tree::{CallTree, Node};
use crate::measure::Measure;
use crate::names::{Definition, Names};
use crate::view::View;

const SEVERAL: u32 = u32::MAX;

/// The earliest frame of a node. The fields are in the order that makes the least the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct First {
    pub(super) time: Nanos,
    pub(super) task: TaskId,
    /// Orders the frames that a task opened at one time, whichever core read them.
    pub(super) turn: u32,
    pub(super) site: Option<SiteId>,
}

#[derive(Clone, Copy)]
pub(super) struct Shoot {
    pub(super) total: u64,
    pub(super) calls: u64,
    pub(super) parent: u32,
    name: u32,
    /// The number of that of all its frames, or [`SEVERAL`]. An `Option` would outgrow a cache line.
    definition: u32,
    /// The name and the place of the child that was asked for last, which spares most look-ups.
    recent: (u32, u32),
    pub(super) is_estimated: bool,
    pub(super) first: First,
}

impl Shoot {
    const EMPTY: Self = Self {
        total: 0,
        calls: 0,
        parent: 0,
        name: 0,
        definition: SEVERAL,
        recent: (u32::MAX, 0),
        is_estimated: false,
        first: First {
            time: Nanos(u64::MAX),
            task: TaskId(u32::MAX),
            turn: 0,
            site: None,
        },
    };

    fn add(&mut self, total: u64, calls: u64, is_estimated: bool, first: First) {
        self.total = self.total.saturating_add(total);
        self.calls += calls;
        self.is_estimated |= is_estimated;
        self.first = self.first.min(first);
    }

    /// Must come before the frames that have this definition are added.
    fn add_definition(&mut self, definition: u32) {
        let is_the_only = self.first.site.is_none() || self.definition == definition;
        self.definition = if is_the_only { definition } else { SEVERAL };
    }
}

/// The roots come first, and every other shoot comes after its parent.
pub(super) struct Growth {
    roots: usize,
    pub(super) shoots: Vec<Shoot>,
    /// By parent and name.
    children: FxHashMap<u64, u32>,
    /// By name: the parent and the place of the shoot that was looked up last. Most functions have
    /// one caller at a time, and this is far smaller than `children`, and in order of first calls.
    latest: Vec<(u32, u32)>,
    /// By shoot, without those of its children.
    weights: FxHashMap<u32, u64>,
    /// Whether the totals are weights. Paths without any are then left out.
    is_weighed: bool,
}

impl Growth {
    pub(super) fn new(roots: usize) -> Self {
        Self {
            roots,
            shoots: vec![Shoot::EMPTY; roots],
            children: FxHashMap::default(),
            latest: Vec::new(),
            weights: FxHashMap::default(),
            is_weighed: false,
        }
    }

    /// Finds or makes the child of that name.
    #[inline(always)]
    pub(super) fn child(&mut self, parent: u32, name: u32) -> u32 {
        match self.shoots[parent as usize].recent {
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
        self.shoots[parent as usize].recent = (name, child);
        child
    }

    fn search(&mut self, parent: u32, name: u32) -> u32 {
        let key = u64::from(parent) << 32 | u64::from(name);
        let child = match self.children.get(&key) {
            Some(&child) => child,
            None => self.sprout(key, parent, name),
        };
        self.latest[name as usize] = (parent, child);
        child
    }

    #[cold]
    fn sprout(&mut self, key: u64, parent: u32, name: u32) -> u32 {
        let child = self.shoots.len() as u32;
        self.shoots.push(Shoot {
            parent,
            name,
            definition: name,
            ..Shoot::EMPTY
        });
        self.children.insert(key, child);
        let names = self.latest.len().max(name as usize + 1);
        self.latest.resize(names, (u32::MAX, 0));
        child
    }

    /// Adds up two that have the same roots.
    pub(super) fn join(self, other: Self) -> Self {
        self.join_as(other, |name| name)
    }

    /// Merges the paths that are spelt alike, of one that has grown by definitions.
    pub(super) fn by_names(self, names: &Names) -> Self {
        match names.has_ambiguous() {
            true => Self::new(self.roots).join_as(self, |number| names.name_of(Definition(number))),
            false => self,
        }
    }

    fn join_as(mut self, other: Self, rename: impl Fn(u32) -> u32) -> Self {
        let mut places: Vec<u32> = (0..self.roots as u32).collect();
        for it in &other.shoots[other.roots..] {
            let place = self.child(places[it.parent as usize], rename(it.name));
            let shoot = &mut self.shoots[place as usize];
            shoot.add_definition(it.definition);
            shoot.add(it.total, it.calls, it.is_estimated, it.first);
            places.push(place);
        }
        for (shoot, amount) in other.weights {
            self.add_weight(places[shoot as usize], amount);
        }
        self
    }

    pub(super) fn add_weight(&mut self, shoot: u32, amount: u64) {
        let sum = self.weights.entry(shoot).or_default();
        *sum = sum.saturating_add(amount);
    }

    /// Puts the weights in place of the times, if there is a measure.
    pub(super) fn weighed_by(mut self, measure: Option<&Measure>) -> Self {
        let Some(measure) = measure else { return self };
        let mut below = vec![0u64; self.shoots.len()];
        for (id, shoot) in self.shoots.iter_mut().enumerate().rev() {
            let weight = below[id].saturating_add(*self.weights.get(&(id as u32)).unwrap_or(&0));
            // A root gets the totals of its children later.
            let parent = shoot.parent as usize;
            if parent >= self.roots {
                below[parent] = below[parent].saturating_add(weight);
            }
            shoot.total = match measure.is_remainder {
                true => shoot.total.saturating_sub(weight),
                false => weight,
            };
        }
        self.is_weighed = true;
        self
    }

    /// Adds a node and its descendants below `parent`, and returns the node's place.
    pub(super) fn graft(&mut self, view: &View, parent: u32, nodes: &[Node]) -> u32 {
        let mut path = vec![parent];
        for (turn, node) in (0..).zip(nodes) {
            path.truncate(1 + node.depth - nodes[0].depth);
            let name = node.site.map_or(0, |site| view.name_index(site));
            let place = self.child(path[path.len() - 1], name as u32);
            let first = First {
                time: node.first_time,
                task: node.first_task,
                turn,
                site: node.site,
            };
            let shoot = &mut self.shoots[place as usize];
            shoot.add_definition(node.definition.map_or(SEVERAL, |definition| definition.0));
            shoot.add(node.total, node.calls, node.is_estimated, first);
            path.push(place);
        }
        path[1]
    }

    /// The tree from `top` down.
    pub(super) fn finish(self, top: u32, program: String) -> CallTree {
        Sorted::new(self).tree(top, program)
    }

    /// The tree of each root.
    pub(super) fn finish_all(self, program: impl Fn(u32) -> String) -> Vec<CallTree> {
        let roots = 0..self.roots as u32;
        let sorted = Sorted::new(self);
        roots.map(|root| sorted.tree(root, program(root))).collect()
    }
}

struct Sorted {
    shoots: Vec<Shoot>,
    /// The children of shoot `n` are `order[starts[n]..starts[n + 1]]`.
    order: Vec<u32>,
    starts: Vec<u32>,
}

impl Sorted {
    fn new(growth: Growth) -> Self {
        let (roots, mut shoots) = (growth.roots, growth.shoots);
        drop(growth.children);
        let mut order: Vec<u32> = (roots as u32..shoots.len() as u32).collect();
        order.retain(|&id| !growth.is_weighed || shoots[id as usize].total > 0);
        order.sort_unstable_by_key(|&id| {
            let shoot = &shoots[id as usize];
            (shoot.parent, shoot.first)
        });
        let mut starts = vec![0; shoots.len() + 1];
        for &id in &order {
            let shoot = shoots[id as usize];
            let parent = shoot.parent as usize;
            starts[parent + 1] += 1;
            if parent < roots {
                let first = First {
                    site: None,
                    ..shoot.first
                };
                shoots[parent].add(shoot.total, 0, false, first);
                shoots[parent].calls = 1;
            }
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        Self {
            shoots,
            order,
            starts,
        }
    }

    fn tree(&self, top: u32, program: String) -> CallTree {
        let mut nodes: Vec<Node> = Vec::new();
        let mut pending = vec![(top as usize, None)];
        while let Some((id, parent)) = pending.pop() {
            let shoot = &self.shoots[id];
            let children = &self.order[self.starts[id] as usize..self.starts[id + 1] as usize];
            let place = Some(nodes.len());
            pending.extend(children.iter().rev().map(|&child| (child as usize, place)));
            nodes.push(Node {
                site: shoot.first.site,
                definition: (shoot.definition != SEVERAL).then_some(Definition(shoot.definition)),
                first_task: shoot.first.task,
                first_time: shoot.first.time,
                parent,
                depth: parent.map_or(0, |parent| nodes[parent].depth + 1),
                descendants: 0,
                calls: shoot.calls,
                total: shoot.total,
                self_time: shoot.total,
                is_estimated: shoot.is_estimated,
            });
        }
        for id in (0..nodes.len()).rev() {
            let node = nodes[id];
            if let Some(parent) = node.parent.map(|parent| &mut nodes[parent]) {
                parent.descendants += 1 + node.descendants;
                parent.self_time = parent.self_time.saturating_sub(node.total);
            }
        }
        CallTree { program, nodes }
    }
}
