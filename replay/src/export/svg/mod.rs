//! A flame graph in one SVG file, with callers above their callees.
//!
//! The file holds a finished picture, for viewers that run no script. It also holds the tree as
//! data, from which `viewer.js` draws again at each zoom, so that boxes too narrow for the picture
//! are still there to be found.

mod boxes;
mod palette;

use std::io::{self, Write};

use serde_json::json;

use self::boxes::{Block, Boxes, TIME_MARKS};
use crate::analysis::{CallTree, View, escape};
use crate::text::label;

/// In pixels. `viewer.js` gets these through the data.
const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const TOP: usize = 78;
const ROW: usize = 17;
const NARROWEST: f64 = 0.1;
/// The advance of a monospaced character, at the size that `style.css` gives labels.
const CHARACTER: f64 = 6.63;

pub(super) fn write(view: &View, trees: &[CallTree], out: &mut dyn Write) -> io::Result<()> {
    let inner = WIDTH - 2.0 * MARGIN;
    let boxes = Boxes::new(view, trees, NARROWEST / inner);
    let total = boxes.blocks[0].total;
    let scale = inner / total.max(1) as f64;
    let is_drawn = |block: &&Block| block.depth == 0 || block.total as f64 * scale >= NARROWEST;
    let drawn = || boxes.blocks.iter().filter(is_drawn);
    let rows = 1 + drawn().map(|block| block.depth).max().unwrap_or(0);
    let height = TOP + rows * ROW + MARGIN as usize;
    let title = xml(&boxes.names[0].text);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    writeln!(out, "<title>{title} - flame graph</title>")?;
    writeln!(out, "<style>\n{}</style>", include_str!("style.css"))?;
    writeln!(out, r#"<rect class="paper" width="100%" height="100%"/>"#)?;
    writeln!(out, r#"<g id="boxes">"#)?;
    for block in drawn() {
        write_box(&boxes, block, scale, out)?;
    }
    writeln!(out, "</g>")?;
    write_header(view, &boxes, &title, out)?;
    write_data(&boxes, out)?;
    let script = include_str!("viewer.js");
    writeln!(out, "<script><![CDATA[\n{script}]]></script>\n</svg>")
}

fn write_box(boxes: &Boxes, block: &Block, scale: f64, out: &mut dyn Write) -> io::Result<()> {
    let name = &boxes.names[block.name];
    let x = MARGIN + block.offset as f64 * scale;
    let y = TOP + block.depth * ROW;
    let (width, height) = (block.total as f64 * scale, ROW - 1);
    let share = 100.0 * block.total as f64 / boxes.blocks[0].total.max(1) as f64;
    let mark = TIME_MARKS[block.time_mark];
    let (text, total) = (xml(&name.text), boxes.unit.text(block.total));
    let title = format!("{text} ({total}{mark}, {share:.2}%)");
    write!(out, "<g><title>{title}</title>")?;
    write!(
        out,
        r#"<rect x="{x:.2}" y="{y}" width="{width:.2}" height="{height}" fill="{}"/>"#,
        name.color
    )?;
    let room = ((width - 6.0) / CHARACTER) as usize;
    if let Some(label) = label(&name.text, &name.short_forms, room) {
        let (x, y) = (x + 3.0, y + 12);
        write!(out, r#"<text x="{x:.2}" y="{y}">{}</text>"#, xml(&label))?;
    }
    writeln!(out, "</g>")
}

fn write_header(view: &View, boxes: &Boxes, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let (total, calls) = (boxes.unit.text(boxes.blocks[0].total), grouped(boxes.calls));
    let plural = if boxes.calls == 1 { "" } else { "s" };
    let mut summary = match view.options.weight {
        None => format!("{total} in {calls} call{plural}, over all threads"),
        Some(measure) => format!("{}: {total}, over all threads", measure.noun),
    };
    if let Some(text) = view.compensation() {
        summary += &format!("; {text}");
    }
    if !view.metadata().auto_unpatched.is_empty() {
        summary += "; counts of unpatched functions are partial";
    }
    if let Some(least) = boxes.least_total {
        let least = boxes.unit.text(least);
        summary += &format!("; paths under {least} count for their callers");
    }
    writeln!(out, r#"<g id="header">"#)?;
    writeln!(out, r#"<rect class="paper" width="100%" height="{TOP}"/>"#)?;
    writeln!(
        out,
        r#"<text x="{MARGIN}" y="28"><tspan id="title">{title}</tspan><tspan class="quiet" dx="12">{summary}</tspan></text>"#
    )?;
    write!(out, r#"<text class="quiet" x="{MARGIN}" y="61">"#)?;
    let is_used = |kind| boxes.names.iter().any(|name| name.kind == kind);
    for (index, (color, text)) in palette::legend(is_used).enumerate() {
        let gap = if index == 0 { 0 } else { 18 };
        write!(out, r#"<tspan dx="{gap}" fill="{color}">■</tspan> {text}"#)?;
    }
    writeln!(out, "</text>\n</g>")
}

fn write_data(boxes: &Boxes, out: &mut dyn Write) -> io::Result<()> {
    let names = boxes.names.iter();
    let names = names.map(|name| {
        let short_forms: Vec<_> = name.short_forms.iter().map(|form| legal(form)).collect();
        let (text, source) = (legal(&name.text), legal(&name.source));
        json!([text, name.color, source, short_forms])
    });
    let layout = json!({
        "margin": MARGIN, "top": TOP, "row": ROW, "narrowest": NARROWEST, "character": CHARACTER,
        "unit": format!("{:?}", boxes.unit),
    });
    write!(out, r#"<metadata id="data">{{"layout":{layout},"names":["#)?;
    for (index, name) in names.enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}\n{}", xml(&name.to_string()))?;
    }
    write!(out, r#"],"blocks":["#)?;
    for (index, block) in boxes.blocks.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        let (name, depth, mark) = (block.name, block.depth, block.time_mark);
        let (total, own, calls) = (block.total, block.self_time, block.calls);
        write!(
            out,
            "{comma}\n[{name},{depth},{total},{own},{calls},{mark}]"
        )?;
    }
    writeln!(out, "]}}</metadata>")
}

/// Such as `1,234,567`.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Spells out what no XML may hold, not even as an entity.
fn legal(text: &str) -> String {
    let text = escape(text).replace('\u{fffe}', r"\u{fffe}");
    text.replace('\u{ffff}', r"\u{ffff}")
}

/// For the content of an element.
fn xml(text: &str) -> String {
    let text = legal(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}
