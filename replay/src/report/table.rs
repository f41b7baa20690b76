//! A report's rows as text, CSV or JSON.

use std::collections::HashSet;
use std::io::{self, Write};

use serde_json::Value;

use crate::output::Output;
use crate::view::View;

/// How a report is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Aligned for people.
    #[default]
    Text,
    /// RFC 4180, with times in nanoseconds.
    Csv,
    /// An array with an object for each row, with times in nanoseconds.
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Time(u64),
    Count(u64),
    TimeChange(i128),
    CountChange(i128),
    /// `None` where there is nothing to compare with.
    Percent(Option<f64>),
    Flag(bool),
    Missing,
}

/// Some cells under one title.
pub(super) struct Column {
    pub(super) title: String,
    /// For each cell: its name in CSV and JSON, and its width in text with the spaces before it.
    pub(super) cells: Vec<(String, usize)>,
}

pub(super) struct Row {
    pub(super) cells: Vec<Cell>,
    /// Escaped, as is `source`.
    pub(super) name: String,
    pub(super) source: Option<String>,
}

pub(super) struct Table {
    /// Lines that only the text has.
    pub(super) preface: String,
    pub(super) columns: Vec<Column>,
    /// The spaces before each column.
    pub(super) gap: usize,
    /// The title and the key of the last column.
    pub(super) name: (&'static str, &'static str),
    pub(super) has_sources: bool,
    pub(super) rows: Vec<Row>,
}

impl Table {
    /// Like `write`, and marks compensated times and the rows that lack unpatched calls.
    pub(super) fn write_of(
        mut self,
        views: &[&View],
        format: Format,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let names = views.iter().flat_map(|view| view.names.all());
        let partial: HashSet<_> = names
            .filter(|it| it.is_partial)
            .map(|it| &it.text)
            .collect();
        let has_partial = !partial.is_empty();
        // Nothing tells which threads went on to call an unpatched function.
        let is_of_threads = self.name.1 != "function";
        let is_partial = |row: &Row| is_of_threads || partial.contains(&row.name);
        if format == Format::Text {
            self.preface.insert_str(
                0,
                &String::from_iter(views.iter().map(|view| view.preface())),
            );
            for row in self
                .rows
                .iter_mut()
                .filter(|row| has_partial && is_partial(row))
            {
                row.name += " (partial)";
            }
        } else {
            if views.iter().any(|view| view.costs.is_some()) {
                self.add_flag("compensated", |_| true);
            }
            if has_partial {
                self.add_flag("partial", is_partial);
            }
        }
        self.write(format, views.iter().all(|view| view.options.color), out)
    }

    fn add_flag(&mut self, key: &str, is_set: impl Fn(&Row) -> bool) {
        self.columns.push(Column {
            title: String::new(),
            cells: vec![(key.into(), 0)],
        });
        for row in &mut self.rows {
            row.cells.push(Cell::Flag(is_set(row)));
        }
    }

    pub(super) fn write(&self, format: Format, color: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Output::new(out, color);
        match format {
            Format::Text => self.write_text(&mut out)?,
            Format::Csv => self.write_csv(&mut out)?,
            Format::Json => self.write_json(&mut out)?,
        }
        out.flush()
    }

    fn cells(&self) -> impl Iterator<Item = &(String, usize)> {
        self.columns.iter().flat_map(|column| &column.cells)
    }

    /// Those of the cells, widened to the longest figure. Times change their unit instead.
    fn widths(&self) -> Vec<usize> {
        let mut widths = Vec::from_iter(self.cells().map(|cell| cell.1));
        let digits = |number: u128| 1 + number.max(1).ilog10() as usize;
        for row in &self.rows {
            for (cell, width) in row.cells.iter().zip(&mut widths) {
                let length = match *cell {
                    Cell::Count(count) => digits(count.into()),
                    Cell::CountChange(count) => 1 + digits(count.unsigned_abs()),
                    Cell::Percent(Some(percent)) => percent_text(percent).len(),
                    _ => continue,
                };
                *width = (*width).max(2 + length);
            }
        }
        widths
    }

