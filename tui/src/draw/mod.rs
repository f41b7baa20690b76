//! Turns the state into a screen, and changes nothing.

mod calls;
mod charts;
mod frame;
mod overlays;
mod pen;
mod report;
mod source;
mod status;
mod theme;
mod tree;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use self::pen::Pen;
pub(crate) use self::theme::Theme;
use self::theme::{BOLD, FAINT, PLAIN};
use crate::data::Name;
use crate::state::{App, Mode, Tab};

struct Painter<'a, 't> {
    app: &'a App<'t>,
    theme: Theme,
}

/// Returns where the terminal's own cursor belongs, if text is being typed.
pub(crate) fn draw(app: &App, theme: Theme, buffer: &mut Buffer) -> Option<Position> {
    let painter = Painter { app, theme };
    painter.tabs(buffer);
    painter.filters(buffer);
    match (painter.why_blank(), app.tab) {
        (Some(why), _) => {
            painter
                .pen(buffer, app.layout.view, 2)
                .gap(2)
                .text(why, FAINT);
        }
        (None, Tab::Tree) => painter.tree(buffer),
        (None, Tab::Report) => painter.report(buffer),
        (None, Tab::Calls) => painter.calls(buffer),
        (None, Tab::Flame) => painter.flame(buffer),
        (None, Tab::Timeline) => painter.timeline(buffer),
        (None, Tab::Info) => painter.info(buffer),
    }
    if app.sources.is_shown {
        painter.source(buffer);
    }
    painter.status(buffer);
    let cursor = painter.last_row(buffer);
    match app.mode {
        Mode::Help(top) => painter.help(buffer, top),
        Mode::FilterMenu => painter.filter_menu(buffer),
        Mode::Browse | Mode::Prompt(_) => {}
    }
    cursor
}

impl Painter<'_, '_> {
    fn pen<'a>(&'a self, buffer: &'a mut Buffer, area: Rect, line: usize) -> Pen<'a> {
        Pen::new(buffer, &self.app.loaded.catalog.shortener, area, line)
    }

    fn why_blank(&self) -> Option<&'static str> {
        let loaded = &self.app.loaded;
        let has_calls = loaded.catalog.profile.nodes().len() > 1;
        match self.app.tab {
            Tab::Info => None,
            _ if !has_calls && loaded.is_preview => Some("Reading the trace…"),
            _ if !has_calls && loaded.filters.is_empty() => Some("There are no calls to show."),
            _ if !has_calls => Some("The filters leave no calls. Backspace undoes the last."),
            Tab::Calls | Tab::Timeline if loaded.survey.is_none() => Some("Indexing the calls…"),
            _ => None,
        }
    }

    fn is_found(&self, name: Name) -> bool {
        (self.app.search.as_ref()).is_some_and(|search| search.matches.contains(name))
    }

    fn name_style(&self, name: Name) -> Style {
        match self.is_found(name) {
            true => self.theme.found(),
            false => PLAIN,
        }
    }

    fn info(&self, buffer: &mut Buffer) {
        let info = &self.app.info;
        for (line, row) in info.list.visible(info.lines.len()).enumerate() {
            let pen = self.pen(buffer, self.app.layout.body(), line);
            let mut pen = pen.cursor(row == info.list.cursor);
            match info.lines[row].strip_prefix('#') {
                Some(heading) => pen.text(heading, self.theme.accent().patch(BOLD)),
                None => pen.gap(1).text(&info.lines[row], PLAIN),
            };
        }
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
