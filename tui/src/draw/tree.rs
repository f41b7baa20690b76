//! The call tree. As in uftrace, an only child is not indented, so long chains stay in sight.

use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::pen::Pen;
use super::theme::{BOLD, FAINT, PLAIN};
use super::{Painter, share};
use crate::data::{NodeId, ROOT, Towards};
use crate::state::Outline;
use crate::text::{brief_amount, percent};

/// Below this width a bar would take the name's room.
const WIDTH_FOR_LONG_BARS: u16 = 110;

impl Painter<'_, '_> {
    pub(super) fn tree(&self, buffer: &mut Buffer) {
        let (outline, area) = (&self.app.outline, self.app.layout.view);
        let (gap, bar) = if area.width < WIDTH_FOR_LONG_BARS {
            (0, 4)
        } else {
            (1, 12)
        };
        let mut pen = self.pen(buffer, area, 0);
        pen.figure("Total", 8, BOLD).figure("Self", 8, BOLD);
        pen.figure("Calls", 6, BOLD)
            .gap(1)
            .text("Share", BOLD)
            .gap(gap + bar);
        self.outline_title(&mut pen, outline.root, "Function");

        let (whole, unit) = (
            outline.profile[outline.root].total,
            self.app.loaded.view.unit(),
        );
        for (line, row) in outline.list.visible(outline.rows.len()).enumerate() {
            let (id, node) = (outline.rows[row], &outline.profile[outline.rows[row]]);
            let mut pen = self
                .pen(buffer, area, line + 1)
                .cursor(row == outline.list.cursor);
            let part = share(node.total, whole);
            let style = if part < 0.01 { FAINT } else { PLAIN };
            pen.text(if node.is_estimated { "~" } else { " " }, PLAIN);
            pen.figure(&brief_amount(unit, node.total), 7, style);
            match outline.counted(id) {
                Some(name) => {
                    let own = share(node.own, whole);
                    pen.figure(
                        &brief_amount(unit, node.own),
                        8,
                        if own < 0.01 { FAINT } else { PLAIN },
                    );
                    pen.figure(&self.brief_calls(name, node.calls), 6, style)
                }
                None => pen.gap(14),
            };
            pen.figure(&percent(node.total, whole), 5, style);
            pen.gap(gap).bar(part, bar, self.theme.heat(part)).gap(1);
            guides(&mut pen, outline, id);
            let marker = match node.end() > id + 1 {
                _ if node.is_cut => "…",
                true if outline.is_open(id) => "▾",
                true => "▸",
                false => "·",
            };
            pen.text(marker, self.theme.accent()).gap(1);
            let (name, style) = self.node_name(id);
            pen.name(&name, 0, style);
        }
    }

    pub(super) fn node_name(&self, id: NodeId) -> (String, Style) {
        match self.app.outline.profile[id].name() {
            Some(name) => (
                self.app.loaded.catalog.name(name).into(),
                self.name_style(name),
            ),
            None => (self.program(), BOLD),
        }
    }

    /// Says which tree this is, and how to leave it.
    pub(super) fn outline_title(&self, pen: &mut Pen, root: NodeId, of_whole: &str) {
        let outline = &self.app.outline;
        let (title, id) = match outline.towards {
            Some(Towards::Callers) => ("Callers of ", ROOT),
            _ if root != ROOT => ("Zoomed in on ", root),
            Some(Towards::Callees) => ("Called by ", ROOT),
            None => {
                pen.text(of_whole, BOLD);
                return;
            }
        };
        pen.at_end(" Esc ", self.theme.key())
            .text(title, self.theme.warning());
        pen.name(&self.node_name(id).0, 0, self.theme.warning());
    }
}

/// The lines that join a row to its siblings, and its ancestors to theirs.
fn guides(pen: &mut Pen, outline: &Outline, id: NodeId) {
    let profile = &outline.profile;
    let is_slid = outline.shift > profile[outline.root].indent();
    let Some(levels) = profile[id].indent().checked_sub(outline.shift) else {
        pen.text("«", FAINT);
        return;
    };
    pen.gap(is_slid.into());
    let most = pen.room() / 4;
    let mut guides: Vec<_> = (profile.branches(id).take(levels.min(most)))
        .map(
            |branch| match (branch == id, profile.next_sibling(branch)) {
                (true, Some(_)) => "├─",
                (true, None) => "└─",
                (false, Some(_)) => "│ ",
                (false, None) => "  ",
            },
        )
        .collect();
    if let Some(outermost) = guides.last_mut().filter(|_| levels > most) {
        *outermost = "» ";
    }
    for guide in guides.iter().rev() {
        pen.text(guide, FAINT);
    }
}
