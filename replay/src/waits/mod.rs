//! The time that threads spent off the processor.

mod measures;

pub(crate) use measures::{BLOCKED, PREEMPTED, RUNNING};

use fntrace_format::{Metadata, SiteId, Wait};

/// The sites whose frames are waits. A recorder makes one of each kind.
pub(crate) fn sites(metadata: &Metadata) -> Vec<(SiteId, Wait)> {
    let functions = metadata.functions.values();
    let waits = functions.filter_map(|function| Some((function.id, function.wait?)));
    let site = |(id, wait)| {
        Some((
            metadata.sites.values().find(|it| it.function == id)?.id,
            wait,
        ))
    };
    waits.take(2).filter_map(site).collect()
}
