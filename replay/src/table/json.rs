//! A table as JSON: an array, with each row's object on a line of its own.

use std::borrow::Borrow;
use std::io;

use serde_json::Value;

use super::{Cell, Column, Table};
use crate::text::Output;

impl Cell {
    pub(super) fn into_json(self) -> Value {
        match self {
            Self::Time(number) | Self::Amount(_, number) | Self::Count(number) => number.into(),
            Self::Real(number) => number.into(),
            Self::TimeChange(change) | Self::CountChange(change) => {
                (change.clamp(i64::MIN.into(), i64::MAX.into()) as i64).into()
            }
            Self::Percent(Some(percent)) => ((percent * 100.0).round() / 100.0).into(),
            Self::Flag(is_set) => is_set.into(),
            Self::Text(text) => text.into(),
            Self::List(items) => items.into_iter().map(Self::into_json).collect(),
            Self::Percent(None) | Self::Missing => Value::Null,
        }
    }
}

pub(super) fn write<R>(
    table: &Table<R>,
    rows: impl IntoIterator<Item: Borrow<R>>,
    out: &mut Output,
) -> io::Result<()> {
    let mut columns = Vec::from_iter(&table.columns);
    if table.sorts_keys {
        columns.sort_by_key(|column| &column.key);
    }
    out.text("[");
    for (index, row) in rows.into_iter().enumerate() {
        out.line(if index == 0 { "" } else { "," })?;
        out.text("{");
        write_members(columns.iter().copied(), row.borrow(), ",", out);
        out.text("}");
    }
    out.line("\n]")
}

/// One object, with each key on a line of its own.
pub(super) fn write_one<R>(table: &Table<R>, row: &R, out: &mut Output) -> io::Result<()> {
    out.text("{\n  ");
    write_members(table.columns.iter(), row, ",\n  ", out);
    out.line("\n}")
}

fn write_members<'a, R: 'a>(
    columns: impl Iterator<Item = &'a Column<'a, R>>,
    row: &R,
    separator: &str,
    out: &mut Output,
) {
    for (index, column) in columns.enumerate() {
        out.text(if index == 0 { "" } else { separator });
        let value = (column.cell)(row).into_json();
        out.text(&format!("\"{}\":{value}", column.key));
    }
}
