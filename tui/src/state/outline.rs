//! A tree with its folds and its cursor. The Tree and Flame views show the same one.

use std::cmp::Reverse;
use std::sync::Arc;

use super::action::{Action, Motion};
use super::list::{List, cycle, slide};
use crate::data::{Chain, Direction, Matches, Name, NodeId, Profile, ROOT, Towards};

/// The hottest path ends at a node with less than this part of the whole.
const HOT_SHARE: u64 = 20;
/// Or after this many, or a deep recursion would bury everything else.
const HOT_DEPTH: usize = 200;

#[derive(Clone)]
pub(crate) struct Outline {
    pub(crate) profile: Arc<Profile>,
    /// `None` for the whole program's tree. Else the root is a function.
    pub(crate) towards: Option<Towards>,
    /// What the tree is zoomed in on.
    pub(crate) root: NodeId,
    /// The same for the flame graph, which also zooms by itself to keep the cursor in sight.
    pub(crate) flame_root: NodeId,
    is_open: Vec<bool>,
    /// The nodes that are not folded away, in order.
    pub(crate) rows: Vec<NodeId>,
    pub(crate) list: List,
    /// How many levels of indentation are off the left edge.
    pub(crate) shift: usize,
    /// Whether the user has done anything here.
    pub(super) is_touched: bool,
}

