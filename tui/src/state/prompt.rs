//! The line that is typed into, and the search that follows it key by key.

use std::sync::Arc;

use fntrace_filter::Kind;
use fntrace_replay::escape;
use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::action::Action;
use super::calls::Calls;
use super::outline::Outline;
use super::{App, Mode, Tab};
use crate::data::{Direction, Matches};
use crate::text::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    Search,
    Pattern(Kind),
    Time,
    Depth,
    Thread,
}

impl Question {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Search => "/",
            Self::Pattern(_) => "name or regex: ",
            Self::Time => "shortest call, such as 100us: ",
            Self::Depth => "depth: ",
            Self::Thread => "thread id or name: ",
        }
    }
}

pub(crate) struct Prompt {
    pub(crate) question: Question,
    pub(crate) text: String,
    /// Each key of a search starts from here, so that the matches on the way leave no folds open.
    origin: Option<Box<(Outline, Calls)>>,
}

pub(crate) struct Search {
    pub(crate) text: String,
    pub(crate) matches: Arc<Matches>,
    /// Where it was typed.
    pub(crate) tab: Tab,
}

impl App<'_> {
    pub(super) fn ask(&mut self, question: Question, text: String) {
        self.mode = Mode::Prompt(Prompt {
            question,
            text,
            origin: None,
        });
    }

    pub(super) fn type_key(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let is_search = prompt.question == Question::Search;
        let text = &mut prompt.text;
        match (key.code, Action::is_control(key)) {
            (KeyCode::Enter, _) if text.trim().is_empty() => return,
            (KeyCode::Enter, _) if is_search => return self.end_search(),
            (KeyCode::Enter, _) => match self.filter_as_typed(prompt.question, text.trim()) {
                Ok(()) => return,
                Err(error) => self.complain(&error),
            },
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => {
                text.clear();
                return self.search_again(&mut prompt);
            }
            (KeyCode::Backspace, _) if text.is_empty() => return,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                text.pop();
            }
            (KeyCode::Char('u'), true) => text.clear(),
            (KeyCode::Char('w'), true) => {
                text.truncate(text.trim_end().trim_end_matches(|c| c != ' ').len());
            }
            (KeyCode::Char(c), false) => text.push_str(&escape(c.encode_utf8(&mut [0; 4]))),
            (code, _) => {
                match code {
                    KeyCode::Down | KeyCode::Tab if is_search => {
                        self.go_to_match(Some(Direction::Forward));
                    }
                    KeyCode::Up | KeyCode::BackTab if is_search => {
                        self.go_to_match(Some(Direction::Backward));
                    }
                    _ => {}
                }
                return self.mode = Mode::Prompt(prompt);
            }
        }
        self.search_again(&mut prompt);
        self.mode = Mode::Prompt(prompt);
    }

    /// Pasted text is never keys. It goes into the prompt, if one is open.
    pub(super) fn paste(&mut self, line: &str) {
        match std::mem::take(&mut self.mode) {
            Mode::Prompt(mut prompt) => {
                prompt.text.push_str(&escape(line));
                self.search_again(&mut prompt);
                self.mode = Mode::Prompt(prompt);
            }
            _ => self.complain("there is nowhere to paste: / begins a search"),
        }
    }

    fn end_search(&mut self) {
        // While it is typed, the timeline only marks the matches.
        let is_on_match = (self.search.as_ref().zip(self.subject()))
            .is_some_and(|(search, (name, _))| search.matches.contains(name));
        if self.tab == Tab::Timeline && !is_on_match {
            self.go_to_match(Some(Direction::Forward));
        }
        self.drop_held_if_unmatched();
    }

    fn search_again(&mut self, prompt: &mut Prompt) {
        if prompt.question != Question::Search {
            return;
        }
        self.cancel_question();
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
        let was_narrowed = self.report_search().is_some();
        self.search = (!text.trim().is_empty()).then(|| Search {
            text: text.into(),
            matches: Arc::new(self.loaded.catalog.search(text)),
            tab: self.tab,
        });
        if was_narrowed || self.report_search().is_some() {
            self.refill_report();
        }
    }

    /// After a new reading of the trace.
    pub(super) fn renew_search(&mut self) {
        if let Some(search) = &mut self.search {
            search.matches = Arc::new(self.loaded.catalog.search(&search.text));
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

    pub(super) fn refill_report(&mut self) {
        let matches = self.report_search().map(|it| Arc::clone(&it.matches));
        self.report.refill(&self.loaded, matches.as_deref());
    }

    /// A search that is typed in the report leaves only its matches there.
    pub(crate) fn report_search(&self) -> Option<&Search> {
        self.search.as_ref().filter(|it| it.tab == Tab::Report)
    }

    /// With no direction, to the best match.
    pub(super) fn go_to_match(&mut self, direction: Option<Direction>) {
        let Some(Search { text, matches, .. }) = &self.search else {
            return self.complain("there is no search to go on with: / begins one");
        };
        let (text, matches) = (text.clone(), Arc::clone(matches));
        match self.tab {
            Tab::Info if self.info.go_to_match(&text, direction) => {}
            Tab::Info => self.complain(&format!("no line has '{text}'")),
            _ if matches.count == 0 && self.is_provisional() => self.awaits_match = true,
            _ if matches.count == 0 => self.complain(&format!("no function has '{text}'")),
            Tab::Tree | Tab::Flame => {
                self.outline.is_touched = true;
                match self.outline.go_to_match(&matches, direction) {
                    Some((place, found)) => self.say(format!(
                        "match {} of {}, the heaviest first",
                        count(place as u64 + 1),
                        count(found as u64)
                    )),
                    None => self.complain("no match is in this tree: G shows the whole"),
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
                direction.unwrap_or(Direction::Forward),
            ),
        }
    }
}
