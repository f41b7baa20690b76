//! The replay as rows that fold. Only those near the screen are read: holes stand for the rest.

use std::sync::Arc;

use fntrace_format::TaskId;

use super::action::{Action, Motion};
use super::list::{List, slide};
use crate::data::{Direction, Found, Item, Moment, Page, Spot, Stretch};

/// With this many rows more than the cursor's stack has, the far ones turn back into holes.
const MAX_ROWS: usize = 20_000;
/// How many holes one job fills. More would keep the nearest from being shown.
const HOLES_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Task,
    Item(Arc<Item>),
    Hole(Stretch),
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) task: TaskId,
    pub(crate) kind: Kind,
    /// For a hole: whether the calls in it are to be unfolded, and all within them.
    pub(crate) is_open: bool,
}

impl Row {
    fn hole(stretch: Stretch, is_open: bool) -> Self {
        Self {
            task: stretch.task,
            kind: Kind::Hole(stretch),
            is_open,
        }
    }

    fn of(task: TaskId, item: &Arc<Item>, is_open: bool) -> Self {
        Self {
            task,
            kind: Kind::Item(Arc::clone(item)),
            is_open: is_open && item.has_inside(),
        }
    }

    /// Tasks are at level 0.
    pub(crate) fn level(&self) -> usize {
        match &self.kind {
            Kind::Task => 0,
            Kind::Item(item) => item.depth + 1,
            Kind::Hole(stretch) => stretch.depth + 1,
        }
    }

    pub(crate) fn item(&self) -> Option<&Arc<Item>> {
        match &self.kind {
            Kind::Item(item) => Some(item),
            _ => None,
        }
    }

    /// What it unfolds to, if anything.
    pub(crate) fn inside(&self) -> Option<Stretch> {
        let (after, before) = match &self.kind {
            Kind::Task => (Moment::FIRST, Moment::LAST),
            Kind::Item(item) if item.has_inside() => {
                (item.start, item.call()?.last_inside.successor())
            }
            _ => return None,
        };
        Some(Stretch {
            task: self.task,
            depth: self.level(),
            after,
            before,
        })
    }

    pub(crate) fn spot(&self) -> Spot {
        let moment = match &self.kind {
            Kind::Task => Moment::FIRST,
            Kind::Item(item) => item.start,
            Kind::Hole(stretch) => stretch.after,
        };
        let task = self.task;
        Spot { task, moment }
    }

