//! Editing the line that is typed into.

use fntrace_replay::{Direction, escape};
use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::{App, Mode};
use crate::state::{Action, Prompt, PromptKind};

impl App<'_> {
    pub(super) fn open_prompt(&mut self, kind: PromptKind, text: String) {
        let origin = None;
        self.mode = Mode::Prompt(Prompt { kind, text, origin });
    }

    pub(super) fn type_key(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let is_search = prompt.kind == PromptKind::Search;
        let text = &mut prompt.text;
        match (key.code, Action::is_control(key)) {
            (KeyCode::Enter, _) if text.trim().is_empty() => return,
            (KeyCode::Enter, _) if is_search => return self.end_search(),
            (KeyCode::Enter, _) => match self.filter_as_typed(prompt.kind, text.trim()) {
                Ok(()) => return,
                Err(error) => self.show_error(&error),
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
            (KeyCode::Down | KeyCode::Tab, _) if is_search => {
                self.go_to_match(Some(Direction::Forward));
                return self.mode = Mode::Prompt(prompt);
            }
            (KeyCode::Up | KeyCode::BackTab, _) if is_search => {
                self.go_to_match(Some(Direction::Backward));
                return self.mode = Mode::Prompt(prompt);
            }
            _ => return self.mode = Mode::Prompt(prompt),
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
            _ => self.show_error("there is nowhere to paste: / begins a search"),
        }
    }
}
