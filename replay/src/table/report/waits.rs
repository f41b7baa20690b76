//! `report --waits`: each function's time, split into running, pre-empted and blocked.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{Nanos, SampledFrames, Wait, Weight};
use rayon::prelude::*;

use super::names::{Subject, write_named};
use crate::analysis::{Call, Frame, Name, NameId, Shares, View, Visitor};
use crate::table::{Cell, Format, Table};
use crate::text::{FieldError, SourceText, in_words, parse_words};
use crate::weights::Idle;

/// Each column's key for sorting, its title, and its name in CSV and JSON.
const COLUMNS: [(&str, &str, &str); 6] = [
    ("total", "Total time", "total_ns"),
    ("running", "Running", "running_ns"),
    ("preempted", "Pre-empted", "preempted_ns"),
    ("blocked", "Blocked", "blocked_ns"),
    ("waits", "Waits", "waits"),
    ("awaiting", "Awaiting", "awaiting_ns"),
];
const TOTAL: usize = 0;
const RUNNING: usize = 1;
const PREEMPTED: usize = 2;
const BLOCKED: usize = 3;
const WAITS: usize = 4;
/// Only async tasks have this column.
const AWAITING: usize = 5;

type Split = [u64; COLUMNS.len()];

fn add(to: &mut Split, more: &Split) {
    (to.iter_mut().zip(more)).for_each(|(sum, more)| *sum = sum.saturating_add(*more));
}

/// The times of each function and its callees, over all threads. Recursion counts once.
pub struct WaitReport<'a> {
    view: &'a View<'a>,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    name: &'a Name<'a>,
    split: Split,
    is_sampled: bool,
}

/// What the frames of one name add up to.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// How many are open.
    open: u32,
    /// Of those that were outermost. `RUNNING` is worked out at the end.
    split: Option<Split>,
    /// The self time of them all, and the waits directly inside them.
    self_time: u64,
    waited_directly: u64,
    is_sampled: bool,
}

struct Splitter<'a> {
    view: &'a View<'a>,
    /// By name.
    names: Vec<Sums>,
    open: Vec<(NameId, Split)>,
    /// The names that samples add to the stack.
    samples: Shares<NameId>,
    /// The durations of the outermost frames.
    total: u64,
}

impl Splitter<'_> {
    fn join(mut self, other: Self) -> Self {
        for (sums, more) in self.names.iter_mut().zip(other.names) {
            more.split
                .inspect(|more| add(sums.split.get_or_insert_default(), more));
            sums.self_time = sums.self_time.saturating_add(more.self_time);
            sums.waited_directly = sums.waited_directly.saturating_add(more.waited_directly);
        }
        self.samples.merge(other.samples);
        self.total = self.total.saturating_add(other.total);
        self
    }

    fn divide_by_samples(&mut self) {
        let running = |owner: u32| {
            let sums = &self.names[owner as usize];
            sums.self_time.saturating_sub(sums.waited_directly)
        };
        for (_, name, nanos) in self.samples.divide(running) {
            let sums = &mut self.names[name];
            let total = &mut sums.split.get_or_insert_default()[TOTAL];
            (*total, sums.is_sampled) = (total.saturating_add(nanos), true);
        }
    }
}

impl Visitor for Splitter<'_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        let name = self.view.name_index(frame.site);
        self.names[name].open += 1;
        self.open.push((name, Split::default()));
    }

    fn close(&mut self, call: &Call) {
        let (name, mut split) = self.open.pop().unwrap_or_default();
        match self.open.last_mut() {
            Some((_, caller)) => add(caller, &split),
            None => self.total = self.total.saturating_add(call.duration),
        }
        let sums = &mut self.names[name];
        sums.self_time = sums.self_time.saturating_add(call.self_time());
        sums.open -= 1;
        if sums.open == 0 {
            split[TOTAL] = call.duration;
            add(sums.split.get_or_insert_default(), &split);
        }
    }

    fn weight(&mut self, weight: Weight, _: Nanos, _: usize) {
        let column = match Idle::of(weight) {
            Idle::Blocked => BLOCKED,
            Idle::Preempted => PREEMPTED,
            Idle::Awaiting => AWAITING,
            Idle::InHooks => return,
        };
        if let Some((name, split)) = self.open.last_mut() {
            let mut more = Split::default();
            more[column] = weight.amount;
            more[WAITS] = (column == BLOCKED).into();
            add(split, &more);
            let waited = &mut self.names[*name].waited_directly;
            *waited = waited.saturating_add(weight.amount);
        }
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, _: &[Frame]) {
        let (_, added) = (self.view).sampled_names(sample, |name| self.names[name].open > 0);
        let owner = self.open.last().map(|&(name, _)| name as u32);
        self.samples.add(owner, sample.time, added);
    }
}

