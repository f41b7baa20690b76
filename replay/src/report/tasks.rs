//! `report --task`: a table with a row for each thread.

use std::io::{self, Write};

use rayon::prelude::*;

use super::sort;
use super::table::{Cell, Column, Format, Row, Table};
use crate::calls::{Call, Visitor};
use crate::escape::escape;
use crate::fields::{SortKey, TaskField};
use crate::output::DURATION_WIDTH;
use crate::view::View;

struct Sums<'a> {
    view: &'a View<'a>,
    tid: Option<u32>,
    name: String,
    time: u64,
    waited: u64,
    frames: u64,
    calls: u64,
}

impl Sums<'_> {
    fn running(&self) -> u64 {
        self.time.saturating_sub(self.waited)
    }
}

impl Visitor for Sums<'_> {
    #[inline(always)]
    fn close(&mut self, call: &Call) {
        self.frames += 1;
        let site = call.frame.site;
        match self.view.wait(site).is_some() || self.view.is_await(site) {
            true => self.waited += call.self_time(),
            false => self.calls += u64::from(call.frame.reopened.is_none()),
        }
        if call.depth == 0 {
            self.time += call.duration;
        }
    }
}

/// Writes the time in traced functions, and the calls, of each task that shows any.
pub fn task_report(
    view: &View,
    fields: &[TaskField],
    keys: &[SortKey<TaskField>],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let sum = |id| {
        let sums = Sums {
            tid: view.task(id).map(|task| task.tid),
            name: escape(view.task(id).map_or("?", |task| &task.name)).into_owned(),
            view,
            time: 0,
            waited: 0,
            frames: 0,
            calls: 0,
        };
        view.walk(id, sums).finish()
    };
    let tasks = view.tasks().collect::<Vec<_>>().into_par_iter();
    let mut tasks: Vec<_> = tasks.map(sum).filter(|sums| sums.frames > 0).collect();
    sort(&mut tasks, keys, |a, b, key| match key {
        SortKey::Field(TaskField::Total) => b.time.cmp(&a.time),
        SortKey::Field(TaskField::SelfTime) => b.running().cmp(&a.running()),
        SortKey::Field(TaskField::Calls) => b.calls.cmp(&a.calls),
        SortKey::Field(TaskField::Tid) => a.tid.cmp(&b.tid),
        SortKey::Name => a.name.cmp(&b.name),
    });

    let tid_width = view
        .tasks()
        .map(|id| view.tid(id).len())
        .fold(6, usize::max);
    let column = |field: &TaskField| {
        let (title, key, width) = match field {
            TaskField::Total => ("Total time", "total_ns", DURATION_WIDTH),
            TaskField::SelfTime => ("Self time", "self_ns", DURATION_WIDTH),
            TaskField::Tid => ("TID", "tid", tid_width),
            TaskField::Calls => ("Num funcs", "calls", DURATION_WIDTH),
        };
        Column {
            title: title.into(),
            cells: vec![(key.into(), 2 + width)],
        }
    };
    let row = |sums: Sums| Row {
        cells: (fields.iter())
            .map(|field| match field {
                TaskField::Total => Cell::Time(sums.time),
                TaskField::SelfTime => Cell::Time(sums.running()),
                TaskField::Tid => sums.tid.map_or(Cell::Missing, |it| Cell::Count(it.into())),
                TaskField::Calls => Cell::Count(sums.calls),
            })
            .collect(),
        name: sums.name,
        source: None,
    };
    let table = Table {
        preface: String::new(),
        columns: fields.iter().map(column).collect(),
        gap: 2,
        name: ("Task name", "task"),
        has_sources: false,
        rows: tasks.into_iter().map(row).collect(),
    };
    table.write_of(&[view], format, out)
}
