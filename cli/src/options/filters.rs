//! The options that choose calls, while recording or in a view.

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use fntrace_filter::{Kind, Location, Rule, RuleError, Rules, Syntax, parse_duration};
use fntrace_format::Nanos;
use fntrace_replay::RangeSpec;

use super::size;
use super::table::{FILTERS, TRIGGERS, VIEWS};

#[derive(Args)]
struct FilterArgs {
    /// Keep only these functions and the calls inside them. FUNC is a name or a pattern, and may
    /// be followed by actions as for -T, or by a condition such as @if:arg1>3
    #[arg(short = 'F', long, value_name = "FUNC", add = FILTERS.in_short_help())]
    filter: Vec<String>,
    /// Leave out these functions and the calls inside them
    #[arg(short = 'N', long, value_name = "FUNC", add = FILTERS.in_short_help())]
    notrace: Vec<String>,
    /// Leave out these functions, but not the calls inside them
    #[arg(short = 'H', long, value_name = "FUNC", add = FILTERS)]
    hide: Vec<String>,
    /// Keep only these functions and the calls that lead to them
    #[arg(short = 'C', long, value_name = "FUNC", add = FILTERS)]
    caller_filter: Vec<String>,
    /// Leave out calls nested deeper than this
    #[arg(short = 'D', long, value_parser = parse_depth, add = FILTERS.in_short_help())]
    depth: Option<u32>,
    /// Leave out calls shorter than this, such as 100us or 1.5ms
    #[arg(short, long, value_name = "TIME", value_parser = parse_duration)]
    #[arg(add = FILTERS.in_short_help())]
    time_filter: Option<Nanos>,
    /// Leave out functions of fewer bytes than this
    #[arg(short = 'Z', long, value_name = "SIZE", value_parser = size::parse, add = FILTERS)]
    size_filter: Option<u64>,
    /// Keep only the functions defined in this file or folder; with @hide, leave them out
    #[arg(short = 'L', long, value_name = "PATH[@hide]", add = FILTERS)]
    loc_filter: Vec<String>,
    /// Leave out the standard library, dependencies and library calls
    #[arg(long, add = FILTERS.in_short_help())]
    own_code: bool,
    /// Leave out library calls
    #[arg(long, add = FILTERS)]
    no_libcall: bool,
    /// Show only this part of the time: elapsed, as in 1ms~2ms, or timestamps without a unit
    #[arg(short = 'r', long, value_name = "START~STOP")]
    #[arg(value_parser = RangeSpec::parse, add = FILTERS.only_for(VIEWS))]
    time_range: Option<RangeSpec>,
    /// Show only these threads
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    #[arg(value_parser = parse_tid, add = FILTERS.only_for(VIEWS))]
    tid: Vec<u32>,
    /// What a pattern is, also for -P and -U
    #[arg(long = "match", value_name = "TYPE", default_value = "regex", add = FILTERS)]
    syntax: SyntaxChoice,
    /// Act when these functions are entered: filter, notrace, hide, caller, depth=N, time=TIME,
    /// size=N, trace, trace_on, trace_off, finish, backtrace. While recording also snapshot=TIME,
    /// read=proc/statm, read=page-fault, argN and retval, and in replay color=COLOR. With if:arg1>3
    /// or the like, only for such calls
    #[arg(short = 'T', long, value_name = "FUNC@ACTION,...", add = TRIGGERS)]
    trigger: Vec<String>,
    /// Whether tracing is on before the first trace_on or trace_off
    #[arg(long, value_name = "STATE", default_value = "on", add = TRIGGERS)]
    trace: State,
    /// The same as --trace=off
    #[arg(long, hide = true, add = TRIGGERS)]
    disable: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SyntaxChoice {
    Regex,
    Glob,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum State {
    On,
    Off,
}

pub(crate) struct Filters {
    pub(crate) rules: Rules,
    /// For each of `rules.functions`, the value of the option that it came from.
    pub(super) rule_values: Vec<String>,
    /// How patterns are written, in other options too.
    pub(crate) syntax: Syntax,
    pub(crate) tids: Vec<u32>,
    pub(crate) range: RangeSpec,
    /// Whether the trace about to be shown was just recorded with `rules`.
    pub(crate) were_recorded: bool,
}

impl Filters {
    /// Rules that acted while recording must not act again: they depended on calls that are now gone.
    pub(crate) fn rules_for_viewing(&self) -> Rules {
        match self.were_recorded {
            true => self.rules.colors_only(),
            false => self.rules.clone(),
        }
    }

    /// Whether any rule may leave a call out.
    pub(crate) fn drops_calls(&self) -> bool {
        let rules = &self.rules;
        !rules.functions.is_empty()
            || !rules.locations.is_empty()
            || rules.min_duration.0 > 0
            || rules.min_size > 0
            || rules.max_depth.is_some()
            || rules.own_code
            || rules.starts_off
    }

    fn new(args: FilterArgs, matches: &ArgMatches) -> Result<Self, RuleError> {
        let syntax = match args.syntax {
            SyntaxChoice::Regex => Syntax::Regex,
            SyntaxChoice::Glob => Syntax::Glob,
        };
        // Later rules override earlier ones, whichever option they came with.
        let mut typed = Vec::new();
        for (id, kind, texts) in [
            ("filter", Kind::Filter, &args.filter),
            ("notrace", Kind::Notrace, &args.notrace),
            ("caller_filter", Kind::Caller, &args.caller_filter),
            ("hide", Kind::Hide, &args.hide),
            ("trigger", Kind::Trigger, &args.trigger),
        ] {
            let places = matches.indices_of(id).into_iter().flatten();
            typed.extend(places.zip(texts).map(|(place, text)| (place, kind, text)));
        }
        typed.sort_by_key(|&(place, ..)| place);
        let mut rules = Rules {
            min_duration: args.time_filter.unwrap_or_default(),
            max_depth: args.depth,
            min_size: args.size_filter.unwrap_or(0),
            no_library_calls: args.no_libcall,
            own_code: args.own_code,
            starts_off: args.disable || args.trace == State::Off,
            ..Rules::default()
        };
        let mut rule_values = Vec::new();
        for (_, kind, text) in typed {
            rules.functions.extend(Rule::parse(text, kind, syntax)?);
            rule_values.resize(rules.functions.len(), text.clone());
        }
        for text in args.loc_filter.iter().flat_map(|list| list.split(';')) {
            rules.locations.push(Location::parse(text, syntax)?);
        }
        Ok(Self {
            rules,
            rule_values,
            syntax,
            tids: args.tid,
            range: args.time_range.unwrap_or_default(),
            were_recorded: false,
        })
    }
}

impl FromArgMatches for Filters {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Self::new(FilterArgs::from_arg_matches(matches)?, matches)
            .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|filters| *self = filters)
    }
}

impl Args for Filters {
    fn augment_args(command: Command) -> Command {
        FilterArgs::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        FilterArgs::augment_args_for_update(command)
    }
}

fn parse_depth(text: &str) -> Result<u32, &'static str> {
    let depth = text.trim().parse().ok().filter(|&depth| depth > 0);
    depth.ok_or("it is not a depth\n  give a whole number from 1 up: 1 keeps the outermost calls")
}

fn parse_tid(text: &str) -> Result<u32, &'static str> {
    let tid = text.trim().parse();
    tid.map_err(|_| "it is not a thread's id\n  `fntrace info --task` lists them")
}
