//! Finds the parked tasks whose memory was freed. That is all that an inlined drop of a box leaves in a trace.

use std::collections::BTreeMap;

use fntrace_format::{Nanos, Sink, SiteId, Trace};
use fntrace_values::Role;
use rayon::prelude::*;

use super::thread_steps::{Roles, pid_of};

/// A time for each future, by its pid and its address.
pub(super) type Times = BTreeMap<(u32, u64), Nanos>;

/// Given when each future was last polled, gives when it was freed if it was.
pub(super) fn freed(trace: &Trace, roles: &Roles, parked: &Times) -> Times {
    if parked.is_empty() || !roles.has(Role::Dealloc) {
        return Times::new();
    }
    let of_thread = |id| {
        let mut reader = Reader {
            roles,
            parked,
            pid: pid_of(trace, id),
            freed: Times::new(),
        };
        let mut events = trace.events(id);
        while events.feed(&mut reader, 1 << 16) {}
        reader.freed
    };
    let threads = Vec::from_iter(trace.threads()).into_par_iter();
    threads.flat_map_iter(of_thread).collect()
}

struct Reader<'a> {
    roles: &'a Roles,
    parked: &'a Times,
    pid: u32,
    freed: Times,
}

impl Sink<Nanos> for Reader<'_> {
    fn enter_with(&mut self, site: SiteId, time: Nanos, bytes: &[u8]) {
        let (Some(Role::Dealloc), &[start, size]) = (self.roles.of(site), bytes.as_chunks().0)
        else {
            return;
        };
        let [start, size] = [start, size].map(u64::from_le_bytes);
        let block = (self.pid, start)..(self.pid, start.saturating_add(size));
        for (&key, _) in (self.parked.range(block)).filter(|&(_, &polled)| polled <= time) {
            self.freed.entry(key).or_insert(time);
        }
    }
}
