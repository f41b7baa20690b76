//! `report --diff`: how each function changed from one trace to another.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::table::{self, Cell, Column, Format, Table};
use super::{Report, Row, sort};
use crate::escape::escape;
use crate::fields::{FieldError, ReportField, SortKey, parse_words};
use crate::names::SourceText;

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
            ("abs", |it| it.signed = false),
            ("no-abs", |it| it.signed = true),
            ("percent", |it| it.percent = true),
            ("no-percent", |it| it.percent = false),
            ("full", |it| it.full = true),
            ("compact", |it| it.full = false),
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

    fn column(self, field: ReportField) -> Column {
        let (key, is_in_percent) = (field.key(), self.is_in_percent(field));
        let (name, unit) = key.split_at(key.rfind('_').unwrap_or(key.len()));
        let change = match is_in_percent {
            true => format!("{name}_change_percent"),
            false => format!("{name}_change{unit}"),
        };
        if !self.full {
            return Column {
                title: field.title().into(),
                cells: vec![(change, 14)],
            };
        }
        let widths = match (field.is_time(), is_in_percent) {
            (true, false) => [13, 12, 13],
            (true, true) => [13, 12, 10],
            (false, _) => [13, 11, 11],
        };
        let keys = [
            format!("{name}_base{unit}"),
            format!("{name}_other{unit}"),
            change,
        ];
        Column {
            title: format!("{} (diff)", field.title()),
            cells: keys.into_iter().zip(widths).collect(),
        }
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
    name: &'a str,
    rows: [Option<&'a Row<'a>>; 2],
}

impl<'a> Pair<'a> {
    /// Pairs the rows that one name has in each report: more than one only if they are parted by
    /// their sources. Lines move between builds, so as many on each side are paired in their order.
    fn all_of(name: &'a str, mut sides: [Vec<&'a Row<'a>>; 2]) -> Vec<Self> {
        let place = |row: &Row<'a>| row.name.source.map(|source| (&source.file, source.line));
        (sides.iter_mut()).for_each(|rows| rows.sort_by_key(|row| place(row)));
        let are_as_many = sides[0].len() == sides[1].len();
        let mut pairs = BTreeMap::<_, [_; 2]>::new();
        for (side, rows) in sides.into_iter().enumerate() {
            for (index, row) in rows.into_iter().enumerate() {
                let key = if are_as_many {
                    (index, None)
                } else {
                    (0, place(row))
                };
                pairs.entry(key).or_default()[side] = Some(row);
            }
        }
        pairs
            .into_values()
            .map(|rows| Self { name, rows })
            .collect()
    }

    /// Text gives both of two that differ. A field holds one line, so it stays empty.
    fn source(&self, sources: Option<&SourceText>, format: Format) -> Option<String> {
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

    fn cells(
        &self,
        field: ReportField,
        policy: DiffPolicy,
        format: Format,
    ) -> impl Iterator<Item = Cell> {
        let cell = move |(row, value): (Option<&Row>, _)| match value {
            None => Cell::Missing,
            Some(count) if !field.is_time() => Cell::Count(count),
            Some(_) if row.is_none() && format == Format::Text => Cell::Missing,
            Some(nanos) => Cell::Time(nanos),
        };
        let values = self.rows.into_iter().zip(self.values(field)).map(cell);
        let values = values.filter(move |_| policy.full);
        values.chain([self.change(field, policy)])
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
    let mut by_name = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (index, (side, role)) in sides.iter().zip(["base", "diff"]).enumerate() {
        for row in &side.report.rows {
            by_name.entry(row.name.text.as_str()).or_default()[index].push(row);
        }
        let session = side.report.view.metadata().session.as_ref();
        let command = session.map_or("?".into(), |it| it.command_line.join(" "));
        let (label, command) = (escape(side.label), escape(&command));
        preface += &format!("#  [{index}] {role}: {label}\t(from {command})\n");
    }
    let base = sides[0].report;
    let pairs = by_name
        .into_iter()
        .flat_map(|(name, rows)| Pair::all_of(name, rows));
    let mut pairs: Vec<_> = pairs.collect();
    sort(&mut pairs, &base.keys, |a, b, key| match key {
        SortKey::Field(field) => b.rank(field, policy).total_cmp(&a.rank(field, policy)),
        SortKey::Name => a.name.cmp(b.name),
    });
    let sources = base.view.options.srcline.then(SourceText::new);
    let row = |pair: &Pair| table::Row {
        cells: (base
            .fields
            .iter()
            .flat_map(|&it| pair.cells(it, policy, format)))
        .collect(),
        name: pair.name.to_owned(),
        source: pair.source(sources.as_ref(), format),
    };
    let table = Table {
        preface: preface + "#\n",
        columns: base.fields.iter().map(|&it| policy.column(it)).collect(),
        gap: 3,
        name: ("Function", "function"),
        has_sources: sources.is_some(),
        rows: pairs.iter().map(row).collect(),
    };
    table.write_of(&sides.each_ref().map(|side| side.report.view), format, out)
}
