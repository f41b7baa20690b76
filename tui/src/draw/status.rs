//! The status rows: the figures, the source line and the whole name of what the cursor is on.

use fntrace_format::ThreadId;
use fntrace_replay::{NameId, escape, file_name};
use ratatui::buffer::Buffer;

use super::Painter;
use super::theme::{BOLD, FAINT};
use crate::state::Tab;
use crate::text::{brief_count, calls_text, exact_time, keep_start, time_to_within, wrap};

impl Painter<'_, '_> {
    /// A rule with the figures in it, and under that the whole name, or an error.
    pub(super) fn status(&self, buffer: &mut Buffer) {
        let (app, area) = (self.app, self.app.layout.status);
        let mut out = self.row(buffer, area, 0);
        out.text("─", FAINT);
        for fact in self.facts() {
            out.text(&format!(" {fact} "), self.theme.accent())
                .text("─", FAINT);
        }
        if let Some(place) = self.place().filter(|_| out.room() > 12) {
            let place = keep_start(&place, out.room() - 4);
            out.at_end(&format!(" {place} ─"), FAINT);
        }
        out.fill("─", usize::MAX, FAINT);

        let selection_text = app.selection_text();
        let (mut rest, style) = match app.message.as_ref().filter(|message| message.is_error) {
            Some(message) => (message.text.as_str(), self.theme.warning()),
            None => (selection_text.as_str(), BOLD),
        };
        for line in 1..usize::from(area.height) {
            let is_last = line + 1 == usize::from(area.height);
            let part = match is_last {
                true => rest,
                false => wrap(rest, area.width.into())[0],
            };
            self.row(buffer, area, line).text(part, style);
            rest = &rest[part.len()..];
        }
    }

    pub(super) fn brief_calls(&self, name: NameId, calls: u64, is_sampled: bool) -> String {
        match self.app.loaded.is_counted(name, calls, is_sampled) {
            true => brief_count(calls) + self.app.loaded.view.partial_mark(name),
            false => "-".into(),
        }
    }

    fn facts(&self) -> Vec<String> {
        let app = self.app;
        let figures = match app.tab {
            Tab::Tree | Tab::Flame => {
                let id = app.outline.selected();
                app.outline.counted(id).zip(app.outline.tree[id].totals())
            }
            Tab::Report => {
                (app.report.selected()).and_then(|name| Some((name, app.loaded.totals[name]?)))
            }
            Tab::Calls => return self.facts_of_call().unwrap_or_default(),
            Tab::Timeline => return self.facts_of_timeline().unwrap_or_default(),
            Tab::Info => None,
        };
        let Some((name, totals)) = figures else {
            return Vec::new();
        };
        let weight = app.loaded.view.options().weight;
        let amount = |amount| match weight {
            None => exact_time(amount).replace("  ", " "),
            Some(measure) => measure.unit.text(amount),
        };
        let total = amount(totals.total);
        let mut facts = vec![
            weight.map_or(total.clone(), |measure| format!("{} {total}", measure.name)),
            format!("self {}", amount(totals.self_time)),
        ];
        let calls = calls_text(totals.calls, app.loaded.view.partial_mark(name));
        let is_counted = app.loaded.is_counted(name, totals.calls, totals.is_sampled);
        facts.push(match (is_counted, totals.is_sampled) {
            (true, false) => calls,
            (true, true) => calls + ", and samples",
            (false, true) => "sampled: no single calls".into(),
            (false, false) => "calls not counted".into(),
        });
        facts.extend(totals.is_estimated.then(|| "~ estimated".into()));
        facts.extend(app.loaded.is_preview.then(|| "so far".into()));
        facts
    }

    fn facts_of_call(&self) -> Option<Vec<String>> {
        let row = self.app.calls.selected()?;
        let mut facts = vec![self.thread_name(row.thread)];
        if let Some(item) = row.item() {
            facts.push(format!("at {}", self.elapsed(item.start.time, 1)));
            facts.push(format!("depth {}", item.depth));
        }
        facts.extend(self.not_a_call());
        Some(facts)
    }

    fn facts_of_timeline(&self) -> Option<Vec<String>> {
        let timeline = &self.app.timeline;
        let line = timeline.cursor()?;
        let step = timeline.grid.edge(1) - timeline.grid.start;
        let at = self.elapsed(timeline.grid.middle(timeline.column()), step);
        let mut facts = vec![self.thread_name(line.thread), format!("at {at}")];
        facts.extend(self.not_a_call());
        let range = timeline.marked().map(|range| range.end - range.start);
        facts.extend(range.map(|nanos| format!("range of {}", exact_time(nanos))));
        Some(facts)
    }

    /// An inlined or untraced frame lasts only as long as the one call inside it.
    fn not_a_call(&self) -> Option<String> {
        let (_, site) = self.app.selected_function()?;
        let is_located = self.app.loaded.view.kind(site).is_located();
        is_located.then(|| "not a call".into())
    }

    /// The time since the trace's first event.
    fn elapsed(&self, time: u64, step: u64) -> String {
        let elapsed = time.saturating_sub(self.app.loaded.view.origin().0);
        time_to_within(elapsed, elapsed, step)
    }

    pub(super) fn thread_name(&self, thread: ThreadId) -> String {
        let view = &self.app.loaded.view;
        let name = view.thread(thread).map_or("", |thread| &thread.name);
        format!("{} {}", view.tid(thread), escape(name))
    }

    /// The function's file and line, or else its module.
    fn place(&self) -> Option<String> {
        let (view, (_, site)) = (&self.app.loaded.view, self.app.selected_function()?);
        let file_name = |path| escape(file_name(path)).into_owned();
        if self.app.has_several_definitions() {
            return Some("defined in several places".into());
        }
        if let Some(source) = view.source(site) {
            return Some(format!("{}:{}", file_name(&source.file), source.line));
        }
        let kind = view.function(site)?.kind;
        if kind.is_library_call() {
            return Some("library call".into());
        }
        let module = view.metadata().modules.get(&kind.module()?)?;
        Some(file_name(&module.path))
    }
}
