//! The search for functions, which moves the cursor as it is typed.

use std::sync::Arc;

use fntrace_replay::Direction;

use super::{App, Message, Mode};
use crate::state::{Matches, Prompt, PromptKind, Search, Tab};
use crate::text::count;

impl App<'_> {
    pub(super) fn end_search(&mut self) {
        // While it is typed, the timeline only marks the matches.
        let is_on_match = (self.search.as_ref().zip(self.selected_function()))
            .is_some_and(|(search, (name, _))| search.matches.contains(name));
        if self.tab == Tab::Timeline && !is_on_match {
            self.go_to_match(Some(Direction::Forward));
        }
        // The keys that follow a search were meant for its match.
        if matches!(self.message, Some(Message { is_error: true, .. })) {
            self.drop_held();
        }
    }

    pub(super) fn search_again(&mut self, prompt: &mut Prompt) {
        if prompt.kind != PromptKind::Search {
            return;
        }
        self.cancel_lookup();
        match &prompt.origin {
            Some(origin) => (self.outline, self.calls) = (origin.0.clone(), origin.1.clone()),
            None => prompt.origin = Some(Box::new((self.outline.clone(), self.calls.clone()))),
        }
        self.message = None;
        self.set_search(&prompt.text);
        if self.search.is_some() {
            self.go_to_match(None);
        }
    }

    pub(super) fn set_search(&mut self, text: &str) {
        let was_narrowed = self.search_in(Tab::Report).is_some();
        self.search = (!text.trim().is_empty()).then(|| Search {
            text: text.into(),
            matches: Matches::of(text, &self.loaded),
            tab: self.tab,
        });
        if was_narrowed || self.search_in(Tab::Report).is_some() {
            self.refill_report();
        }
    }

    /// After a new reading of the trace.
    pub(super) fn renew_search(&mut self) {
        if let Some(search) = &mut self.search {
            search.matches = Matches::of(&search.text, &self.loaded);
        }
        self.refill_report();
        if let Mode::Prompt(prompt) = &mut self.mode {
            prompt.origin = None;
        }
        if std::mem::take(&mut self.awaits_match) {
            self.message = None;
            self.go_to_match(None);
            if let Mode::Browse = self.mode {
                self.end_search();
            }
        }
    }

    /// A search that is typed in the report leaves only its matches there.
    pub(super) fn refill_report(&mut self) {
        let search = (self.search.as_ref()).filter(|search| search.tab == Tab::Report);
        let matches = search.map(|search| &*search.matches);
        self.report.refill(&self.loaded, matches);
    }

    /// The search, if it was typed in that view.
    pub(crate) fn search_in(&self, tab: Tab) -> Option<&Search> {
        self.search.as_ref().filter(|search| search.tab == tab)
    }

    /// With no direction, to the best match.
    pub(super) fn go_to_match(&mut self, direction: Option<Direction>) {
        let Some(Search { text, matches, .. }) = &self.search else {
            return self.show_error("there is no search to go on with: / begins one");
        };
        let (text, matches) = (text.clone(), Arc::clone(matches));
        match self.tab {
            Tab::Info if self.info.go_to_match(&text, direction) => {}
            Tab::Info => self.show_error(&format!("no line has '{text}'")),
            _ if matches.count == 0 && self.is_provisional() => self.awaits_match = true,
            _ if matches.count == 0 => self.show_error(&format!("no function has '{text}'")),
            Tab::Tree | Tab::Flame => {
                self.outline.is_touched = true;
                let is_match = |name| matches.contains(name);
                match self.outline.go_to_match(is_match, direction) {
                    Some((place, found)) => self.show_message(format!(
                        "match {} of {}, the heaviest first",
                        count(place as u64 + 1),
                        count(found as u64)
                    )),
                    None => self.show_error("no match is in this tree: G shows the whole"),
                }
            }
            Tab::Report => {
                let report = &mut self.report;
                report.is_on_page = false;
                report.list.cursor *= usize::from(direction.is_some());
                let names = &report.rows;
                (report.list).find(names.len(), direction, |row| matches.contains(names[row]));
            }
            Tab::Timeline if direction.is_none() => {}
            Tab::Calls | Tab::Timeline => self.go_to_nearest(
                move |name| matches.contains(name),
                None,
                direction.unwrap_or(Direction::Forward),
            ),
        }
    }
}
