//! The filters in force: those of the command line, and then those that are added while browsing.
//! An added `-N` or `-H` adds to the earlier ones, and each of the others replaces those of its kind.

use fntrace_filter::{Kind, Rule, Rules, Scope, Syntax, duration_text};
use fntrace_format::{Nanos, Trace};
use fntrace_replay::{Options, RangeSpec, TimeRange, View, escape};

use crate::text::time_to_within;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    /// As the command line would have it.
    pub(crate) label: String,
    pub(crate) keeps: Keeps,
}

/// What a filter keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Keeps {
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
    let mut add = |is_given: bool, label: String, keeps| {
        let label = escape(&label).into_owned();
        filters.extend(is_given.then_some(Filter { label, keeps }));
    };
    for (index, rule) in rules.functions.iter().enumerate() {
        let flag = match rule.actions() {
            actions if actions.scope == Some(Scope::Filter) => "-F",
            actions if actions.scope == Some(Scope::Notrace) => "-N",
            actions if actions.hide => "-H",
            actions if actions.caller => "-C",
            _ => "-T",
        };
        let label = format!("{flag} {}", rule.pattern());
        add(true, label, Keeps::GivenRule(index));
    }
    for (index, location) in rules.locations.iter().enumerate() {
        let label = format!("-L {}", location.text());
        add(true, label, Keeps::GivenLocation(index));
    }
    let (time, size) = (rules.min_duration, rules.min_size);
    let label = format!("-t {}", duration_text(time));
    add(time.0 > 0, label, Keeps::Time(time));
    if let Some(depth) = rules.max_depth {
        add(true, format!("-D {depth}"), Keeps::Depth(depth));
    }
    add(size > 0, format!("-Z {size}"), Keeps::Size(size));
    let label = "--no-libcall".into();
    add(rules.no_library_calls, label, Keeps::NoLibraryCalls);
    add(rules.own_code, "--own-code".into(), Keeps::OwnCode);
    add(rules.starts_off, "--trace=off".into(), Keeps::StartsOff);
    let list = Vec::from_iter(tids.iter().map(u32::to_string)).join(",");
    let label = format!("--tid {list}");
    add(!tids.is_empty(), label, Keeps::GivenThreads);
    if view.options().range != RangeSpec::default() {
        let TimeRange { start, end } = view.span();
        add(true, range_label(view, start.0, end.0), Keeps::GivenRange);
    }
    filters
}

pub(crate) fn range_label(view: &View, start: u64, end: u64) -> String {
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

/// The trace under `filters`, with the other options as `given`.
pub(crate) fn view<'t>(
    trace: &'t Trace,
    given: &Options,
    filters: &[Filter],
    forced_min_time: Option<Nanos>,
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
        match filter.keeps {
            Keeps::Function(kind, ref text, syntax) => {
                // Several `-F` add up, so a further one could never narrow the view.
                if kind == Kind::Filter {
                    (rules.functions).retain(|rule| rule.actions().scope != Some(Scope::Filter));
                }
                (rules.functions).extend(Rule::parse(text, kind, syntax).into_iter().flatten());
            }
            Keeps::Time(least) => rules.min_duration = least,
            Keeps::Depth(depth) => rules.max_depth = Some(depth),
            Keeps::Thread(tid) => options.tids = vec![tid],
            Keeps::OwnCode => rules.own_code = true,
            Keeps::Range(only) => range = only,
            Keeps::Call(tid, only) => (options.tids, range) = (vec![tid], only),
            Keeps::GivenRule(index) => rules.functions.push(given.rules.functions[index].clone()),
            Keeps::GivenLocation(index) => {
                rules.locations.push(given.rules.locations[index].clone());
            }
            Keeps::GivenThreads => options.tids.clone_from(&given.tids),
            Keeps::GivenRange => options.range = given.range,
            Keeps::Size(least) => rules.min_size = least,
            Keeps::NoLibraryCalls => rules.no_library_calls = true,
            Keeps::StartsOff => rules.starts_off = true,
        }
    }
    rules.min_duration = rules.min_duration.max(forced_min_time.unwrap_or_default());
    View::new(trace, options).within(range)
}
