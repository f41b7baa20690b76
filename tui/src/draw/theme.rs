//! Styles that can be read on a light and on a dark terminal, and with no colour at all.
//!
//! Text keeps the terminal's own colours or one of its mid-tones. Where a background is set, the
//! foreground is too. No meaning is carried by colour alone.

use ratatui::style::{Color, Style};

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dim();
pub(super) const CURSOR: Style = Style::new().reversed();

/// Pale, from the 256-colour cube, so that black stands out on each.
const WARM: [u8; 8] = [209, 215, 216, 221, 222, 223, 180, 217];
const COOL: [u8; 10] = [110, 114, 116, 146, 150, 152, 153, 182, 186, 223];
const INK: Color = Color::Indexed(16);

#[derive(Clone, Copy)]
pub(crate) struct Theme {
    pub(crate) has_color: bool,
}

impl Theme {
    fn or(self, colored: Style, plain: Style) -> Style {
        if self.has_color { colored } else { plain }
    }

    pub(super) fn accent(self) -> Style {
        self.or(PLAIN.fg(Color::Indexed(32)), PLAIN)
    }

    pub(super) fn key(self) -> Style {
        self.accent().bold()
    }

    pub(super) fn warning(self) -> Style {
        self.or(BOLD.fg(Color::Indexed(166)), BOLD)
    }

    pub(super) fn found(self) -> Style {
        self.or(BOLD.fg(Color::Indexed(163)), BOLD).underlined()
    }

    /// For a share of the time, from 0 to 1.
    pub(super) fn heat(self, share: f64) -> Style {
        let color = match share {
            0.5.. => 167,
            0.1.. => 172,
            _ => 71,
        };
        self.or(PLAIN.fg(Color::Indexed(color)), PLAIN)
    }

    pub(super) fn flame(self, name: &str) -> Style {
        self.block(&WARM, name)
    }

    pub(super) fn call(self, name: &str) -> Style {
        self.block(&COOL, name)
    }

    /// A function has the same colour wherever it is.
    fn block(self, palette: &[u8], name: &str) -> Style {
        let hash = (name.bytes()).fold(0usize, |hash, byte| (hash * 31 + byte as usize) % 65521);
        let background = Color::Indexed(palette[hash % palette.len()]);
        self.or(PLAIN.fg(INK).bg(background), PLAIN.underlined())
    }

    /// Merely reversed, it would be one more pale box on a dark terminal.
    pub(super) fn chosen_block(self) -> Style {
        let white_on_blue = CURSOR.fg(Color::Indexed(20)).bg(Color::Indexed(231));
        self.or(white_on_blue, CURSOR).bold()
    }

    pub(super) fn found_block(self) -> Style {
        self.or(BOLD.fg(INK).bg(Color::Indexed(213)), BOLD.underlined())
    }
}
