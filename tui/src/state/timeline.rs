//! Time from left to right, with a row for each thread. The chosen thread also shows its stack.

use std::ops::Range;

use fntrace_format::ThreadId;
use fntrace_replay::{Bar, Direction, Grid, Index, Item, Strip};

use super::keymap::{Action, Motion};
use super::list::List;

/// The columns on the left that name the thread.
pub(crate) const GUTTER: u16 = 14;
/// Levels are read in blocks of this many, so that few steps up or down need a new reading.
const LEVELS_PER_BLOCK: usize = 128;

/// What a row of the screen shows: a level of a thread's stack, or else its innermost calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    pub(crate) thread: ThreadId,
    pub(crate) depth: Option<usize>,
}

/// The columns, and the levels that are wanted of each thread in sight.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct StripRequest {
    pub(crate) grid: Grid,
    pub(crate) strips: Vec<(ThreadId, Range<usize>)>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// Each with the depth of its deepest stack.
    threads: Vec<(ThreadId, usize)>,
    thread_list: List,
    level_list: List,
    whole: Range<u64>,
    pub(crate) grid: Grid,
    pub(crate) time: u64,
    /// `None` on the thread's own row.
    depth: Option<usize>,
    /// Where the choice of a range began.
    pub(crate) mark: Option<u64>,
    pub(crate) lines: Vec<Line>,
    pub(crate) requested: StripRequest,
    /// Out of date unless `strips_grid` is `grid`.
    strips: Vec<Strip>,
    pub(crate) strips_grid: Grid,
    /// Whether the cursor is still to be put where the thread's stack gets busy.
    needs_first_depth: bool,
}

impl Timeline {
    /// It opens on the thread that made the most calls.
    pub(crate) fn new(index: &Index) -> Self {
        let (first, last) = index.span().unwrap_or_default();
        let threads = index.threads.values().enumerate().rev();
        let busiest = threads.max_by_key(|(_, summary)| summary.calls);
        let depths = (index.threads.iter()).map(|(&thread, summary)| (thread, summary.depth));
        let mut timeline = Self {
            threads: depths.collect(),
            whole: first..last.max(first.saturating_add(1)),
            time: busiest.map_or(first, |(_, busiest)| {
                busiest.first.time.midpoint(busiest.last.time)
            }),
            needs_first_depth: true,
            ..Self::default()
        };
        timeline.thread_list.cursor = busiest.map_or(0, |(index, _)| index);
        timeline.show(first, u64::MAX);
        timeline
    }

    pub(crate) fn cursor(&self) -> Option<Line> {
        let &(thread, _) = self.threads.get(self.thread_list.cursor)?;
        let depth = self.depth;
        Some(Line { thread, depth })
    }

    pub(crate) fn column(&self) -> usize {
        self.grid.column(self.time)
    }

    fn strip(&self, thread: ThreadId) -> Option<&Strip> {
        self.strips.iter().find(|strip| strip.thread == thread)
    }

    pub(crate) fn bars(&self, line: Line) -> &[Bar] {
        self.strip(line.thread)
            .map_or(&[], |strip| match line.depth {
                Some(depth) => strip.level(depth),
                None => &strip.innermost,
            })
    }

    pub(crate) fn selected(&self) -> Option<&Bar> {
        let mut bars = self.bars(self.cursor()?).iter();
        let bar = bars.find(|bar| bar.columns.contains(&self.column()));
        bar.filter(|_| self.strips_grid == self.grid)
    }

    pub(crate) fn is_zoomed(&self) -> bool {
        self.grid.length < self.whole.end - self.whole.start
    }

    /// The columns from the mark to the cursor.
    pub(crate) fn marked(&self) -> Option<Range<u64>> {
        let half_column = self.grid.middle(0) - self.grid.start;
        let (from, to) = (self.mark?.min(self.time), self.mark?.max(self.time));
        Some(from.saturating_sub(half_column)..to.saturating_add(half_column))
    }

    fn show(&mut self, start: u64, length: u64) {
        let whole = self.whole.end - self.whole.start;
        // A column of less than a nanosecond would show nothing new.
        self.grid.length = length.max(self.grid.columns.max(1) as u64).min(whole);
        self.grid.start = start.clamp(self.whole.start, self.whole.end - self.grid.length);
        self.time = (self.time).clamp(self.grid.start, self.grid.start + self.grid.length);
    }

    /// The cursor stays in its column, as far as the ends allow.
    fn zoom(&mut self, length: u64) {
        let offset = u128::from(self.time - self.grid.start) * u128::from(length);
        let offset = offset / u128::from(self.grid.length.max(1));
        self.show(self.time.saturating_sub(offset as u64), length);
    }

    fn pan_to(&mut self, time: u64) {
        let start = (self.grid.start.saturating_add(time)).saturating_sub(self.time);
        self.time = time;
        self.show(start, self.grid.length);
    }

    /// Puts the cursor on a call, and zooms in on it if that is asked for or it would not be seen.
    pub(crate) fn focus(&mut self, thread: ThreadId, call: &Item, must_zoom: bool) {
        let (start, length) = (call.start.time, call.end.time - call.start.time);
        let Grid { columns, .. } = self.grid;
        let is_seen = length.saturating_mul(columns as u64) >= 2 * self.grid.length;
        let middle = start + length / 2;
        if must_zoom || !is_seen {
            self.time = middle;
            let with_margins = length.saturating_add(length / 2);
            self.show(start.saturating_sub(length / 4), with_margins);
        } else if !(self.grid.start..self.grid.edge(columns)).contains(&middle) {
            self.pan_to(middle);
        }
        let depth = Some(call.depth);
        self.put_cursor(Line { thread, depth });
        self.time = middle;
        self.level_list.top = call.depth.saturating_sub(2);
    }

