//! The report that lists each stack with its weight.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{HiddenCall, Nanos, PointKind, SampledFrames, Weight};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::measure::Measure;
use super::stack_numbers::{ROOT, StackNumbers, Step};
use super::unit::Unit;
use super::weigher::Weigher;
use crate::analysis::{Call, Frame, Shares, View, Visitor, sampled_mark};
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
    is_sampled: bool,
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
    /// For a remainder: the stacks that samples have found, by the stack that was open.
    samples: Shares<u32>,
    /// By stack: the weights that its frames were too short for, as those of sampled waits can be.
    owed: FxHashMap<u32, u64>,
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
            is_sampled: false,
        });
    }

    fn join(mut self, other: Self) -> Self {
        let places = self.numbers.join(&other.numbers);
        for ((place, label), sum) in other.sums {
            let key = (places[place as usize], label);
            self.sums.entry(key).or_default().add(sum);
        }
        let place_of = |place: u32| places[place as usize];
        self.samples.merge_as(other.samples, place_of, place_of);
        (other.owed.into_iter()).for_each(|(place, amount)| self.owe(place_of(place), amount));
        self
    }

    fn owe(&mut self, place: u32, amount: u64) {
        let owed = self.owed.entry(place).or_default();
        *owed = owed.saturating_add(amount);
    }

    fn take_away(&mut self, place: u32, amount: u64) {
        let sum = self.sums.entry((place, 0)).or_default();
        sum.amount = sum.amount.saturating_sub(amount);
        sum.most = sum.most.min(sum.amount);
    }

    fn divide_by_samples(&mut self) {
        for (place, amount) in std::mem::take(&mut self.owed) {
            self.take_away(place, amount);
        }
        let self_time = |place| self.sums.get(&(place, 0)).map_or(0, |sum| sum.amount);
        for (owner, place, nanos) in self.samples.divide(self_time) {
            if owner != Some(place) {
                owner.inspect(|&owner| self.take_away(owner, nanos));
                let sum = self.sums.entry((place, 0)).or_default();
                (sum.amount, sum.is_sampled) = (sum.amount.saturating_add(nanos), true);
            }
        }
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
            if taken > call.self_time() {
                self.owe(place, taken - call.self_time());
            }
        }
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, open: &[Frame]) {
        if self.measure.is_remainder {
            let (owner, mut hidden) = (self.innermost(), sample.position.map(HiddenCall));
            let place = sample.frames.iter().fold(owner, |parent, &site| {
                let (site, hidden) = (Some(site), hidden.take());
                self.numbers.number(Step {
                    parent,
                    site,
                    hidden,
                })
            });
            self.samples
                .add((!open.is_empty()).then_some(owner), sample.time, [place]);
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
            samples: Shares::default(),
            owed: FxHashMap::default(),
        };
        let read = |stacks, thread| {
            let mut walk = view.weigh(thread, &*weigher, stacks);
            if view.options.srcline {
                walk.name_hidden_calls();
            }
            walk.finish()
        };
        let mut stacks = (Vec::from_iter(view.threads()).into_par_iter())
            .fold(bare, read)
            .reduce(bare, Stacks::join);
        stacks.divide_by_samples();
        let Stacks { numbers, sums, .. } = stacks;
        let total = (sums.values().map(|sum| sum.amount)).fold(0, u64::saturating_add);
        let least = view.options.least_of(total);
        let mut rows = Vec::from_iter(sums.into_iter().filter(|(_, sum)| sum.amount >= least));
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
        // A sample stands for some time, but not for one wait or one frame.
        let has_sampled_waits = self.view.has_sampled_waits()
            && self.measure.unit == Unit::Nanos
            && !self.measure.is_remainder;
        let is_sampled = move |sum: Sum| sum.is_sampled || has_sampled_waits;
        self.add_amount("Total", |sum| Some(sum.amount), &mut table);
        self.add_amount(
            "Most",
            move |sum| (!is_sampled(sum)).then_some(sum.most),
            &mut table,
        );
        let count = move |row: &Row| (!is_sampled(row.sum)).then_some(row.sum.count);
        table.column("count", count).title(self.measure.counted);
        if let Some(title) = self.weigher.part_title() {
            self.add_amount(title, |sum| Some(sum.part), &mut table);
        }
        if self.view.is_located() {
            table.column("inlined", |row| {
                Cell::from_iter(row.frames.iter().rev().map(|frame| frame.is_inlined))
            });
        }
        if self.view.is_sampled() {
            table.column("sampled", move |row| is_sampled(row.sum));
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
        table.describe("Stack", move |row| {
            let none = (row.frames.is_empty()).then(|| "(no traced function)".to_owned());
            let mut lines = Vec::from_iter(row.frames.iter().map(StackLine::text).chain(none));
            lines[0] += sampled_mark(is_sampled(row.sum));
            [lines, row.label.clone()].concat()
        });
        table
    }

    /// A measure that counts has no amounts: they would repeat the count.
    fn add_amount(
        &self,
        title: &str,
        amount: impl Fn(Sum) -> Option<u64> + 'static,
        table: &mut Table<Row>,
    ) {
        let unit = self.measure.unit;
        let key = match unit {
            Unit::Nanos => format!("{}_ns", title.to_lowercase()),
            Unit::Bytes => format!("{}_bytes", title.to_lowercase()),
            Unit::Count => return,
        };
        (table.column(&key, move |row| {
            amount(row.sum).map(|amount| Cell::Amount(unit, amount))
        }))
        .title(title);
    }
}

struct Row {
    sum: Sum,
    /// Innermost first.
    frames: Vec<StackLine>,
    label: Vec<String>,
}
