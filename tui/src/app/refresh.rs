//! After each event: lays the screen out, scrolls, and asks for whatever is missing from it.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::{App, Mode};
use crate::jobs::Slot;
use crate::state::{GUTTER, Layout, Pane, Tab, describe_trace, help};
use crate::text::wrap;

/// How many calls are read at once.
const PAGE: usize = 200;

impl App<'_> {
    pub(super) fn refresh(&mut self) {
        self.load();
        self.lay_out();
        self.fit_views();
        // The cursor may have come to rest on a name that needs another number of rows.
        self.lay_out();
        self.fit_views();
        self.read_sources();
        if let Mode::Help(top) = &mut self.mode {
            *top = help::last_top(self.tab, self.screen.height).min(*top);
        }
    }

    fn lay_out(&mut self) {
        let name_rows = wrap(&self.selection_text(), self.screen.width.into()).len();
        let pane = match self.tab {
            Tab::Info => Pane::None,
            _ if self.sources.is_shown => Pane::Always,
            Tab::Report => Pane::IfWide,
            _ => Pane::None,
        };
        // Room for two rows keeps the view still while the cursor passes over long and short names.
        let usual_rows = 1 + usize::from(self.loaded.longest_name > self.screen.width.into());
        let has_filters = !self.filters.is_empty() || self.loaded.forced_min_time.is_some();
        self.layout = Layout::new(self.screen, has_filters, name_rows.max(usual_rows), pane);
    }

    /// Where the report's page of a function is, if it is in sight.
    pub(crate) fn page_area(&self) -> Option<Rect> {
        match self.layout.pane {
            pane if !pane.is_empty() && !self.sources.is_shown => Some(pane),
            _ => self.report.is_on_page.then_some(self.layout.view),
        }
    }

    fn fit_views(&mut self) {
        let body = self.layout.body();
        let (width, height) = (usize::from(body.width), usize::from(body.height));
        // Each level of indentation takes two columns.
        let room = width.saturating_sub(40) / 6;
        // These views are fitted while out of sight too, so that a jump finds them the right size.
        self.outline.fit(height, room.max(2));
        self.calls.fit(height, room.max(2) + 1);
        let request = (self.timeline).fit(width.saturating_sub(GUTTER.into()), height);
        match self.tab {
            Tab::Tree => {}
            Tab::Flame => self.flame.fit(&mut self.outline, width, height),
            Tab::Report => {
                let page_height = self.page_area().map(|area| area.height);
                self.report.fit(&self.loaded, height, page_height);
            }
            Tab::Calls => self.fill_holes(),
            Tab::Timeline if request == self.timeline.requested => {}
            Tab::Timeline => {
                self.timeline.requested = request.clone();
                self.start_lookup(Slot::Strips, move |searcher, job| {
                    let (grid, wanted) = (request.grid, request.strips.into_iter());
                    let strips =
                        wanted.map(|(thread, depths)| searcher.strip(thread, grid, depths));
                    if let Some(strips) = strips.collect() {
                        job.update(move |app| app.timeline.accept(grid, strips));
                    }
                });
            }
            Tab::Info => {
                self.read_info();
                self.info.fit(width.saturating_sub(1), height);
            }
        }
    }

    fn fill_holes(&mut self) {
        let holes = self.calls.wanted();
        if holes.is_empty() || self.jobs.has(Slot::Holes) {
            return;
        }
        self.start_lookup(Slot::Holes, move |searcher, job| {
            for (range, direction) in holes {
                if let Some(page) = searcher.page(range, direction, PAGE) {
                    job.update(move |app| app.calls.fill(range, direction, page));
                }
            }
        });
    }

    fn read_info(&mut self) {
        if self.info.text.is_none() && !self.jobs.has(Slot::Info) {
            let (trace, notes, view) = (self.trace, self.notes, Arc::clone(&self.loaded.view));
            self.jobs.add(Slot::Info, move |job| {
                let text = describe_trace(trace, &view, notes);
                job.update(|app| app.info.accept(text));
            });
        }
    }
}
