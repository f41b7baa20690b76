//! Finds the function that the user names as a view's operand.

use std::collections::BTreeSet;
use std::iter::successors;

use fntrace_replay::View;
use fntrace_symbols::redirected_from;

use crate::message::Failure;

/// How many names to offer in place of one that is not found.
const MAX_OFFERED: usize = 5;

/// Takes a name as it is shown, its symbol, or the end of its path if that fits one name only.
/// A name has several indices if its function is also inlined, or with `--srcline`.
pub(crate) fn find(view: &View, wanted: &str, purpose: &str) -> Result<Vec<usize>, Failure> {
    let wanted = wanted.strip_suffix(" (inlined)").unwrap_or(wanted);
    let indices_of = |text: &str| {
        let named = view.names().enumerate().filter(|&(_, name)| name == text);
        Vec::from_iter(named.map(|(index, _)| index))
    };
    let mut found = indices_of(wanted);
    if found.is_empty() {
        let is_meant = |symbol: &String| {
            successors(Some(&**symbol), |name| redirected_from(name)).any(|name| name == wanted)
        };
        let has_it = |&&site: &&_| {
            view.function(site).is_some_and(|function| {
                is_meant(&function.name) || function.aliases.iter().any(is_meant)
            })
        };
        let site = view.metadata().sites.keys().find(has_it);
        found.extend(site.map(|&site| view.name_index(site)));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let (ending, mut seen) = (format!("::{wanted}"), BTreeSet::new());
    let ends_so = |name: &&str| name.ends_with(&ending);
    let mut offered = Vec::from_iter(view.names().filter(ends_so));
    offered.retain(|&name| seen.insert(name));
    let cause = match offered[..] {
        [name] => return Ok(indices_of(name)),
        [] => "no function of that name was called",
        _ => "several functions have that name",
    };
    if offered.is_empty() {
        offered = fntrace_filter::similar_names(wanted, view.names());
    }
    offered.truncate(MAX_OFFERED);
    let remedy = match offered.is_empty() {
        true => "fntrace report lists the names".into(),
        false => format!("did you mean {}?", offered.join(", ")),
    };
    let message = format!("cannot {purpose} '{wanted}': {cause}\n  {remedy}");
    Err(Failure::new(message))
}
