//! The flame graph's boxes. It hangs from its root, like the tree whose cursor it shares.

use std::ops::Range;

use fntrace_replay::{CallTree, Direction, NodeId};

use super::keymap::{Action, Motion};
use super::list::List;
use super::tree::{Outline, ROOT};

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
        let (tree, id, root) = (&outline.tree, outline.selected(), outline.flame_root);
        let target = match action {
            Action::Left => self.neighbour(id, Direction::Backward),
            // `l` has vi's meaning here, since Down already goes to the heaviest child.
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
                    true => tree[id].parent,
                    false => tree.children(id).next(),
                };
                let way = std::iter::successors(Some(id), step);
                way.take(levels.unsigned_abs() + 1).last()
            }
            Action::Enter | Action::Mark | Action::ZoomIn if id != root => {
                return outline.flame_root = id;
            }
            Action::Enter | Action::Mark | Action::ZoomOut | Action::ZoomReset => {
                outline.flame_root = match action {
                    Action::ZoomReset => ROOT,
                    _ => outline.wider_than(root),
                };
                // The cursor leaves a box that is too narrow now, or the view would zoom in again.
                (tree.ancestry(id)).find(|&id| self.is_seen(tree, id, outline.flame_root))
            }
            Action::Parent => tree[id].parent,
            Action::Sibling(Direction::Forward) => tree.next_sibling(id),
            Action::Sibling(Direction::Backward) => tree.previous_sibling(id),
            _ => None,
        };
        if let Some(target) = target {
            outline.reveal(target);
        }
    }

    fn is_seen(&self, tree: &CallTree, id: NodeId, root: NodeId) -> bool {
        let columns = u128::from(tree[id].total) * self.width as u128;
        id == root || columns >= u128::from(tree[root].total.max(1))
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

    pub(crate) fn fit(&mut self, outline: &mut Outline, width: usize, height: usize) {
        let (tree, selected) = (&outline.tree, outline.selected());
        self.width = width;
        // The cursor may have left the root, or be on a box too narrow to see.
        let mut roots = tree.ancestry(outline.flame_root);
        let mut root = (roots.find(|&root| tree.subtree(root).contains(&selected))).unwrap_or(ROOT);
        if !self.is_seen(tree, selected, root) {
            let most = tree[selected].total.saturating_mul(width as u64) / MIN_ZOOMED_COLUMNS;
            let is_narrow = |&id: &NodeId| tree[id].total < most;
            root = (tree.ancestry(selected).take_while(is_narrow).last()).unwrap_or(selected);
        }
        outline.flame_root = root;
        let whole = u128::from(tree[root].total.max(1));
        let column =
            |nanos: u64| ((u128::from(nanos) * width as u128 + whole / 2) / whole) as usize;
        self.list.cursor = tree[selected].depth - tree[root].depth;
        self.tiles.clear();
        let mut levels = self.list.cursor + 1;
        let mut pending = vec![(root, 0u64)];
        while let Some((node, start)) = pending.pop() {
            let level = tree[node].depth - tree[root].depth;
            let columns = match node == root {
                true => 0..width,
                false => column(start)..column(start.saturating_add(tree[node].total)),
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
                    |&child: &NodeId| u128::from(tree[child].total) * width as u128 >= whole;
                for child in tree.children(node).take_while(is_wide) {
                    pending.push((child, start));
                    start = start.saturating_add(tree[child].total);
                }
                pending[first..].reverse();
            }
        }
        self.list.fit(levels, height);
        // What a box calls is of more interest than who called it.
        let lowest_top = self.list.cursor.saturating_sub(height / 3);
        self.list.top = (self.list.top.max(lowest_top)).min(levels.saturating_sub(height));
        let visible = self.list.visible(levels);
        self.tiles.retain(|tile| visible.contains(&tile.level));
    }
}
