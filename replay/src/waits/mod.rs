//! The time that threads spent off the processor.
//!
//! A wait is a frame of the kind `FrameKind::Wait`, so most views show it as they show a call.

mod handoffs;
mod wakers;

use fntrace_filter::{Actions, Rules};
use fntrace_format::{Metadata, Wait};

pub(crate) use handoffs::{BlockedWait, Wakeups};
pub(crate) use wakers::Wakers;

use crate::view::Options;

/// The kinds of wait that were recorded. A recorder describes one function and one site for each.
pub(crate) fn recorded(metadata: &Metadata) -> Vec<Wait> {
    let has_site = |id| metadata.sites.values().any(|site| site.function == id);
    let functions = metadata.functions.values();
    let waits = functions.filter_map(|function| Some((function.id, function.kind.wait()?)));
    let with_sites = waits.take(2).filter(|&(id, _)| has_site(id));
    with_sites.map(|(_, wait)| wait).collect()
}

/// The rules of the options, with actions that hide the waits which are not to be shown.
pub(crate) fn rules(metadata: &Metadata, options: &Options) -> Rules {
    let mut rules = options.rules.clone();
    // The recorder keeps waits however short, so that each function's split is exact.
    let recorded_limit = metadata
        .session
        .as_ref()
        .and_then(|session| session.min_duration);
    let time = recorded_limit.filter(|&limit| limit > rules.min_duration);
    for wait in recorded(metadata) {
        let hide = options.hides(wait);
        let actions = Actions {
            hide,
            time: time.filter(|_| !hide),
            ..Actions::default()
        };
        if actions != Actions::default() {
            rules.waits.push((wait, actions));
        }
    }
    rules
}

/// The text in `replay` for the two ends of a wait that is not on one line.
pub(crate) fn edge_text(wait: Wait, is_end: bool) -> &'static str {
    match (is_end, wait) {
        (true, _) => "linux:sched-in",
        (_, Wait::Blocked) => "linux:sched-out",
        (_, Wait::Preempted) => "linux:sched-out (pre-empted)",
    }
}
