//! A cursor in rows that scroll.

use std::ops::Range;

use fntrace_replay::Direction;

use super::keymap::Motion;

/// How many rows stay in sight beyond the cursor.
const MARGIN: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct List {
    pub(crate) cursor: usize,
    pub(crate) top: usize,
    /// As of the last [`fit`](Self::fit).
    pub(crate) height: usize,
}

impl List {
    pub(crate) fn apply(&mut self, motion: Motion, rows: usize) {
        let last = rows.saturating_sub(1);
        match motion {
            Motion::Lines(lines) => self.cursor = self.cursor.saturating_add_signed(lines),
            Motion::HalfPages(halves) => {
                let lines = halves * self.height.div_ceil(2) as isize;
                self.cursor = self.cursor.saturating_add_signed(lines);
                self.top = self.top.saturating_add_signed(lines);
            }
            Motion::First => self.cursor = 0,
            Motion::Last => self.cursor = last,
            Motion::Centre => self.top = self.cursor.saturating_sub(self.height / 2),
        }
        self.cursor = self.cursor.min(last);
    }

    /// A row that is out of sight comes to the middle, where there is room on both sides of it.
    pub(crate) fn jump(&mut self, row: usize) {
        self.cursor = row;
        if !(self.top..self.top + self.height).contains(&row) {
            self.top = row.saturating_sub(self.height / 2);
        }
    }

    /// Jumps to the next row that matches, going round at the ends, and returns whether there is one.
    /// With no direction, the cursor's row counts too.
    pub(crate) fn find(
        &mut self,
        rows: usize,
        direction: Option<Direction>,
        is_match: impl Fn(usize) -> bool,
    ) -> bool {
        let row = |step: usize| match direction {
            None => (self.cursor + step) % rows,
            Some(Direction::Forward) => (self.cursor + step + 1) % rows,
            Some(Direction::Backward) => (self.cursor + rows - step - 1) % rows,
        };
        let found = (0..rows).map(row).find(|&row| is_match(row));
        found.inspect(|&row| self.jump(row)).is_some()
    }

    /// Rows came or went above the cursor, which is to stay where it is on the screen.
    pub(crate) fn shift_to(&mut self, row: usize) {
        self.top = (self.top + row).saturating_sub(self.cursor);
        self.cursor = row;
    }

    /// Scrolls as little as it takes to show the cursor.
    pub(crate) fn fit(&mut self, rows: usize, height: usize) {
        let margin = MARGIN.min(height.saturating_sub(1) / 2);
        self.height = height;
        self.cursor = self.cursor.min(rows.saturating_sub(1));
        self.top = (self.top.min(self.cursor.saturating_sub(margin)))
            .max((self.cursor + margin + 1).saturating_sub(height))
            .min(rows.saturating_sub(height));
    }

    pub(crate) fn visible(&self, rows: usize) -> Range<usize> {
        self.top.min(rows)..rows.min(self.top + self.height)
    }
}

/// The place after or before `at` among `count`, going round at the ends.
pub(crate) fn cycle(at: usize, count: usize, direction: Direction) -> usize {
    match direction {
        Direction::Forward => (at + 1) % count,
        Direction::Backward => (at + count - 1) % count,
    }
}

/// How many levels of indentation to leave out, so that the cursor's row has at most `room`.
///
/// It changes as seldom as it can: text that slides sideways is hard to follow.
pub(crate) fn indent_shift(shift: usize, cursor: usize, deepest: usize, room: usize) -> usize {
    (shift.min(deepest.saturating_sub(room)))
        .min(cursor.saturating_sub(room / 4))
        .max(cursor.saturating_sub(room))
}
