//! A click moves the cursor, and a click on the cursor does what Enter does.

use ratatui::crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::{App, Mode};
use crate::state::{Action, Column, GUTTER, List, Motion, Page, Tab, cut_left, cut_top};
use crate::text::width;

const LINES_PER_NOTCH: isize = 3;

/// The line and the column of a position within an area.
fn inside(area: Rect, at: Position) -> Option<(usize, usize)> {
    (area.contains(at)).then(|| (usize::from(at.y - area.y), usize::from(at.x - area.x)))
}

/// Returns whether the cursor was on that line already.
fn click_on(list: &mut List, line: usize, rows: usize) -> bool {
    let row = list.visible(rows).nth(line);
    row.is_some_and(|row| std::mem::replace(&mut list.cursor, row) == row)
}

impl App<'_> {
    pub(super) fn mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        match (event.kind, &self.mode) {
            (MouseEventKind::ScrollUp, _) => self.wheel(-1, at),
            (MouseEventKind::ScrollDown, _) => self.wheel(1, at),
            (MouseEventKind::Down(MouseButton::Left), Mode::Browse) => self.click(at),
            (MouseEventKind::Down(MouseButton::Right), Mode::Browse) => self.act(Action::Back),
            (MouseEventKind::Down(_), _) => self.mode = Mode::Browse,
            (MouseEventKind::Drag(MouseButton::Left), _) if self.drag_from.is_some() => {
                self.point_at_time(at);
                self.timeline.mark = self.drag_from.filter(|&from| from != self.timeline.time);
            }
            (MouseEventKind::Up(_), _) => {
                let was_dragging = self.drag_from.take().is_some();
                if was_dragging && self.timeline.mark.is_some() {
                    self.act(Action::Mark);
                }
            }
            _ => {}
        }
    }

    fn wheel(&mut self, notches: isize, at: Position) {
        let lines = notches * LINES_PER_NOTCH;
        match (&mut self.mode, self.tab) {
            (Mode::Help(top), _) => *top = top.saturating_add_signed(lines),
            (Mode::Browse, Tab::Timeline) if at.x >= GUTTER => {
                self.point_at_time(at);
                self.act([Action::ZoomIn, Action::ZoomOut][usize::from(notches > 0)]);
            }
            (Mode::Browse, _) => self.act(Action::Move(Motion::Lines(lines))),
            _ => {}
        }
    }

    fn point_at_time(&mut self, at: Position) {
        let grid = self.timeline.grid;
        let column = usize::from(at.x.saturating_sub(GUTTER));
        self.timeline.time = grid.middle(column.min(grid.columns.saturating_sub(1)));
    }

    fn click(&mut self, at: Position) {
        self.message = None;
        let (mut tabs, mut body) = (self.layout.tabs, self.layout.view);
        let mut heading = cut_top(&mut body, 1);
        let is_hit = |area: &mut Rect, columns| cut_left(area, columns).contains(at);
        let label = |tab: Tab| width(&tab.label()) as u16;
        if let Some(tab) = (Tab::ALL.into_iter()).find(|&tab| is_hit(&mut tabs, label(tab))) {
            return self.act(Action::Show(tab));
        }
        if self.tab == Tab::Report {
            if let Some(mut rows) = self.page_area().filter(|area| area.contains(at)) {
                let top_rows = Page::top_rows(rows.height);
                cut_top(&mut rows, top_rows);
                return self.click_on_page(inside(rows, at));
            }
            let mut columns = Column::ALL.into_iter();
            if let Some(column) = columns.find(|column| is_hit(&mut heading, column.width())) {
                return self.sort_by(column);
            }
        }
        if inside(body, at).is_some_and(|(line, column)| self.click_in_body(line, column, at)) {
            self.act(Action::Enter);
        }
    }

    fn click_on_page(&mut self, hit: Option<(usize, usize)>) {
        self.report.is_on_page = true;
        if let (Some(page), Some((line, _))) = (&mut self.report.page, hit)
            && click_on(&mut page.list, line, page.rows.len())
        {
            self.act(Action::Enter);
        }
    }

    /// Returns whether the cursor was there already.
    fn click_in_body(&mut self, line: usize, column: usize, at: Position) -> bool {
        self.outline.is_touched |= self.is_on_outline();
        match self.tab {
            Tab::Tree => click_on(&mut self.outline.list, line, self.outline.rows.len()),
            Tab::Calls => click_on(&mut self.calls.list, line, self.calls.rows.len()),
            Tab::Info => click_on(&mut self.info.list, line, self.info.lines.len()),
            Tab::Report => {
                self.report.is_on_page = false;
                click_on(&mut self.report.list, line, self.report.rows.len())
            }
            Tab::Flame => self.flame.tile_at(line, column).is_some_and(|tile| {
                let was_there = self.outline.selected() == tile.node;
                self.outline.reveal(tile.node);
                was_there
            }),
            Tab::Timeline => self.timeline.lines.get(line).copied().is_some_and(|line| {
                let before = (self.timeline.cursor(), self.timeline.column());
                self.timeline.put_cursor(line);
                if at.x >= GUTTER {
                    self.point_at_time(at);
                    (self.drag_from, self.timeline.mark) = (Some(self.timeline.time), None);
                }
                before == (Some(line), self.timeline.column())
            }),
        }
    }
}
