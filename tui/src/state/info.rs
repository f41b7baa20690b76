//! What `fntrace info` says, and how much of each module the trace covers.

use std::io;

use fntrace_format::Trace;
use fntrace_replay::{Direction, Format, View, escape, unpatched_list};

use super::list::List;
use crate::text::{count, percent, wrap};

/// Where the values begin. A wrapped line goes on there.
const VALUE_COLUMN: usize = 22;

#[derive(Default)]
pub(crate) struct Info {
    /// `None` until it is asked for.
    pub(crate) text: Option<Vec<String>>,
    /// The text, wrapped to `width`.
    pub(crate) lines: Vec<String>,
    width: usize,
    pub(crate) list: List,
}

/// Headings begin with `#`.
pub(crate) fn describe_trace(trace: &Trace, view: &View, notes: &[String]) -> Vec<String> {
    let metadata = view.metadata();
    let mut lines = Vec::new();
    let damage = trace.damage().into_iter();
    let warnings = damage.map(|damage| format!("the trace {damage}"));
    let caveats = view.caveats(view.options().weight);
    for warning in warnings.chain(notes.iter().cloned()).chain(caveats) {
        lines.extend(lines.is_empty().then(|| "#warnings".into()));
        lines.extend(warning.lines().map(|line| escape(line).into_owned()));
    }
    lines.push("#coverage: functions patched, of those selected".into());
    let modules = || metadata.modules.values();
    for module in modules().filter(|module| module.selected > 0) {
        let patched = (module.selected).saturating_sub(module.unpatched.len() as u64);
        let figures = format!("{} of {}", count(patched), count(module.selected));
        let share = percent(patched, module.selected);
        lines.push(format!("{share:>4} {figures:<16} {}", escape(&module.path)));
    }
    let info = printed(|out| fntrace_replay::info(metadata, Format::Text, out));
    let info = info.lines().map(|line| line.trim_start_matches(['#', ' ']));
    for line in info.filter(|line| !line.is_empty() && !line.starts_with('=')) {
        let mark = if line.contains(": ") { "" } else { "#" };
        lines.push(format!("{mark}{line}"));
    }
    let has_refused = modules().any(|module| !module.unpatched.is_empty());
    if has_refused || !metadata.auto_unpatched.is_empty() {
        lines.push("#functions left alone, or unpatched while recording".into());
        let demangle = view.options().demangle;
        let list = printed(|out| unpatched_list(metadata, demangle, Format::Text, out));
        for line in list.lines().skip(2) {
            lines.push(line.trim_start_matches('#').trim_start().to_owned());
        }
    }
    lines
}

fn printed(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    // Writing to a `Vec` can't fail.
    let _ = write(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Info {
    pub(crate) fn accept(&mut self, text: Vec<String>) {
        (self.text, self.width) = (Some(text), 0);
    }

    pub(crate) fn go_to_match(&mut self, text: &str, direction: Option<Direction>) -> bool {
        let text = text.to_lowercase();
        let is_match = |row: usize| self.lines[row].to_lowercase().contains(&text);
        self.list.find(self.lines.len(), direction, is_match)
    }

    pub(crate) fn fit(&mut self, width: usize, height: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            let indent = VALUE_COLUMN.min(width / 2);
            self.lines.clear();
            for line in self.text.iter().flatten() {
                let first = wrap(line, width)[0];
                self.lines.push(first.into());
                let rest = wrap(&line[first.len()..], width - indent).into_iter();
                let rest = rest.filter(|part| !part.is_empty());
                (self.lines).extend(rest.map(|part| format!("{:indent$}{part}", "")));
            }
        }
        self.list.fit(self.lines.len(), height);
    }
}
