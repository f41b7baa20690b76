//! What the cursor is on, whichever view is shown.

use fntrace_format::SiteId;
use fntrace_replay::{NameId, Position, ThreadPosition};

use super::App;
use crate::state::Tab;

impl App<'_> {
    /// The function that the cursor is on.
    pub(crate) fn selected_function(&self) -> Option<(NameId, SiteId)> {
        let selected_call = || Some(self.calls.selected()?.item()?.call()?.site);
        let site = match self.tab {
            Tab::Tree | Tab::Flame => self.outline.tree[self.outline.selected()].site?,
            Tab::Report => self.loaded.totals[self.report.selected()?]?.site,
            Tab::Calls => selected_call()?,
            Tab::Timeline => match self.timeline.selected() {
                Some(bar) => bar.site,
                // The bars around a call that has just been found are still being read.
                None => self.selected_call().and_then(|_| selected_call())?,
            },
            Tab::Info => return None,
        };
        Some((self.loaded.view.name_index(site), site))
    }

    /// Whether the cursor stands for functions that are spelt alike, and defined in several places.
    pub(crate) fn has_several_definitions(&self) -> bool {
        let outline = &self.outline;
        match self.tab {
            Tab::Tree | Tab::Flame => outline.tree[outline.selected()].definition.is_none(),
            Tab::Report => (self.report.selected())
                .and_then(|name| self.loaded.totals[name])
                .is_some_and(|totals| totals.definition.is_none()),
            Tab::Calls | Tab::Timeline | Tab::Info => false,
        }
    }

    pub(super) fn need_function(&mut self) -> Option<(NameId, SiteId)> {
        let selected = self.selected_function();
        if selected.is_none() {
            self.show_error("first put the cursor on a function");
        }
        selected
    }

    /// Where the cursor is in time, in the views that have it.
    pub(super) fn position(&self) -> Option<ThreadPosition> {
        match self.tab {
            Tab::Calls => Some(self.calls.selected()?.position()),
            Tab::Timeline => Some(ThreadPosition {
                thread: self.timeline.cursor()?.thread,
                position: Position::after(self.timeline.grid.middle(self.timeline.column())),
            }),
            _ => None,
        }
    }

    /// The call under the cursor of Calls or of the timeline.
    pub(super) fn selected_call(&self) -> Option<ThreadPosition> {
        let row = self.calls.selected()?;
        let is_under_cursor = match self.tab {
            Tab::Timeline => {
                let (line, call) = (self.timeline.cursor()?, row.item()?);
                (line.thread, line.depth) == (row.thread, Some(call.depth))
                    && (call.start.time..=call.end.time).contains(&self.timeline.time)
            }
            tab => tab == Tab::Calls,
        };
        is_under_cursor.then(|| row.position())
    }

    pub(super) fn is_on_outline(&self) -> bool {
        matches!(self.tab, Tab::Tree | Tab::Flame)
    }

    /// The whole name under the cursor, and for one call all its arguments and its result.
    pub(crate) fn selection_text(&self) -> String {
        let (view, selected) = (&self.loaded.view, self.selected_function());
        let mut text = selected
            .map_or("", |(name, _)| view.label_at(name))
            .to_owned();
        let row = self.calls.selected().filter(|_| self.tab == Tab::Calls);
        let Some(call) = row.and_then(|row| row.item()?.call()) else {
            return text;
        };
        if let Some(signature) = call.signature(view) {
            let arguments = signature.arguments(&view.metadata().types, &call.arguments);
            let text_of = |(name, value): (String, String)| match name.is_empty() {
                true => value,
                false => format!("{name}={value}"),
            };
            let texts: Vec<_> = arguments.into_iter().map(text_of).collect();
            text += &format!("({})", texts.join(", "));
        }
        text.extend(call.result(view).map(|result| format!(" = {result}")));
        text
    }
}