impl Outline {
    pub(crate) fn new(profile: Arc<Profile>, towards: Option<Towards>) -> Self {
        let mut outline = Self {
            is_open: vec![false; profile.nodes().len()],
            profile,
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
        let least = self.profile[id].total / HOT_SHARE;
        for _ in 0..HOT_DEPTH {
            self.is_open[id] = true;
            let below = |id| self.profile.children(id).map(|it| self.profile[it].total);
            let below = |id| below(id).fold(0, u64::saturating_add);
            let children = self.profile.children(id).map(|id| (Reverse(below(id)), id));
            match children.min() {
                Some((Reverse(total), child)) if total > least => id = child,
                _ => return,
            }
        }
    }

    /// Goes to where another outline's cursor is, or as near to it as this tree allows.
    pub(crate) fn follow(&mut self, other: &Self) {
        let Some(name) = other.profile[other.selected()].name() else {
            return;
        };
        let mut path: Vec<_> = other.profile.ancestry(other.selected()).collect();
        path.pop();
        let mut id = ROOT;
        while let Some(wanted) = path.pop().map(|id| other.profile[id].name()) {
            let mut children = self.profile.children(id);
            match children.find(|&child| self.profile[child].name() == wanted) {
                Some(child) => id = child,
                None => break,
            }
        }
        if self.profile[id].name() != Some(name) {
            id = self.heaviest_of(name).unwrap_or(id);
        }
        (self.list.height, self.is_touched) = (other.list.height, true);
        self.reveal(id);
    }

    pub(crate) fn heaviest_of(&self, name: Name) -> Option<NodeId> {
        let nodes = self.profile.nodes().iter().enumerate();
        let nodes = nodes.filter(|(_, node)| node.name() == Some(name));
        Some(nodes.min_by_key(|(_, node)| Reverse(node.total))?.0)
    }

    pub(crate) fn selected(&self) -> NodeId {
        self.rows[self.list.cursor]
    }

    pub(crate) fn is_open(&self, id: NodeId) -> bool {
        self.is_open[id]
    }

    /// The function whose calls a node counts. In a tree of callers that is the root's.
    pub(crate) fn counted(&self, id: NodeId) -> Option<Name> {
        match self.towards {
            Some(Towards::Callers) => self.profile[ROOT].name(),
            _ => self.profile[id].name(),
        }
    }

    /// The calls that the cursor's node stands for.
    pub(crate) fn chain(&self) -> Option<Chain> {
        let ancestry = self.profile.ancestry(self.selected());
        let mut names: Vec<_> = ancestry.filter_map(|id| self.profile[id].name()).collect();
        if self.towards == Some(Towards::Callers) {
            names.reverse();
        }
        let (&function, callers) = names.split_first()?;
        Some(Chain {
            function,
            callers: callers.to_vec(),
            is_whole: self.towards.is_none(),
        })
    }

    /// Unfolds what it takes to put the cursor on a node.
    pub(crate) fn reveal(&mut self, id: NodeId) {
        if !self.profile.is_within(id, self.root) {
            self.root = ROOT;
        }
        for ancestor in self.profile.ancestry(id).skip(1) {
            self.is_open[ancestor] = true;
        }
        self.list_rows();
        self.list.jump(self.row_of(id));
    }

    /// Moves among the matches, the heaviest first. Gives the new one's place, and their number.
    pub(crate) fn go_to_match(
        &mut self,
        matches: &Matches,
        direction: Option<Direction>,
    ) -> Option<(usize, usize)> {
        let mut found: Vec<_> = (self.profile.nodes().iter().enumerate())
            .filter(|(_, it)| it.is_outermost && it.name().is_some_and(|it| matches.contains(it)))
            .map(|(id, node)| (Reverse(node.total), id))
            .collect();
        let selected = (
            Reverse(self.profile[self.selected()].total),
            self.selected(),
        );
        let place = match direction.filter(|_| found.contains(&selected)) {
            Some(direction) => {
                let heavier = found.iter().filter(|&&it| it < selected).count();
                cycle(heavier, found.len(), direction)
            }
            None if found.is_empty() => return None,
            None => 0,
        };
        let (_, id) = *found.select_nth_unstable(place).1;
        self.reveal(id);
        Some((place, found.len()))
    }

    pub(crate) fn zoom(&mut self, root: NodeId) {
        let selected = self.selected();
        (self.root, self.flame_root) = (root, root);
        self.is_open[root] = true;
        self.reveal(selected);
    }

    pub(crate) fn apply(&mut self, action: Action) {
        let (profile, id) = (Arc::clone(&self.profile), self.selected());
        let has_children = profile[id].end() > id + 1;
        let parent = profile.parent(id).filter(|_| id != self.root);
        let mut target = None;
        match action {
            Action::Move(motion) => return self.list.apply(motion, self.rows.len()),
            Action::Enter | Action::Mark => self.is_open[id] = !self.is_open[id],
            Action::Left if has_children && self.is_open[id] => self.is_open[id] = false,
            Action::Right if has_children && !self.is_open[id] => self.is_open[id] = true,
            Action::Left | Action::Parent => target = parent,
            Action::Right | Action::LongestChild => target = profile.children(id).next(),
            Action::Sibling(_) if parent.is_none() => {}
            Action::Sibling(Direction::Forward) => target = profile.next_sibling(id),
            Action::Sibling(Direction::Backward) => target = profile.previous_sibling(id),
            Action::FoldChildren | Action::UnfoldChildren => {
                self.is_open[id] = true;
                for child in profile.children(id) {
                    self.is_open[child] = action == Action::UnfoldChildren;
                }
            }
            Action::FoldAll | Action::UnfoldAll => {
                self.is_open[id..profile[id].end()].fill(action == Action::UnfoldAll);
                self.is_open[id] = true;
            }
            Action::ZoomIn => {
                self.open_hottest_path(id);
                return self.zoom(id);
            }
            Action::ZoomOut => return self.zoom(profile.wider_than(self.root)),
            Action::ZoomReset => return self.zoom(ROOT),
            _ => return,
        }
        match target {
            Some(target) => self.reveal(target),
            None => self.list_rows(),
        }
    }

    /// `room` is how many levels of indentation the cursor's row may have.
    pub(crate) fn settle(&mut self, height: usize, room: usize) {
        if !self.is_touched {
            self.list.height = height;
            self.list.cursor = self.row_of(self.first_fork());
            self.list.apply(Motion::Centre, self.rows.len());
        }
        self.list.settle(self.rows.len(), height);
        let indent = |row: usize| self.profile[self.rows[row]].indent();
        let deepest = self.list.visible(self.rows.len()).map(indent).max();
        let shift = slide(
            self.shift,
            indent(self.list.cursor),
            deepest.unwrap_or(0),
            room,
        );
        self.shift = shift.max(self.profile[self.root].indent());
    }

    /// Where the hottest path first leaves a good part of the time behind.
    fn first_fork(&self) -> NodeId {
        let mut id = self.root;
        while let Some(child) = self
            .profile
            .children(id)
            .next()
            .filter(|_| self.is_open[id])
        {
            let is_fork = self.profile[child].total < self.profile[id].total / 4 * 3;
            if is_fork && self.profile[id].function.is_some() || self.towards.is_some() {
                break;
            }
            id = child;
            if !self.profile[id].is_outermost {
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
        while id < self.profile[self.root].end() {
            self.rows.push(id);
            id = match self.is_open[id] {
                true => id + 1,
                false => self.profile[id].end(),
            };
        }
    }
}
