//! The table of functions, and the page of one.

use fntrace_replay::{CallTree, CoarseHistogram, Towards};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::state::{Column, Page, PageRow, Tab, cut_left, cut_top, why_no_calls};
use crate::text::{brief_amount, brief_count, brief_time, calls_text, count, width};

/// How many columns a label on the histogram's axis needs.
const LABEL_COLUMNS: usize = 10;

impl Painter<'_, '_> {
    pub(super) fn report(&self, buffer: &mut Buffer) {
        let (app, page_area) = (self.app, self.app.page_area());
        if page_area != Some(app.layout.view) {
            self.table(buffer);
        }
        if let (Some(mut area), Some(page)) = (page_area, &app.report.page) {
            self.divide(buffer, &mut area);
            self.page(buffer, area, page);
        }
    }

    /// A pane that is beside the view begins with a line.
    pub(super) fn divide(&self, buffer: &mut Buffer, pane: &mut Rect) {
        if pane.x > 0 {
            let edge = cut_left(pane, 2);
            for line in 0..edge.height.into() {
                self.row(buffer, edge, line).text("│", FAINT);
            }
        }
    }

    fn table(&self, buffer: &mut Buffer) {
        let (app, report, area) = (self.app, &self.app.report, self.app.layout.view);
        let mut out = self.row(buffer, area, 0);
        for column in Column::ALL {
            let title = match column {
                Column::SelfTime => "Self".into(),
                _ => format!("{column:?}"),
            };
            let (title, style) = match column == report.sort {
                true => (format!("▾{title}"), self.theme.key()),
                false => (title, BOLD),
            };
            match column {
                Column::Function => out.gap(2).text(&title, style),
                _ => out.figure(&title, column.width().into(), style),
            };
        }
        if let Some(search) = app.search_in(Tab::Report) {
            let rows = count(report.rows.len() as u64);
            let found = format!("  {rows} with '{}'", search.text);
            out.text(&found, self.theme.warning());
        }
        let whole = app.loaded.tree[CallTree::ROOT].total;
        let amount = |value| brief_amount(app.loaded.view.unit(), value);
        for (line, row) in report.list.visible(report.rows.len()).enumerate() {
            let (name, is_chosen) = (report.rows[row], row == report.list.cursor);
            let is_cursor = is_chosen && !report.is_on_page;
            let mut out = self.row(buffer, area, line + 1).cursor(is_cursor);
            let totals = app.loaded.totals[name];
            let is_sampled = totals.is_some_and(|totals| totals.is_sampled);
            for column in &Column::ALL[..Column::Function as usize] {
                let (text, style) = match (column, column.value(&app.loaded, name)) {
                    (Column::Calls, None) => ("-".into(), FAINT),
                    (_, None) if app.loaded.index.is_some() => ("-".into(), FAINT),
                    (_, None) => ("…".into(), FAINT),
                    (Column::Calls, Some(calls)) => {
                        (self.brief_calls(name, calls, is_sampled), PLAIN)
                    }
                    (Column::SelfTime, Some(value)) if share(value, whole) < 0.01 => {
                        (amount(value), FAINT)
                    }
                    (Column::Total | Column::SelfTime, Some(value)) => (amount(value), PLAIN),
                    (_, Some(nanos)) => (brief_time(nanos), PLAIN),
                };
                out.figure(&text, column.width().into(), style);
            }
            let is_estimated = totals.is_some_and(|totals| totals.is_estimated);
            out.text(if is_estimated { " ~" } else { "  " }, PLAIN);
            let style = match app.search_in(Tab::Report) {
                _ if is_chosen => BOLD,
                Some(_) => PLAIN,
                None => self.name_style(name),
            };
            out.marked_name(
                app.loaded.view.name_at(name),
                self.marks(name, is_sampled),
                style,
            );
        }
    }

