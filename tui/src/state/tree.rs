//! The outline: a call tree with its folds and its cursor. The Tree and Flame views share it.

use std::cmp::Reverse;
use std::sync::Arc;

use fntrace_replay::{CallPath, CallTree, Direction, NameId, NodeId, Towards, View};

use super::indents::Indents;
use super::keymap::{Action, Motion};
use super::list::{List, cycle, indent_shift};

pub(crate) const ROOT: NodeId = CallTree::ROOT;
/// The hottest path ends at a node with less than this part of the whole.
const HOT_SHARE: u64 = 20;
/// It also ends after this many nodes, or a deep recursion would bury everything else.
const HOT_DEPTH: usize = 200;

#[derive(Clone)]
pub(crate) struct Outline {
    pub(crate) tree: Arc<CallTree>,
    pub(crate) indents: Arc<Indents>,
    /// By node: whether its function is nowhere above it.
    is_outermost: Arc<[bool]>,
    /// `None` for the whole program's tree. Else the root is a function.
    pub(crate) towards: Option<Towards>,
    /// What the tree is zoomed in on.
    pub(crate) root: NodeId,
    /// What the flame graph is zoomed in on. It also zooms by itself to keep the cursor in sight.
    pub(crate) flame_root: NodeId,
    is_open: Vec<bool>,
    /// The nodes that are not folded away, in order.
    pub(crate) rows: Vec<NodeId>,
    pub(crate) list: List,
    /// How many levels of indentation are off the left edge.
    pub(crate) shift: usize,
    /// Whether the user has done anything here.
    pub(crate) is_touched: bool,
}

impl Outline {
    /// The tree has the heaviest siblings first.
    pub(crate) fn new(view: &View, tree: Arc<CallTree>, towards: Option<Towards>) -> Self {
        let mut outline = Self {
            is_open: vec![false; tree.nodes().len()],
            indents: Arc::new(Indents::of(&tree)),
            is_outermost: tree.outermost_flags(view).collect(),
            tree,
            towards,
            root: ROOT,
            flame_root: ROOT,
            rows: Vec::new(),
            list: List::default(),
            shift: 0,
            is_touched: false,
        };
        outline.open_hottest_path(ROOT);
        outline.list_rows();
        outline
    }

    /// A child that only waits, as an idle thread does, has nothing to unfold. The path then goes on
    /// through the sibling that has most.
    fn open_hottest_path(&mut self, mut id: NodeId) {
        let least = self.tree[id].total / HOT_SHARE;
        for _ in 0..HOT_DEPTH {
            self.is_open[id] = true;
            let below = |id| self.tree.children(id).map(|child| self.tree[child].total);
            let below = |id| below(id).fold(0, u64::saturating_add);
            let children = self.tree.children(id).map(|id| (Reverse(below(id)), id));
            match children.min() {
                Some((Reverse(total), child)) if total > least => id = child,
                _ => return,
            }
        }
    }

    /// Goes to where another outline's cursor is, or as near to it as this tree allows.
    pub(crate) fn follow(&mut self, other: &Self) {
        let Some(name) = other.tree[other.selected()].name_id() else {
            return;
        };
        let mut id = self.nearest_to(&other.tree, other.selected());
        if self.tree[id].name_id() != Some(name) {
            id = self.heaviest_of(name).unwrap_or(id);
        }
        (self.list.height, self.is_touched) = (other.list.height, true);
        self.reveal(id);
    }

    /// Like [`follow`](Self::follow), and zooms in as the other has.
    pub(crate) fn follow_with_zoom(&mut self, other: &Self) {
        self.root = self.nearest_to(&other.tree, other.root);
        self.flame_root = self.nearest_to(&other.tree, other.flame_root);
        (self.is_open[self.root], self.is_touched) = (true, true);
        self.list_rows();
        self.follow(other);
    }

    /// The node with the same path as one of another tree, or with as much of that path as there is.
    fn nearest_to(&self, other: &CallTree, node: NodeId) -> NodeId {
        let mut path: Vec<_> = other.ancestry(node).collect();
        path.pop();
        let mut id = ROOT;
        while let Some(wanted) = path.pop().map(|id| other[id].name_id()) {
            let mut children = self.tree.children(id);
            match children.find(|&child| self.tree[child].name_id() == wanted) {
                Some(child) => id = child,
                None => break,
            }
        }
        id
    }

    pub(crate) fn heaviest_of(&self, name: NameId) -> Option<NodeId> {
        let nodes = self.tree.nodes().iter().enumerate();
        let nodes = nodes.filter(|(_, node)| node.name_id() == Some(name));
        Some(nodes.min_by_key(|(_, node)| Reverse(node.total))?.0)
    }

    pub(crate) fn selected(&self) -> NodeId {
        self.rows[self.list.cursor]
    }

    pub(crate) fn is_open(&self, id: NodeId) -> bool {
        self.is_open[id]
    }

    /// The function whose calls a node counts. In a tree of callers that is the root's.
    pub(crate) fn counted(&self, id: NodeId) -> Option<NameId> {
        match self.towards {
            Some(Towards::Callers) => self.tree[ROOT].name_id(),
            _ => self.tree[id].name_id(),
        }
    }

    /// The calls that the cursor's node stands for.
    pub(crate) fn path(&self) -> Option<CallPath> {
        let ancestry = self.tree.ancestry(self.selected());
        let mut names: Vec<_> = ancestry.filter_map(|id| self.tree[id].name_id()).collect();
        if self.towards == Some(Towards::Callers) {
            names.reverse();
        }
        let (&function, callers) = names.split_first()?;
        Some(CallPath {
            function,
            callers: callers.to_vec(),
            is_whole: self.towards.is_none(),
        })
    }

