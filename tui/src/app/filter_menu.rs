//! Adding and undoing filters while browsing.

use fntrace_filter::{Kind, Name, Rule, Syntax, duration_text, parse_duration};
use fntrace_format::Nanos;
use fntrace_replay::{Options, TimeRange, unmatched};

use super::App;
use crate::jobs::Slot;
use crate::state::filters::{Filter, Keeps, range_label};
use crate::state::{PromptKind, Tab};

fn flag(kind: Kind) -> &'static str {
    match kind {
        Kind::Notrace => "-N",
        Kind::Hide => "-H",
        _ => "-F",
    }
}

impl App<'_> {
    pub(super) fn choose_filter(&mut self, key: char) {
        let kind = match key.to_ascii_lowercase() {
            'n' => Kind::Notrace,
            'h' => Kind::Hide,
            _ => Kind::Filter,
        };
        match key {
            'f' | 'n' | 'h' => self.filter_selected(kind),
            'F' | 'N' | 'H' => self.open_prompt(PromptKind::Pattern(kind), String::new()),
            't' => self.open_prompt(PromptKind::Time, String::new()),
            'd' => self.open_prompt(PromptKind::Depth, String::new()),
            'T' => {
                let position = self.position();
                let tid = position.map(|position| self.loaded.view.tid(position.thread));
                self.open_prompt(PromptKind::Thread, tid.unwrap_or_default());
            }
            'r' => self.filter_time_in_sight(),
            'o' => self.add_filter("--own-code".into(), Keeps::OwnCode),
            'u' => self.undo_filter(),
            'c' => self.set_filters(Vec::new()),
            _ => {}
        }
    }

    fn set_filters(&mut self, filters: Vec<Filter>) {
        if std::mem::replace(&mut self.filters, filters) != self.filters {
            self.jobs.cancel(Slot::Tree);
        }
    }

    fn add_filter(&mut self, label: String, keeps: Keeps) {
        let filter = Filter { label, keeps };
        if self.filters.last() != Some(&filter) {
            self.set_filters([&self.filters[..], &[filter]].concat());
        }
    }

    pub(super) fn undo_filter(&mut self) {
        match self.filters.split_last() {
            Some((_, earlier)) => self.set_filters(earlier.to_vec()),
            None => self.show_error("there is no filter to undo"),
        }
    }

    /// Returns false if no change of the filters or the measure was under way.
    pub(super) fn cancel_filtering(&mut self) -> bool {
        let was_changing = self.is_changing();
        if was_changing {
            self.filters.clone_from(&self.loaded.filters);
            self.options.weight = self.loaded.view.options().weight;
            self.jobs.cancel(Slot::Tree);
        }
        was_changing
    }

    fn filter_selected(&mut self, kind: Kind) {
        let Some((name, site)) = self.need_function() else {
            return;
        };
        let Some(function) = self.loaded.view.function(site) else {
            return self.show_error("the trace has lost this function's name");
        };
        let mut glob = String::new();
        for c in Name::new(function.name.as_str().into()).simple().chars() {
            match c {
                // These two would end the pattern, and a `[` would hide the next `;`.
                '@' | ';' | '[' => glob.push('?'),
                '*' | '?' | '\\' => glob.extend(['\\', c]),
                _ => glob.push(c),
            }
        }
        let label = format!("{} {}", flag(kind), self.loaded.view.name_at(name));
        self.add_filter(label, Keeps::Function(kind, glob, Syntax::Glob));
    }

    fn filter_time_in_sight(&mut self) {
        let grid = self.timeline.grid;
        let call = self.calls.selected().filter(|_| self.tab == Tab::Calls);
        let call =
            call.and_then(|row| Some((self.loaded.view.thread(row.thread)?.tid, row.item()?)));
        if let Some((tid, call)) = call {
            let (label, range) = self.range(call.start.time, call.end.time);
            self.add_filter(format!("--tid {tid} {label}"), Keeps::Call(tid, range));
        } else if self.timeline.is_zoomed() {
            self.filter_range(grid.start, grid.start + grid.length);
        } else {
            self.show_error("first choose a call in Calls, or zoom in on the Timeline");
        }
    }

    pub(super) fn filter_range(&mut self, start: u64, end: u64) {
        let (label, range) = self.range(start, end);
        self.add_filter(label, Keeps::Range(range));
    }

    fn range(&self, start: u64, end: u64) -> (String, TimeRange) {
        let label = range_label(&self.loaded.view, start, end);
        let (start, end) = (Nanos(start), Nanos(end));
        (label, TimeRange { start, end })
    }

    /// The error is the cause, and the way out on a line of its own.
    pub(super) fn filter_as_typed(&mut self, kind: PromptKind, text: &str) -> Result<(), String> {
        let (label, keeps) = match kind {
            PromptKind::Search => return Ok(()),
            PromptKind::Pattern(kind) => {
                let syntax = Syntax::Regex;
                let mut alone = Options::default();
                alone.rules.functions =
                    Rule::parse(text, kind, syntax).map_err(|error| error.to_string())?;
                if let Some(error) = unmatched(self.trace, &alone).pop() {
                    return Err(error);
                }
                let keeps = Keeps::Function(kind, text.into(), syntax);
                (format!("{} {text}", flag(kind)), keeps)
            }
            PromptKind::Time => {
                let least = parse_duration(text).map_err(|error| error.to_string())?;
                (format!("-t {}", duration_text(least)), Keeps::Time(least))
            }
            PromptKind::Depth => {
                let depth = text.parse().ok().filter(|&depth| depth > 0);
                let depth = depth.ok_or("it is not a depth\n give a whole number from 1 up")?;
                (format!("-D {depth}"), Keeps::Depth(depth))
            }
            PromptKind::Thread => {
                let infos = self.trace.metadata().threads.values();
                let mut threads = infos.map(|info| &info.thread);
                let thread =
                    threads.find(|thread| thread.name == text || text.parse() == Ok(thread.tid));
                let thread =
                    thread.ok_or("no thread has this id or name\n the Timeline lists them")?;
                (format!("--tid {}", thread.tid), Keeps::Thread(thread.tid))
            }
        };
        self.add_filter(label, keeps);
        Ok(())
    }
}
