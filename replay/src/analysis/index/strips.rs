//! Samples a thread's stack at evenly spaced times: the middles of the columns of a grid.

use std::ops::Range;

use fntrace_format::{SiteId, ThreadId};

use super::position::Position;
use super::reader::{ReadState, Reader, read};
use super::searcher::Searcher;
use crate::analysis::NameId;

/// A range of time, cut into columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    /// In nanoseconds on the trace's clock.
    pub start: u64,
    /// In nanoseconds.
    pub length: u64,
    /// How many columns it has.
    pub columns: usize,
}

impl Grid {
    /// Where a column begins. Any column may be asked for, and so may the one after the last.
    pub fn edge(&self, column: usize) -> u64 {
        self.at_halves(2 * column)
    }

    /// The time that stands for a column.
    pub fn middle(&self, column: usize) -> u64 {
        self.at_halves(2 * column + 1)
    }

    fn at_halves(&self, halves: usize) -> u64 {
        let offset = u128::from(self.length) * halves as u128 / (2 * self.columns.max(1)) as u128;
        self.start.saturating_add(offset as u64)
    }

    /// The column that is nearest to a time.
    pub fn column(&self, time: u64) -> usize {
        let offset = u128::from(time.saturating_sub(self.start)) * 2 + 1;
        let column = offset * self.columns as u128 / (2 * u128::from(self.length.max(1)));
        column.min(self.columns.saturating_sub(1) as u128) as usize
    }
}

/// One call, over the columns in whose middle it is open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bar {
    /// Never empty.
    pub columns: Range<usize>,
    /// The function, and the place that called it.
    pub site: SiteId,
    /// The name of the function.
    pub name: NameId,
    /// Equal for the same call at the same depth, and different for any other.
    identity: Position,
}

/// The calls of one thread on a [`Grid`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    /// The thread that makes them.
    pub thread: ThreadId,
    /// How many frames are open in each column.
    pub depths: Vec<usize>,
    /// The innermost calls.
    pub innermost: Vec<Bar>,
    /// The depth of the first of `levels`.
    top: usize,
    /// The calls at each depth that was asked for.
    pub levels: Vec<Vec<Bar>>,
}

impl Strip {
    /// The calls at one depth, or none if that depth was not asked for.
    pub fn level(&self, depth: usize) -> &[Bar] {
        let level = depth.checked_sub(self.top);
        (level.and_then(|level| self.levels.get(level))).map_or(&[], Vec::as_slice)
    }
}

impl Searcher<'_> {
    /// Reads a strip. It costs by the number of columns, however many events lie between them.
    pub fn strip(&self, thread: ThreadId, grid: Grid, depths: Range<usize>) -> Option<Strip> {
        let summary = self.index.threads.get(&thread)?;
        let mut strip = Strip {
            thread,
            depths: Vec::new(),
            innermost: Vec::new(),
            top: depths.start,
            levels: vec![Vec::new(); depths.len()],
        };
        let middle = |column| Position::after(grid.middle(column));
        while strip.depths.len() < grid.columns {
            let first = strip.depths.len();
            let from = middle(first);
            if from < summary.first || from > summary.last {
                strip.depths.push(0);
                continue;
            }
            // Only a long call can be open on both sides of a jump, and the index has those.
            let is_far = |&column: &usize| {
                self.can_jump() && summary.well_before(middle(column)) > middle(column - 1)
            };
            let mut reader = StripReader {
                strip: &mut strip,
                grid,
                from: Position::before(from.time),
                next: from,
                end: ((first + 1..grid.columns).find(is_far)).unwrap_or(grid.columns),
                long_calls: summary.long_calls_at(from).map(|call| call.start).collect(),
            };
            let state = read(self.view, thread, from, &mut reader, self.is_cancelled)?;
            reader.before_event(&state, Position::LAST);
            let end = reader.end;
            strip.depths.resize(end, 0);
        }
        Some(strip)
    }
}

struct StripReader<'a> {
    strip: &'a mut Strip,
    grid: Grid,
    from: Position,
    next: Position,
    /// The column that it stops before.
    end: usize,
    /// The true entries of the outermost frames that were open at `from`.
    long_calls: Vec<Position>,
}

impl StripReader<'_> {
    fn add_column(&mut self, state: &ReadState) {
        let column = self.strip.depths.len();
        self.strip.depths.push(state.frames.len());
        self.next = Position::after(self.grid.middle(column + 1));
        let extend = |bars: &mut Vec<Bar>, depth: usize| {
            let Some(frame) = state.frames.get(depth) else {
                return;
            };
            let known = (self.long_calls.get(depth)).filter(|_| frame.start < self.from);
            let identity = *known.unwrap_or(&frame.start);
            match bars.last_mut() {
                Some(bar) if bar.identity == identity && bar.columns.end == column => {
                    bar.columns.end += 1;
                }
                _ => bars.push(Bar {
                    columns: column..column + 1,
                    site: frame.site,
                    name: frame.name,
                    identity,
                }),
            }
        };
        let innermost = state.frames.len().wrapping_sub(1);
        extend(&mut self.strip.innermost, innermost);
        for (depth, bars) in (self.strip.top..).zip(&mut self.strip.levels) {
            extend(bars, depth);
        }
    }
}

impl Reader for StripReader<'_> {
    const NEEDS_DURATIONS: bool = false;

    #[inline(always)]
    fn before_event(&mut self, state: &ReadState, next: Position) {
        while next > self.next && !self.is_done() {
            self.add_column(state);
        }
    }

    #[inline(always)]
    fn is_done(&self) -> bool {
        self.strip.depths.len() == self.end
    }
}
