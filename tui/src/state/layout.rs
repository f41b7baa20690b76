//! Where the parts of the screen are. Scrolling, the mouse and drawing all go by this.

use ratatui::layout::Rect;

/// From this width on, a second pane goes beside the view and not below it.
const WIDE: u16 = 140;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) tabs: Rect,
    /// Has no rows unless a filter is on.
    pub(crate) filters: Rect,
    /// The view, whose first row is its heading.
    pub(crate) view: Rect,
    /// The source, or the report's page of a function.
    pub(crate) pane: Rect,
    pub(crate) status: Rect,
    pub(crate) hints: Rect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pane {
    None,
    IfWide,
    Always,
}

impl Layout {
    pub(crate) fn new(mut rest: Rect, has_filters: bool, name_rows: usize, pane: Pane) -> Self {
        let status_rows = (1 + name_rows).min(usize::from(rest.height / 4).max(2));
        let tabs = cut_top(&mut rest, 1);
        let hints = cut_bottom(&mut rest, 1);
        let status = cut_bottom(&mut rest, status_rows as u16);
        let filters = cut_top(&mut rest, has_filters.into());
        let (columns, rows) = (rest.width / 5 * 2, rest.height / 5 * 2 + 1);
        let pane = match (pane, rest.width >= WIDE) {
            (Pane::None, _) | (Pane::IfWide, false) => Rect::ZERO,
            (_, true) => cut_right(&mut rest, columns),
            (Pane::Always, false) => cut_bottom(&mut rest, rows),
        };
        Self {
            tabs,
            filters,
            view: rest,
            pane,
            status,
            hints,
        }
    }

    /// The view without its heading.
    pub(crate) fn body(&self) -> Rect {
        let mut body = self.view;
        cut_top(&mut body, 1);
        body
    }
}

pub(crate) fn cut_top(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    let cut = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    cut
}

fn cut_bottom(area: &mut Rect, rows: u16) -> Rect {
    let mut cut = *area;
    *area = cut_top(&mut cut, area.height.saturating_sub(rows));
    cut
}

pub(crate) fn cut_left(area: &mut Rect, columns: u16) -> Rect {
    let width = columns.min(area.width);
    let cut = Rect { width, ..*area };
    (area.x, area.width) = (area.x + width, area.width - width);
    cut
}

fn cut_right(area: &mut Rect, columns: u16) -> Rect {
    let mut cut = *area;
    *area = cut_left(&mut cut, area.width.saturating_sub(columns));
    cut
}