/// Fills in the running time. Sampled waits may by chance add up to more than the time that they lie in.
fn with_running(mut split: Split) -> Split {
    split[RUNNING] = split[TOTAL];
    for column in [AWAITING, BLOCKED, PREEMPTED] {
        split[column] = split[column].min(split[RUNNING]);
        split[RUNNING] -= split[column];
    }
    split
}

impl<'a> WaitReport<'a> {
    /// The columns that `a,b` names, for [`new`](Self::new).
    pub fn parse_keys(list: &str) -> Result<Vec<usize>, FieldError> {
        let keys = COLUMNS.iter().map(|&(word, _, key)| (key, word));
        let list = in_words(list, &Vec::from_iter(keys.chain([("function", "func")])));
        let words = (COLUMNS.iter().enumerate()).map(|(index, column)| (column.0, Some(index)));
        let words = Vec::from_iter(words.chain([("func", None)]));
        // Rows seldom share a name, so the keys after `func` are left out.
        let columns = parse_words(&list, &words, "sort key")?;
        Ok(columns.into_iter().map_while(|column| column).collect())
    }

    /// Reads the trace, and orders the rows by `keys`, then by name.
    pub fn new(view: &'a View, keys: &[usize]) -> Self {
        let bare = || Splitter {
            view,
            names: vec![Sums::default(); view.names().len()],
            open: Vec::new(),
            samples: Shares::default(),
            total: 0,
        };
        let mut all = (Vec::from_iter(view.threads()).into_par_iter())
            .fold(bare, |sums, thread| view.weigh_idle(thread, sums).finish())
            .reduce(bare, Splitter::join);
        all.divide_by_samples();
        let least = view.options.least_of(all.total);
        let row = |(name, sums): (_, Sums)| {
            let split = with_running(sums.split.filter(|split| split[TOTAL] >= least)?);
            let has_waited = split[RUNNING] < split[TOTAL];
            let is_sampled = sums.is_sampled || (has_waited && view.has_sampled_waits());
            Some(Row {
                name,
                split,
                is_sampled,
            })
        };
        let mut rows = Vec::from_iter(view.names.all().iter().zip(all.names).filter_map(row));
        rows.sort_by_cached_key(|row| {
            let values = Vec::from_iter(keys.iter().map(|&key| row.split.get(key).copied()));
            (Reverse(values), row.name.label())
        });
        Self { view, rows }
    }

    /// Writes the table. What was not recorded, or is hidden, is left without a number.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let view = self.view;
        let sources = SourceText::new();
        let source = |row: &Row| row.name.source.map(|source| sources.of(source));
        let shown = AWAITING + usize::from(view.has_async_tasks());
        let mut table = Table::<Row>::new();
        for (index, (_, title, key)) in COLUMNS.into_iter().enumerate().take(shown) {
            let cell = move |row: &Row| match index {
                PREEMPTED if !view.shows(Wait::Preempted) => Cell::Missing,
                RUNNING | BLOCKED | WAITS if !view.shows(Wait::Blocked) => Cell::Missing,
                WAITS if view.has_sampled_waits() => Cell::Missing,
                WAITS => Cell::Count(row.split[index]),
                _ => Cell::Time(row.split[index]),
            };
            table.column(key, cell).title(title);
        }
        let subject = Subject::Function(|row: &Row| (row.name, row.is_sampled), &source);
        write_named(table, &self.rows, subject, &[view], format, out)
    }
}
