//! Blocked time by the stack that blocked and the stack that woke it.

use std::collections::HashMap;

use fntrace_format::{ThreadId, Wait, Weight};

use super::wakeups::{BlockedWait, Waker, Wakeups};
use crate::analysis::{View, escape};
use crate::weights::{Event, WeighFn, Weigher};

/// A weight's label has its group in the lower half, and its wait's place in `delays` in the upper.
pub(crate) struct Wakers {
    wakeups: Wakeups,
    labels: HashMap<ThreadId, Vec<u64>>,
    delays: Vec<u64>,
    /// The lines of each group.
    groups: Vec<Vec<String>>,
}

impl Wakers {
    pub(crate) fn new(view: &View) -> Self {
        let wakeups = Wakeups::new(view);
        let (mut labels, mut delays, mut groups) = (HashMap::new(), Vec::new(), Vec::new());
        let (mut by_ids, mut by_text) = (HashMap::new(), HashMap::new());
        for thread in view.threads() {
            let label = |wait: &BlockedWait| {
                let ids_of = |waker: Waker| (waker.thread, waker.stack, waker.kernel_stack);
                let blocked_in = wait.place.map(|place| place.stack);
                let ids = (blocked_in, wait.waker.map(ids_of), wait.is_waker_unknown);
                let group = *by_ids.entry(ids).or_insert_with(|| {
                    let entry = by_text.entry(lines(view, &wakeups, wait));
                    *entry.or_insert_with_key(|lines| {
                        groups.push(lines.clone());
                        groups.len() as u64 - 1
                    })
                });
                delays.push(wait.delay().unwrap_or(0));
                (delays.len() as u64 - 1) << 32 | group
            };
            let waits = wakeups.waits_of(thread).iter();
            labels.insert(thread, waits.map(label).collect());
        }
        Self {
            wakeups,
            labels,
            delays,
            groups,
        }
    }
}

fn lines(view: &View, wakeups: &Wakeups, wait: &BlockedWait) -> Vec<String> {
    let kernel = |id| {
        let frames = view.metadata().kernel_stacks.get(&id).into_iter().flatten();
        frames.map(|name| format!("  {} [kernel]", escape(name)))
    };
    let mut lines = Vec::new();
    if let Some(place) = wait.place {
        lines.push("blocked in".to_owned());
        lines.extend(kernel(place.stack));
    }
    let Some(waker) = &wait.waker else {
        lines.push(match wait.is_waker_unknown {
            true => "waker unknown: the trace lacks earlier events".into(),
            false => "woken by no traced thread".into(),
        });
        return lines;
    };
    let name = view.thread_name(waker.thread);
    lines.push(format!("woken by thread {name}"));
    lines.extend(kernel(waker.kernel_stack));
    let sites = wakeups.stack(waker).iter().rev();
    lines.extend(sites.map(|&site| format!("  {}", view.name(site))));
    lines
}

impl Weigher for Wakers {
    fn for_thread(&self, thread: ThreadId) -> WeighFn<'_> {
        Box::new(move |event, time| {
            let Event::Waited(Wait::Blocked, amount) = event else {
                return None;
            };
            let waits = self.wakeups.waits_of(thread);
            let index = waits.partition_point(|wait| wait.end < time);
            let label = *self.labels.get(&thread)?.get(index)?;
            (waits[index].start <= time).then_some(Weight { amount, label })
        })
    }

    fn label(&self, group: u64) -> Vec<String> {
        self.groups[group as usize].clone()
    }

    fn part_title(&self) -> Option<&'static str> {
        Some("Delay")
    }

    fn split(&self, label: u64) -> (u64, u64) {
        (label & 0xffff_ffff, self.delays[(label >> 32) as usize])
    }
}
