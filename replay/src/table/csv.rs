//! A table as CSV.

use std::borrow::Borrow;
use std::io;

use serde_json::Value;

use super::Table;
use crate::text::Output;

pub(super) fn write<R>(
    table: &Table<R>,
    rows: impl IntoIterator<Item: Borrow<R>>,
    out: &mut Output,
) -> io::Result<()> {
    out.line(&Vec::from_iter(table.columns.iter().map(|column| &*column.key)).join(","))?;
    for row in rows {
        for (index, column) in table.columns.iter().enumerate() {
            out.text(if index == 0 { "" } else { "," });
            out.text(&match (column.cell)(row.borrow()).into_json() {
                text @ (Value::String(_) | Value::Array(_)) => quoted(&unquoted(text)),
                number => unquoted(number),
            });
        }
        out.end_line()?;
    }
    Ok(())
}

fn unquoted(value: Value) -> String {
    // As in folded stacks, a look-alike stands in for the separator.
    let item = |item| unquoted(item).replace(';', "\u{ff1b}");
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => Vec::from_iter(items.into_iter().map(item)).join(";"),
        number => number.to_string(),
    }
}

/// A spreadsheet takes text that begins with one of a few signs for a formula, even in quotes.
fn quoted(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    if text.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
