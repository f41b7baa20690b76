//! Keys that are typed before what they are meant for is there. They wait, and then act in order.

use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::action::Action;
use super::{App, Mode, Tab};

impl App<'_> {
    pub(super) fn press_or_hold(&mut self, key: KeyEvent) {
        let is_letter = key.code.as_char().is_some() && !Action::is_control(key);
        let is_text = is_letter && self.held_opener().is_some();
        let is_urgent = matches!(
            Action::of(key),
            Some(Action::Back | Action::Quit | Action::Suspend | Action::Redraw)
        );
        let may_act = self.typed_ahead.is_empty() && !self.is_behind();
        match may_act || is_urgent && !is_text {
            true => self.press(key),
            false => self.typed_ahead.push_back(key),
        }
    }

    pub(super) fn paste_or_hold(&mut self, text: &str) {
        let line = text.split(['\r', '\n']).next().unwrap_or_default();
        match self.held_opener() == Some(Action::Search) {
            true => {
                (self.typed_ahead).extend(line.chars().map(|it| KeyEvent::from(KeyCode::Char(it))))
            }
            false => self.paste(line),
        }
    }

    /// The first of the held keys to open a prompt, the menu or the help that no Enter will close.
    fn held_opener(&self) -> Option<Action> {
        let since_enter =
            (self.typed_ahead.iter().rev()).take_while(|it| it.code != KeyCode::Enter);
        (since_enter.filter_map(|&key| Action::of(key)))
            .filter(|it| matches!(it, Action::Search | Action::FilterMenu | Action::Help))
            .last()
    }

    /// A request is left for the owner of the terminal to meet first.
    pub(super) fn press_held(&mut self) {
        while !self.is_behind()
            && self.request.is_none()
            && let Some(key) = self.typed_ahead.pop_front()
        {
            self.press(key);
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
