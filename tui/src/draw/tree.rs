//! The call tree. As in uftrace, an only child is not indented, so long chains stay in sight.

use fntrace_replay::{NodeId, Towards};
use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::row_writer::RowWriter;
use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::state::{Outline, ROOT};
use crate::text::{Marks, brief_amount, percent};

/// Below this width a bar would take the name's room.
const WIDTH_FOR_LONG_BARS: u16 = 110;

impl Painter<'_, '_> {
    pub(super) fn tree(&self, buffer: &mut Buffer) {
        let (outline, area) = (&self.app.outline, self.app.layout.view);
        let is_narrow = area.width < WIDTH_FOR_LONG_BARS;
        let (gap, bar) = if is_narrow { (0, 4) } else { (1, 12) };
        let mut out = self.row(buffer, area, 0);
        out.figure("Total", 8, BOLD).figure("Self", 8, BOLD);
        out.figure("Calls", 6, BOLD).gap(1);
        out.text("Share", BOLD).gap(gap + bar);
        self.outline_title(&mut out, outline.root, "Function");

        let whole = outline.tree[outline.root].total;
        let unit = self.app.loaded.view.unit();
        for (line, row) in outline.list.visible(outline.rows.len()).enumerate() {
            let (id, node) = (outline.rows[row], &outline.tree[outline.rows[row]]);
            let is_cursor = row == outline.list.cursor;
            let mut out = self.row(buffer, area, line + 1).cursor(is_cursor);
            let part = share(node.total, whole);
            let style = if part < 0.01 { FAINT } else { PLAIN };
            out.text(if node.is_estimated { "~" } else { " " }, PLAIN);
            out.figure(&brief_amount(unit, node.total), 7, style);
            match outline.counted(id) {
                Some(name) => {
                    let is_slight = share(node.self_time, whole) < 0.01;
                    let self_style = if is_slight { FAINT } else { PLAIN };
                    out.figure(&brief_amount(unit, node.self_time), 8, self_style);
                    out.figure(
                        &self.brief_calls(name, node.calls, node.is_sampled),
                        6,
                        style,
                    )
                }
                None => out.gap(14),
            };
            out.figure(&percent(node.total, whole), 5, style);
            out.gap(gap).bar(part, bar, self.theme.heat(part)).gap(1);
            guides(&mut out, outline, id);
            let marker = match node.end() > id + 1 {
                _ if node.is_truncated => "…",
                true if outline.is_open(id) => "▾",
                true => "▸",
                false => "·",
            };
            out.text(marker, self.theme.accent()).gap(1);
            let (name, style) = self.node_name(id);
            out.marked_name(&name, self.node_marks(id), style);
        }
    }

    pub(super) fn node_name(&self, id: NodeId) -> (String, Style) {
        let view = &self.app.loaded.view;
        match self.app.outline.tree[id].name_id() {
            Some(name) => (view.name_at(name).into(), self.name_style(name)),
            None => (self.program(), BOLD),
        }
    }

    pub(super) fn node_marks(&self, id: NodeId) -> Marks {
        let node = &self.app.outline.tree[id];
        (node.name_id()).map_or_else(Marks::default, |name| self.marks(name, node.is_sampled))
    }

    /// Says which tree this is, and how to leave it.
    pub(super) fn outline_title(&self, out: &mut RowWriter, root: NodeId, of_whole: &str) {
        let outline = &self.app.outline;
        let (title, id) = match outline.towards {
            Some(Towards::Callers) => ("Callers of ", ROOT),
            _ if root != ROOT => ("Zoomed in on ", root),
            Some(Towards::Callees) => ("Called by ", ROOT),
            None => {
                out.text(of_whole, BOLD);
                return;
            }
        };
        out.at_end(" Esc ", self.theme.key())
            .text(title, self.theme.warning());
        out.marked_name(
            &self.node_name(id).0,
            self.node_marks(id),
            self.theme.warning(),
        );
    }
}

/// The lines that join a row to its siblings, and its ancestors to theirs.
fn guides(out: &mut RowWriter, outline: &Outline, id: NodeId) {
    let tree = &outline.tree;
    let is_shifted = outline.shift > outline.indents.level(outline.root);
    let Some(levels) = outline.indents.level(id).checked_sub(outline.shift) else {
        out.text("«", FAINT);
        return;
    };
    out.gap(is_shifted.into());
    let most = out.room() / 4;
    let mut guides: Vec<_> = (outline.indents.branches(tree, id).take(levels.min(most)))
        .map(|branch| match (branch == id, tree.next_sibling(branch)) {
            (true, Some(_)) => "├─",
            (true, None) => "└─",
            (false, Some(_)) => "│ ",
            (false, None) => "  ",
        })
        .collect();
    if let Some(outermost) = guides.last_mut().filter(|_| levels > most) {
        *outermost = "» ";
    }
    for guide in guides.iter().rev() {
        out.text(guide, FAINT);
    }
}
