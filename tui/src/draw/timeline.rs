//! The timeline, and its axis.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Painter;
use super::row_writer::RowWriter;
use super::theme::{BOLD, CURSOR, FAINT};
use crate::state::{GUTTER, Line, cut_left};
use crate::text::{brief_time, time_to_within, width};

impl Painter<'_, '_> {
    pub(super) fn timeline(&self, buffer: &mut Buffer) {
        let (timeline, mut area) = (&self.app.timeline, self.app.layout.view);
        let gutter = cut_left(&mut area, GUTTER);
        let length = brief_time(timeline.grid.length).replace("  ", " ") + " wide";
        self.row(buffer, gutter, 0).gap(1).text(&length, BOLD);
        self.axis(buffer, area);
        for (row, &line) in (1..).zip(&timeline.lines) {
            let is_cursor = timeline.cursor() == Some(line);
            let mut out = self.row(buffer, gutter, row);
            let mut out = out.part(0..usize::from(GUTTER) - 1).cursor(is_cursor);
            match line.depth {
                Some(depth) => out.at_end(&format!("{depth} "), FAINT),
                None => out.text(&self.thread_name(line.thread), BOLD),
            };
            self.bars(self.row(buffer, area, row), line, is_cursor);
        }
    }

    fn bars(&self, mut out: RowWriter, line: Line, is_cursor: bool) {
        let (timeline, column) = (&self.app.timeline, self.app.timeline.column());
        let mut cursor = out.part(column..column + 1);
        cursor.text("┊", if is_cursor { CURSOR } else { FAINT });
        for bar in timeline.bars(line) {
            let name = self.app.loaded.view.name_at(bar.name);
            let style = match self.is_found(bar.name) {
                _ if timeline.strips_grid != timeline.grid => FAINT,
                _ if is_cursor && bar.columns.contains(&column) => self.theme.chosen_block(),
                true => self.theme.found_block(),
                false => self.theme.call(name),
            };
            out.part(bar.columns.clone())
                .block(name, self.marks(bar.name, false), style);
        }
    }

    /// Round times since the trace's first event, the cursor, and the range that is being chosen.
    fn axis(&self, buffer: &mut Buffer, area: Rect) {
        let timeline = &self.app.timeline;
        let (grid, origin) = (timeline.grid, self.app.loaded.view.origin().0);
        let (length, columns) = (grid.length, grid.columns);
        let [first, last] = [0, columns].map(|column| grid.edge(column).saturating_sub(origin));
        let label = |time, step| format!("▏{}", time_to_within(time, last, step));
        let has_room = |&step: &u64| {
            u128::from(step) * columns as u128
                >= u128::from(length) * (width(&label(last, step)) + 3) as u128
        };
        let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step = steps.find(has_room).unwrap_or(u64::MAX);
        let mut out = self.row(buffer, area, 0);
        let column = timeline.column();
        let mark = timeline.mark.map_or(column, |mark| grid.column(mark));
        let marked = mark.min(column)..mark.max(column) + 1;
        for time in (first.div_ceil(step)..=last / step).map(|index| index * step) {
            let (label, start) = (label(time, step), grid.column(origin.saturating_add(time)));
            let end = start + width(&label);
            // Part of a number would be read as another number.
            let is_whole = end <= columns && (end <= marked.start || marked.end <= start);
            (out.part(start..end)).text(if is_whole { &label } else { "▏" }, FAINT);
        }
        (out.part(marked)).fill("━", usize::MAX, self.theme.warning().not_dim());
        (out.part(column..column + 1)).text("▼", self.theme.warning().not_dim());
    }
}
