//! The filters in force: those of the command line, and then those that are added while browsing.
//! An added `-N` or `-H` adds to the earlier ones, and each of the others replaces those of its kind.

use fntrace_filter::{Kind, Name, Rule, Rules, Scope, Syntax, duration_text, parse_duration};
use fntrace_format::{Nanos, Trace};
use fntrace_replay::{Options, RangeSpec, TimeRange, View, escape, unmatched};

use super::jobs::Slot;
use super::prompt::Question;
use super::{App, Tab};
use crate::text::time_to_within;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    /// As the command line would have it.
    pub(crate) label: String,
    limit: Limit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Limit {
    Function(Kind, String, Syntax),
    Time(Nanos),
    Depth(u32),
    Thread(u32),
    OwnCode,
    Range(TimeRange),
    /// The thread of one call, for as long as that lasts.
    Call(u32, TimeRange),
    /// The command line's rule with this index.
    GivenRule(usize),
    GivenLocation(usize),
    GivenThreads,
    GivenRange,
    Size(u64),
    NoLibraryCalls,
    StartsOff,
}

/// The filters that the command line gave to a view.
pub(super) fn given(view: &View) -> Vec<Filter> {
    let Options { rules, tids, .. } = view.options();
    let mut filters = Vec::new();
    let mut add = |is_given: bool, label: String, limit| {
        let label = escape(&label).into_owned();
        filters.extend(is_given.then_some(Filter { label, limit }));
    };
    for (index, rule) in rules.functions.iter().enumerate() {
        let flag = match rule.actions() {
            it if it.scope == Some(Scope::Filter) => "-F",
            it if it.scope == Some(Scope::Notrace) => "-N",
            it if it.hide => "-H",
            it if it.caller => "-C",
            _ => "-T",
        };
        let label = format!("{flag} {}", rule.pattern());
        add(true, label, Limit::GivenRule(index));
    }
    for (index, location) in rules.locations.iter().enumerate() {
        let label = format!("-L {}", location.text());
        add(true, label, Limit::GivenLocation(index));
    }
    let (time, size) = (rules.min_duration, rules.min_size);
    add(
        time.0 > 0,
        format!("-t {}", duration_text(time)),
        Limit::Time(time),
    );
    if let Some(depth) = rules.max_depth {
        add(true, format!("-D {depth}"), Limit::Depth(depth));
    }
    add(size > 0, format!("-Z {size}"), Limit::Size(size));
    add(
        rules.no_library_calls,
        "--no-libcall".into(),
        Limit::NoLibraryCalls,
    );
    add(rules.own_code, "--own-code".into(), Limit::OwnCode);
    add(rules.starts_off, "--trace=off".into(), Limit::StartsOff);
    let list = Vec::from_iter(tids.iter().map(u32::to_string)).join(",");
    add(
        !tids.is_empty(),
        format!("--tid {list}"),
        Limit::GivenThreads,
    );
    if view.options().range != RangeSpec::default() {
        let TimeRange { start, end } = view.span();
        add(true, range_label(view, start.0, end.0), Limit::GivenRange);
    }
    filters
}

fn range_label(view: &View, start: u64, end: u64) -> String {
    let elapsed = |time: u64| time.saturating_sub(view.origin().0);
    let [from, to] = [start, end]
        .map(|time| time_to_within(elapsed(time), elapsed(end), (end - start) / 100))
        .map(|text| text.replace(' ', ""));
    format!("-r {from}~{to}")
}

/// The entries of the menu: a key, an option of the command line, and what it does.
pub(crate) const MENU: [(char, &str, &str); 13] = [
    ('f', "-F", "only this function and what it calls"),
    ('n', "-N", "not this function, nor what it calls"),
    ('h', "-H", "hide this function, keep what it calls"),
    ('F', "-F", "like f, for a pattern…"),
    ('N', "-N", "like n, for a pattern…"),
    ('H', "-H", "like h, for a pattern…"),
    ('t', "-t", "only calls that last at least…"),
    ('d', "-D", "only calls down to a depth…"),
    ('T', "--tid", "only one thread…"),
    ('r', "-r", "only this call, or the timeline in sight"),
    ('o', "--own-code", "only the program's own code"),
    ('u', "", "undo the last filter (also Backspace)"),
    ('c', "", "clear them all"),
];

