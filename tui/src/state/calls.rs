//! The replay as rows that fold. Only those near the screen are read: holes stand for the rest.

use std::sync::Arc;

use fntrace_format::ThreadId;
use fntrace_replay::{
    CallStack, Direction, Item, Position, SiblingPage, SiblingRange, ThreadPosition,
};

use super::keymap::{Action, Motion};
use super::list::{List, indent_shift};

/// With this many rows more than the cursor's stack has, the far ones turn back into holes.
const MAX_ROWS: usize = 20_000;
/// How many holes one job fills. More would keep the nearest from being shown.
const HOLES_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
pub(crate) enum RowKind {
    Thread,
    Item(Arc<Item>),
    Hole(SiblingRange),
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) thread: ThreadId,
    pub(crate) kind: RowKind,
    /// For a hole: whether the calls in it are to be unfolded, and all within them.
    pub(crate) is_open: bool,
}

impl Row {
    fn hole(range: SiblingRange, is_open: bool) -> Self {
        Self {
            thread: range.thread,
            kind: RowKind::Hole(range),
            is_open,
        }
    }

    fn of(thread: ThreadId, item: &Arc<Item>, is_open: bool) -> Self {
        Self {
            thread,
            kind: RowKind::Item(Arc::clone(item)),
            is_open: is_open && item.last_inside().is_some(),
        }
    }

    /// Threads are at level 0.
    pub(crate) fn level(&self) -> usize {
        match &self.kind {
            RowKind::Thread => 0,
            RowKind::Item(item) => item.depth + 1,
            RowKind::Hole(range) => range.depth + 1,
        }
    }

    pub(crate) fn item(&self) -> Option<&Arc<Item>> {
        match &self.kind {
            RowKind::Item(item) => Some(item),
            _ => None,
        }
    }

    /// What it unfolds to, if anything.
    pub(crate) fn inside(&self) -> Option<SiblingRange> {
        let (after, before) = match &self.kind {
            RowKind::Thread => (Position::FIRST, Position::LAST),
            RowKind::Item(item) => (item.start, item.last_inside()?.successor()),
            RowKind::Hole(_) => return None,
        };
        Some(SiblingRange {
            thread: self.thread,
            depth: self.level(),
            after,
            before,
        })
    }

    pub(crate) fn position(&self) -> ThreadPosition {
        let position = match &self.kind {
            RowKind::Thread => Position::FIRST,
            RowKind::Item(item) => item.start,
            RowKind::Hole(range) => range.after,
        };
        let thread = self.thread;
        ThreadPosition { thread, position }
    }

