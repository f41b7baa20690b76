//! The report that lists each stack with its weight.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{HiddenCall, Nanos, PointKind, Weight};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::measure::Measure;
use super::stack_numbers::{ROOT, StackNumbers, Step};
use super::unit::Unit;
use super::weigher::Weigher;
use crate::analysis::{Call, Frame, View, Visitor};
use crate::table::{Cell, Format, Table};
use crate::text::{Output, SourceText, StackLine};

/// The stacks that have weight, heaviest first. Stacks are the same if their names are, and with
/// `srcline` the lines of their calls.
pub struct ByStack<'a> {
    view: &'a View<'a>,
    measure: &'static Measure,
    weigher: Box<dyn Weigher + 'a>,
    numbers: StackNumbers<'a>,
    rows: Vec<((u32, u64), Sum)>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    amount: u64,
    count: u64,
    most: u64,
    part: u64,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.part = self.part.saturating_add(other.part);
        self.count += other.count;
        self.most = self.most.max(other.most);
    }
}

struct Stacks<'a, 'w> {
    weigher: &'w dyn Weigher,
    measure: &'static Measure,
    numbers: StackNumbers<'a>,
    /// By stack and label.
    sums: FxHashMap<(u32, u64), Sum>,
    /// Each open frame's stack, and for a remainder the weights of the frame itself.
    open: Vec<(u32, u64)>,
    /// What leads to the next frame or weight.
    hidden: Option<HiddenCall>,
}

impl Stacks<'_, '_> {
    fn innermost(&self) -> u32 {
        self.open.last().map_or(ROOT, |frame| frame.0)
    }

    fn add(&mut self, place: u32, Weight { amount, label }: Weight) {
        let (count, most, (label, part)) = (1, amount, self.weigher.split(label));
        let sum = self.sums.entry((place, label)).or_default();
        sum.add(Sum {
            amount,
            count,
            most,
            part: part.min(amount),
        });
    }

    fn join(mut self, other: Self) -> Self {
        let places = self.numbers.join(&other.numbers);
        for ((place, label), sum) in other.sums {
            let key = (places[place as usize], label);
            self.sums.entry(key).or_default().add(sum);
        }
        self
    }
}

impl Visitor for Stacks<'_, '_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        let step = Step {
            parent: self.innermost(),
            site: Some(frame.site),
            hidden: self.hidden.take(),
        };
        self.open.push((self.numbers.number(step), 0));
    }

    fn close(&mut self, call: &Call) {
        if let Some((place, taken)) = self.open.pop().filter(|_| self.measure.is_remainder) {
            self.add(place, Weight::of(call.self_time().saturating_sub(taken)));
        }
    }

    fn point(&mut self, kind: PointKind, _: Nanos, payload: &[u8], _: usize) {
        self.hidden = HiddenCall::from_point(kind, payload);
    }

    fn weight(&mut self, weight: Weight, _: Nanos, _: usize) {
        let hidden = self.hidden.take();
        if !self.measure.is_remainder {
            let mut place = self.innermost();
            // The weight of a hit lies in the probe's own frame.
            if hidden.is_some() && place != ROOT && self.measure != Measure::EVENTS {
                place = self.numbers.number(Step {
                    parent: place,
                    site: None,
                    hidden,
                });
            }
            self.add(place, weight);
        } else if let Some((_, taken)) = self.open.last_mut() {
            *taken = taken.saturating_add(weight.amount);
        }
    }
}

impl<'a> ByStack<'a> {
    /// Reads the view's threads in parallel.
    pub fn new(view: &'a View<'a>, measure: &'static Measure) -> Self {
        let weigher = measure.prepare(view);
        let bare = || Stacks {
            weigher: &*weigher,
            measure,
            numbers: StackNumbers::new(view),
            sums: FxHashMap::default(),
            open: Vec::new(),
            hidden: None,
        };
        let read = |stacks, thread| {
            let mut walk = view.weigh(thread, &*weigher, stacks);
            if view.options.srcline {
                walk.name_hidden_calls();
            }
            walk.finish()
        };
        let Stacks { numbers, sums, .. } = (Vec::from_iter(view.threads()).into_par_iter())
            .fold(bare, read)
            .reduce(bare, Stacks::join);
        let mut rows = Vec::from_iter(sums);
        rows.sort_unstable_by_key(|&(key, sum)| (Reverse((sum.amount, sum.count)), key));
        Self {
            view,
            measure,
            weigher,
            numbers,
            rows,
        }
    }

    /// Whether nothing has weight.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes a stack innermost first in text, and outermost first in CSV and JSON.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let sources = self.view.options.srcline.then(SourceText::new);
        let rows = self.rows.iter().map(|&((place, label), sum)| Row {
            sum,
            frames: self.numbers.frames(place, sources.as_ref()),
            label: self.weigher.label(label),
        });
        let mut out = Output::new(out, self.view.options.color);
        self.table(format).write(rows, format, &mut out)
    }

    fn table(&self, format: Format) -> Table<'_, Row> {
        let mut table = Table::<Row>::new();
        table.preface = self.view.preface();
        table.separates_rows = true;
        table.sorts_keys = true;
        self.add_amount("Total", |sum| sum.amount, &mut table);
        self.add_amount("Most", |sum| sum.most, &mut table);
        (table.column("count", |row| row.sum.count)).title(self.measure.counted);
        if let Some(title) = self.weigher.part_title() {
            self.add_amount(title, |sum| sum.part, &mut table);
        }
        if self.view.costs.is_some() {
            table.column("compensated", |_| true);
        }
        let item = move |text: &String| match format {
            Format::Csv => text.trim().to_owned(),
            _ => text.clone(),
        };
        table.column("stack", move |row| {
            Cell::from_iter(row.frames.iter().rev().map(|frame| item(&frame.name)))
        });
        table.column("label", |row| {
            Cell::from_iter(row.label.iter().map(|line| line.trim().to_owned()))
        });
        if self.view.options.srcline {
            table.column("sources", move |row| {
                let frames = row.frames.iter().rev();
                Cell::from_iter(frames.map(|frame| frame.source.as_ref().map(item)))
            });
        }
        table.describe("Stack", |row| {
            let none = (row.frames.is_empty()).then(|| "(no traced function)".to_owned());
            let frames = row.frames.iter().map(StackLine::text).chain(none);
            frames.chain(row.label.iter().cloned()).collect()
        });
        table
    }

    /// A measure that counts has no amounts: they would repeat the count.
    fn add_amount(&self, title: &str, amount: fn(Sum) -> u64, table: &mut Table<Row>) {
        let unit = self.measure.unit;
        let key = match unit {
            Unit::Nanos => format!("{}_ns", title.to_lowercase()),
            Unit::Bytes => format!("{}_bytes", title.to_lowercase()),
            Unit::Count => return,
        };
        (table.column(&key, move |row| Cell::Amount(unit, amount(row.sum)))).title(title);
    }
}

struct Row {
    sum: Sum,
    /// Innermost first.
    frames: Vec<StackLine>,
    label: Vec<String>,
}
