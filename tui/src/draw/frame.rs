//! The rows above and below every view: tabs, filters and hints.

use fntrace_filter::duration_text;
use fntrace_replay::escape;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;

use super::Painter;
use super::pen::Pen;
use super::theme::{BOLD, CURSOR, FAINT, PLAIN};
use crate::state::{Mode, Tab, help};
use crate::text::{keep_end, width};

/// The most columns that one filter's label gets.
const LABEL_COLUMNS: usize = 44;

impl Painter<'_, '_> {
    /// The file name of the program that was started.
    pub(super) fn program(&self) -> String {
        let session = self.app.loaded.view.metadata().session.as_ref();
        let path = session.map_or("", |session| &session.executable);
        let name = path.rsplit('/').next().filter(|name| !name.is_empty());
        escape(name.unwrap_or("all")).into_owned()
    }

    pub(super) fn tabs(&self, buffer: &mut Buffer) {
        let mut pen = self.pen(buffer, self.app.layout.tabs, 0);
        if let Some((pass, done)) = self.app.progress() {
            pen.at_end(&format!(" {pass} {done:2}% "), self.theme.warning());
        }
        for tab in Tab::ALL {
            let is_shown = tab == self.app.tab;
            pen.text(
                &tab.label(),
                if is_shown { CURSOR.patch(BOLD) } else { PLAIN },
            );
        }
        match self.app.progress() {
            Some((_, done)) => {
                let columns = pen.room().saturating_sub(1).min(20);
                let mut pen = pen.part(pen.room() - columns..usize::MAX);
                let filled = columns * done as usize / 100;
                pen.fill("━", filled, self.theme.warning());
                pen.fill("─", usize::MAX, FAINT);
            }
            None => {
                pen.at_end(&format!("{} ", self.program()), FAINT);
                if self.app.loaded.view.compensation().is_some() {
                    pen.at_end("compensated  ", self.theme.warning());
                }
            }
        }
    }

    pub(super) fn filters(&self, buffer: &mut Buffer) {
        let (app, mut pen) = (self.app, self.pen(buffer, self.app.layout.filters, 0));
        let labels = app.filters.iter().map(|it| match it.label.split_once(' ') {
            Some((flag, rest)) => format!(
                "{flag} {}",
                app.loaded.catalog.shortener.shorten(rest, LABEL_COLUMNS)
            ),
            None => it.label.clone(),
        });
        let floor =
            (app.loaded.floor).map(|it| format!("-t {} (to fit in memory)", duration_text(it)));
        let labels: Vec<_> = floor.into_iter().chain(labels).collect();
        if app.filters != app.loaded.filters {
            pen.at_end(" Esc cancels ", FAINT);
        } else if !app.filters.is_empty() {
            pen.at_end(" Backspace undoes ", FAINT);
        }
        let labels = keep_end(&labels.join("  "), pen.room().saturating_sub(1));
        pen.gap(1).text(&labels, self.theme.warning());
    }

    /// What is being typed, else a message, else hints. Returns where typing goes on.
    pub(super) fn last_row(&self, buffer: &mut Buffer) -> Option<Position> {
        let (app, area) = (self.app, self.app.layout.hints);
        let mut pen = self.pen(buffer, area, 0);
        if let Mode::Prompt(prompt) = &app.mode {
            pen.text(prompt.question.text(), self.theme.key());
            pen.text(&keep_end(&prompt.text, pen.room().saturating_sub(1)), PLAIN);
            let x = area.right() - pen.room() as u16;
            if let Some(message) = app.message.as_ref().filter(|it| !it.is_complaint) {
                pen.at_end(&format!("  {}  ↓ next ", message.text), FAINT);
            }
            return Some(Position::new(x, area.y));
        }
        if app.is_finding() {
            pen.text(" Looking… Esc cancels", self.theme.warning());
        } else if let Some(message) = app.message.as_ref().filter(|it| !it.is_complaint) {
            pen.gap(1).text(&message.text, self.theme.key());
        } else if app.tab == Tab::Timeline && app.timeline.mark.is_some() {
            self.hints(
                pen,
                &[
                    ("← →", "widen the range"),
                    ("Space", "narrow to it"),
                    ("Esc", "cancel"),
                ],
            );
        } else if app.search.as_ref().is_some_and(|it| it.tab == app.tab) {
            let hints = help::hints(app.tab).iter().filter(|hint| hint.0 != "/");
            let hints: Vec<_> = [("N P", "match")].iter().chain(hints).copied().collect();
            self.hints(pen, &hints);
        } else {
            self.hints(pen, help::hints(app.tab));
        }
        None
    }

    fn hints(&self, mut pen: Pen, hints: &[(&str, &str)]) {
        for (keys, what) in [("q", " quit "), ("?", " help  ")] {
            pen.at_end(what, PLAIN).at_end(keys, self.theme.key());
        }
        for (keys, what) in hints {
            if width(keys) + width(what) + 4 > pen.room() {
                break;
            }
            pen.gap(1).text(keys, self.theme.key());
            pen.gap(1).text(what, PLAIN).gap(1);
        }
    }
}
