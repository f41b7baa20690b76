//! `report`: a table with a row for each function.

use std::cmp::Ordering;
use std::io::{self, Write};

use crate::fields::{ReportField, SortKey};
use crate::names::Name;
use crate::output::{DURATION_WIDTH, Output};
use crate::tally::{self, EVENTS_PER_PART, Totals};
use crate::view::View;

/// The times and calls of each function, over all tasks. Functions that are spelt alike share a row.
///
/// A frame that never closed lasts until its task ended. One that was reopened adds to the times
/// but not to the calls, and each of its stretches counts by itself in the mean, least and most.
pub struct Report<'a> {
    rows: Vec<Row<'a>>,
    color: bool,
}

struct Row<'a> {
    name: &'a Name,
    totals: Totals,
}

impl Row<'_> {
    fn value(&self, field: ReportField) -> u64 {
        let Totals {
            frames,
            reopened,
            outermost,
            duration,
            own,
            ..
        } = self.totals;
        match field {
            ReportField::Total => outermost,
            ReportField::TotalAvg => duration.sum / frames,
            ReportField::TotalMin => duration.min,
            ReportField::TotalMax => duration.max,
            ReportField::SelfTime => own.sum,
            ReportField::SelfAvg => own.sum / frames,
            ReportField::SelfMin => own.min,
            ReportField::SelfMax => own.max,
            ReportField::Calls => frames - reopened,
            ReportField::Size => self.name.size,
        }
    }

    fn compare(&self, other: &Self, key: SortKey) -> Ordering {
        match key {
            SortKey::Field(field) => other.value(field).cmp(&self.value(field)),
            SortKey::Function => self.name.text.cmp(&other.name.text),
        }
    }
}

impl<'a> Report<'a> {
    /// Reads the whole trace, and orders the rows by `keys`, then by name.
    pub fn new(view: &'a View, keys: &[SortKey]) -> Self {
        Self::in_parts(view, keys, EVENTS_PER_PART)
    }

    /// Like [`new`](Self::new), with a choice of how many events a thread reads at a stretch.
    pub fn in_parts(view: &'a View, keys: &[SortKey], events_per_part: u64) -> Self {
        let mut rows: Vec<_> = (view
            .names
            .all()
            .iter()
            .zip(tally::tally(view, events_per_part)))
        .filter(|(_, totals)| totals.frames > 0)
        .map(|(name, totals)| Row { name, totals })
        .collect();
        rows.sort_by(|a, b| {
            let mut orders = keys
                .iter()
                .chain([&SortKey::Function])
                .map(|&key| a.compare(b, key));
            orders
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        Self {
            rows,
            color: view.options.color,
        }
    }

    /// The functions whose times are partly guessed, in the order of their rows.
    pub fn estimated(&self) -> Vec<&'a str> {
        let rows = self.rows.iter().filter(|row| row.totals.estimated > 0);
        rows.map(|row| row.name.text.as_str()).collect()
    }

    /// Writes the table.
    pub fn write(&self, fields: &[ReportField], out: &mut dyn Write) -> io::Result<()> {
        let mut out = Output::new(out, self.color);
        if !fields.is_empty() {
            for &field in fields {
                out.padded(title(field), 2 + DURATION_WIDTH);
            }
            out.line("  Function")?;
            out.text(&"  ==========".repeat(fields.len()));
            out.line("  ====================")?;
        }
        for row in &self.rows {
            for &field in fields {
                out.text("  ");
                match field {
                    ReportField::Calls | ReportField::Size => {
                        out.number(row.value(field), DURATION_WIDTH);
                    }
                    _ => out.duration(row.value(field)),
                }
            }
            out.text("  ");
            out.line(&row.name.text)?;
        }
        out.flush()
    }
}

fn title(field: ReportField) -> &'static str {
    match field {
        ReportField::Total => "Total time",
        ReportField::TotalAvg => "Total avg",
        ReportField::TotalMin => "Total min",
        ReportField::TotalMax => "Total max",
        ReportField::SelfTime => "Self time",
        ReportField::SelfAvg => "Self avg",
        ReportField::SelfMin => "Self min",
        ReportField::SelfMax => "Self max",
        ReportField::Calls => "Calls",
        ReportField::Size => "Size",
    }
}
