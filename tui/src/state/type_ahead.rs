//! Keys that are typed before what they are meant for is there. They wait, and then act in order.

use ratatui::crossterm::event::KeyEvent;

use super::action::Action;
use super::{App, Mode, Tab};

impl App<'_> {
    pub(super) fn press_or_hold(&mut self, key: KeyEvent) {
        // Behind one of these, a letter may be a part of a name.
        let begins_text =
            |&key| matches!(Action::of(key), Some(Action::Search | Action::FilterMenu));
        let is_letter = key.code.as_char().is_some() && !Action::is_control(key);
        let is_text = is_letter && self.typed_ahead.iter().any(begins_text);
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

    /// Whether the cursor is not yet where the keys so far will bring it.
    fn is_behind(&self) -> bool {
        let lacks_info = self.tab == Tab::Info && self.info.text.is_none();
        matches!(self.mode, Mode::Browse) && (!self.has_tree || lacks_info || self.is_finding())
    }
}
