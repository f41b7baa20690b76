//! Arrows from each wake-up to the end of the wait that it ended.

use std::collections::HashMap;

use fntrace_format::{Nanos, ThreadId, Wait};

use crate::analysis::View;
use crate::waits::{BlockedWait, Wakeups, edge_text};
use crate::weights::Unit;

/// One end of an arrow.
pub(super) struct FlowEnd {
    pub(super) id: u64,
    pub(super) time: Nanos,
    pub(super) is_head: bool,
    pub(super) name: &'static str,
    /// The time from being woken to running.
    pub(super) delay: String,
}

/// The arrows that have both ends in the view, by the thread of each end.
pub(super) fn ends(view: &View) -> HashMap<ThreadId, Vec<FlowEnd>> {
    if view.options.hides(Wait::Blocked) {
        return HashMap::new();
    }
    let wakeups = Wakeups::new(view);
    let mut ends: HashMap<_, _> = view.threads().map(|thread| (thread, Vec::new())).collect();
    let lasts =
        |wait: &&BlockedWait| wait.end.0 - wait.start.0 >= view.options.rules.min_duration.0;
    let mut id = 0;
    for thread in view.threads() {
        for wait in wakeups.waits_of(thread).iter().filter(lasts) {
            let Some((waker, delay)) = wait.waker.zip(wait.delay()) else {
                continue;
            };
            let is_in_range = view.range.start <= waker.time && wait.end <= view.range.end;
            if !is_in_range || !ends.contains_key(&waker.thread) {
                continue;
            }
            id += 1;
            let tail = (waker.thread, waker.time, false, "linux:sched-waking");
            let head = (thread, wait.end, true, edge_text(Wait::Blocked, true));
            for (thread, time, is_head, name) in [tail, head] {
                ends.entry(thread).or_default().push(FlowEnd {
                    id,
                    time,
                    is_head,
                    name,
                    delay: Unit::Nanos.text(delay),
                });
            }
        }
    }
    ends
}
