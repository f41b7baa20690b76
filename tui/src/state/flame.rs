//! The flame graph's boxes. It hangs from its root, like the tree whose cursor it shares.

use std::ops::Range;

use super::action::{Action, Motion};
use super::list::List;
use super::outline::Outline;
use crate::data::{Direction, NodeId, Profile, ROOT};

/// How wide a box gets at least when it is zoomed in on to make it visible.
const MIN_ZOOMED_COLUMNS: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub(crate) node: NodeId,
    /// Counted from the root.
    pub(crate) level: usize,
    pub(crate) columns: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Flame {
    /// Its rows are the levels.
    pub(crate) list: List,
    /// Those on the screen, each level from left to right.
    pub(crate) tiles: Vec<Tile>,
    width: usize,
}

impl Flame {
    pub(crate) fn apply(&self, outline: &mut Outline, action: Action) {
        let (profile, id, root) = (&outline.profile, outline.selected(), outline.flame_root);
        let target = match action {
            Action::Left => self.neighbour(id, Direction::Backward),
            // In a flame graph, vi's meaning of the key is the one that is missing.
            Action::Right | Action::LongestChild => self.neighbour(id, Direction::Forward),
            Action::Move(Motion::First) => Some(root),
            Action::Move(motion) => {
                let levels = match motion {
                    Motion::Lines(lines) => lines,
                    Motion::HalfPages(halves) => halves * self.list.height.div_ceil(2) as isize,
                    Motion::Last => isize::MAX,
                    Motion::First | Motion::Centre => 0,
                };
                let step = |&id: &NodeId| match levels < 0 {
                    true => profile.parent(id),
                    false => profile.children(id).next(),
                };
                let way = std::iter::successors(Some(id), step);
                way.take(levels.unsigned_abs() + 1).last()
            }
            Action::Enter | Action::Mark | Action::ZoomIn if id != root => {
                return outline.flame_root = id;
            }
            Action::Enter | Action::Mark | Action::ZoomOut | Action::ZoomReset => {
                let is_reset = action == Action::ZoomReset;
                outline.flame_root = if is_reset {
                    ROOT
                } else {
                    profile.wider_than(root)
                };
                // Or it would be zoomed in on again.
                (profile.ancestry(id)).find(|&id| self.is_seen(profile, id, outline.flame_root))
            }
            Action::Parent => profile.parent(id),
            Action::Sibling(Direction::Forward) => profile.next_sibling(id),
            Action::Sibling(Direction::Backward) => profile.previous_sibling(id),
            _ => None,
        };
        if let Some(target) = target {
            outline.reveal(target);
        }
    }

    fn is_seen(&self, profile: &Profile, id: NodeId, root: NodeId) -> bool {
        let columns = u128::from(profile[id].total) * self.width as u128;
        id == root || columns >= u128::from(profile[root].total.max(1))
    }

    fn neighbour(&self, id: NodeId, direction: Direction) -> Option<NodeId> {
        let level = self.tiles.iter().find(|tile| tile.node == id)?.level;
        let row = self.tiles.iter().filter(|tile| tile.level == level);
        let mut nodes = row.map(|tile| tile.node);
        match direction {
            Direction::Forward => nodes.find(|&node| node > id),
            Direction::Backward => nodes.rfind(|&node| node < id),
        }
    }

    pub(crate) fn tile_at(&self, line: usize, column: usize) -> Option<&Tile> {
        let level = self.list.top + line;
        (self.tiles.iter()).find(|tile| tile.level == level && tile.columns.contains(&column))
    }

    pub(crate) fn settle(&mut self, outline: &mut Outline, width: usize, height: usize) {
        let (profile, selected) = (&outline.profile, outline.selected());
        self.width = width;
        // The cursor may have left the root, or be on a box too narrow to see.
        let mut roots = profile.ancestry(outline.flame_root);
        let mut root = (roots.find(|&root| profile.is_within(selected, root))).unwrap_or(ROOT);
        if !self.is_seen(profile, selected, root) {
            let most = profile[selected].total.saturating_mul(width as u64) / MIN_ZOOMED_COLUMNS;
            let roots = profile
                .ancestry(selected)
                .take_while(|&id| profile[id].total < most);
            root = roots.last().unwrap_or(selected);
        }
        outline.flame_root = root;
        let whole = u128::from(profile[root].total.max(1));
        let column =
            |nanos: u64| ((u128::from(nanos) * width as u128 + whole / 2) / whole) as usize;
        self.list.cursor = profile[selected].depth() - profile[root].depth();
        self.tiles.clear();
        let mut levels = self.list.cursor + 1;
        let mut pending = vec![(root, 0u64)];
        while let Some((node, start)) = pending.pop() {
            let level = profile[node].depth() - profile[root].depth();
            let columns = match node == root {
                true => 0..width,
                false => column(start)..column(start.saturating_add(profile[node].total)),
            };
            levels = levels.max(level + 1);
            if level.abs_diff(self.list.cursor) < height {
                self.tiles.push(Tile {
                    node,
                    level,
                    columns,
                });
            }
            if level < self.list.cursor + height {
                let (first, mut start) = (pending.len(), start);
                let is_wide =
                    |&child: &NodeId| u128::from(profile[child].total) * width as u128 >= whole;
                for child in profile.children(node).take_while(is_wide) {
                    pending.push((child, start));
                    start = start.saturating_add(profile[child].total);
                }
                pending[first..].reverse();
            }
        }
        self.list.settle(levels, height);
        // What a box calls is of more interest than who called it.
        let lowest_top = self.list.cursor.saturating_sub(height / 3);
        self.list.top = (self.list.top.max(lowest_top)).min(levels.saturating_sub(height));
        let visible = self.list.visible(levels);
        self.tiles.retain(|tile| visible.contains(&tile.level));
    }
}
