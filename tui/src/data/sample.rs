//! The timeline's picture of a task: the stack at the middle of each column.

use std::ops::Range;

use fntrace_format::{SiteId, TaskId};

use super::call::Moment;
use super::profile::Name;
use super::reading::{Reader, Stack, read};
use super::seeker::Seeker;

/// A stretch of time, cut into columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Grid {
    pub(crate) start: u64,
    pub(crate) length: u64,
    pub(crate) columns: usize,
}

impl Grid {
    /// Where a column begins. Any column may be asked for, and so may the one after the last.
    pub(crate) fn edge(&self, column: usize) -> u64 {
        self.at_halves(2 * column)
    }

    pub(crate) fn middle(&self, column: usize) -> u64 {
        self.at_halves(2 * column + 1)
    }

    fn at_halves(&self, halves: usize) -> u64 {
        let offset = u128::from(self.length) * halves as u128 / (2 * self.columns.max(1)) as u128;
        self.start.saturating_add(offset as u64)
    }

    /// The column that is nearest to a time.
    pub(crate) fn column(&self, time: u64) -> usize {
        let offset = u128::from(time.saturating_sub(self.start)) * 2 + 1;
        let column = offset * self.columns as u128 / (2 * u128::from(self.length.max(1)));
        column.min(self.columns.saturating_sub(1) as u128) as usize
    }
}

/// One call, over the columns in whose middle it is open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bar {
    pub(crate) columns: Range<usize>,
    pub(crate) site: SiteId,
    pub(crate) name: Name,
    /// Equal for the same call at the same depth, and different for any other.
    identity: Moment,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Strip {
    pub(crate) task: TaskId,
    /// How many frames are open in each column.
    pub(crate) depths: Vec<usize>,
    /// The innermost calls.
    pub(crate) innermost: Vec<Bar>,
    /// The depth of the first of `levels`.
    pub(crate) top: usize,
    pub(crate) levels: Vec<Vec<Bar>>,
}

impl Strip {
    pub(crate) fn level(&self, depth: usize) -> &[Bar] {
        let level = depth.checked_sub(self.top);
        (level.and_then(|level| self.levels.get(level))).map_or(&[], Vec::as_slice)
    }
}

impl Seeker<'_> {
    /// It costs by the number of columns, however many events lie between them.
    pub(crate) fn strip(&self, task: TaskId, grid: Grid, depths: Range<usize>) -> Option<Strip> {
        let lane = self.survey.lanes.get(&task)?;
        let mut strip = Strip {
            task,
            depths: Vec::new(),
            innermost: Vec::new(),
            top: depths.start,
            levels: vec![Vec::new(); depths.len()],
        };
        let sample = |column| Moment::after(grid.middle(column));
        while strip.depths.len() < grid.columns {
            let first = strip.depths.len();
            let from = sample(first);
            if from < lane.first || from > lane.last {
                strip.depths.push(0);
                continue;
            }
            // Only a long call can be open on both sides of a jump, and those are known.
            let is_far = |&column: &usize| {
                self.can_jump() && lane.well_before(sample(column)) > sample(column - 1)
            };
            let mut sampler = Sampler {
                strip: &mut strip,
                grid,
                from: Moment::before(from.time),
                next: from,
                end: ((first + 1..grid.columns).find(is_far)).unwrap_or(grid.columns),
                long_calls: lane.long_calls_at(from).map(|call| call.start).collect(),
            };
            let stack = read(self.view, task, from, &mut sampler, self.is_cancelled)?;
            sampler.approach(&stack, Moment::LAST);
            let end = sampler.end;
            strip.depths.resize(end, 0);
        }
        Some(strip)
    }
}

struct Sampler<'a> {
    strip: &'a mut Strip,
    grid: Grid,
    from: Moment,
    next: Moment,
    /// The column that it stops before.
    end: usize,
    /// The true entries of the outermost frames that were open at `from`.
    long_calls: Vec<Moment>,
}

impl Sampler<'_> {
    fn sample(&mut self, stack: &Stack) {
        let column = self.strip.depths.len();
        self.strip.depths.push(stack.frames.len());
        self.next = Moment::after(self.grid.middle(column + 1));
        let extend = |bars: &mut Vec<Bar>, depth: usize| {
            let Some(frame) = stack.frames.get(depth) else {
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
        extend(
            &mut self.strip.innermost,
            stack.frames.len().wrapping_sub(1),
        );
        for (depth, bars) in (self.strip.top..).zip(&mut self.strip.levels) {
            extend(bars, depth);
        }
    }
}

impl Reader for Sampler<'_> {
    #[inline(always)]
    fn approach(&mut self, stack: &Stack, next: Moment) {
        while next > self.next && !self.has_enough() {
            self.sample(stack);
        }
    }

    #[inline(always)]
    fn has_enough(&self) -> bool {
        self.strip.depths.len() == self.end
    }
}