    fn write_text(&self, out: &mut Output) -> io::Result<()> {
        out.text(&self.preface);
        let widths = self.widths();
        let mut rest = widths.iter();
        let width = |column: &Column| rest.by_ref().take(column.cells.len()).sum::<usize>();
        let of_columns = Vec::from_iter(self.columns.iter().map(width));
        if !self.columns.is_empty() {
            for (column, &width) in self.columns.iter().zip(&of_columns) {
                out.padded(&column.title, width);
            }
            out.spaces(self.gap);
            out.text(self.name.0);
            out.line(if self.has_sources { " [Source]" } else { "" })?;
            for width in of_columns.into_iter().chain([self.gap + 20]) {
                out.padded(&"=".repeat(width - self.gap), width);
            }
            out.end_line()?;
        }
        for row in &self.rows {
            for (&cell, &width) in row.cells.iter().zip(&widths) {
                write_cell(out, cell, width);
            }
            out.spaces(self.gap);
            out.text(&row.name);
            if let Some(source) = &row.source {
                out.text(&format!(" [{source}]"));
            }
            out.end_line()?;
        }
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.cells().map(|(key, _)| key.as_str());
        keys.chain([self.name.1])
            .chain(self.has_sources.then_some("source"))
    }

    fn values(&self, row: &Row) -> impl Iterator<Item = Value> {
        let change = |it: i128| Value::from(it.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        let numbers = row.cells.iter().map(move |cell| match *cell {
            Cell::Time(number) | Cell::Count(number) => number.into(),
            Cell::TimeChange(number) | Cell::CountChange(number) => change(number),
            Cell::Percent(percent) => percent.map(|it| (it * 100.0).round() / 100.0).into(),
            Cell::Flag(is_set) => is_set.into(),
            Cell::Missing => Value::Null,
        });
        let source = self.has_sources.then(|| row.source.as_deref().into());
        numbers.chain([row.name.as_str().into()]).chain(source)
    }

    fn write_csv(&self, out: &mut Output) -> io::Result<()> {
        out.line(&self.keys().collect::<Vec<_>>().join(","))?;
        for row in &self.rows {
            let fields = self.values(row).map(|value| match value {
                Value::String(text) => csv_text(&text),
                Value::Null => String::new(),
                number => number.to_string(),
            });
            out.line(&fields.collect::<Vec<_>>().join(","))?;
        }
        Ok(())
    }

    fn write_json(&self, out: &mut Output) -> io::Result<()> {
        out.text("[");
        for (index, row) in self.rows.iter().enumerate() {
            out.line(if index == 0 { "" } else { "," })?;
            let members = self.keys().zip(self.values(row));
            let members: Vec<_> = members.map(|(key, it)| format!("\"{key}\":{it}")).collect();
            out.text(&format!("{{{}}}", members.join(",")));
        }
        out.line("\n]")
    }
}

fn percent_text(percent: f64) -> String {
    format!("{percent:+.2}%")
}

fn write_cell(out: &mut Output, cell: Cell, width: usize) {
    match cell {
        Cell::Time(nanos) => out.signed_duration("", nanos, width),
        Cell::Count(count) => out.number(count, width),
        Cell::TimeChange(0) => out.padded("0 us", width),
        Cell::TimeChange(nanos) => {
            let sign = if nanos < 0 { "-" } else { "+" };
            out.signed_duration(sign, nanos.unsigned_abs() as u64, width);
        }
        Cell::CountChange(count) => out.padded(&format!("{count:+}"), width),
        Cell::Percent(Some(percent)) => out.padded(&percent_text(percent), width),
        Cell::Percent(None) => out.padded("N/A ", width),
        Cell::Flag(is_set) => out.padded(if is_set { "yes" } else { "no" }, width),
        Cell::Missing => out.padded("-", width),
    }
}

/// A spreadsheet takes text that begins with one of a few signs for a formula, even in quotes.
pub(crate) fn csv_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    if text.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