    fn page(&self, buffer: &mut Buffer, mut area: Rect, page: &Page) {
        let (loaded, top_rows) = (&self.app.loaded, Page::top_rows(area.height));
        let mut top = cut_top(&mut area, top_rows);
        let mut out = self.row(buffer, cut_top(&mut top, 1), 0);
        if self.app.report.is_on_page {
            out.at_end(" Esc ", self.theme.key());
        }
        let totals = loaded.totals[page.function];
        let marks = self.marks(
            page.function,
            totals.is_some_and(|totals| totals.is_sampled),
        );
        out.marked_name(
            loaded.view.name_at(page.function),
            marks,
            self.theme.warning(),
        );
        let mut out = self.row(buffer, cut_top(&mut top, 1), 0);
        match loaded.durations(page.function) {
            None => {
                out.text("Indexing the calls…", FAINT);
            }
            Some(CoarseHistogram { count: 0, .. }) => {
                let uncounted =
                    totals.filter(|_| Column::Calls.value(loaded, page.function).is_none());
                let why = match uncounted.zip(loaded.index.as_ref()) {
                    Some((totals, index)) => why_no_calls(&loaded.view, index, totals.site),
                    None => "No call of it begins in the trace.",
                };
                out.text(why, FAINT);
            }
            Some(durations) => {
                let calls = Column::Calls.value(loaded, page.function).unwrap_or(0);
                let mark = loaded.view.partial_mark(page.function);
                out.text(&calls_text(calls, mark), PLAIN);
                let CoarseHistogram { min, max, .. } = *durations;
                for (label, nanos) in [("min", min), ("mean", durations.mean()), ("max", max)] {
                    out.gap(2).text(label, FAINT);
                    out.gap(1).text(&brief_time(nanos), PLAIN);
                }
                if loaded.view.options().weight.is_some() {
                    let is_running = loaded.is_by_running_time();
                    out.gap(2)
                        .text(if is_running { "running" } else { "wall time" }, FAINT);
                }
                self.histogram(buffer, top, durations);
            }
        }
        let whole = Column::Total.value(loaded, page.function).unwrap_or(0);
        for (line, row) in page.list.visible(page.rows.len()).enumerate() {
            let is_cursor = self.app.report.is_on_page && row == page.list.cursor;
            let mut out = self.row(buffer, area, line).cursor(is_cursor);
            match page.rows[row] {
                PageRow::Heading(towards) => {
                    let has_none = !matches!(page.rows.get(row + 1), Some(PageRow::Edge(_)));
                    let is_callers = towards == Towards::Callers;
                    out.text(if is_callers { "Callers" } else { "Callees" }, BOLD);
                    out.text(if has_none { "  none" } else { "" }, FAINT);
                }
                PageRow::Edge(edge) => {
                    let part = share(edge.total, whole);
                    out.figure(&brief_amount(loaded.view.unit(), edge.total), 8, PLAIN);
                    let is_sampled = page.is_sampled(edge);
                    let is_counted = loaded.is_counted(edge.callee, edge.calls, is_sampled);
                    out.figure(
                        &self.brief_calls(edge.callee, edge.calls, is_sampled),
                        6,
                        PLAIN,
                    )
                    .text(if is_counted { "× " } else { "  " }, FAINT);
                    out.bar(part, 4, self.theme.heat(part)).gap(1);
                    out.marked_name(
                        loaded.view.name_at(edge.name),
                        self.marks(edge.name, is_sampled),
                        PLAIN,
                    );
                }
            }
        }
    }

    /// Calls by duration, on a logarithmic axis. Even one call in a billion gets a sliver.
    fn histogram(&self, buffer: &mut Buffer, mut area: Rect, durations: &CoarseHistogram) {
        const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
        let scale = cut_left(&mut area, 6);
        let columns = usize::from(area.width);
        let rows = usize::from(area.height.saturating_sub(1));
        let bins = durations.coarsened(columns);
        let most = bins.iter().map(|&(_, calls)| calls).max().unwrap_or(0);
        let step = (columns / bins.len().max(1)).clamp(1, LABEL_COLUMNS);
        self.row(buffer, scale, 0)
            .figure(&brief_count(most), 5, FAINT);
        for line in 0..rows {
            let mut out = self.row(buffer, area, line);
            for &(_, calls) in &bins {
                let eighths = (share(calls, most) * (8 * rows) as f64).ceil() as usize;
                let symbol = EIGHTHS[eighths.saturating_sub(8 * (rows - 1 - line)).min(8)];
                let gap = usize::from(step > 2);
                out.fill(symbol, step - gap, self.theme.accent()).gap(gap);
            }
        }
        let mut axis = self.row(buffer, area, rows);
        let bins_per_label = LABEL_COLUMNS.div_ceil(step);
        for (index, &(least, _)) in bins.iter().enumerate().step_by(bins_per_label) {
            let (label, start) = (format!("▏{}", brief_time(least)), index * step);
            if start + width(&label) <= columns {
                axis.part(start..columns).text(&label, FAINT);
            }
        }
    }
}
