//! After each event: lays the screen out, scrolls, and asks for whatever is missing from it.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::jobs::Slot;
use super::layout::{Layout, Pane};
use super::timeline::GUTTER;
use super::{App, Mode, Tab, help, info};
use crate::text::wrap;

/// How many calls are read at once.
const PAGE: usize = 200;

impl App<'_> {
    pub(super) fn settle(&mut self) {
        self.load();
        self.lay_out();
        self.settle_view();
        // The cursor may have come to rest on a name that needs another number of rows.
        self.lay_out();
        self.settle_view();
        self.read_sources();
        if let Mode::Help(top) = &mut self.mode {
            *top = help::last_top(self.tab, self.screen.height).min(*top);
        }
    }

    pub(crate) fn has_filters(&self) -> bool {
        !self.filters.is_empty() || self.loaded.floor.is_some()
    }

    /// The whole name under the cursor, and for one call all its arguments and its result.
    pub(crate) fn headline(&self) -> String {
        let (view, name) = (&self.loaded.view, self.subject().map(|(name, _)| name));
        let mut text = name
            .map_or("", |it| self.loaded.catalog.name(it))
            .to_owned();
        let row = self.calls.selected().filter(|_| self.tab == Tab::Calls);
        let Some(call) = row.and_then(|row| row.item()?.call()) else {
            return text;
        };
        if let Some(signature) = call.signature(view) {
            let arguments = signature.arguments(&view.metadata().types, &call.arguments);
            let arguments = arguments
                .into_iter()
                .map(|(name, value)| match name.is_empty() {
                    true => value,
                    false => format!("{name}={value}"),
                });
            text += &format!("({})", Vec::from_iter(arguments).join(", "));
        }
        text.extend(call.result(view).map(|it| format!(" = {it}")));
        text
    }

    fn lay_out(&mut self) {
        let name_rows = wrap(&self.headline(), self.screen.width.into()).len();
        let pane = match self.tab {
            Tab::Info => Pane::None,
            _ if self.sources.is_shown => Pane::Always,
            Tab::Report => Pane::IfWide,
            _ => Pane::None,
        };
        // Room for two rows keeps the view still while the cursor passes over long and short names.
        let name_rows = name_rows.max(self.usual_name_rows());
        self.layout = Layout::new(self.screen, self.has_filters(), name_rows, pane);
    }

    fn usual_name_rows(&self) -> usize {
        1 + usize::from(self.loaded.catalog.longest_name > self.screen.width.into())
    }

    /// Where the report's page of a function is, if it is in sight.
    pub(crate) fn page_area(&self) -> Option<Rect> {
        match self.layout.pane {
            pane if !pane.is_empty() && !self.sources.is_shown => Some(pane),
            _ => self.report.is_on_page.then_some(self.layout.view),
        }
    }

    fn settle_view(&mut self) {
        let body = self.layout.body();
        let (width, height) = (usize::from(body.width), usize::from(body.height));
        // Each level of indentation takes two columns.
        let room = width.saturating_sub(40) / 6;
        // These are kept up out of sight too, so that a jump finds them the right size.
        self.outline.settle(height, room.max(2));
        self.calls.settle(height, room.max(2) + 1);
        let order = (self.timeline).settle(width.saturating_sub(GUTTER.into()), height);
        match self.tab {
            Tab::Tree => {}
            Tab::Flame => self.flame.settle(&mut self.outline, width, height),
            Tab::Report => {
                let page_height = self.page_area().map(|area| area.height);
                self.report.settle(&self.loaded, height, page_height);
            }
            Tab::Calls => self.fill_holes(),
            Tab::Timeline if order == self.timeline.ordered => {}
            Tab::Timeline => {
                self.timeline.ordered = order.clone();
                self.seek(Slot::Strips, move |seeker, link| {
                    let (grid, wanted) = (order.grid, order.strips.into_iter());
                    let strips = wanted.map(|(task, depths)| seeker.strip(task, grid, depths));
                    if let Some(strips) = strips.collect() {
                        link.update(move |app| app.timeline.accept(grid, strips));
                    }
                });
            }
            Tab::Info => {
                self.describe();
                self.info.settle(width.saturating_sub(1), height);
            }
        }
    }

    fn fill_holes(&mut self) {
        let holes = self.calls.wanted();
        if holes.is_empty() || self.jobs.has(Slot::Holes) {
            return;
        }
        self.seek(Slot::Holes, move |seeker, link| {
            for (stretch, direction) in holes {
                if let Some(page) = seeker.page(stretch, direction, PAGE) {
                    link.update(move |app| app.calls.fill(stretch, direction, page));
                }
            }
        });
    }

    fn describe(&mut self) {
        if self.info.text.is_none() && !self.jobs.has(Slot::Info) {
            let (trace, notes, view) = (self.trace, self.notes, Arc::clone(&self.loaded.view));
            self.jobs.add(Slot::Info, move |link| {
                let text = info::describe(trace, &view, notes);
                link.update(|app| app.info.accept(text));
            });
        }
    }
}
