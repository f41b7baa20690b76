//! The time that threads spent off the processor.
//!
//! A wait is a frame of a function that stands for no code, so most views need not know of it.

mod handoffs;
mod wakers;

use fntrace_filter::{Kind, Rule, Rules, Syntax};
use fntrace_format::{KernelPlace, Metadata, PointKind, SiteId, Wait};

pub(crate) use handoffs::{Handoff, Handoffs};
pub(crate) use wakers::Wakers;

use crate::view::Options;

/// The sites whose frames are waits. A recorder makes one for each kind that it records.
pub(crate) fn sites(metadata: &Metadata) -> Vec<(SiteId, Wait)> {
    let functions = metadata.functions.values();
    let waits = functions.filter_map(|function| Some((function.id, function.kind.wait()?)));
    let site = |(id, wait)| {
        let site = metadata.sites.values().find(|it| it.function == id)?;
        Some((site.id, wait))
    };
    waits.take(2).filter_map(site).collect()
}

/// The rules of the options, and those that hide waits.
pub(crate) fn rules(metadata: &Metadata, options: &Options) -> Rules {
    let mut rules = options.rules.clone();
    // The recorder keeps waits however short, so that each function's split is exact.
    let recorded = metadata.session.as_ref().and_then(|it| it.min_duration);
    let least = recorded.filter(|&least| least > rules.min_duration);
    for (_, wait) in sites(metadata) {
        let action = match least {
            _ if options.hides(wait) => "hide".into(),
            Some(least) => format!("time={}ns", least.0),
            None => continue,
        };
        let pattern = wait.name().replace('(', r"\(").replace(')', r"\)");
        let parsed = Rule::parse(
            &format!("^{pattern}$@{action}"),
            Kind::Trigger,
            Syntax::Regex,
        );
        rules.functions.extend(parsed.into_iter().flatten());
    }
    rules
}

/// How `replay` words the two ends of a wait that is not on one line.
pub(crate) fn edge_text(wait: Wait, is_end: bool) -> &'static str {
    match (is_end, wait) {
        (true, _) => "linux:sched-in",
        (_, Wait::Blocked) => "linux:sched-out",
        (_, Wait::Preempted) => "linux:sched-out (pre-empted)",
    }
}

pub(crate) fn point_text(kind: PointKind, payload: &[u8]) -> Option<String> {
    match kind {
        PointKind::WaitsLost => Some("gap: context switches were lost".into()),
        PointKind::Waking => KernelPlace::from_bytes(payload)
            .map(|place| format!("linux:sched-waking (tid={})", place.thread)),
        _ => None,
    }
}
