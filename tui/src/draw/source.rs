//! The source pane.

use fntrace_format::Source;
use fntrace_replay::escape;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Painter;
use super::theme::{BOLD, FAINT, PLAIN};
use crate::state::{NO_LINES, cut_top};
use crate::text::keep_end;

impl Painter<'_, '_> {
    pub(super) fn source(&self, buffer: &mut Buffer) {
        let (mut area, places) = (self.app.layout.pane, self.app.source_lines());
        self.divide(buffer, &mut area);
        if places.is_empty() {
            let mut out = self.row(buffer, area, 0);
            out.text("─ source ", FAINT).fill("─", usize::MAX, FAINT);
            let why = self.app.selected_function().map_or("", |_| NO_LINES);
            self.row(buffer, area, 1).gap(2).text(why, FAINT);
        }
        for (index, (words, source)) in places.iter().enumerate() {
            let rows = area.height.div_ceil((places.len() - index) as u16);
            self.excerpt(buffer, cut_top(&mut area, rows), words, source);
        }
    }

    fn excerpt(&self, buffer: &mut Buffer, mut area: Rect, words: &str, source: &Source) {
        let mut out = self.row(buffer, cut_top(&mut area, 1), 0);
        if self.has_changed(source) {
            out.text("─ ", FAINT)
                .text("file changed since the recording; ", self.theme.warning());
            out.text(&format!("{words} "), FAINT);
        } else {
            out.text(&format!("─ {words} "), FAINT);
        }
        let place = format!("{}:{}", escape(&source.file), source.line);
        let place = keep_end(&place, out.room().saturating_sub(2));
        out.text(&place, self.theme.accent());
        out.gap(1).fill("─", usize::MAX, FAINT);
        let wanted = source.line.saturating_sub(1) as usize;
        let trouble = match self.app.sources.file(&source.file) {
            None => return,
            Some(Err(cause)) => format!("cannot read it: {cause}"),
            Some(Ok(text)) if wanted >= text.lines.len() => "the file has no such line now".into(),
            Some(Ok(text)) => return self.lines(buffer, area, &text.lines, wanted),
        };
        self.row(buffer, area, 0).gap(2).text(&trouble, FAINT);
    }

    fn has_changed(&self, source: &Source) -> bool {
        let session = self.app.loaded.view.metadata().session.as_ref();
        let session = session.filter(|session| session.recorded_at > 0);
        let (Some(session), Some(Ok(file))) = (session, self.app.sources.file(&source.file)) else {
            return false;
        };
        file.modified > session.recorded_at.cast_signed()
    }

    fn lines(&self, buffer: &mut Buffer, area: Rect, lines: &[String], wanted: usize) {
        let height = usize::from(area.height);
        let first = wanted.saturating_sub(height / 3);
        let digits = (first + height).to_string().len();
        let shown = lines.iter().enumerate().skip(first).take(height);
        for (row, (index, text)) in shown.enumerate() {
            let (marker, number, style) = match index == wanted {
                true => ("▶", self.theme.warning(), BOLD),
                false => (" ", FAINT, PLAIN),
            };
            let mut out = self.row(buffer, area, row);
            out.text(marker, number)
                .figure(&(index + 1).to_string(), digits + 1, number);
            out.gap(2).text(text, style);
        }
    }
}
