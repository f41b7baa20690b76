//! The report that lists each stack with its weight.

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{HiddenCall, Nanos, PointKind};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::paths::{Paths, ROOT, Step};
use crate::calls::{Call, Frame, Visitor};
use crate::measure::{Measure, Unit};
use crate::names::{SourceText, StackLine};
use crate::output::{DURATION_WIDTH, Output};
use crate::report::{Format, csv_text};
use crate::scale::{Weigher, Weight};
use crate::view::View;

/// The stacks that have weight, heaviest first. Stacks are the same if their names are, and with
/// `srcline` the lines of their calls.
pub struct ByStack<'a> {
    view: &'a View<'a>,
    measure: &'static Measure,
    weigher: Box<dyn Weigher + 'a>,
    paths: Paths<'a>,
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
    paths: Paths<'a>,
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
        let places = self.paths.join(&other.paths);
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
        self.open.push((self.paths.number(step), 0));
    }

    fn close(&mut self, call: &Call) {
        if let Some((place, taken)) = self.open.pop().filter(|_| self.measure.is_remainder) {
            self.add(place, Weight::of(call.self_time().saturating_sub(taken)));
        }
    }

    fn point(&mut self, kind: PointKind, _: Nanos, payload: &[u8], _: usize) {
        let hidden = std::mem::replace(&mut self.hidden, HiddenCall::from_point(kind, payload));
        let Some(weight) = Weight::from_point(kind, payload) else {
            return;
        };
        if !self.measure.is_remainder {
            let (parent, site) = (self.innermost(), None);
            // The weight of a hit lies in the probe's own frame.
            let place = match hidden.is_some() && parent != ROOT && self.measure != Measure::EVENTS
            {
                true => self.paths.number(Step {
                    parent,
                    site,
                    hidden,
                }),
                false => parent,
            };
            self.add(place, weight);
        } else if let Some((_, taken)) = self.open.last_mut() {
            *taken = taken.saturating_add(weight.amount);
        }
    }
}

impl<'a> ByStack<'a> {
    /// Reads the view's tasks in parallel.
    pub fn new(view: &'a View<'a>, measure: &'static Measure) -> Self {
        let weigher = measure.prepare(view);
        let bare = || Stacks {
            weigher: &*weigher,
            measure,
            paths: Paths::new(view),
            sums: FxHashMap::default(),
            open: Vec::new(),
            hidden: None,
        };
        let read = |stacks, task| {
            let mut walk = view.weigh(task, &*weigher, stacks);
            if view.options.srcline {
                walk.name_hidden_calls();
            }
            walk.finish()
        };
        let Stacks { paths, sums, .. } = (Vec::from_iter(view.tasks()).into_par_iter())
            .fold(bare, read)
            .reduce(bare, Stacks::join);
        let mut rows = Vec::from_iter(sums);
        rows.sort_unstable_by_key(|&(key, sum)| (Reverse((sum.amount, sum.count)), key));
        Self {
            view,
            measure,
            weigher,
            paths,
            rows,
        }
    }

