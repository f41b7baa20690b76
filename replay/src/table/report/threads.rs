//! `report --task`: a table with a row for each thread.

use std::io::{self, Write};

use fntrace_format::{FrameKind, Nanos, SampledFrames};
use rayon::prelude::*;

use super::fields::{SortKey, ThreadField};
use super::names::{Subject, write_named};
use super::sort;
use crate::analysis::{Call, Frame, View, Visitor};
use crate::table::{Cell, Format, Table};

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
    fn sample(&mut self, sample: &SampledFrames, _: Nanos, open: &[Frame]) {
        let is_wait = |&site| self.view.kind(site).wait().is_some();
        if !open.is_empty() && sample.frames.first().is_some_and(is_wait) {
            self.waited = self.waited.saturating_add(sample.time.0);
        }
    }

    #[inline(always)]
    fn close(&mut self, call: &Call) {
        self.frames += 1;
        let site = call.frame.site;
        match matches!(self.view.kind(site), FrameKind::Wait(_) | FrameKind::Await) {
            true => self.waited += call.self_time(),
            false => self.calls += u64::from(call.frame.reopened.is_none()),
        }
        if call.depth == 0 {
            self.time += call.duration;
        }
    }
}

/// Writes the time in traced functions, and the calls, of each thread that shows any.
pub fn thread_report(
    view: &View,
    fields: &[ThreadField],
    keys: &[SortKey<ThreadField>],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let sum = |id| {
        let sums = Sums {
            tid: view.thread(id).map(|thread| thread.tid),
            name: view.thread_name(id).into_owned(),
            view,
            time: 0,
            waited: 0,
            frames: 0,
            calls: 0,
        };
        view.walk(id, sums).finish()
    };
    let threads = view.threads().collect::<Vec<_>>().into_par_iter();
    let mut threads: Vec<_> = threads.map(sum).filter(|sums| sums.frames > 0).collect();
    let total = (threads.iter().map(|sums| sums.time)).fold(0, u64::saturating_add);
    threads.retain(|sums| sums.time >= view.options.least_of(total));
    sort(&mut threads, keys, |a, b, key| match key {
        SortKey::Field(ThreadField::Total) => b.time.cmp(&a.time),
        SortKey::Field(ThreadField::SelfTime) => b.running().cmp(&a.running()),
        SortKey::Field(ThreadField::Calls) => b.calls.cmp(&a.calls),
        SortKey::Field(ThreadField::Tid) => a.tid.cmp(&b.tid),
        SortKey::Name => a.name.cmp(&b.name),
    });

    let mut table = Table::<Sums>::new();
    for field in fields {
        match field {
            ThreadField::Total => {
                (table.column("total_ns", |sums| Cell::Time(sums.time))).title("Total time");
            }
            ThreadField::SelfTime => {
                (table.column("self_ns", |sums| Cell::Time(sums.running()))).title("Self time");
            }
            ThreadField::Tid => {
                (table.column("tid", |sums| sums.tid).title("TID")).width(2 + view.tid_width());
            }
            ThreadField::Calls => _ = table.column("calls", |sums| sums.calls).title("Num funcs"),
        }
    }
    let subject = Subject::Thread(|sums: &Sums| &sums.name);
    write_named(table, &threads, subject, &[view], format, out)
}
