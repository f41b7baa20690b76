//! `report --diff`: how each function changed from one trace to another.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::fields::{ReportField, SortKey};
use super::names::{Subject, write_named};
use super::{Report, Row, sort};
use crate::analysis::{Name, escape};
use crate::table::{Cell, Format, Table};
use crate::text::{FieldError, SourceText, parse_words};

/// How changes are shown and ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DiffPolicy {
    /// Order by the change with its sign, and not by its size.
    signed: bool,
    /// Give the change of a time in percent.
    percent: bool,
    /// Show both values beside the change.
    full: bool,
    /// Order by the base (0), by the other trace (1) or else by the change.
    sort_column: u8,
}

impl DiffPolicy {
    /// Reads a list such as `no-abs,percent`.
    pub fn parse(list: Option<&str>, sort_column: u8) -> Result<Self, FieldError> {
        type Change = fn(&mut DiffPolicy);
        const WORDS: [(&str, Change); 6] = [
            ("abs", |policy| policy.signed = false),
            ("no-abs", |policy| policy.signed = true),
            ("percent", |policy| policy.percent = true),
            ("no-percent", |policy| policy.percent = false),
            ("full", |policy| policy.full = true),
            ("compact", |policy| policy.full = false),
        ];
        let mut policy = Self {
            sort_column,
            ..Self::default()
        };
        for change in parse_words(list.unwrap_or("abs"), &WORDS, "diff policy")? {
            change(&mut policy);
        }
        Ok(policy)
    }

    fn is_in_percent(self, field: ReportField) -> bool {
        self.percent && field.is_time()
    }

    /// Adds the field's change, and before that its two values if they are asked for.
    fn add_columns(self, field: ReportField, format: Format, table: &mut Table<Pair>) {
        let (key, is_in_percent) = (field.key(), self.is_in_percent(field));
        let (name, unit) = key.split_at(key.rfind('_').unwrap_or(key.len()));
        let (mut title, mut width) = (field.title().to_owned(), 14);
        if self.full {
            let widths = match (field.is_time(), is_in_percent) {
                (true, false) => [13, 12, 13],
                (true, true) => [13, 12, 10],
                (false, _) => [13, 11, 11],
            };
            for (side, role) in ["base", "other"].into_iter().enumerate() {
                let cell = move |pair: &Pair| pair.cell(side, field, format);
                let column = table.column(&format!("{name}_{role}{unit}"), cell);
                column.title("").width(widths[side]);
            }
            (title, width) = (title + " (diff)", widths[2]);
        }
        let unit = if is_in_percent { "_percent" } else { unit };
        let change = move |pair: &Pair| pair.change(field, self);
        let column = table.column(&format!("{name}_change{unit}"), change);
        column.title(&title).width(width);
    }
}

/// One of the two traces.
pub struct Side<'a> {
    /// What the user calls it.
    pub label: &'a str,
    /// Its functions.
    pub report: &'a Report<'a>,
}

/// One name's rows in the two reports.
struct Pair<'a> {
    name: &'a Name<'a>,
    rows: [Option<&'a Row<'a>>; 2],
}

impl<'a> Pair<'a> {
    /// Pairs the rows that one name has in each report: more than one only if they are parted by
    /// their sources. Lines move between builds, so as many on each side are paired in their order.
    fn all_of(name: &'a Name<'a>, mut sides: [Vec<&'a Row<'a>>; 2]) -> Vec<Self> {
        let place = |row: &Row<'a>| row.name.source.map(|source| (&source.file, source.line));
        (sides.iter_mut()).for_each(|rows| rows.sort_by_key(|row| place(row)));
        let are_as_many = sides[0].len() == sides[1].len();
        let mut pairs = BTreeMap::<_, [_; 2]>::new();
        for (side, rows) in sides.into_iter().enumerate() {
            for (index, row) in rows.into_iter().enumerate() {
                let key = match are_as_many {
                    true => (index, None),
                    false => (0, place(row)),
                };
                pairs.entry(key).or_default()[side] = Some(row);
            }
        }
        Vec::from_iter(pairs.into_values().map(|rows| Self { name, rows }))
    }

    fn is_sampled(&self) -> bool {
        self.rows.iter().flatten().any(|row| row.totals.is_sampled)
    }

    /// That of the other trace, if both have one.
    fn module(&self) -> Option<String> {
        self.rows
            .iter()
            .flatten()
            .rev()
            .find_map(|row| row.module.clone())
    }

