//! The rows above and below every view: tabs, filters and hints.

use fntrace_filter::duration_text;
use fntrace_replay::{escape, file_name};
use ratatui::buffer::Buffer;
use ratatui::layout::Position;

use super::Painter;
use super::row_writer::RowWriter;
use super::theme::{BOLD, CURSOR, FAINT, PLAIN};
use crate::app::Mode;
use crate::state::{Tab, help};
use crate::text::{keep_end, width};

/// The most columns that one filter's label gets.
const LABEL_COLUMNS: usize = 44;

impl Painter<'_, '_> {
    /// The file name of the program that was started.
    pub(super) fn program(&self) -> String {
        let session = self.app.loaded.view.metadata().session.as_ref();
        let name = file_name(session.map_or("", |session| &session.executable));
        escape(if name.is_empty() { "all" } else { name }).into_owned()
    }

    pub(super) fn tabs(&self, buffer: &mut Buffer) {
        let mut out = self.row(buffer, self.app.layout.tabs, 0);
        if let Some((pass, done)) = self.app.progress() {
            out.at_end(&format!(" {pass} {done:2}% "), self.theme.warning());
        }
        for tab in Tab::ALL {
            let is_shown = tab == self.app.tab;
            let style = if is_shown { CURSOR.patch(BOLD) } else { PLAIN };
            out.text(&tab.label(), style);
        }
        self.measure(&mut out);
        match self.app.progress() {
            Some((_, done)) => {
                let columns = out.room().saturating_sub(1).min(20);
                let mut out = out.part(out.room() - columns..usize::MAX);
                let filled = columns * done as usize / 100;
                out.fill("━", filled, self.theme.warning());
                out.fill("─", usize::MAX, FAINT);
            }
            None => {
                let is_compensated = self.app.loaded.view.compensation().is_some();
                let warning = if is_compensated { "compensated " } else { "" };
                let program = format!("{} ", self.program());
                if width(&program) + width(warning) < out.room() {
                    out.at_end(&program, FAINT).at_end(" ", PLAIN);
                }
                out.at_end(warning, self.theme.warning());
            }
        }
    }

    /// What the figures are, with the key that changes it.
    fn measure(&self, out: &mut RowWriter) {
        if !self.app.has_measures() {
            return;
        }
        let (name, noun, style) = match self.app.measure_in_sight() {
            Some(measure) => (measure.name, measure.noun, self.theme.warning()),
            None => ("wall", "wall time", PLAIN),
        };
        let is_alone = self.app.loaded.view.compensation().is_none();
        let words = if is_alone && width(noun) + 4 <= out.room().min(20) {
            noun
        } else {
            name
        };
        out.at_end(&format!(" {words} "), style)
            .at_end(" m", self.theme.key());
    }

    pub(super) fn filters(&self, buffer: &mut Buffer) {
        let (app, mut out) = (self.app, self.row(buffer, self.app.layout.filters, 0));
        let shorten = |text| app.loaded.shortener.shorten(text, LABEL_COLUMNS);
        let labels = (app.filters.iter()).map(|filter| match filter.label.split_once(' ') {
            Some((flag, rest)) => format!("{flag} {}", shorten(rest)),
            None => filter.label.clone(),
        });
        let forced_min_time = (app.loaded.forced_min_time)
            .map(|least| format!("-t {} (to fit in memory)", duration_text(least)));
        let labels: Vec<_> = forced_min_time.into_iter().chain(labels).collect();
        if app.filters != app.loaded.filters {
            out.at_end(" Esc cancels ", FAINT);
        } else if !app.filters.is_empty() {
            out.at_end(" Backspace undoes ", FAINT);
        }
        let labels = keep_end(&labels.join("  "), out.room().saturating_sub(1));
        out.gap(1).text(&labels, self.theme.warning());
    }

    /// What is being typed, else a message, else hints. Returns where typing goes on.
    pub(super) fn last_row(&self, buffer: &mut Buffer) -> Option<Position> {
        let (app, area) = (self.app, self.app.layout.hints);
        let mut out = self.row(buffer, area, 0);
        let message = app.message.as_ref().filter(|message| !message.is_error);
        if let Mode::Prompt(prompt) = &app.mode {
            out.text(prompt.kind.text(), self.theme.key());
            out.text(&keep_end(&prompt.text, out.room().saturating_sub(1)), PLAIN);
            let x = area.right() - out.room() as u16;
            if let Some(message) = message {
                out.at_end(&format!("  {}  ↓ next ", message.text), FAINT);
            }
            return Some(Position::new(x, area.y));
        }
        if app.is_finding() {
            out.text(" Looking… Esc cancels", self.theme.warning());
        } else if let Some(message) = message {
            out.gap(1).text(&message.text, self.theme.key());
        } else if app.tab == Tab::Timeline && app.timeline.mark.is_some() {
            self.hints(out, help::WHILE_MARKING);
        } else if app.search_in(app.tab).is_some() {
            let hints = help::hints(app.tab).iter().filter(|hint| hint.0 != "/");
            let hints: Vec<_> = [("N P", "match")].iter().chain(hints).copied().collect();
            self.hints(out, &hints);
        } else {
            self.hints(out, help::hints(app.tab));
        }
        None
    }

    fn hints(&self, mut out: RowWriter, hints: &[(&str, &str)]) {
        for (keys, what) in [("q", " quit "), ("?", " help  ")] {
            out.at_end(what, PLAIN).at_end(keys, self.theme.key());
        }
        for (keys, what) in hints {
            if width(keys) + width(what) + 4 > out.room() {
                break;
            }
            out.gap(1).text(keys, self.theme.key());
            out.gap(1).text(what, PLAIN).gap(1);
        }
    }
}
