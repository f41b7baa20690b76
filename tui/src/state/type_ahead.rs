//! Keys that are typed before what they are meant for is there. They wait, and then act in order.

use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::action::Action;
use super::{App, Mode, Tab};

pub(super) enum Held {
    Key(KeyEvent),
    Paste(String),
}

impl App<'_> {
    pub(super) fn press_or_hold(&mut self, key: KeyEvent) {
        let is_letter = key.code.as_char().is_some() && !Action::is_control(key);
        let is_text = is_letter && self.holds_open_question();
        let is_urgent = matches!(
            Action::of(key),
            Some(Action::Back | Action::Quit | Action::Suspend | Action::Redraw)
        );
        let may_act = self.typed_ahead.is_empty() && !self.is_behind();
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
    fn holds_open_question(&self) -> bool {
        let keys = self.typed_ahead.iter().rev().filter_map(|held| match held {
            Held::Key(key) => Some(*key),
            Held::Paste(_) => None,
        });
        (keys
            .take_while(|it| it.code != KeyCode::Enter)
            .filter_map(Action::of))
        .any(|it| matches!(it, Action::Search | Action::FilterMenu | Action::Help))
    }

    /// A request is left for the owner of the terminal to meet first.
    pub(super) fn press_held(&mut self) {
        while !self.is_behind()
            && self.request.is_none()
            && let Some(held) = self.typed_ahead.pop_front()
        {
            match held {
                Held::Key(key) => self.press(key),
                Held::Paste(line) => self.paste(&line),
            }
            self.settle();
        }
    }

    /// Returns whether there were any.
    pub(super) fn drop_held(&mut self) -> bool {
        self.typed_ahead.drain(..).count() > 0
    }

    /// The keys behind a search were meant for what it would find.
    pub(super) fn drop_held_if_unmatched(&mut self) {
        if self.message.as_ref().is_some_and(|it| it.is_complaint) {
            self.drop_held();
        }
    }

    /// Whether the cursor is not yet where the keys so far will bring it.
    fn is_behind(&self) -> bool {
        let lacks_info = self.tab == Tab::Info && self.info.text.is_none();
        matches!(self.mode, Mode::Browse) && (!self.has_tree || lacks_info || self.is_finding())
    }
}
