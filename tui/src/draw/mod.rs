//! Turns an [`App`] into a screen, and changes nothing.

mod calls;
mod flame;
mod header_footer;
mod info;
mod overlays;
mod report;
mod row_writer;
mod source;
mod status;
mod theme;
mod timeline;
mod tree;

use fntrace_replay::NameId;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use self::row_writer::RowWriter;
pub(crate) use self::theme::Theme;
use self::theme::{FAINT, PLAIN};
use crate::app::{App, Mode};
use crate::state::Tab;
use crate::text::Marks;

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
            let mut out = painter.row(buffer, app.layout.view, 2);
            out.gap(2).text(why, FAINT);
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
    fn row<'a>(&'a self, buffer: &'a mut Buffer, area: Rect, line: usize) -> RowWriter<'a> {
        RowWriter::new(buffer, &self.app.loaded.shortener, area, line)
    }

    fn why_blank(&self) -> Option<&'static str> {
        let loaded = &self.app.loaded;
        let has_calls = loaded.tree.nodes().len() > 1;
        match self.app.tab {
            Tab::Info => None,
            _ if !has_calls && loaded.is_preview => Some("Reading the trace…"),
            _ if !has_calls && loaded.filters.is_empty() => Some("There are no calls to show."),
            _ if !has_calls => Some("The filters leave no calls. Backspace undoes the last."),
            Tab::Calls | Tab::Timeline if loaded.index.is_none() => Some("Indexing the calls…"),
            _ => None,
        }
    }

    fn is_found(&self, name: NameId) -> bool {
        (self.app.search.as_ref()).is_some_and(|search| search.matches.contains(name))
    }

    fn marks(&self, name: NameId, is_sampled: bool) -> Marks {
        Marks {
            is_inlined: self.app.loaded.view.is_inlined(name),
            is_sampled,
        }
    }

    fn name_style(&self, name: NameId) -> Style {
        match self.is_found(name) {
            true => self.theme.found(),
            false => PLAIN,
        }
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