    /// Whether nothing has weight.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes a stack innermost first in text, and outermost first in CSV and JSON.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Output::new(out, self.view.options.color);
        let sources = self.view.options.srcline.then(SourceText::new);
        let rows = self.rows.iter().map(|&((place, label), sum)| Row {
            sum,
            frames: self.paths.frames(place, sources.as_ref()),
            label: self.weigher.label(label),
        });
        let numbers = self.numbers();
        let extras = Extras {
            is_compensated: self.view.costs.is_some(),
            has_sources: sources.is_some(),
        };
        match format {
            Format::Text => self.write_text(rows, &mut out)?,
            Format::Csv => write_csv(rows, &numbers, extras, &mut out)?,
            Format::Json => write_json(rows, &numbers, extras, &mut out)?,
        }
        out.flush()
    }

    /// As in the text, a count has no amounts: they would repeat it.
    fn numbers(&self) -> Vec<Number> {
        let count: Number = ("count".into(), |sum| sum.count);
        let unit = match self.measure.unit {
            Unit::Nanos => "ns",
            Unit::Bytes => "bytes",
            Unit::Count => return vec![count],
        };
        let key = |title: &str| format!("{}_{unit}", title.to_lowercase());
        let mut numbers: Vec<Number> = vec![
            (key("total"), |sum| sum.amount),
            (key("most"), |sum| sum.most),
            count,
        ];
        if let Some(title) = self.weigher.part_title() {
            numbers.push((key(title), |sum| sum.part));
        }
        numbers
    }

    fn write_text(&self, rows: impl Iterator<Item = Row>, out: &mut Output) -> io::Result<()> {
        const WIDTH: usize = 2 + DURATION_WIDTH;
        let Measure { unit, counted, .. } = *self.measure;
        let part = self.weigher.part_title();
        let titles = Vec::from_iter(["Total", "Most", counted].into_iter().chain(part));
        // A count's amounts are the count.
        let titles = &titles[if unit == Unit::Count { 2 } else { 0 }..];
        out.text(&self.view.preface());
        out.titles(titles, WIDTH, "Stack")?;
        for (index, row) in rows.enumerate() {
            if index > 0 {
                out.end_line()?;
            }
            if unit != Unit::Count {
                out.padded(&unit.text(row.sum.amount), WIDTH);
                out.padded(&unit.text(row.sum.most), WIDTH);
            }
            out.number(row.sum.count, WIDTH);
            if part.is_some() {
                out.padded(&unit.text(row.sum.part), WIDTH);
            }
            out.text("  ");
            let frames = Vec::from_iter(row.frames.iter().map(StackLine::text));
            out.line(frames.first().map_or("(no traced function)", |it| it))?;
            for line in frames.iter().skip(1).chain(&row.label) {
                out.spaces(WIDTH * titles.len() + 2);
                out.line(line)?;
            }
        }
        Ok(())
    }
}

/// A key of CSV and JSON, and its value.
type Number = (String, fn(&Sum) -> u64);

struct Row {
    sum: Sum,
    /// Innermost first.
    frames: Vec<StackLine>,
    label: Vec<String>,
}

/// The keys that only options bring.
#[derive(Clone, Copy)]
struct Extras {
    is_compensated: bool,
    has_sources: bool,
}

fn write_csv(
    rows: impl Iterator<Item = Row>,
    numbers: &[Number],
    extras: Extras,
    out: &mut Output,
) -> io::Result<()> {
    let (key, flag) = if extras.is_compensated {
        (",compensated", ",true")
    } else {
        ("", "")
    };
    let keys = Vec::from_iter(numbers.iter().map(|it| &*it.0)).join(",");
    let last = if extras.has_sources { ",sources" } else { "" };
    out.line(&format!("{keys}{key},stack,label{last}"))?;
    let field = |lines: &[String]| {
        // As in folded stacks, a look-alike stands in for the separator.
        let lines = lines.iter().map(|it| it.trim().replace(';', "\u{ff1b}"));
        csv_text(&Vec::from_iter(lines).join(";"))
    };
    for mut row in rows {
        row.frames.reverse();
        let values = Vec::from_iter(numbers.iter().map(|it| it.1(&row.sum).to_string())).join(",");
        let (names, sources) = StackLine::split(row.frames);
        let (stack, label) = (field(&names), field(&row.label));
        out.text(&format!("{values}{flag},{stack},{label}"));
        if extras.has_sources {
            let sources = Vec::from_iter(sources.into_iter().map(Option::unwrap_or_default));
            out.text(&format!(",{}", field(&sources)));
        }
        out.end_line()?;
    }
    Ok(())
}

fn write_json(
    rows: impl Iterator<Item = Row>,
    numbers: &[Number],
    extras: Extras,
    out: &mut Output,
) -> io::Result<()> {
    out.text("[");
    for (index, mut row) in rows.enumerate() {
        out.line(if index == 0 { "" } else { "," })?;
        row.frames.reverse();
        let label = Vec::from_iter(row.label.iter().map(|line| line.trim()));
        let (names, sources) = StackLine::split(row.frames);
        let mut object = json!({ "stack": names, "label": label });
        if extras.has_sources {
            object["sources"] = sources.into();
        }
        for (key, value) in numbers {
            object[key] = value(&row.sum).into();
        }
        if extras.is_compensated {
            object["compensated"] = true.into();
        }
        out.text(&object.to_string());
    }
    out.line("\n]")
}
