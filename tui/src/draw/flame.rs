//! The flame graph.

use ratatui::buffer::Buffer;

use super::Painter;
use super::theme::{BOLD, FAINT};
use crate::text::{brief_amount, percent};

impl Painter<'_, '_> {
    pub(super) fn flame(&self, buffer: &mut Buffer) {
        let (outline, flame, area) = (&self.app.outline, &self.app.flame, self.app.layout.view);
        let whole = outline.tree[outline.flame_root].total;
        let chosen = percent(outline.tree[outline.selected()].total, whole);
        let mut out = self.row(buffer, area, 0);
        let whole_text = brief_amount(self.app.loaded.view.unit(), whole);
        out.at_end(&format!(" {chosen} of {whole_text} "), BOLD);
        if flame.list.top > 0 {
            out.at_end(&format!(" ↑ {} more ", flame.list.top), FAINT);
        }
        let title = "Callers above callees, as wide as their time";
        self.outline_title(out.gap(1), outline.flame_root, title);
        for tile in &flame.tiles {
            let (name, _) = self.node_name(tile.node);
            let style = match outline.tree[tile.node].name_id() {
                _ if tile.node == outline.selected() => self.theme.chosen_block(),
                Some(name) if self.is_found(name) => self.theme.found_block(),
                _ => self.theme.flame(&name),
            };
            let mut out = self.row(buffer, area, 1 + tile.level - flame.list.top);
            out.part(tile.columns.clone())
                .block(&name, self.node_marks(tile.node), style);
        }
    }
}