    /// The holes on either side of a call that is taken out of a stretch. Those that are plainly
    /// empty are left out: below a deep stack they would be read and dropped one by one.
    fn around(stretch: Stretch, item: &Item) -> [Option<Self>; 2] {
        let (before, after) = (item.start, item.end);
        [Stretch { before, ..stretch }, Stretch { after, ..stretch }]
            .map(|it| (it.after.successor() < it.before).then(|| Self::hole(it, false)))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Calls {
    pub(crate) rows: Vec<Row>,
    pub(crate) list: List,
    /// How many levels of indentation are off the left edge.
    pub(crate) shift: usize,
    /// Whether a hole under the cursor was reached from below.
    is_rising: bool,
}

impl Calls {
    pub(crate) fn new(tasks: impl Iterator<Item = TaskId>) -> Self {
        let mut calls = Self::default();
        let row = |task| Row {
            task,
            kind: Kind::Task,
            is_open: false,
        };
        calls.rows.extend(tasks.map(row));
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
        row + 1 + inside.take_while(|it| it.level() > level).count()
    }

    fn parent_of(&self, row: usize) -> Option<usize> {
        let level = self.rows[row].level();
        self.rows[..row].iter().rposition(|it| it.level() < level)
    }

    fn fold(&mut self, row: usize) {
        if self.rows[row].inside().is_some() {
            self.rows.drain(row + 1..self.end_of(row));
            self.rows[row].is_open = false;
        }
    }

    pub(super) fn unfold(&mut self, row: usize, is_deep: bool) {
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
        let is_sibling = |row: &usize| self.rows.get(*row).is_some_and(|it| it.level() == level);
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
                let above = self.rows[..row].iter().rposition(|it| it.level() <= level);
                target = above.filter(is_sibling);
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
        self.is_rising = self.list.cursor < row || action == Action::Move(Motion::Last);
    }

    /// Unfolds the way to a call and puts the cursor on it. Other folds stay as they are.
    pub(crate) fn reveal(&mut self, Found { task, stack }: &Found) {
        let Some(mut row) = self.rows.iter().position(|row| row.task == *task) else {
            return;
        };
        for (depth, item) in stack.iter().enumerate() {
            self.unfold(row, false);
            let holds = |it: &Row| match &it.kind {
                Kind::Hole(hole) => hole.after < item.start && item.start < hole.before,
                _ => it.spot().moment == item.start,
            };
            let mut inside = (self.rows[row + 1..].iter()).take_while(|it| it.level() > depth);
            let Some(offset) = inside.position(|it| it.level() == depth + 1 && holds(it)) else {
                break;
            };
            row += 1 + offset;
            if let Kind::Hole(stretch) = self.rows[row].kind {
                row = self.graft(row, stretch, &stack[depth..]);
                break;
            }
        }
        self.list.jump(row);
    }

    /// Puts nested calls in the place of a hole, all at once: there may be 100,000 of them. Returns
    /// the row of the innermost.
    fn graft(&mut self, row: usize, mut stretch: Stretch, stack: &[Arc<Item>]) -> usize {
        let (mut rows, mut below) = (Vec::new(), Vec::new());
        for (index, item) in stack.iter().enumerate() {
            let [earlier, later] = Row::around(stretch, item);
            let call = Row::of(stretch.task, item, index + 1 < stack.len());
            stretch = call.inside().unwrap_or(stretch);
            rows.extend(earlier.into_iter().chain([call]));
            below.extend(later);
        }
        let innermost = row + rows.len() - 1;
        rows.extend(below.into_iter().rev());
        self.rows.splice(row..=row, rows);
        innermost
    }

    /// The holes that are near the screen, the nearest first, each with the end to read it from.
    pub(crate) fn wanted(&self) -> Vec<(Stretch, Direction)> {
        let (cursor, reach) = (self.list.cursor, 2 * self.list.height + 1);
        let near = cursor.saturating_sub(reach)..self.rows.len().min(cursor + reach);
        let mut holes: Vec<_> = near
            .filter_map(|row| match self.rows[row].kind {
                Kind::Hole(stretch) => Some((row, stretch)),
                _ => None,
            })
            .collect();
        holes.sort_by_key(|(row, _)| row.abs_diff(cursor));
        let with_direction = |(row, stretch)| match row < cursor || row == cursor && self.is_rising
        {
            true => (stretch, Direction::Backward),
            false => (stretch, Direction::Forward),
        };
        (holes.into_iter().take(HOLES_AT_ONCE).map(with_direction)).collect()
    }

    /// Puts what was read in the place of its hole, if that is still there.
    pub(crate) fn fill(&mut self, stretch: Stretch, direction: Direction, page: Page) {
        let is_it = |row: &Row| matches!(row.kind, Kind::Hole(hole) if hole == stretch);
        let Some(row) = self.rows.iter().position(is_it) else {
            return;
        };
        let is_deep = self.rows[row].is_open;
        let mut rows = Vec::new();
        for item in &page.items {
            let call = Row::of(stretch.task, item, is_deep);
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
    pub(crate) fn stack(&self) -> Option<Found> {
        let selected = self.selected()?;
        let (mut stack, mut level) = (Vec::new(), selected.level() + 1);
        for row in self.rows[..=self.list.cursor].iter().rev() {
            if row.level() < level {
                level = row.level();
                stack.extend(row.item().cloned());
            }
        }
        stack.reverse();
        let task = selected.task;
        Some(Found { task, stack })
    }

    /// Forgets what was read far from the cursor, so that scrolling takes no more and more memory.
    fn forget_far_rows(&mut self) {
        let tasks = || self.rows.iter().filter(|row| row.level() == 0);
        let level = self.selected().map_or(0, Row::level);
        if self.rows.len() <= MAX_ROWS + 3 * level
            || self.rows.len() <= MAX_ROWS + 3 * level + tasks().count()
        {
            return;
        }
        let (stack, list) = (self.stack(), self.list);
        *self = Self::new(tasks().map(|row| row.task));
        stack.inspect(|stack| self.reveal(stack));
        let cursor = std::mem::replace(&mut self.list, list).cursor;
        self.list.shift_to(cursor);
    }

    /// `room` is how many levels of indentation the cursor's row may have.
    pub(crate) fn settle(&mut self, height: usize, room: usize) {
        self.forget_far_rows();
        self.list.settle(self.rows.len(), height);
        let visible = &self.rows[self.list.visible(self.rows.len())];
        let deepest = visible.iter().map(Row::level).max().unwrap_or(0);
        let level = self.selected().map_or(0, Row::level);
        self.shift = slide(self.shift, level, deepest, room);
    }
}