    pub(crate) fn put_cursor(&mut self, line: Line) {
        let index = (self.threads.iter()).position(|&(thread, _)| thread == line.thread);
        self.thread_list.cursor = index.unwrap_or(self.thread_list.cursor);
        (self.depth, self.needs_first_depth) = (line.depth, false);
    }

    pub(crate) fn apply(&mut self, action: Action) {
        let (Some(cursor), Grid { length, .. }) = (self.cursor(), self.grid) else {
            return;
        };
        let levels = self.threads[self.thread_list.cursor].1;
        match action {
            Action::Left => self.step(cursor, Direction::Backward),
            Action::Right | Action::LongestChild => self.step(cursor, Direction::Forward),
            Action::Move(Motion::Lines(lines)) => {
                let row = self.depth.map_or(0, |depth| depth + 1);
                match row.checked_add_signed(lines) {
                    None if row == 0 => self.apply(Action::Sibling(Direction::Backward)),
                    Some(_) if row == levels && lines > 0 => {
                        self.apply(Action::Sibling(Direction::Forward));
                    }
                    row => self.depth = row.and_then(|row| row.min(levels).checked_sub(1)),
                }
            }
            Action::Parent => self.depth = self.depth.and_then(|depth| depth.checked_sub(1)),
            Action::Sibling(direction) => {
                let before = self.thread_list.cursor;
                let lines = match direction {
                    Direction::Forward => Motion::Lines(1),
                    Direction::Backward => Motion::Lines(-1),
                };
                self.thread_list.apply(lines, self.threads.len());
                if self.thread_list.cursor != before {
                    (self.depth, self.level_list) = (None, List::default());
                }
            }
            Action::Move(Motion::HalfPages(halves)) => {
                let nanos = (length / 2).cast_signed().saturating_mul(halves as i64);
                self.pan_to(self.time.saturating_add_signed(nanos));
            }
            Action::Move(Motion::First) => self.pan_to(self.whole.start),
            Action::Move(Motion::Last) => self.pan_to(self.whole.end),
            Action::ZoomIn => self.zoom(length / 2),
            Action::ZoomOut => self.zoom(length.saturating_mul(2)),
            Action::ZoomReset => self.show(0, u64::MAX),
            _ => {}
        }
        self.needs_first_depth = false;
    }

    /// To the next call of the row, but never further than a tenth of the screen.
    fn step(&mut self, cursor: Line, direction: Direction) {
        let (column, columns) = (self.column(), self.grid.columns);
        let most = (columns / 10).max(1);
        let bars = self.bars(cursor).iter();
        let mut edges = bars.flat_map(|bar| [bar.columns.start, bar.columns.end]);
        let stride = self.grid.edge(most) - self.grid.start;
        match direction {
            Direction::Backward if column == 0 => self.pan_to(self.time.saturating_sub(stride)),
            Direction::Forward if column + 1 >= columns => {
                self.pan_to(self.time.saturating_add(stride));
            }
            Direction::Backward => {
                let edge = edges.rfind(|&edge| edge <= column).unwrap_or(0);
                let target = edge.saturating_sub(1).max(column.saturating_sub(most));
                self.time = self.grid.middle(target);
            }
            Direction::Forward => {
                let edge = edges.find(|&edge| edge > column).unwrap_or(columns);
                self.time = self.grid.middle(edge.min(column + most).min(columns - 1));
            }
        }
    }

    pub(crate) fn accept(&mut self, grid: Grid, strips: Vec<Strip>) {
        (self.strips_grid, self.strips) = (grid, strips);
        let strip = self.cursor().and_then(|cursor| self.strip(cursor.thread));
        if let Some(strip) = strip.filter(|_| self.needs_first_depth) {
            let widest = |bars: &Vec<Bar>| bars.iter().map(|bar| bar.columns.len()).max();
            let busy = strip.depths.iter().filter(|&&depth| depth > 0).count();
            let is_split = |bars| widest(bars).is_some_and(|columns| columns * 4 < busy * 3);
            let depth = strip.levels.iter().position(is_split).unwrap_or(0);
            (self.depth, self.needs_first_depth) = (Some(depth), false);
            self.level_list.top = depth.saturating_sub(2);
        }
    }

    /// Lays out the rows, and says what they need to be drawn.
    pub(crate) fn fit(&mut self, columns: usize, height: usize) -> StripRequest {
        self.grid.columns = columns;
        self.lines.clear();
        let mut strips = Vec::new();
        let Some(&(chosen, levels)) = self.threads.get(self.thread_list.cursor) else {
            return StripRequest::default();
        };
        let thread_rows = (height / 3).max(height.saturating_sub(levels)).max(1);
        let thread_rows = thread_rows.min(self.threads.len());
        self.thread_list.fit(self.threads.len(), thread_rows);
        self.level_list.cursor = self.depth.unwrap_or(0);
        (self.level_list).fit(levels, height.saturating_sub(thread_rows));
        for &(thread, _) in &self.threads[self.thread_list.visible(self.threads.len())] {
            let line = |depth| Line { thread, depth };
            self.lines.push(line(None));
            let mut read = 0..0;
            if thread == chosen {
                let shown = self.level_list.visible(levels);
                read.start = shown.start - shown.start % LEVELS_PER_BLOCK;
                read.end = shown.end.next_multiple_of(LEVELS_PER_BLOCK);
                self.lines.extend(shown.map(Some).map(line));
            }
            strips.push((thread, read));
        }
        let grid = self.grid;
        StripRequest { grid, strips }
    }
}
