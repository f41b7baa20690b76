//! The messages for filters, thread ids and time ranges that select nothing of a trace.

mod missing_functions;

use std::collections::BTreeSet;

use fntrace_filter::{Rule, Rules, Scope, Subject, similar_names};
use fntrace_format::{Function, Metadata, Nanos, Trace};
use fntrace_values::NoInteger;
use rayon::prelude::*;

use super::signals_and_times::seconds;
use crate::analysis::{Options, TimeRange, subject, with_own_folders};
use crate::async_tasks::no_such_task;

/// How many threads to name when none has the id that was asked for.
const MAX_TIDS: usize = 8;
const NOT_CALLED: &str = "the program has such a function, but did not call it, or only where -N, -F or -D leaves calls out";

fn unmatched_rules(metadata: &Metadata, rules: &Rules) -> Vec<String> {
    if rules.functions.is_empty() && rules.locations.is_empty() {
        return Vec::new();
    }
    let subjects: Vec<_> = (metadata.functions.par_iter())
        .map(|(_, function)| (function, subject(metadata, function)))
        .collect();
    let rules = &with_own_folders(metadata, rules.clone());
    let mut messages: Vec<_> = (rules.functions.iter())
        .filter_map(|rule| {
            only_foreign_message(rule, rules, &subjects)
                .or_else(|| {
                    (!rule.has_hidden()).then(|| no_match_message(metadata, rule, &subjects))?
                })
                .or_else(|| untested_message(rule))
        })
        .collect();
    let files: BTreeSet<_> = (subjects.iter())
        .filter_map(|(_, subject)| subject.file?.rsplit('/').next())
        .collect();
    for location in &rules.locations {
        let matches = |(_, subject): &(_, Subject)| location.matches(subject);
        if location.has_hidden() || subjects.iter().any(matches) {
            continue;
        }
        let text = location.text().trim_end_matches("@hide");
        let remedy = match files.is_empty() {
            _ if location.has_matched() => NOT_CALLED.into(),
            true => "the trace has no source lines: build the program with debug info (-g)".into(),
            false => suggestion(&similar_names(text, files.iter().copied())),
        };
        messages.push(format!(
            "the location '{text}' matches no function in the trace\n  {remedy}"
        ));
    }
    messages.dedup();
    messages
}

/// For a rule that is to keep calls, when `--own-code` leaves out all that it matches.
fn only_foreign_message(
    rule: &Rule,
    rules: &Rules,
    subjects: &[(&Function, Subject)],
) -> Option<String> {
    let keeps = rule.actions().scope == Some(Scope::Filter) || rule.actions().caller;
    let mut matching = (subjects.iter().filter(|(_, subject)| rule.matches(subject))).peekable();
    let is_foreign = |(function, subject): &(&Function, _)| {
        function.kind.wait().is_none() && rules.hides_as_foreign(subject)
    };
    (keeps && matching.peek().is_some() && matching.all(is_foreign)).then(|| {
        format!(
            "the filter '{}' matches none of your own code, and only that is shown\n  \
             leave --own-code out, or give `cargo fntrace` --all-code",
            rule.pattern()
        )
    })
}

fn no_match_message(
    metadata: &Metadata,
    rule: &Rule,
    subjects: &[(&Function, Subject)],
) -> Option<String> {
    let mut matching = (subjects.iter().filter(|(_, subject)| rule.matches(subject))).peekable();
    let pattern = rule.pattern();
    if matching.peek().is_none() {
        let names = subjects.iter().map(|(_, subject)| subject.name.simple());
        let place =
            (rule.module()).map_or(String::new(), |module| format!(" in a module '{module}'"));
        let message = format!("the filter '{pattern}' matches no function in the trace{place}");
        let remedy = match missing_functions::inlined(metadata, rule) {
            Some(places) => places,
            None if rule.has_matched() => format!("\n  {NOT_CALLED}"),
            None => match rule.misspelt_action() {
                Some(action) => format!("\n  did you mean the action '{action}'?"),
                None => {
                    let modules = missing_functions::in_untraced_modules(metadata, rule);
                    match similar_names(pattern, names) {
                        near if near.is_empty() && !modules.is_empty() => modules,
                        near => format!("\n  {}{modules}", suggestion(&near)),
                    }
                }
            },
        };
        return Some(message + &remedy);
    }
    let signatures = matching.filter_map(|(function, _)| function.signature.as_ref());
    let values = signatures.flat_map(|signature| &signature.entry.values);
    let recorded: BTreeSet<_> = values.filter_map(|value| value.number).collect();
    let number = (rule.tested_arguments()).find(|number| !recorded.contains(number))?;
    Some(format!(
        "the condition on '{pattern}' never holds, because arg{number} was not recorded\n  \
         record with -A '{pattern}@arg{number}'"
    ))
}

/// For a rule whose condition has met a call that it could not be tested on.
fn untested_message(rule: &Rule) -> Option<String> {
    let (pattern, (number, why)) = (rule.pattern(), rule.untested_argument()?);
    let cause = match why {
        NoInteger::Ambiguous => {
            return Some(format!(
                "the condition on '{pattern}' may be misjudged: the trace has no type for arg{number}, \
                 and as an int it would give another answer\n  \
                 record with its type, as in -A '{pattern}@arg{number}/i32' or /u64"
            ));
        }
        NoInteger::Absent => format!(
            "was not recorded\n  record with -A '{pattern}@arg{number}', \
             or match only functions that have it"
        ),
        NoInteger::OtherType => "is neither an integer nor a pointer\n  \
             only those can be compared: test another argument, or search the text of `replay`"
            .into(),
        NoInteger::Unknown => "has no known value\n  \
             the function has no such argument, or `-a` shows it as ?"
            .into(),
    };
    Some(format!(
        "the condition on '{pattern}' counts as false in calls where arg{number} {cause}"
    ))
}

fn suggestion(near: &[&str]) -> String {
    match near {
        [] => "`fntrace report --srcline` lists the functions in the trace".into(),
        _ => format!("did you mean '{}'?", near.join("' or '")),
    }
}

/// A message for each option that selects nothing of a trace.
pub fn unmatched(trace: &Trace, options: &Options) -> Vec<String> {
    let mut messages = unmatched_rules(trace.metadata(), &options.rules);
    let known = trace
        .metadata()
        .threads
        .values()
        .map(|info| info.thread.tid);
    for tid in (options.tids.iter()).filter(|&&tid| known.clone().all(|known_tid| known_tid != tid))
    {
        if trace.metadata().has_async_tasks {
            messages.push(no_such_task(*tid, known.len()));
            continue;
        }
        let some = Vec::from_iter(known.clone().take(MAX_TIDS).map(|tid| tid.to_string()));
        messages.push(format!(
            "no thread has the id {tid}\n  `fntrace info --task` lists them, beginning with {}",
            some.join(", ")
        ));
    }
    if let Some(TimeRange { start, end }) = TimeRange::of_events(trace) {
        let chosen = options.range.resolve(start);
        if chosen.start.max(start) > chosen.end.min(end) {
            let [start, end, length] =
                [start, end, Nanos(end.0 - start.0)].map(|time| seconds(time, 9));
            messages.push(format!(
                "the time range holds no event\n  \
                 the trace spans {start}~{end}, which is 0s~{length}s elapsed"
            ));
        }
    }
    messages
}
