//! The columns to the left of the call tree.

use std::collections::HashMap;
use std::io;

use fntrace_format::{Nanos, SiteId, ThreadId};

use super::fields::ReplayField;
use crate::analysis::{Addresses, View, escape, file_name};
use crate::text::{DURATION_WIDTH, Output};

/// What the columns say of one line.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(crate) time: Nanos,
    pub(crate) site: Option<SiteId>,
    pub(crate) duration: Option<u64>,
}

#[derive(Default)]
struct ThreadColumns {
    tid: String,
    previous: Option<Nanos>,
}

pub(crate) struct Columns<'a> {
    view: &'a View<'a>,
    fields: &'a [ReplayField],
    tid_width: usize,
    addresses: Addresses<'a>,
    thread: Option<ThreadId>,
    current: ThreadColumns,
    others: HashMap<ThreadId, ThreadColumns>,
}

impl<'a> Columns<'a> {
    pub(crate) fn new(view: &'a View<'a>, fields: &'a [ReplayField]) -> Self {
        Self {
            view,
            fields,
            tid_width: view.tid_width(),
            addresses: Addresses::new(view),
            thread: None,
            current: ThreadColumns::default(),
            others: HashMap::new(),
        }
    }

    pub(crate) fn write_header(&self, out: &mut Output) -> io::Result<()> {
        if self.fields.is_empty() {
            return Ok(());
        }
        for (index, field) in self.fields.iter().enumerate() {
            out.text(if index == 0 { "#" } else { " " });
            match field {
                ReplayField::Duration => out.text(" DURATION "),
                ReplayField::Tid => out.padded("TID  ", self.tid_width + 2),
                ReplayField::Address => out.text("   ADDRESS  "),
                ReplayField::Time => out.text("     TIMESTAMP    "),
                ReplayField::Delta => out.text(" TIMEDELTA"),
                ReplayField::Elapsed => out.text("  ELAPSED "),
                ReplayField::ThreadName => out.text("      TASK NAME"),
                ReplayField::Module => out.text("     MODULE NAME"),
            }
        }
        out.line(match self.view.options.srcline {
            true => "   FUNCTION [SOURCE]",
            false => "   FUNCTION",
        })
    }

    /// The thread that the next lines belong to.
    pub(crate) fn thread(&self) -> Option<ThreadId> {
        self.thread
    }

    pub(crate) fn switch_to(&mut self, thread: ThreadId) {
        let known = self.others.remove(&thread);
        let next = known.unwrap_or_else(|| ThreadColumns {
            tid: format!("[{:>1$}]", self.view.tid(thread), self.tid_width),
            previous: None,
        });
        let left = std::mem::replace(&mut self.current, next);
        self.others
            .extend(self.thread.replace(thread).map(|thread| (thread, left)));
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, out: &mut Output, line: Line) {
        for &field in self.fields {
            out.text(" ");
            match field {
                ReplayField::Duration => write_duration(out, line.duration),
                ReplayField::Tid => out.text(&self.current.tid),
                _ => self.write_optional(out, field, line),
            }
        }
        self.write_bar(out);
    }

    pub(crate) fn write_blank(&self, out: &mut Output) {
        for field in self.fields {
            out.spaces(match field {
                ReplayField::Duration | ReplayField::Delta | ReplayField::Elapsed => 11,
                ReplayField::Tid => self.tid_width + 3,
                ReplayField::Address => 13,
                ReplayField::Time => 19,
                ReplayField::ThreadName => 16,
                ReplayField::Module => 17,
            });
        }
        self.write_bar(out);
    }

    pub(crate) fn write_backtrace(&mut self, out: &mut Output, time: Nanos, site: SiteId) {
        let line = Line {
            time,
            site: Some(site),
            duration: None,
        };
        for &field in self.fields {
            out.text(" ");
            match field {
                ReplayField::Duration => out.padded("backtrace", DURATION_WIDTH),
                ReplayField::Tid => out.text(&self.current.tid),
                ReplayField::Delta => out.spaces(DURATION_WIDTH),
                _ => self.write_optional(out, field, line),
            }
        }
        self.write_bar(out);
    }

    #[inline(always)]
    fn write_bar(&self, out: &mut Output) {
        if !self.fields.is_empty() {
            out.text(" | ");
        }
    }

    /// The fields that are not shown by default, kept out of the common path.
    #[inline(never)]
    fn write_optional(&mut self, out: &mut Output, field: ReplayField, line: Line) {
        let since =
            |earlier: Option<Nanos>| earlier.map(|earlier| line.time.0.saturating_sub(earlier.0));
        match (field, line.site) {
            (ReplayField::Duration | ReplayField::Tid, _) => {}
            (ReplayField::Time, _) => {
                out.number(line.time.0 / 1_000_000_000, 8);
                out.text(".");
                for divisor in [1_000_000, 1_000, 1] {
                    out.three_digits(line.time.0 / divisor);
                }
            }
            (ReplayField::Delta, _) => {
                write_duration(out, since(self.current.previous.replace(line.time)));
            }
            (ReplayField::Elapsed, _) => {
                let elapsed = since(Some(self.view.origin));
                write_duration(out, elapsed.filter(|&nanos| nanos > 0));
            }
            (ReplayField::ThreadName, _) => {
                let name_of = |thread| self.view.thread_name_at(thread, line.time);
                let name = self.thread.and_then(name_of);
                out.text(&format!("{:>15.15}", escape(name.unwrap_or("?"))));
            }
            (ReplayField::Address, None) => out.spaces(12),
            (ReplayField::Address, Some(site)) => match self.address(site, line.time) {
                Some(address) => out.text(&format!("{address:12x}")),
                None => out.padded("?", 12),
            },
            (ReplayField::Module, None) => out.spaces(16),
            (ReplayField::Module, Some(site)) => {
                let name = escape(self.module_name(site).unwrap_or("?"));
                out.text(&format!("{name:>16.16}"));
            }
        }
    }

    fn module_name(&self, site: SiteId) -> Option<&str> {
        let module = self.view.kind(site).module()?;
        Some(file_name(&self.view.metadata().modules.get(&module)?.path))
    }

    fn address(&self, site: SiteId, time: Nanos) -> Option<u64> {
        self.addresses.of(site, self.thread?, time)
    }
}

#[inline(always)]
fn write_duration(out: &mut Output, nanos: Option<u64>) {
    match nanos {
        Some(nanos) => out.duration(nanos),
        None => out.spaces(DURATION_WIDTH),
    }
}