pub(super) fn view<'t>(
    trace: &'t Trace,
    given: &Options,
    filters: &[Filter],
    floor: Option<Nanos>,
) -> View<'t> {
    let mut options = Options {
        rules: Rules::default(),
        tids: Vec::new(),
        range: RangeSpec::default(),
        ..given.clone()
    };
    let mut range = TimeRange::ALL;
    let rules = &mut options.rules;
    for filter in filters {
        match filter.limit {
            Limit::Function(kind, ref text, syntax) => {
                // Several `-F` add up, so a further one could never narrow the view.
                if kind == Kind::Filter {
                    (rules.functions).retain(|rule| rule.actions().scope != Some(Scope::Filter));
                }
                (rules.functions).extend(Rule::parse(text, kind, syntax).into_iter().flatten());
            }
            Limit::Time(least) => rules.min_duration = least,
            Limit::Depth(depth) => rules.max_depth = Some(depth),
            Limit::Thread(tid) => options.tids = vec![tid],
            Limit::OwnCode => rules.own_code = true,
            Limit::Range(only) => range = only,
            Limit::Call(tid, only) => (options.tids, range) = (vec![tid], only),
            Limit::GivenRule(index) => rules.functions.push(given.rules.functions[index].clone()),
            Limit::GivenLocation(index) => {
                rules.locations.push(given.rules.locations[index].clone());
            }
            Limit::GivenThreads => options.tids.clone_from(&given.tids),
            Limit::GivenRange => options.range = given.range,
            Limit::Size(least) => rules.min_size = least,
            Limit::NoLibraryCalls => rules.no_library_calls = true,
            Limit::StartsOff => rules.starts_off = true,
        }
    }
    rules.min_duration = rules.min_duration.max(floor.unwrap_or_default());
    View::new(trace, options).within(range)
}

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
            'f' | 'n' | 'h' => self.filter_subject(kind),
            'F' | 'N' | 'H' => self.ask(Question::Pattern(kind), String::new()),
            't' => self.ask(Question::Time, String::new()),
            'd' => self.ask(Question::Depth, String::new()),
            'T' => {
                let tid = self.task().map(|task| self.loaded.view.tid(task));
                self.ask(Question::Thread, tid.unwrap_or_default());
            }
            'r' => self.filter_time_in_sight(),
            'o' => self.add_filter("--own-code".into(), Limit::OwnCode),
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

    fn add_filter(&mut self, label: String, limit: Limit) {
        let filter = Filter { label, limit };
        if self.filters.last() != Some(&filter) {
            self.set_filters([&self.filters[..], &[filter]].concat());
        }
    }

    pub(super) fn undo_filter(&mut self) {
        match self.filters.split_last() {
            Some((_, earlier)) => self.set_filters(earlier.to_vec()),
            None => self.complain("there is no filter to undo"),
        }
    }

    /// Returns false if no change was under way.
    pub(super) fn cancel_filtering(&mut self) -> bool {
        let was_changing = self.filters != self.loaded.filters;
        self.set_filters(self.loaded.filters.clone());
        was_changing
    }

    fn filter_subject(&mut self, kind: Kind) {
        let Some((name, site)) = self.need_subject() else {
            return;
        };
        let Some(function) = self.loaded.view.function(site) else {
            return self.complain("the trace has lost this function's name");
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
        let label = format!("{} {}", flag(kind), self.loaded.catalog.name(name));
        self.add_filter(label, Limit::Function(kind, glob, Syntax::Glob));
    }

    fn filter_time_in_sight(&mut self) {
        let grid = self.timeline.grid;
        let call = self.calls.selected().filter(|_| self.tab == Tab::Calls);
        let call = call.and_then(|row| Some((self.loaded.view.task(row.task)?.tid, row.item()?)));
        if let Some((tid, call)) = call {
            let (label, range) = self.range(call.start.time, call.end.time);
            self.add_filter(format!("--tid {tid} {label}"), Limit::Call(tid, range));
        } else if self.timeline.is_zoomed() {
            self.filter_range(grid.start, grid.start + grid.length);
        } else {
            self.complain("first choose a call in Calls, or zoom in on the Timeline");
        }
    }

    pub(super) fn filter_range(&mut self, start: u64, end: u64) {
        let (label, range) = self.range(start, end);
        self.add_filter(label, Limit::Range(range));
    }

    fn range(&self, start: u64, end: u64) -> (String, TimeRange) {
        let label = range_label(&self.loaded.view, start, end);
        let (start, end) = (Nanos(start), Nanos(end));
        (label, TimeRange { start, end })
    }

    /// The error is the cause, and the way out on a line of its own.
    pub(super) fn filter_as_typed(&mut self, question: Question, text: &str) -> Result<(), String> {
        let (label, limit) = match question {
            Question::Search => return Ok(()),
            Question::Pattern(kind) => {
                let syntax = Syntax::Regex;
                let mut alone = Options::default();
                alone.rules.functions =
                    Rule::parse(text, kind, syntax).map_err(|it| it.to_string())?;
                if let Some(complaint) = unmatched(self.trace, &alone).pop() {
                    return Err(complaint);
                }
                let limit = Limit::Function(kind, text.into(), syntax);
                (format!("{} {text}", flag(kind)), limit)
            }
            Question::Time => {
                let least = parse_duration(text).map_err(|it| it.to_string())?;
                (format!("-t {}", duration_text(least)), Limit::Time(least))
            }
            Question::Depth => {
                let depth = text.parse().ok().filter(|&depth| depth > 0);
                let depth = depth.ok_or("it is not a depth\n give a whole number from 1 up")?;
                (format!("-D {depth}"), Limit::Depth(depth))
            }
            Question::Thread => {
                let mut tasks = self.trace.metadata().tasks.values().map(|info| &info.task);
                let task = tasks.find(|task| task.name == text || text.parse() == Ok(task.tid));
                let task = task.ok_or("no thread has this id or name\n the Timeline lists them")?;
                (format!("--tid {}", task.tid), Limit::Thread(task.tid))
            }
        };
        self.add_filter(label, limit);
        Ok(())
    }
}
