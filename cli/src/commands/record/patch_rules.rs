//! `-P` and `-U`. Later ones override earlier ones, and a derived parser would lose their order.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use fntrace_filter::Syntax;
use fntrace_tracer::{PatternError, Rule};

use crate::options::table::{Row, WHAT_TO_TRACE};

type Parser = fn(&str, Syntax) -> Result<Rule, PatternError>;

#[rustfmt::skip]
const OPTIONS: [(&str, char, Parser, Row, &str); 2] = [
    ("patch", 'P', Rule::patch, WHAT_TO_TRACE.in_short_help(),
        "Trace the functions with this name, or that match this regex, in the executable or in the \
         modules whose names start with MODULE. MODULE may be a glob. A program without instrumentation gets -P ."),
    ("unpatch", 'U', Rule::unpatch, WHAT_TO_TRACE, "Don't trace these functions"),
];

/// In the order of the command line.
pub(super) struct PatchRules(Vec<(char, Parser, String)>);

impl PatchRules {
    pub(super) fn has_patch(&self) -> bool {
        self.0.iter().any(|&(short, ..)| short == 'P')
    }

    pub(super) fn parse(&self, syntax: Syntax) -> Result<Vec<Rule>, PatternError> {
        let rules = self.0.iter().map(|(_, parser, text)| parser(text, syntax));
        rules.collect()
    }
}

impl FromArgMatches for PatchRules {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut rules = Vec::new();
        for (name, short, parser, ..) in OPTIONS {
            let places = matches.indices_of(name).into_iter().flatten();
            let values = matches.get_many::<String>(name).into_iter().flatten();
            rules.extend(places.zip(values.map(|text| (short, parser, text.clone()))));
        }
        rules.sort_by_key(|&(place, _)| place);
        Ok(Self(rules.into_iter().map(|(_, rule)| rule).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}

impl Args for PatchRules {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.map(|(name, short, _, row, help)| {
            let option = Arg::new(name).short(short).long(name).help(help).add(row);
            let option = option.value_name("PATTERN[@MODULE]");
            option.action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
