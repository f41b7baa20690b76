//! The replay: one row for each call, with its arguments and its result.

use fntrace_format::Reopened;
use fntrace_replay::{CallDetails, ItemKind, ThreadIndex, ending_mark};
use ratatui::buffer::Buffer;

use super::row_writer::RowWriter;
use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::state::{Row, RowKind};
use crate::text::{brief_time, calls_text, exact_time, keep_start, width};

const BAR_COLUMNS: usize = 4;

fn is_located(frame: &CallDetails) -> bool {
    frame.reopened == Some(Reopened::Located)
}

impl Painter<'_, '_> {
    pub(super) fn calls(&self, buffer: &mut Buffer) {
        let (calls, area) = (&self.app.calls, self.app.layout.view);
        let mut out = self.row(buffer, area, 0);
        let title = match self.app.loaded.is_by_running_time() {
            true if self.app.loaded.view.has_sampled_waits() => "~Running",
            true => "Running",
            false => "Duration",
        };
        out.figure(title, 11, BOLD).gap(BAR_COLUMNS + 2);
        out.text("Calls, in order of time", BOLD);

        for (line, index) in calls.list.visible(calls.rows.len()).enumerate() {
            let row = &calls.rows[index];
            let is_cursor = index == calls.list.cursor;
            let mut out = self.row(buffer, area, line + 1).cursor(is_cursor);
            let is_call = row.item().is_some_and(|item| item.call().is_some());
            let duration = self.duration(row);
            let text = duration.map(exact_time).unwrap_or_default();
            let is_located = (row.item().and_then(|item| item.call())).is_some_and(is_located);
            let style = if is_call && !is_located { PLAIN } else { FAINT };
            out.figure(&text, 11, style).gap(1);
            let whole = self.duration_of_caller(index).unwrap_or(0);
            let part = share(duration.filter(|_| is_call).unwrap_or(0), whole);
            out.bar(part, BAR_COLUMNS, self.theme.heat(part)).gap(1);
            self.indent(&mut out, row);
            match &row.kind {
                RowKind::Hole(_) => {
                    out.text("…", FAINT);
                }
                RowKind::Thread => {
                    let calls = self.summary_of(row).map_or(0, |summary| summary.calls);
                    out.text(&self.thread_name(row.thread), BOLD);
                    out.gap(2).text(&calls_text(calls, ""), FAINT);
                }
                RowKind::Item(item) => match &item.kind {
                    ItemKind::Remark(text) => {
                        out.text(&format!("/* {text} */"), FAINT);
                    }
                    ItemKind::Call(call) if is_located => self.located_frame(&mut out, call),
                    ItemKind::Call(call) => self.call(&mut out, call, item.waited),
                },
            }
        }
    }

    fn summary_of(&self, row: &Row) -> Option<&ThreadIndex> {
        self.app.loaded.index.as_ref()?.threads.get(&row.thread)
    }

    fn duration(&self, row: &Row) -> Option<u64> {
        match &row.kind {
            RowKind::Thread => Some(self.summary_of(row)?.total),
            RowKind::Item(item) => item.duration,
            RowKind::Hole(_) => None,
        }
    }

    fn duration_of_caller(&self, index: usize) -> Option<u64> {
        let calls = &self.app.calls;
        self.duration(&calls.rows[calls.parent_of(index)?])
    }

    fn indent(&self, out: &mut RowWriter, row: &Row) {
        let shift = self.app.calls.shift;
        let most = out.room() / 4;
        match row.level().checked_sub(shift) {
            None => out.text("«", FAINT),
            Some(levels) if levels > most => out.gap(2 * most).text("» ", FAINT),
            Some(levels) => out.gap(usize::from(shift > 0)).fill("│ ", levels, FAINT),
        };
        let marker = match row.inside() {
            Some(_) if row.is_open => "▾ ",
            Some(_) => "▸ ",
            None => "  ",
        };
        out.text(marker, self.theme.accent());
    }

    /// It is no call, so it has no brackets for arguments, and no ending of its own.
    fn located_frame(&self, out: &mut RowWriter, frame: &CallDetails) {
        let view = &self.app.loaded.view;
        let (text, name) = (view.name(frame.site), view.name_index(frame.site));
        if view.is_inlined(name) {
            out.marked_name(text, self.marks(name, false), self.name_style(name));
        } else {
            let mark = format!(
                " /* {} */",
                view.reopened_mark(frame.site, Reopened::Located)
            );
            out.name(text, width(&mark), self.name_style(name))
                .text(&mark, FAINT);
        }
    }

    /// The arguments are cut first, since the result and the marks are short and say more.
    fn call(&self, out: &mut RowWriter, call: &CallDetails, waited: u64) {
        let view = &self.app.loaded.view;
        let mut arguments = String::new();
        if let Some(signature) = call.signature(view) {
            signature.write_arguments(&view.metadata().types, &call.arguments, &mut arguments);
        }
        let result = call.result(view);
        let result = result.map(|text| format!(" = {}", keep_start(&text, out.room() / 4)));
        let waited =
            (waited > 0).then(|| format!("waited {}", brief_time(waited).replace("  ", " ")));
        let marks = [
            call.began_earlier.then_some("began earlier"),
            call.reopened.map(|why| view.reopened_mark(call.site, why)),
            ending_mark(call.ending),
            waited.as_deref(),
        ];
        let marks: Vec<_> = marks.into_iter().flatten().collect();
        let marks = (!marks.is_empty()).then(|| format!(" /* {} */", marks.join(", ")));
        let (result, marks) = (result.unwrap_or_default(), marks.unwrap_or_default());
        let tail = width(&result) + width(&marks);
        let spare = (tail + 2 + width(&arguments)).min(out.room() / 2);
        let name = view.name(call.site);
        out.name(name, spare, self.name_style(view.name_index(call.site)));
        // A fully demangled C++ name brings its own parameter list.
        if !arguments.is_empty() || !name.ends_with(')') || name.ends_with("operator()") {
            let arguments = keep_start(&arguments, out.room().saturating_sub(tail + 2).max(1));
            out.text("(", FAINT).text(&arguments, self.theme.accent());
            out.text(")", FAINT);
        }
        out.text(&result, self.theme.accent()).text(&marks, FAINT);
    }
}
