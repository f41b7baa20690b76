//! Writes one row from left to right, and never past its end.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::theme::{CURSOR, PLAIN};
use crate::text::{Marks, Shortener, keep_start, width};

pub(super) struct RowWriter<'a> {
    buffer: &'a mut Buffer,
    shortener: &'a Shortener,
    /// What is left of the row.
    rest: Rect,
    /// Takes the place of every style, on the cursor's row.
    forced_style: Option<Style>,
}

impl<'a> RowWriter<'a> {
    /// Writes nothing if the area has no such line.
    pub(super) fn new(
        buffer: &'a mut Buffer,
        shortener: &'a Shortener,
        area: Rect,
        line: usize,
    ) -> Self {
        let rest = area.intersection(buffer.area).rows().nth(line);
        Self {
            buffer,
            shortener,
            rest: rest.unwrap_or_default(),
            forced_style: None,
        }
    }

    /// Marks what is left of the row as the cursor's, if it is.
    pub(super) fn cursor(mut self, is_cursor: bool) -> Self {
        if is_cursor {
            self.buffer.set_style(self.rest, CURSOR);
            self.forced_style = Some(CURSOR);
        }
        self
    }

    /// A writer for some of the columns that are left.
    pub(super) fn part(&mut self, columns: Range<usize>) -> RowWriter<'_> {
        let (start, end) = (columns.start.min(self.room()), columns.end.min(self.room()));
        RowWriter {
            rest: Rect {
                x: self.rest.x + start as u16,
                width: end.saturating_sub(start) as u16,
                ..self.rest
            },
            buffer: self.buffer,
            shortener: self.shortener,
            forced_style: self.forced_style,
        }
    }

    pub(super) fn room(&self) -> usize {
        self.rest.width.into()
    }

    pub(super) fn text(&mut self, text: &str, style: Style) -> &mut Self {
        if self.room() > 0 {
            let (Rect { x, y, .. }, room) = (self.rest, self.room());
            let style = self.forced_style.unwrap_or(style);
            let (end, _) = (self.buffer).set_stringn(x, y, keep_start(text, room), room, style);
            (self.rest.x, self.rest.width) = (end, self.rest.right() - end);
        }
        self
    }

    pub(super) fn gap(&mut self, columns: usize) -> &mut Self {
        self.fill(" ", columns, PLAIN)
    }

    pub(super) fn fill(&mut self, symbol: &str, columns: usize, style: Style) -> &mut Self {
        self.text(&symbol.repeat(columns.min(self.room())), style)
    }

    /// Right-aligned in `columns`.
    pub(super) fn figure(&mut self, text: &str, columns: usize, style: Style) -> &mut Self {
        self.gap(columns.saturating_sub(width(text)))
            .text(text, style)
    }

    /// A function's name, shortened to leave `spare` columns.
    pub(super) fn name(&mut self, name: &str, spare: usize, style: Style) -> &mut Self {
        let columns = self.room().saturating_sub(spare);
        self.text(&self.shortener.shorten(name, columns), style)
    }

    /// A function's name and its marks, in the rest of the row.
    pub(super) fn marked_name(&mut self, name: &str, marks: Marks, style: Style) -> &mut Self {
        let (name, marks) = marks.fit(name, self.shortener, self.room());
        self.text(&name, style).text(marks, style)
    }

    /// At the right end, which is then no longer part of the row. Nothing if it does not fit.
    pub(super) fn at_end(&mut self, text: &str, style: Style) -> &mut Self {
        if let Some(start) = self.room().checked_sub(width(text)) {
            self.part(start..usize::MAX).text(text, style);
            self.rest.width = start as u16;
        }
        self
    }

    /// A bar for a share from 0 to 1, in eighths of a column.
    pub(super) fn bar(&mut self, share: f64, columns: usize, style: Style) -> &mut Self {
        const EIGHTHS: [&str; 8] = [" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
        let eighths = (share.clamp(0.0, 1.0) * (8 * columns) as f64).round() as usize;
        // Reversed, a bar would show the share that is left.
        let forced_style = self.forced_style.take();
        let style = forced_style.map_or(style, |_| style.not_reversed());
        self.fill("█", eighths / 8, style);
        if eighths / 8 < columns {
            self.text(EIGHTHS[eighths % 8], style);
            self.fill(" ", columns - eighths / 8 - 1, style);
        }
        self.forced_style = forced_style;
        self
    }

    /// Fills the row as one box of a chart, with as much of a name as is worth showing.
    pub(super) fn block(&mut self, name: &str, marks: Marks, style: Style) {
        // A run of slivers would be all edges, and colours tell them apart.
        let is_sliver = self.room() < 2 && style.bg.is_some();
        self.text(if is_sliver { " " } else { "▏" }, style);
        if self.room() >= 3 {
            self.marked_name(name, marks, style);
        }
        self.fill(" ", usize::MAX, style);
    }
}
