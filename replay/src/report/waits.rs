//! `report --waits`: each function's time, split into running, pre-empted and blocked.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{Nanos, PointKind, Wait};
use rayon::prelude::*;

use super::table::{Cell, Column, Format, Row, Table};
use crate::calls::{Call, Frame, Visitor};
use crate::fields::{FieldError, in_words, parse_words};
use crate::names::SourceText;
use crate::output::DURATION_WIDTH;
use crate::scale::{Event, Weight};
use crate::view::View;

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

/// The times of each function and its callees, over all tasks. Recursion counts once.
pub struct WaitReport<'a> {
    view: &'a View<'a>,
    /// With the index of each name.
    rows: Vec<(usize, Split)>,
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

    fn point(&mut self, kind: PointKind, _: Nanos, payload: &[u8], _: usize) {
        if let Some((weight, split)) = Weight::from_point(kind, payload).zip(self.open.last_mut()) {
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
        let keys = COLUMNS.iter().map(|it| (it.2, it.0));
        let list = in_words(list, &Vec::from_iter(keys.chain([("function", "func")])));
        let words = (COLUMNS.iter().enumerate()).map(|(index, it)| (it.0, Some(index)));
        let words = Vec::from_iter(words.chain([("func", None)]));
        // Rows seldom share a name, so the keys after that one are left out.
        let columns = parse_words(&list, &words, "sort key")?;
        Ok(columns.into_iter().map_while(|it| it).collect())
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
        let all = (Vec::from_iter(view.tasks()).into_par_iter())
            .fold(bare, |it, task| view.weigh(task, &weigh, it).finish())
            .reduce(bare, join);
        let sums = all.names.into_iter().enumerate();
        let mut rows: Vec<_> = sums.filter_map(|(name, it)| Some((name, it.1?))).collect();
        rows.sort_by_cached_key(|(name, split)| {
            let values = Vec::from_iter(keys.iter().map(|&key| split.get(key).copied()));
            (Reverse(values), &view.names.all()[*name].text)
        });
        Self { view, rows }
    }

    /// Writes the table. What was not recorded, or is hidden, is left without a number.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let view = self.view;
        let sources = view.options.srcline.then(SourceText::new);
        let cell = |(column, &value): (usize, &u64)| match column {
            PREEMPTED if !view.shows(Wait::Preempted) => Cell::Missing,
            RUNNING | BLOCKED | WAITS if !view.shows(Wait::Blocked) => Cell::Missing,
            WAITS => Cell::Count(value),
            _ => Cell::Time(value),
        };
        let shown = AWAITING + usize::from(view.awaits.is_some());
        let row = |(name, split): &(usize, Split)| {
            let name = &view.names.all()[*name];
            Row {
                cells: split[..shown].iter().enumerate().map(cell).collect(),
                name: name.text.clone(),
                source: (sources.as_ref().zip(name.source)).map(|(all, source)| all.of(source)),
            }
        };
        let column = |(_, title, key): (_, &str, &str)| Column {
            title: title.into(),
            cells: vec![(key.into(), 2 + DURATION_WIDTH)],
        };
        let table = Table {
            preface: String::new(),
            columns: COLUMNS.into_iter().take(shown).map(column).collect(),
            gap: 2,
            name: ("Function", "function"),
            has_sources: sources.is_some(),
            rows: self.rows.iter().map(row).collect(),
        };
        table.write_of(&[view], format, out)
    }
}
