//! `report --lines`: a table with a row for each source line.

use std::cmp::Reverse;
use std::io::{self, Write};

use crate::analysis::{NameId, View};
use crate::table::{Cell, Format, Table};
use crate::text::{Output, SourceText};
use crate::weights::LineTime;

/// The source lines at which samples have found threads running, the hottest first.
pub struct LineReport<'a> {
    view: &'a View<'a>,
    rows: Vec<LineTime<'a>>,
}

impl<'a> LineReport<'a> {
    /// Reads the trace. With `functions`, it lists only their lines, by the time in and below each.
    pub fn new(view: &'a View<'a>, functions: Option<&[NameId]>) -> Self {
        let mut rows = view.line_times(&|| false);
        let times = rows.iter().map(|row| row.self_time);
        let least = (view.options)
            .least_of(times.fold(0, u64::saturating_add))
            .max(1);
        match functions {
            Some(names) => {
                rows.retain(|row| names.contains(&row.name) && row.total >= least);
                rows.sort_by_key(|row| Reverse(row.total));
            }
            None => rows.retain(|row| row.self_time >= least),
        }
        Self { view, rows }
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// How to get the lines that the hottest code lacks.
    pub fn debug_hint(&self) -> Option<String> {
        self.view
            .debug_hint(self.rows.iter().map(|row| (row.name, row.self_time)))
    }

    /// Writes the table.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let (view, sources) = (self.view, SourceText::new());
        let source = |row: &LineTime| row.source.map(|source| sources.of(source));
        let mut table = Table::<LineTime>::new();
        table.preface = view.preface();
        (table.column("total_ns", |row| Cell::Time(row.total))).title("Total time");
        (table.column("self_ns", |row| Cell::Time(row.self_time))).title("Self time");
        if view.costs.is_some() {
            table.column("compensated", |_| true);
        }
        table.column("inlined", |row| view.is_inlined(row.name));
        table.column("sampled", |_| true);
        table.column("function", |row| view.name_at(row.name).to_owned());
        table.column("source", source);
        table.describe("Line (sampled)", |row| {
            let line = source(row).unwrap_or("?".into());
            vec![format!("{line}  in {}", view.label_at(row.name))]
        });
        table.write(
            &self.rows,
            format,
            &mut Output::new(out, view.options.color),
        )
    }
}
