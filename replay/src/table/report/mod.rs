//! `report`: a table with a row for each function.

mod diff;
mod fields;
mod lines;
mod names;
mod threads;
mod totals;
mod waits;

use std::cmp::Ordering;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::analysis::{Name, NameId, View};
use crate::table::{Cell, Format, Table};
use crate::text::SourceText;
use names::{Subject, write_named};
use totals::{EVENTS_PER_PART, Spread, Totals};

pub use diff::{DiffPolicy, Side, diff};
pub use fields::{ReportField, SortKey, ThreadField};
pub use lines::LineReport;
pub use threads::thread_report;
pub use waits::WaitReport;

/// The times and calls of each function, over all threads. Functions that are spelt alike share a row,
/// unless sources are shown and theirs differ.
///
/// A frame that never closed lasts until its thread ended. One that was reopened adds to the times
/// but not to the calls, nor to any figure of single calls.
pub struct Report<'a> {
    view: &'a View<'a>,
    fields: Vec<ReportField>,
    keys: Vec<SortKey>,
    rows: Vec<Row<'a>>,
    /// Rows with a smaller total are not written.
    least: u64,
}

struct Row<'a> {
    id: NameId,
    name: &'a Name<'a>,
    module: Option<String>,
    totals: Totals,
    /// The median and the 99th percentile of the durations, then of the self times.
    percentiles: [u64; 4],
}

impl Row<'_> {
    /// `None` for a figure of single calls, if there was no call.
    fn figure(&self, field: ReportField) -> Option<u64> {
        let totals = &self.totals;
        let (calls, duration, self_time) = (totals.calls, totals.duration, totals.self_time);
        let within =
            |index: usize, spread: Spread| self.percentiles[index].max(spread.min).min(spread.max);
        Some(match field {
            ReportField::Total => totals.outermost,
            ReportField::SelfTime => totals.divided_self_time(),
            ReportField::Calls => self.name.count(calls, totals.is_sampled)?,
            ReportField::Module => return None,
            ReportField::Size => self.name.size,
            _ if calls == 0 => return None,
            ReportField::TotalAvg => duration.sum / calls,
            ReportField::TotalMin => duration.min,
            ReportField::TotalMax => duration.max,
            ReportField::TotalMedian => within(0, duration),
            ReportField::TotalP99 => within(1, duration),
            ReportField::SelfAvg => self_time.sum / calls,
            ReportField::SelfMin => self_time.min,
            ReportField::SelfMax => self_time.max,
            ReportField::SelfMedian => within(2, self_time),
            ReportField::SelfP99 => within(3, self_time),
        })
    }

    fn value(&self, field: ReportField) -> u64 {
        self.figure(field).unwrap_or(0)
    }

    fn cell(&self, field: ReportField) -> Cell {
        match self.figure(field) {
            None if field == ReportField::Module => self.module.clone().into(),
            None => Cell::Missing,
            Some(nanos) if field.is_time() => Cell::Time(nanos),
            Some(count) => Cell::Count(count),
        }
    }

    fn compare(&self, other: &Self, key: SortKey) -> Ordering {
        match key {
            SortKey::Field(ReportField::Module) => self.module.cmp(&other.module),
            SortKey::Field(field) => other.value(field).cmp(&self.value(field)),
            SortKey::Name => self.name.label().cmp(other.name.label()),
        }
    }

    fn source(&self, sources: &SourceText) -> Option<String> {
        Some(sources.of(self.name.source?))
    }
}

impl<'a> Report<'a> {
    /// Reads the trace, and orders the rows by `keys`, then by name.
    pub fn new(view: &'a View, fields: &[ReportField], keys: &[SortKey]) -> Self {
        Self::in_parts(view, fields, keys, EVENTS_PER_PART)
    }

    /// Like [`new`](Self::new), with a choice of how many events a thread reads at a stretch.
    pub fn in_parts(view: &'a View, fields: &[ReportField], keys: &[SortKey], events: u64) -> Self {
        let is_used = |field| fields.contains(&field) || keys.contains(&SortKey::Field(field));
        let has_percentiles = ReportField::PERCENTILES.into_iter().any(is_used);
        let mut sums = totals::add_up(view, events, has_percentiles);
        let modules = is_used(ReportField::Module).then(|| view.modules_by_name());
        let mut modules = modules.unwrap_or_default();
        let mut rows = Vec::new();
        for (index, (name, &totals)) in view.names.all().iter().zip(&sums.totals).enumerate() {
            if totals.calls > 0 || totals.has_reopened || totals.is_sampled {
                let percentiles = sums.histograms.get_mut(index).map(|both| {
                    [(0, 50), (0, 99), (1, 50), (1, 99)].map(|(kind, at)| both[kind].percentile(at))
                });
                rows.push(Row {
                    id: index,
                    name,
                    module: modules.get_mut(index).and_then(Option::take),
                    totals,
                    percentiles: percentiles.unwrap_or_default(),
                });
            }
        }
        sort(&mut rows, keys, Row::compare);
        let self_times = rows.iter().map(|row| row.value(ReportField::SelfTime));
        Self {
            least: (view.options).least_of(self_times.fold(0, u64::saturating_add)),
            view,
            fields: fields.to_vec(),
            keys: keys.to_vec(),
            rows,
        }
    }

    /// The functions whose times are partly guessed, in the order of their rows.
    pub fn estimated(&self) -> Vec<&'a str> {
        let rows = self.rows.iter().filter(|row| row.totals.is_estimated);
        rows.map(|row| row.name.text.as_str()).collect()
    }

    /// How to get the names or the lines that the heaviest functions lack.
    pub fn debug_hint(&self) -> Option<String> {
        let time = |row: &Row| (row.id, row.value(ReportField::SelfTime));
        self.view.debug_hint(self.rows.iter().map(time))
    }

    fn shows(&self, row: &Row) -> bool {
        row.totals.outermost >= self.least
    }

    /// Writes the table.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let sources = SourceText::new();
        let source = |row: &&Row| row.source(&sources);
        let mut table = Table::<&Row>::new();
        for &field in &self.fields {
            (table.column(&field.key(), move |row| row.cell(field))).title(field.title());
        }
        let subject = Subject::Function(|row: &&Row| (row.name, row.totals.is_sampled), &source);
        let rows = Vec::from_iter(self.rows.iter().filter(|row| self.shows(row)));
        write_named(table, &rows, subject, &[self.view], format, out)
    }
}

/// Orders by `keys`, then by name.
fn sort<R: Send, F: Copy + Sync>(
    rows: &mut [R],
    keys: &[SortKey<F>],
    compare: impl Fn(&R, &R, SortKey<F>) -> Ordering + Sync,
) {
    rows.par_sort_by(|a, b| {
        let keys = keys.iter().copied().chain([SortKey::Name]);
        keys.fold(Ordering::Equal, |order, key| {
            order.then_with(|| compare(a, b, key))
        })
    });
}