    /// Unfolds what it takes to put the cursor on a node.
    pub(crate) fn reveal(&mut self, id: NodeId) {
        if !self.tree.subtree(self.root).contains(&id) {
            self.root = ROOT;
        }
        for ancestor in self.tree.ancestry(id).skip(1) {
            self.is_open[ancestor] = true;
        }
        self.list_rows();
        self.list.jump(self.row_of(id));
    }

    /// Moves among the matches, the heaviest first. Gives the new one's place, and their number.
    pub(crate) fn go_to_match(
        &mut self,
        is_match: impl Fn(NameId) -> bool,
        direction: Option<Direction>,
    ) -> Option<(usize, usize)> {
        let mut found: Vec<_> = (self.tree.nodes().iter().enumerate())
            .filter(|&(id, _)| self.is_outermost[id])
            .filter(|(_, node)| node.name_id().is_some_and(&is_match))
            .map(|(id, node)| (Reverse(node.total), id))
            .collect();
        let selected = (Reverse(self.tree[self.selected()].total), self.selected());
        let place = match direction.filter(|_| found.contains(&selected)) {
            Some(direction) => {
                let heavier = found.iter().filter(|&&other| other < selected).count();
                cycle(heavier, found.len(), direction)
            }
            None if found.is_empty() => return None,
            None => 0,
        };
        let (_, id) = *found.select_nth_unstable(place).1;
        self.reveal(id);
        Some((place, found.len()))
    }

    /// The nearest ancestor of `id` that has several children.
    pub(super) fn wider_than(&self, id: NodeId) -> NodeId {
        let branch = self.indents.branches(&self.tree, id).next();
        (branch.and_then(|branch| self.tree[branch].parent)).unwrap_or(ROOT)
    }

    pub(crate) fn zoom(&mut self, root: NodeId) {
        let selected = self.selected();
        (self.root, self.flame_root) = (root, root);
        self.is_open[root] = true;
        self.reveal(selected);
    }

    pub(crate) fn apply(&mut self, action: Action) {
        let (tree, id) = (Arc::clone(&self.tree), self.selected());
        let has_children = tree[id].end() > id + 1;
        let parent = tree[id].parent.filter(|_| id != self.root);
        let mut target = None;
        match action {
            Action::Move(motion) => return self.list.apply(motion, self.rows.len()),
            Action::Enter | Action::Mark => self.is_open[id] = !self.is_open[id],
            Action::Left if has_children && self.is_open[id] => self.is_open[id] = false,
            Action::Right if has_children && !self.is_open[id] => self.is_open[id] = true,
            Action::Left | Action::Parent => target = parent,
            Action::Right | Action::LongestChild => target = tree.children(id).next(),
            Action::Sibling(_) if parent.is_none() => {}
            Action::Sibling(Direction::Forward) => target = tree.next_sibling(id),
            Action::Sibling(Direction::Backward) => target = tree.previous_sibling(id),
            Action::FoldChildren | Action::UnfoldChildren => {
                self.is_open[id] = true;
                for child in tree.children(id) {
                    self.is_open[child] = action == Action::UnfoldChildren;
                }
            }
            Action::FoldAll | Action::UnfoldAll => {
                self.is_open[tree.subtree(id)].fill(action == Action::UnfoldAll);
                self.is_open[id] = true;
            }
            Action::ZoomIn => {
                self.open_hottest_path(id);
                return self.zoom(id);
            }
            Action::ZoomOut => return self.zoom(self.wider_than(self.root)),
            Action::ZoomReset => return self.zoom(ROOT),
            _ => return,
        }
        match target {
            Some(target) => self.reveal(target),
            None => self.list_rows(),
        }
    }

    /// `room` is how many levels of indentation the cursor's row may have.
    pub(crate) fn fit(&mut self, height: usize, room: usize) {
        if !self.is_touched {
            self.list.height = height;
            self.list.cursor = self.row_of(self.first_fork());
            self.list.apply(Motion::Centre, self.rows.len());
        }
        self.list.fit(self.rows.len(), height);
        let indent = |row: usize| self.indents.level(self.rows[row]);
        let deepest = self.list.visible(self.rows.len()).map(indent).max();
        let cursor = indent(self.list.cursor);
        let shift = indent_shift(self.shift, cursor, deepest.unwrap_or(0), room);
        self.shift = shift.max(self.indents.level(self.root));
    }

    /// The first node of the hottest path whose heaviest child has less than 3/4 of its time.
    fn first_fork(&self) -> NodeId {
        let mut id = self.root;
        while let Some(child) = self.tree.children(id).next().filter(|_| self.is_open[id]) {
            let is_fork = self.tree[child].total < self.tree[id].total / 4 * 3;
            if is_fork && self.tree[id].site.is_some() || self.towards.is_some() {
                break;
            }
            id = child;
            if !self.is_outermost[id] {
                return id - 1;
            }
        }
        id
    }

    fn row_of(&self, id: NodeId) -> usize {
        self.rows.partition_point(|&row| row < id)
    }

    fn list_rows(&mut self) {
        self.rows.clear();
        let mut id = self.root;
        while id < self.tree[self.root].end() {
            self.rows.push(id);
            id = match self.is_open[id] {
                true => id + 1,
                false => self.tree[id].end(),
            };
        }
    }
}
