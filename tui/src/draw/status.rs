//! The rows that tell all about what the cursor is on.

use fntrace_format::TaskId;
use fntrace_replay::escape;
use ratatui::buffer::Buffer;

use super::Painter;
use super::theme::{BOLD, FAINT};
use crate::data::Name;
use crate::state::Tab;
use crate::text::{brief_count, count, exact_time, keep_start, time_to_within, wrap};

impl Painter<'_, '_> {
    /// A rule with the figures in it, and under that the whole name, or a complaint.
    pub(super) fn status(&self, buffer: &mut Buffer) {
        let (app, area) = (self.app, self.app.layout.status);
        let mut pen = self.pen(buffer, area, 0);
        pen.text("─", FAINT);
        for fact in self.facts() {
            pen.text(&format!(" {fact} "), self.theme.accent())
                .text("─", FAINT);
        }
        if let Some(place) = self.place().filter(|_| pen.room() > 12) {
            let place = keep_start(&place, pen.room() - 4);
            pen.at_end(&format!(" {place} ─"), FAINT);
        }
        pen.fill("─", usize::MAX, FAINT);

        let headline = app.headline();
        let (text, style) = match app.message.as_ref().filter(|it| it.is_complaint) {
            Some(message) => (message.text.as_str(), self.theme.warning()),
            None => (headline.as_str(), BOLD),
        };
        let mut rest = text;
        for line in 1..usize::from(area.height) {
            let is_last = line + 1 == usize::from(area.height);
            let part = if is_last {
                rest
            } else {
                wrap(rest, area.width.into())[0]
            };
            self.pen(buffer, area, line).text(part, style);
            rest = &rest[part.len()..];
        }
    }

    /// What follows a count of a function's calls: `+` if it was unpatched while recording.
    pub(super) fn count_mark(&self, name: Name) -> &'static str {
        match self.app.loaded.view.is_partial(name as usize) {
            true => "+",
            false => "",
        }
    }

    pub(super) fn brief_calls(&self, name: Name, calls: u64) -> String {
        brief_count(calls) + self.count_mark(name)
    }

    fn facts(&self) -> Vec<String> {
        let app = self.app;
        let sums = match app.tab {
            Tab::Tree | Tab::Flame => {
                let id = app.outline.selected();
                let node = app.outline.profile[id];
                (app.outline.counted(id))
                    .map(|name| (name, node.total, node.own, node.calls, node.is_estimated))
            }
            Tab::Report => app.report.selected().and_then(|name| {
                let it = app.loaded.catalog.totals[name as usize]?;
                Some((name, it.total, it.own, it.calls, it.is_estimated))
            }),
            Tab::Calls => return self.facts_of_call(),
            Tab::Timeline => return self.facts_of_timeline(),
            Tab::Info => None,
        };
        let Some((name, total, own, calls, is_estimated)) = sums else {
            return Vec::new();
        };
        let weight = app.loaded.view.options().weight;
        let amount = |amount| match weight {
            None => exact_time(amount).replace("  ", " "),
            Some(measure) => measure.unit.text(amount),
        };
        let mut facts = vec![
            weight.map_or(amount(total), |it| format!("{} {}", it.name, amount(total))),
            format!("self {}", amount(own)),
            calls_text(calls, self.count_mark(name)),
        ];
        facts.extend(is_estimated.then(|| "~ estimated".into()));
        facts.extend(app.loaded.is_preview.then(|| "so far".into()));
        facts
    }

    fn facts_of_call(&self) -> Vec<String> {
        let Some(row) = self.app.calls.selected() else {
            return Vec::new();
        };
        let mut facts = vec![self.task_name(row.task)];
        if let Some(item) = row.item() {
            facts.push(format!("at {}", self.elapsed(item.start.time, 1)));
            facts.push(format!("depth {}", item.depth));
        }
        facts
    }

    fn facts_of_timeline(&self) -> Vec<String> {
        let timeline = &self.app.timeline;
        let Some(line) = timeline.cursor() else {
            return Vec::new();
        };
        let step = timeline.grid.edge(1) - timeline.grid.start;
        let at = self.elapsed(timeline.grid.middle(timeline.column()), step);
        let mut facts = vec![self.task_name(line.task), format!("at {at}")];
        let range = timeline.marked().map(|range| range.end - range.start);
        facts.extend(range.map(|nanos| format!("range of {}", exact_time(nanos))));
        facts
    }

    /// The time since the trace's first event.
    fn elapsed(&self, time: u64, step: u64) -> String {
        let elapsed = time.saturating_sub(self.app.loaded.view.origin().0);
        time_to_within(elapsed, elapsed, step)
    }

    pub(super) fn task_name(&self, task: TaskId) -> String {
        let view = &self.app.loaded.view;
        let name = view.task(task).map_or("", |task| &task.name);
        format!("{} {}", view.tid(task), escape(name))
    }

    /// The function's file and line, or else its module.
    fn place(&self) -> Option<String> {
        let (view, (_, site)) = (&self.app.loaded.view, self.app.subject()?);
        let file_name = |path: &str| escape(path.rsplit('/').next().unwrap_or(path)).into_owned();
        if self.app.has_several_definitions() {
            return Some("defined in several places".into());
        }
        if let Some(source) = view.source(site) {
            return Some(format!("{}:{}", file_name(&source.file), source.line));
        }
        let function = view.function(site)?;
        match function.kind.is_library_call() {
            true => Some("library call".into()),
            false => Some(file_name(
                &view.metadata().modules.get(&function.kind.module()?)?.path,
            )),
        }
    }
}

/// Such as `1,024+ calls`, where `+` is the mark.
pub(super) fn calls_text(calls: u64, mark: &str) -> String {
    let plural = if calls == 1 && mark.is_empty() {
        ""
    } else {
        "s"
    };
    format!("{}{mark} call{plural}", count(calls))
}
