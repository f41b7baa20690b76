//! A table as aligned text.

use std::borrow::Borrow;
use std::io;

use super::{Cell, Table};
use crate::text::Output;

/// The length of the rule below the title of the descriptions.
const LAST_RULE: usize = 20;

impl<R> Table<'_, R> {
    /// Widens each column to its longest figure in these rows. Times change their unit instead.
    pub(crate) fn fit(&mut self, rows: &[R]) {
        let digits = |number: u128| 1 + number.max(1).ilog10() as usize;
        for column in (self.columns.iter_mut()).filter(|column| column.title.is_some()) {
            let lengths = rows.iter().map(|row| match (column.cell)(row) {
                Cell::Count(count) => 2 + digits(count.into()),
                Cell::CountChange(count) => 3 + digits(count.unsigned_abs()),
                Cell::Percent(Some(percent)) => 2 + percent_text(percent).len(),
                Cell::Text(text) => 2 + text.chars().count(),
                _ => 0,
            });
            column.width = lengths.fold(column.width, usize::max);
        }
    }
}

pub(super) fn write<R>(
    table: &Table<R>,
    rows: impl IntoIterator<Item: Borrow<R>>,
    out: &mut Output,
) -> io::Result<()> {
    let columns = Vec::from_iter(table.columns.iter().filter(|column| column.title.is_some()));
    let indent = table.gap + columns.iter().map(|column| column.width).sum::<usize>();
    out.text(&table.preface);
    if !columns.is_empty() {
        write_titles(table, out)?;
    }
    for (index, row) in rows.into_iter().enumerate() {
        if table.separates_rows && index > 0 {
            out.end_line()?;
        }
        for column in &columns {
            write_cell((column.cell)(row.borrow()), column.width, out);
        }
        let lines = (table.description.1)(row.borrow());
        for (index, line) in lines.iter().enumerate() {
            out.spaces(if index == 0 { table.gap } else { indent });
            out.line(line)?;
        }
    }
    Ok(())
}

fn write_titles<R>(table: &Table<R>, out: &mut Output) -> io::Result<()> {
    let (mut widths, mut width) = (Vec::new(), 0);
    for column in &table.columns {
        let Some(title) = &column.title else { continue };
        width += column.width;
        if !title.is_empty() {
            out.padded(title, width);
            widths.push(std::mem::take(&mut width));
        }
    }
    out.spaces(table.gap);
    out.line(table.description.0)?;
    for width in widths.into_iter().chain([table.gap + LAST_RULE]) {
        out.padded(&"=".repeat(width - table.gap), width);
    }
    out.end_line()
}

fn percent_text(percent: f64) -> String {
    format!("{percent:+.2}%")
}

fn write_cell(cell: Cell, width: usize, out: &mut Output) {
    match cell {
        Cell::Time(nanos) => out.signed_duration("", nanos, width),
        Cell::Amount(unit, amount) => out.padded(&unit.text(amount), width),
        Cell::Count(count) => out.number(count, width),
        Cell::TimeChange(0) => out.padded("0 us", width),
        Cell::TimeChange(nanos) => {
            let sign = if nanos < 0 { "-" } else { "+" };
            out.signed_duration(sign, nanos.unsigned_abs() as u64, width);
        }
        Cell::CountChange(count) => out.padded(&format!("{count:+}"), width),
        Cell::Percent(Some(percent)) => out.padded(&percent_text(percent), width),
        Cell::Percent(None) => out.padded("N/A ", width),
        Cell::Text(text) => out.padded(&text, width),
        Cell::Missing => out.padded("-", width),
        Cell::Real(_) | Cell::Flag(_) | Cell::List(_) => {
            out.padded(&cell.into_json().to_string(), width);
        }
    }
}
