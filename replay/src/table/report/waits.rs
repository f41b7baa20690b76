//! `report --waits`: each function's time, split into running, pre-empted and blocked.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{Nanos, Wait, Weight};
use rayon::prelude::*;

use super::names::{Subject, write_named};
use crate::analysis::{Call, Frame, Name, View, Visitor};
use crate::table::{Cell, Format, Table};
use crate::text::{FieldError, SourceText, in_words, parse_words};
use crate::weights::Event;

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
}

struct Splitter<'a> {
    view: &'a View<'a>,
    /// By name: how many of its frames are open, and the sums of those that were outermost.
    names: Vec<(u32, Option<Split>)>,
    open: Vec<Split>,
}

impl Visitor for Splitter<'_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        self.names[self.view.name_index(frame.site)].0 += 1;
        self.open.push(Split::default());
    }

    fn close(&mut self, call: &Call) {
        let mut split = self.open.pop().unwrap_or_default();
        if let Some(caller) = self.open.last_mut() {
            add(caller, &split);
        }
        let (open, sums) = &mut self.names[self.view.name_index(call.frame.site)];
        *open -= 1;
        if *open == 0 {
            let waited = split[PREEMPTED].saturating_add(split[BLOCKED]);
            let waited = waited.saturating_add(split[AWAITING]);
            (split[TOTAL], split[RUNNING]) = (call.duration, call.duration.saturating_sub(waited));
            add(sums.get_or_insert_default(), &split);
        }
    }

    fn weight(&mut self, weight: Weight, _: Nanos, _: usize) {
        if let Some(split) = self.open.last_mut() {
            let mut more = Split::default();
            more[weight.label as usize] = weight.amount;
            more[WAITS] = (weight.label as usize == BLOCKED).into();
            add(split, &more);
        }
    }
}

fn weigh(event: Event) -> Option<Weight> {
    let (label, amount) = match event {
        Event::Waited(Wait::Blocked, nanos) => (BLOCKED as u64, nanos),
        Event::Waited(Wait::Preempted, nanos) => (PREEMPTED as u64, nanos),
        Event::Awaited(nanos) => (AWAITING as u64, nanos),
        _ => return None,
    };
    Some(Weight { amount, label })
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
            names: vec![(0, None); view.names().len()],
            open: Vec::new(),
        };
        let join = |mut all: Splitter<'a>, other: Splitter| {
            for ((_, sums), (_, more)) in all.names.iter_mut().zip(other.names) {
                more.inspect(|more| add(sums.get_or_insert_default(), more));
            }
            all
        };
        let all = (Vec::from_iter(view.threads()).into_par_iter())
            .fold(bare, |sums, thread| {
                view.weigh(thread, &weigh, sums).finish()
            })
            .reduce(bare, join);
        let names = view.names.all().iter().zip(all.names);
        let rows = names.filter_map(|(name, (_, sums))| sums.map(|split| Row { name, split }));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_cached_key(|row| {
            let values = Vec::from_iter(keys.iter().map(|&key| row.split.get(key).copied()));
            (Reverse(values), &row.name.text)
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
                WAITS => Cell::Count(row.split[index]),
                _ => Cell::Time(row.split[index]),
            };
            table.column(key, cell).title(title);
        }
        let subject = Subject::Function(|row: &Row| &row.name.text, &source);
        write_named(table, &self.rows, subject, &[view], format, out)
    }
}