    /// The holes on either side of a call that is taken out of a range. Holes that are plainly
    /// empty are left out: below a deep stack they would be read and dropped one by one.
    fn around(range: SiblingRange, item: &Item) -> [Option<Self>; 2] {
        let (before, after) = (item.start, item.end);
        [
            SiblingRange { before, ..range },
            SiblingRange { after, ..range },
        ]
        .map(|side| (side.after.successor() < side.before).then(|| Self::hole(side, false)))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Calls {
    pub(crate) rows: Vec<Row>,
    pub(crate) list: List,
    /// How many levels of indentation are off the left edge.
    pub(crate) shift: usize,
    /// Whether a hole under the cursor was reached from below.
    is_moving_up: bool,
}

impl Calls {
    pub(crate) fn new(threads: impl Iterator<Item = ThreadId>) -> Self {
        let mut calls = Self::default();
        let row = |thread| Row {
            thread,
            kind: RowKind::Thread,
            is_open: false,
        };
        calls.rows.extend(threads.map(row));
        if !calls.rows.is_empty() {
            calls.unfold(0, false);
        }
        calls
    }

    pub(crate) fn selected(&self) -> Option<&Row> {
        self.rows.get(self.list.cursor)
    }

    /// The first row after `row` that is not inside it.
    fn end_of(&self, row: usize) -> usize {
        let level = self.rows[row].level();
        let inside = self.rows[row + 1..].iter();
        row + 1 + inside.take_while(|later| later.level() > level).count()
    }

    pub(crate) fn parent_of(&self, row: usize) -> Option<usize> {
        let outer = self.rows[row].level().checked_sub(1)?;
        (0..row).rfind(|&earlier| self.rows[earlier].level() <= outer)
    }

    fn fold(&mut self, row: usize) {
        if self.rows[row].inside().is_some() {
            self.rows.drain(row + 1..self.end_of(row));
            self.rows[row].is_open = false;
        }
    }

    pub(crate) fn unfold(&mut self, row: usize, is_deep: bool) {
        if let Some(inside) = self.rows[row].inside().filter(|_| !self.rows[row].is_open) {
            self.rows.insert(row + 1, Row::hole(inside, is_deep));
            self.rows[row].is_open = true;
        }
    }

    pub(crate) fn apply(&mut self, action: Action) {
        let Some(selected) = self.selected() else {
            return;
        };
        let (row, level) = (self.list.cursor, selected.level());
        let is_open = selected.is_open && selected.inside().is_some();
        let is_sibling = |&row: &usize| self.rows.get(row).map(Row::level) == Some(level);
        let mut target = None;
        match action {
            Action::Move(motion) => self.list.apply(motion, self.rows.len()),
            Action::Enter | Action::Mark | Action::Left if is_open => self.fold(row),
            Action::Right if is_open => target = Some(row + 1),
            Action::Enter | Action::Mark | Action::Right => self.unfold(row, false),
            Action::Left | Action::Parent => target = self.parent_of(row),
            Action::Sibling(Direction::Forward) => {
                target = Some(self.end_of(row)).filter(is_sibling);
            }
            Action::Sibling(Direction::Backward) => {
                let mut earlier = self.rows[..row].iter().map(Row::level);
                target = earlier.rposition(|other| other <= level).filter(is_sibling);
            }
            Action::FoldChildren | Action::FoldAll | Action::UnfoldAll => {
                self.fold(row);
                self.unfold(row, action == Action::UnfoldAll);
            }
            Action::UnfoldChildren if !is_open => self.unfold(row, false),
            Action::UnfoldChildren => {
                for child in (row + 1..self.end_of(row)).rev() {
                    if self.rows[child].level() == level + 1 {
                        self.unfold(child, false);
                    }
                }
            }
            _ => {}
        }
        if let Some(target) = target.filter(|&target| target < self.rows.len()) {
            self.list.jump(target);
        }
        self.is_moving_up = self.list.cursor < row || action == Action::Move(Motion::Last);
    }

    /// Unfolds the way to a call and puts the cursor on it. Other folds stay as they are.
    pub(crate) fn reveal(&mut self, stack: &CallStack) {
        let Some(mut row) = self.rows.iter().position(|row| row.thread == stack.thread) else {
            return;
        };
        for (depth, item) in stack.calls.iter().enumerate() {
            self.unfold(row, false);
            let holds = |inner: &Row| match &inner.kind {
                RowKind::Hole(hole) => hole.after < item.start && item.start < hole.before,
                _ => inner.position().position == item.start,
            };
            let mut inside =
                (self.rows[row + 1..].iter()).take_while(|inner| inner.level() > depth);
            let Some(offset) = inside.position(|row| row.level() == depth + 1 && holds(row)) else {
                break;
            };
            row += 1 + offset;
            if let RowKind::Hole(range) = self.rows[row].kind {
                row = self.insert_stack(row, range, &stack.calls[depth..]);
                break;
            }
        }
        self.list.jump(row);
    }

    /// Puts nested calls in the place of a hole, all at once: there may be 100,000 of them. Returns
    /// the row of the innermost.
    fn insert_stack(&mut self, row: usize, mut range: SiblingRange, stack: &[Arc<Item>]) -> usize {
        let (mut rows, mut below) = (Vec::new(), Vec::new());
        for (index, item) in stack.iter().enumerate() {
            let [earlier, later] = Row::around(range, item);
            let call = Row::of(range.thread, item, index + 1 < stack.len());
            range = call.inside().unwrap_or(range);
            rows.extend(earlier.into_iter().chain([call]));
            below.extend(later);
        }
        let innermost = row + rows.len() - 1;
        rows.extend(below.into_iter().rev());
        self.rows.splice(row..=row, rows);
        innermost
    }

    /// The holes that are near the screen, the nearest first, each with the end to read it from.
    pub(crate) fn wanted(&self) -> Vec<(SiblingRange, Direction)> {
        let (cursor, reach) = (self.list.cursor, 2 * self.list.height + 1);
        let near = cursor.saturating_sub(reach)..self.rows.len().min(cursor + reach);
        let mut holes: Vec<_> = near
            .filter_map(|row| match self.rows[row].kind {
                RowKind::Hole(range) => Some((row, range)),
                _ => None,
            })
            .collect();
        holes.sort_by_key(|(row, _)| row.abs_diff(cursor));
        let is_above = |row| row < cursor || row == cursor && self.is_moving_up;
        let with_direction = |(row, range)| match is_above(row) {
            true => (range, Direction::Backward),
            false => (range, Direction::Forward),
        };
        (holes.into_iter().take(HOLES_AT_ONCE).map(with_direction)).collect()
    }

    /// Puts what was read in the place of its hole, if that is still there.
    pub(crate) fn fill(&mut self, range: SiblingRange, direction: Direction, page: SiblingPage) {
        let is_the_hole = |row: &Row| matches!(row.kind, RowKind::Hole(hole) if hole == range);
        let Some(row) = self.rows.iter().position(is_the_hole) else {
            return;
        };
        let is_deep = self.rows[row].is_open;
        let mut rows = Vec::new();
        for item in &page.items {
            let call = Row::of(range.thread, item, is_deep);
            let inside = call.inside().filter(|_| is_deep);
            rows.push(call);
            rows.extend(inside.map(|inside| Row::hole(inside, true)));
        }
        let is_backward = direction == Direction::Backward;
        if let Some(rest) = page.rest {
            let at = if is_backward { 0 } else { rows.len() };
            rows.insert(at, Row::hole(rest, is_deep));
        }
        if row < self.list.cursor || row == self.list.cursor && is_backward {
            self.list.shift_to(self.list.cursor + rows.len() - 1);
        }
        self.rows.splice(row..=row, rows);
    }

    /// The cursor's call and those around it, or only the latter if the cursor is on no call.
    pub(crate) fn stack(&self) -> Option<CallStack> {
        let selected = self.selected()?;
        let (mut calls, mut level) = (Vec::new(), selected.level() + 1);
        for row in self.rows[..=self.list.cursor].iter().rev() {
            if row.level() < level {
                level = row.level();
                calls.extend(row.item().cloned());
            }
        }
        calls.reverse();
        let thread = selected.thread;
        Some(CallStack { thread, calls })
    }

    /// Forgets what was read far from the cursor, so that scrolling takes no more and more memory.
    fn forget_far_rows(&mut self) {
        let threads = || self.rows.iter().filter(|row| row.level() == 0);
        let level = self.selected().map_or(0, Row::level);
        if self.rows.len() <= MAX_ROWS + 3 * level
            || self.rows.len() <= MAX_ROWS + 3 * level + threads().count()
        {
            return;
        }
        let (stack, list) = (self.stack(), self.list);
        *self = Self::new(threads().map(|row| row.thread));
        stack.inspect(|stack| self.reveal(stack));
        let cursor = std::mem::replace(&mut self.list, list).cursor;
        self.list.shift_to(cursor);
    }

    /// `room` is how many levels of indentation the cursor's row may have.
    pub(crate) fn fit(&mut self, height: usize, room: usize) {
        self.forget_far_rows();
        self.list.fit(self.rows.len(), height);
        let visible = &self.rows[self.list.visible(self.rows.len())];
        let deepest = visible.iter().map(Row::level).max().unwrap_or(0);
        let level = self.selected().map_or(0, Row::level);
        self.shift = indent_shift(self.shift, level, deepest, room);
    }
}
