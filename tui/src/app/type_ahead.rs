//! Keys that are typed while the trace is read or searched. They wait, and then act in order.

use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::{App, Held, Mode};
use crate::state::{Action, Tab};

impl App<'_> {
    pub(super) fn press_or_hold(&mut self, key: KeyEvent) {
        let is_letter = key.code.as_char().is_some() && !Action::is_control(key);
        let is_text = is_letter && self.held_keys_open_a_mode();
        let is_urgent = matches!(
            Action::of(key),
            Some(Action::Back | Action::Quit | Action::Suspend | Action::Redraw)
        );
        let may_act = self.typed_ahead.is_empty() && !self.is_cursor_pending();
        match may_act || is_urgent && !is_text {
            true => self.press(key),
            false => self.typed_ahead.push_back(Held::Key(key)),
        }
    }

    pub(super) fn paste_or_hold(&mut self, text: &str) {
        let line = text.split(['\r', '\n']).next().unwrap_or_default();
        match self.typed_ahead.is_empty() {
            true => self.paste(line),
            false => self.typed_ahead.push_back(Held::Paste(line.into())),
        }
    }

    /// Whether the held keys may leave a prompt, the menu or the help open, which takes any letter.
    fn held_keys_open_a_mode(&self) -> bool {
        let keys = self.typed_ahead.iter().rev().filter_map(|held| match held {
            Held::Key(key) => Some(*key),
            Held::Paste(_) => None,
        });
        let open_keys = keys.take_while(|key| key.code != KeyCode::Enter);
        (open_keys.filter_map(Action::of))
            .any(|action| matches!(action, Action::Search | Action::FilterMenu | Action::Help))
    }

    /// Stops at a request, which the event loop must carry out first.
    pub(super) fn press_held(&mut self) {
        while !self.is_cursor_pending()
            && self.request.is_none()
            && let Some(held) = self.typed_ahead.pop_front()
        {
            match held {
                Held::Key(key) => self.press(key),
                Held::Paste(line) => self.paste(&line),
            }
            self.refresh();
        }
    }

    /// Returns whether there were any.
    pub(super) fn drop_held(&mut self) -> bool {
        self.typed_ahead.drain(..).count() > 0
    }

    /// Whether the cursor is not yet where the keys so far will bring it.
    fn is_cursor_pending(&self) -> bool {
        let lacks_info = self.tab == Tab::Info && self.info.text.is_none();
        matches!(self.mode, Mode::Browse) && (!self.has_tree || lacks_info || self.is_finding())
    }
}