    /// Text gives both sources if they differ. A field of CSV or JSON holds one, so it stays empty.
    fn source(&self, sources: &SourceText, format: Format) -> Option<String> {
        match self.rows.map(|row| row.map(|row| row.source(sources))) {
            [Some(base), Some(other)] if base != other => (format == Format::Text).then(|| {
                let [base, other] = [base, other].map(|source| source.unwrap_or("?".into()));
                format!("{base} -> {other}")
            }),
            [base, other] => base.or(other)?,
        }
    }

    /// A function that a trace doesn't show took no time and had no calls there. Its other figures are unknown.
    fn values(&self, field: ReportField) -> [Option<u64>; 2] {
        use ReportField::{Calls, SelfTime, Total};
        let absent = matches!(field, Total | SelfTime | Calls).then_some(0);
        (self.rows).map(|row| row.map_or(absent, |row| row.figure(field)))
    }

    fn change(&self, field: ReportField, policy: DiffPolicy) -> Cell {
        let [Some(base), Some(other)] = self.values(field) else {
            return match policy.is_in_percent(field) {
                true => Cell::Percent(None),
                false => Cell::Missing,
            };
        };
        let change = i128::from(other) - i128::from(base);
        if policy.is_in_percent(field) {
            Cell::Percent((base > 0 && other > 0).then(|| 100.0 * change as f64 / base as f64))
        } else if field.is_time() {
            Cell::TimeChange(change)
        } else {
            Cell::CountChange(change)
        }
    }

    /// The row with the highest rank comes first, and one with none last.
    fn rank(&self, field: ReportField, policy: DiffPolicy) -> f64 {
        let values = self.values(field).map(|value| Some(value? as f64));
        let change = match (policy.sort_column, values) {
            (0, [Some(value), _]) | (1, [_, Some(value)]) => return value,
            (_, [None, _] | [_, None]) => return f64::NEG_INFINITY,
            (_, [Some(base), Some(other)]) if !policy.is_in_percent(field) => other - base,
            (_, [Some(0.0), _]) => 0.0,
            (_, [Some(base), Some(other)]) => (other - base) / base,
        };
        if policy.signed { change } else { change.abs() }
    }

    fn cell(&self, side: usize, field: ReportField, format: Format) -> Cell {
        match self.values(field)[side] {
            None => Cell::Missing,
            Some(count) if !field.is_time() => Cell::Count(count),
            Some(_) if self.rows[side].is_none() && format == Format::Text => Cell::Missing,
            Some(nanos) => Cell::Time(nanos),
        }
    }
}

/// Writes the other trace's values minus the base's, with the base's fields and sort keys.
pub fn diff(
    sides: [Side; 2],
    policy: DiffPolicy,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut preface = String::from("#\n# fntrace diff\n");
    let mut by_name = BTreeMap::new();
    for (index, (side, role)) in sides.iter().zip(["base", "diff"]).enumerate() {
        for row in &side.report.rows {
            let (_, rows) =
                (by_name.entry(row.name.label())).or_insert((row.name, [vec![], vec![]]));
            rows[index].push(row);
        }
        let session = side.report.view.metadata().session.as_ref();
        let command = session.map_or("?".into(), |session| session.command_line.join(" "));
        let (label, command) = (escape(side.label), escape(&command));
        preface += &format!("#  [{index}] {role}: {label}\t(from {command})\n");
    }
    let base = sides[0].report;
    let pairs_of = |(name, rows)| Pair::all_of(name, rows);
    let mut pairs = Vec::from_iter(by_name.into_values().flat_map(pairs_of));
    pairs.retain(|pair| {
        let mut rows = pair.rows.iter().zip(&sides);
        rows.any(|(row, side)| row.is_some_and(|row| side.report.shows(row)))
    });
    sort(&mut pairs, &base.keys, |a, b, key| match key {
        SortKey::Field(ReportField::Module) => a.module().cmp(&b.module()),
        SortKey::Field(field) => b.rank(field, policy).total_cmp(&a.rank(field, policy)),
        SortKey::Name => a.name.label().cmp(b.name.label()),
    });
    let sources = SourceText::new();
    let source = |pair: &Pair| pair.source(&sources, format);
    let mut table = Table::new();
    table.preface = preface + "#\n";
    table.gap = 3;
    for &field in &base.fields {
        match field {
            ReportField::Module => _ = table.column("module", Pair::module).title(field.title()),
            _ => policy.add_columns(field, format, &mut table),
        }
    }
    let subject = Subject::Function(|pair: &Pair| (pair.name, pair.is_sampled()), &source);
    let views = sides.each_ref().map(|side| side.report.view);
    write_named(table, &pairs, subject, &views, format, out)
}
