//! The source pane.

use fntrace_format::Source;
use fntrace_replay::escape;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::row_writer::RowWriter;
use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::state::cut_top;
use crate::text::{keep_end, percent};

impl Painter<'_, '_> {
    pub(super) fn source(&self, buffer: &mut Buffer) {
        let (mut area, places) = (self.app.layout.pane, self.app.source_lines());
        self.divide(buffer, &mut area);
        if places.is_empty() {
            let mut out = self.row(buffer, area, 0);
            out.text("─ source ", FAINT).fill("─", usize::MAX, FAINT);
            let why = self.app.why_no_source();
            self.row(buffer, area, 1).gap(2).text(why, FAINT);
        }
        for (index, (words, source)) in places.iter().enumerate() {
            let rows = area.height.div_ceil((places.len() - index) as u16);
            // The second place is a call, which is shown for its own sake.
            let hottest = (self.app.hottest_line(&source.file)).filter(|_| index == 0);
            self.excerpt(buffer, cut_top(&mut area, rows), words, source, hottest);
        }
    }

    fn excerpt(
        &self,
        buffer: &mut Buffer,
        mut area: Rect,
        words: &str,
        source: &Source,
        hottest: Option<u32>,
    ) {
        let mut out = self.row(buffer, cut_top(&mut area, 1), 0);
        if self.app.loaded.line_shares.is_some() {
            out.at_end(" % of running time ─", FAINT);
        } else if self.app.loaded.view.is_sampled() {
            out.at_end(" reading samples… ─", FAINT);
        }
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
            Some(Ok(text)) => return self.lines(buffer, area, &text.lines, source, hottest),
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

    fn lines(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        lines: &[String],
        source: &Source,
        hottest: Option<u32>,
    ) {
        let height = usize::from(area.height);
        let index_of = |line: u32| line.saturating_sub(1) as usize;
        let wanted = index_of(source.line);
        let hottest = hottest.map(index_of).filter(|&index| index < lines.len());
        let first = first_line(wanted, hottest.unwrap_or(wanted), height);
        let digits = (first + height).to_string().len();
        let shown = lines.iter().enumerate().skip(first).take(height);
        for (row, (index, text)) in shown.enumerate() {
            let (marker, number, style) = match index == wanted {
                true => ("▶", self.theme.warning(), BOLD),
                false if Some(index) == hottest => (" ", FAINT, BOLD),
                false => (" ", FAINT, PLAIN),
            };
            let mut out = self.row(buffer, area, row);
            self.line_share(&mut out, &source.file, index as u32 + 1);
            out.text(marker, number)
                .figure(&(index + 1).to_string(), digits + 1, number);
            out.gap(2).text(text, style);
        }
    }

    /// The column is there from the start, so that the text stays still when the shares arrive.
    fn line_share(&self, out: &mut RowWriter, file: &str, line: u32) {
        let loaded = &self.app.loaded;
        if !loaded.view.is_sampled() {
            return;
        }
        let known = (loaded.line_shares.as_ref()).zip(self.app.selected_function());
        let found = known.and_then(|(shares, (function, _))| {
            let (time, is_own) = shares.at(file, line, function)?;
            let heat = self.theme.heat(share(time, shares.whole)).patch(BOLD);
            Some((
                percent(time, shares.whole),
                if is_own { heat } else { FAINT },
            ))
        });
        let (text, style) = found.unwrap_or_default();
        out.figure(&text, 4, style).gap(1);
    }
}

/// Where an excerpt begins that has the hottest line, and the wanted one too if both fit.
fn first_line(wanted: usize, hottest: usize, height: usize) -> usize {
    let usual = wanted.saturating_sub(height / 3);
    match hottest.checked_sub(usual) {
        Some(row) if row < height => usual,
        Some(_) if hottest < wanted + height => wanted,
        _ => hottest.saturating_sub(height / 2),
    }
}
