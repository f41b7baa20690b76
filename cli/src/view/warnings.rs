//! What a view says on stderr of figures that are partial, estimated or missing.

use std::collections::BTreeSet;
use std::iter::once;
use std::path::Path;

use fntrace_filter::{Name, is_own_name};
use fntrace_format::{Function, Trace};
use fntrace_replay::{CallTree, Measure, View, escape};

use crate::message::say;
use crate::options::Common;

/// A message for each reason that the counts and times of this trace are incomplete.
pub(crate) fn caveats(common: &Common, trace: &Trace) -> Vec<String> {
    let metadata = trace.metadata();
    let partial = match metadata.auto_unpatched.len() {
        0 => None,
        1 => Some("1 function was".to_owned()),
        count => Some(format!("{count} functions were")),
    };
    let partial = partial.map(|subject| {
        format!(
            "{subject} unpatched while recording, so some counts are partial; \
             `fntrace info --unpatched` has the list{}",
            common.how_to_keep()
        )
    });
    let session = metadata.session.as_ref().filter(|_| common.compensate);
    let filtered = session.filter(|session| session.filtered);
    let filtered = filtered.map(|_| {
        "the cost of the calls that filters left out while recording is still in the times\n  \
         record without them, and give them to the view"
            .to_owned()
    });
    (of_missing_calls(trace).chain(partial).chain(filtered))
        .chain(merged(metadata.functions.values()))
        .collect()
}

/// The messages for calls whose time is missing, or counts for others.
pub(crate) fn of_missing_calls(trace: &Trace) -> impl Iterator<Item = String> {
    dropped(trace).into_iter().chain(overwritten(trace))
}

/// The message for functions whose patches something else has written over.
fn overwritten(trace: &Trace) -> Option<String> {
    let count = trace.metadata().overwritten.len();
    (count > 0).then(|| {
        format!(
            "something wrote over the patches of {count} of the functions, so their calls may be missing\n  \
             `fntrace info --unpatched` has the list"
        )
    })
}

/// The message for code that serves several functions, unless those are all the standard library's.
pub(crate) fn merged<'a>(functions: impl Iterator<Item = &'a Function>) -> Option<String> {
    const MAX_NAMED: usize = 3;
    let spell = |symbol: &String| escape(Name::new(symbol.into()).simple()).into_owned();
    let describe = |function: &Function| {
        let names = Vec::from_iter(once(&function.name).chain(&function.merged).map(spell));
        let other = names[1..].iter().find(|name| is_own_name(name));
        let other = other.or(names.get(1).filter(|_| is_own_name(&names[0])))?;
        let more = if names.len() > 2 { " and others" } else { "" };
        Some(format!("{} also stands for {other}{more}", names[0]))
    };
    let merged = functions.filter(|function| !function.merged.is_empty());
    let mut lines = Vec::from_iter(BTreeSet::from_iter(merged.filter_map(describe)));
    if lines.len() > MAX_NAMED {
        let more = lines.split_off(MAX_NAMED).len();
        lines.push(format!("and so on for {more} more"));
    }
    (!lines.is_empty()).then(|| {
        format!(
            "the optimiser has merged functions with the same code, so their calls count under one name and have no line\n  {}",
            lines.join("\n  ")
        )
    })
}

/// The message for a trace whose oldest events made way for later ones.
pub(crate) fn dropped(trace: &Trace) -> Option<String> {
    trace.metadata().dropped.map(|_| {
        "the oldest events were dropped while recording, so counts and times cover only the latest\n  \
         a larger --flight or --max-size keeps more"
            .to_owned()
    })
}

/// Prints the messages about what a trace lacks, and warns of the damage that reading it has found.
pub(crate) fn say_what_lacks(dir: &Path, trace: &Trace, lacking: &[String]) {
    lacking.iter().for_each(say);
    for damage in trace.damage() {
        say(format!("warning: {} {damage}", dir.display()));
    }
}

/// Names the functions whose returns were not all seen.
pub(crate) fn warn_of_estimates(estimated: &[&str]) {
    const MAX_NAMED: usize = 5;
    let named = estimated[..estimated.len().min(MAX_NAMED)].join(", ");
    let names = match estimated.len() {
        0 => return,
        1..=MAX_NAMED => named,
        count => format!("{named} and {} more", count - MAX_NAMED),
    };
    say(format!(
        "some returns were not seen, so times are estimated for {names}"
    ));
}

pub(crate) fn warn_of_estimates_in(view: &View, trees: &[CallTree]) {
    let nodes = trees.iter().flat_map(CallTree::nodes);
    let guessed = nodes.filter_map(|node| node.site.filter(|_| node.is_estimated));
    let names: BTreeSet<_> = guessed.map(|site| view.name(site)).collect();
    warn_of_estimates(&Vec::from_iter(names));
}

/// Says why a view came out empty.
pub(crate) fn say_empty(measure: Option<&Measure>) {
    let noun = measure.map_or("calls", |measure| measure.noun);
    say(format!(
        "no {noun} to show\n  loosen the filters, or see what was recorded with fntrace info"
    ));
}

/// Weights are wrong where the trace lacks waits or allocations.
pub(crate) fn warn_of_missing_weights(view: &View, measure: Option<&Measure>) {
    view.caveats(measure).iter().for_each(say);
}
