//! The Info view.

use ratatui::buffer::Buffer;

use super::Painter;
use super::theme::{BOLD, PLAIN};

impl Painter<'_, '_> {
    pub(super) fn info(&self, buffer: &mut Buffer) {
        let info = &self.app.info;
        for (line, row) in info.list.visible(info.lines.len()).enumerate() {
            let out = self.row(buffer, self.app.layout.body(), line);
            let mut out = out.cursor(row == info.list.cursor);
            match info.lines[row].strip_prefix('#') {
                Some(heading) => out.text(heading, self.theme.accent().patch(BOLD)),
                None => out.gap(1).text(&info.lines[row], PLAIN),
            };
        }
    }
}
