//! The two views that are made of boxes: the flame graph and the timeline.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Painter;
use super::pen::Pen;
use super::theme::{BOLD, CURSOR, FAINT};
use crate::data::Grid;
use crate::state::layout::cut_left;
use crate::state::{GUTTER, Line};
use crate::text::{brief_amount, brief_time, percent, time_to_within, width};

impl Painter<'_, '_> {
    pub(super) fn flame(&self, buffer: &mut Buffer) {
        let (outline, flame, area) = (&self.app.outline, &self.app.flame, self.app.layout.view);
        let whole = outline.profile[outline.flame_root].total;
        let chosen = percent(outline.profile[outline.selected()].total, whole);
        let mut pen = self.pen(buffer, area, 0);
        let whole_text = brief_amount(self.app.loaded.view.unit(), whole);
        pen.at_end(&format!(" {chosen} of {whole_text} "), BOLD);
        if flame.list.top > 0 {
            pen.at_end(&format!(" ↑ {} more ", flame.list.top), FAINT);
        }
        self.outline_title(
            pen.gap(1),
            outline.flame_root,
            "Callers above callees, as wide as their time",
        );
        for tile in &flame.tiles {
            let (name, _) = self.node_name(tile.node);
            let style = match outline.profile[tile.node].name() {
                _ if tile.node == outline.selected() => self.theme.chosen_block(),
                Some(name) if self.is_found(name) => self.theme.found_block(),
                _ => self.theme.flame(&name),
            };
            let mut pen = self.pen(buffer, area, 1 + tile.level - flame.list.top);
            pen.part(tile.columns.clone()).block(&name, style);
        }
    }

    pub(super) fn timeline(&self, buffer: &mut Buffer) {
        let (timeline, mut area) = (&self.app.timeline, self.app.layout.view);
        let gutter = cut_left(&mut area, GUTTER);
        let length = format!(
            "{} wide",
            brief_time(timeline.grid.length).replace("  ", " ")
        );
        self.pen(buffer, gutter, 0).gap(1).text(&length, BOLD);
        self.axis(buffer, area);
        for (row, &line) in (1..).zip(&timeline.lines) {
            let is_cursor = timeline.cursor() == Some(line);
            let mut pen = self.pen(buffer, gutter, row);
            let mut pen = pen.part(0..usize::from(GUTTER) - 1).cursor(is_cursor);
            match line.depth {
                Some(depth) => pen.at_end(&format!("{depth} "), FAINT),
                None => pen.text(&self.task_name(line.task), BOLD),
            };
            self.bars(self.pen(buffer, area, row), line, is_cursor);
        }
    }

    fn bars(&self, mut pen: Pen, line: Line, is_cursor: bool) {
        let (timeline, column) = (&self.app.timeline, self.app.timeline.column());
        let mut cursor = pen.part(column..column + 1);
        cursor.text("┊", if is_cursor { CURSOR } else { FAINT });
        for bar in timeline.bars(line) {
            let name = self.app.loaded.catalog.name(bar.name);
            let style = match self.is_found(bar.name) {
                _ if timeline.strips_grid != timeline.grid => FAINT,
                _ if is_cursor && bar.columns.contains(&column) => self.theme.chosen_block(),
                true => self.theme.found_block(),
                false => self.theme.call(name),
            };
            pen.part(bar.columns.clone()).block(name, style);
        }
    }

    /// Round times since the trace's first event, the cursor, and the range that is being chosen.
    fn axis(&self, buffer: &mut Buffer, area: Rect) {
        let timeline = &self.app.timeline;
        let (
            grid @ Grid {
                length, columns, ..
            },
            origin,
        ) = (timeline.grid, self.app.loaded.view.origin().0);
        let (first, last) = (
            grid.start.saturating_sub(origin),
            grid.edge(columns).saturating_sub(origin),
        );
        let label = |time, step| format!("▏{}", time_to_within(time, last, step));
        let has_room = |&step: &u64| {
            u128::from(step) * columns as u128
                >= u128::from(length) * (width(&label(last, step)) + 3) as u128
        };
        let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|it| it * 10u64.pow(power)));
        let step = steps.find(has_room).unwrap_or(u64::MAX);
        let mut pen = self.pen(buffer, area, 0);
        let column = timeline.column();
        let mark = timeline.mark.map_or(column, |mark| grid.column(mark));
        let marked = mark.min(column)..mark.max(column) + 1;
        for time in (first.div_ceil(step)..=last / step).map(|index| index * step) {
            let (label, start) = (label(time, step), grid.column(origin.saturating_add(time)));
            let end = start + width(&label);
            // Part of a number would be read as another number.
            let is_whole = end <= columns && (end <= marked.start || marked.end <= start);
            (pen.part(start..end)).text(if is_whole { &label } else { "▏" }, FAINT);
        }
        (pen.part(marked)).fill("━", usize::MAX, self.theme.warning().not_dim());
        (pen.part(column..column + 1)).text("▼", self.theme.warning().not_dim());
    }
}
