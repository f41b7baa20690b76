//! The help and the menu of filters, in a box over the view.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::Painter;
use super::theme::{BOLD, FAINT, PLAIN};
use crate::state::filters::MENU;
use crate::state::help;

impl Painter<'_, '_> {
    pub(super) fn help(&self, buffer: &mut Buffer, top: usize) {
        let rows = help::rows(self.app.tab);
        let area = self.window(buffer, " Keys ", 80, rows.len());
        for (line, &(keys, what)) in rows[top..].iter().enumerate() {
            let mut out = self.row(buffer, area, line);
            if line + 1 == usize::from(area.height) && top + line + 1 < rows.len() {
                out.at_end(" ↓ ", self.theme.key());
            }
            let key_style = self.theme.key();
            match keys {
                "" => out.gap(1).text(what, BOLD),
                _ => out.figure(keys, 11, key_style).gap(2).text(what, PLAIN),
            };
        }
    }

    pub(super) fn filter_menu(&self, buffer: &mut Buffer) {
        let area = self.window(buffer, " Filter ", 60, MENU.len());
        for (line, (key, option, what)) in MENU.into_iter().enumerate() {
            let mut out = self.row(buffer, area, line);
            out.at_end(&format!("{option} "), FAINT);
            out.figure(&key.to_string(), 2, self.theme.key());
            out.gap(2).text(what, PLAIN);
        }
    }

    /// Returns the inside of the box.
    fn window(&self, buffer: &mut Buffer, title: &str, columns: u16, rows: usize) -> Rect {
        let [columns, rows] = [columns, rows as u16 + 2].map(Constraint::Length);
        let area = buffer.area.centered(columns, rows);
        let block = Block::bordered().border_type(BorderType::Rounded);
        let block = block.border_style(self.theme.accent()).title(title);
        let inside = block.inner(area);
        Clear.render(area, buffer);
        block.render(area, buffer);
        inside
    }
}
