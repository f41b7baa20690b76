//! The replay: one row for each call, with its arguments and its result.

use fntrace_replay::{ending_mark, reopened_mark};
use ratatui::buffer::Buffer;

use super::pen::Pen;
use super::status::calls_text;
use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::data::{Called, Name, What};
use crate::state::{Kind, Row};
use crate::text::{exact_time, keep_start, width};

const BAR_COLUMNS: usize = 4;

impl Painter<'_, '_> {
    pub(super) fn calls(&self, buffer: &mut Buffer) {
        let (calls, area) = (&self.app.calls, self.app.layout.view);
        let mut pen = self.pen(buffer, area, 0);
        pen.figure("Duration", 11, BOLD).gap(BAR_COLUMNS + 2);
        pen.text("Calls, in order of time", BOLD);

        let visible = calls.list.visible(calls.rows.len());
        let wholes = self.durations_of_callers(visible.clone());
        for ((line, index), whole) in visible.enumerate().zip(wholes) {
            let row = &calls.rows[index];
            let mut pen = self
                .pen(buffer, area, line + 1)
                .cursor(index == calls.list.cursor);
            let is_call = row.item().is_some_and(|item| item.call().is_some());
            match self.duration(row) {
                Some(nanos) => {
                    pen.figure(&exact_time(nanos), 11, if is_call { PLAIN } else { FAINT })
                }
                None => pen.gap(11),
            };
            let part = (self.duration(row).filter(|_| is_call)).map_or(0.0, |it| share(it, whole));
            pen.gap(1)
                .bar(part, BAR_COLUMNS, self.theme.heat(part))
                .gap(1);
            self.indent(&mut pen, row);
            match &row.kind {
                Kind::Hole(_) => {
                    pen.text("…", FAINT);
                }
                Kind::Task => {
                    let lanes = self.app.loaded.survey.as_ref().map(|survey| &survey.lanes);
                    let calls = lanes
                        .and_then(|it| it.get(&row.task))
                        .map_or(0, |it| it.calls);
                    pen.text(&self.task_name(row.task), BOLD);
                    pen.gap(2).text(&calls_text(calls, ""), FAINT);
                }
                Kind::Item(item) => match &item.what {
                    What::Remark(text) => {
                        pen.text(&format!("/* {text} */"), FAINT);
                    }
                    What::Call(called) => self.call(&mut pen, called),
                },
            }
        }
    }

    fn duration(&self, row: &Row) -> Option<u64> {
        match &row.kind {
            Kind::Task => Some(self.app.loaded.survey.as_ref()?.lanes.get(&row.task)?.total),
            Kind::Item(item) => item.duration,
            Kind::Hole(_) => None,
        }
    }

    /// For each of these rows, the duration of the row that it is in.
    fn durations_of_callers(&self, visible: std::ops::Range<usize>) -> Vec<u64> {
        let rows = &self.app.calls.rows;
        let caller = |index: usize| {
            let level = rows[index].level();
            (rows[..index].iter()).rfind(|row| level > 0 && row.level() < level)
        };
        let duration = |index| caller(index).and_then(|row| self.duration(row));
        visible.map(|index| duration(index).unwrap_or(0)).collect()
    }

    fn indent(&self, pen: &mut Pen, row: &Row) {
        let shift = self.app.calls.shift;
        let most = pen.room() / 4;
        match row.level().checked_sub(shift) {
            None => pen.text("«", FAINT),
            Some(levels) if levels > most => pen.gap(2 * most).text("» ", FAINT),
            Some(levels) => pen.gap(usize::from(shift > 0)).fill("│ ", levels, FAINT),
        };
        let marker = match row.inside() {
            Some(_) if row.is_open => "▾ ",
            Some(_) => "▸ ",
            None => "  ",
        };
        pen.text(marker, self.theme.accent());
    }

    /// The result and the marks are short and telling, so the arguments give way to them.
    fn call(&self, pen: &mut Pen, called: &Called) {
        let view = &self.app.loaded.view;
        let mut arguments = String::new();
        if let Some(signature) = called.signature(view) {
            signature.write_arguments(&view.metadata().types, &called.arguments, &mut arguments);
        }
        let result = called
            .result(view)
            .map(|it| format!(" = {}", keep_start(&it, pen.room() / 4)));
        let marks = [
            called.began_earlier.then_some("began earlier"),
            called.reopened.map(reopened_mark),
            ending_mark(called.ending),
        ];
        let marks: Vec<_> = marks.into_iter().flatten().collect();
        let marks = (!marks.is_empty()).then(|| format!(" /* {} */", marks.join(", ")));
        let (result, marks) = (result.unwrap_or_default(), marks.unwrap_or_default());
        let tail = width(&result) + width(&marks);
        let spare = (tail + 2 + width(&arguments)).min(pen.room() / 2);
        let name = view.name(called.site);
        pen.name(
            name,
            spare,
            self.name_style(view.name_index(called.site) as Name),
        );
        // A fully demangled C++ name brings its own parameter list.
        if !arguments.is_empty() || !name.ends_with(')') || name.ends_with("operator()") {
            let arguments = keep_start(&arguments, pen.room().saturating_sub(tail + 2).max(1));
            pen.text("(", FAINT).text(&arguments, self.theme.accent());
            pen.text(")", FAINT);
        }
        pen.text(&result, self.theme.accent()).text(&marks, FAINT);
    }
}
