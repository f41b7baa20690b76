//! Rows of typed columns, as text, CSV or JSON. `report` and `info` are the views that make such tables.
//!
//! A [`Table`] holds no rows. Each column computes its cell from a row, and rows are written as they
//! come, so a table of millions needs no more memory than a table of ten.

mod csv;
pub(crate) mod info;
mod json;
pub(crate) mod report;
mod text;

use std::borrow::Borrow;
use std::io;

use crate::analysis::escape;
use crate::text::{DURATION_WIDTH, Output};
use crate::weights::Unit;

/// The width of most columns in text, with the spaces before them.
const USUAL_WIDTH: usize = 2 + DURATION_WIDTH;

/// How a table is written.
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

/// One value of a row. Its type decides how text shows it; CSV and JSON get the bare number.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    /// Nanoseconds, shown as `replay` shows a duration.
    Time(u64),
    /// Shown rounded, in the unit that suits its size.
    Amount(Unit, u64),
    Count(u64),
    Real(f64),
    TimeChange(i128),
    CountChange(i128),
    /// `None` where there is nothing to compare with.
    Percent(Option<f64>),
    Flag(bool),
    /// Already escaped.
    Text(String),
    List(Vec<Cell>),
    Missing,
}

impl Cell {
    /// For text from a trace, which may hold control characters.
    pub(crate) fn escaped(text: impl AsRef<str>) -> Self {
        Self::Text(escape(text.as_ref()).into_owned())
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<u32> for Cell {
    fn from(count: u32) -> Self {
        Self::Count(count.into())
    }
}

impl From<bool> for Cell {
    fn from(is_set: bool) -> Self {
        Self::Flag(is_set)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl<T: Into<Cell>> FromIterator<T> for Cell {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// A column of rows of the type `R`.
pub(crate) struct Column<'a, R> {
    /// Its name in CSV and JSON.
    key: String,
    /// Text shows only the columns that have one.
    title: Option<String>,
    width: usize,
    cell: Box<dyn Fn(&R) -> Cell + 'a>,
}

impl<R> Column<'_, R> {
    /// Shows the column in text too. With an empty title it shares that of the next column.
    pub(crate) fn title(&mut self, title: &str) -> &mut Self {
        self.title = Some(title.into());
        self
    }

    /// Sets the width in text, which includes the spaces before the column.
    pub(crate) fn width(&mut self, width: usize) {
        self.width = width;
    }
}

/// Gives the lines that follow a row's figures in text.
type Describe<'a, R> = Box<dyn Fn(&R) -> Vec<String> + 'a>;

/// How rows of the type `R` are written.
pub(crate) struct Table<'a, R> {
    columns: Vec<Column<'a, R>>,
    /// The last column of the text, which is aligned to the left, with its title.
    description: (&'static str, Describe<'a, R>),
    /// Lines above the text.
    pub(crate) preface: String,
    /// The least number of spaces before each column of the text.
    pub(crate) gap: usize,
    /// Whether an empty line of text stands between rows.
    pub(crate) separates_rows: bool,
    /// Whether JSON has its keys in the order of the alphabet, and not of the columns.
    pub(crate) sorts_keys: bool,
}

impl<'a, R> Table<'a, R> {
    pub(crate) fn new() -> Self {
        Self {
            columns: Vec::new(),
            description: ("", Box::new(|_| Vec::new())),
            preface: String::new(),
            gap: 2,
            separates_rows: false,
            sorts_keys: false,
        }
    }

    /// Adds a column to CSV and JSON, and to the text once it is given a title.
    pub(crate) fn column<C: Into<Cell>>(
        &mut self,
        key: &str,
        cell: impl Fn(&R) -> C + 'a,
    ) -> &mut Column<'a, R> {
        self.columns.push_mut(Column {
            key: key.into(),
            title: None,
            width: USUAL_WIDTH,
            cell: Box::new(move |row| cell(row).into()),
        })
    }

    /// Says what the text has after a row's figures: its name, or the lines of its stack.
    pub(crate) fn describe(&mut self, title: &'static str, lines: impl Fn(&R) -> Vec<String> + 'a) {
        self.description = (title, Box::new(lines));
    }

    pub(crate) fn write(
        &self,
        rows: impl IntoIterator<Item: Borrow<R>>,
        format: Format,
        out: &mut Output,
    ) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, rows, out)?,
            Format::Csv => csv::write(self, rows, out)?,
            Format::Json => json::write(self, rows, out)?,
        }
        out.flush()
    }

    /// For a table that never has a second row: its JSON is the object, with no array around it.
    pub(crate) fn write_one(&self, row: &R, format: Format, out: &mut Output) -> io::Result<()> {
        match format {
            Format::Json => json::write_one(self, row, out).and_then(|()| out.flush()),
            Format::Text | Format::Csv => self.write([row], format, out),
        }
    }
}
