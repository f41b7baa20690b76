//! How much memory we may lock.

use crate::tid::Tid;
use nix::sys::resource::{Resource, getrlimit};
use std::{fs, thread};

/// How many bytes of perf buffers we may lock, unless the user has others.
pub fn lockable_memory() -> u64 {
    const CAP_IPC_LOCK: u32 = 14;
    if Tid::ours().status().has_capability(CAP_IPC_LOCK) {
        return u64::MAX;
    }
    let setting = fs::read_to_string("/proc/sys/kernel/perf_event_mlock_kb").unwrap_or_default();
    let per_processor = setting.trim().parse().unwrap_or(0u64).saturating_mul(1024);
    let processors = thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let (limit, _) = getrlimit(Resource::RLIMIT_MEMLOCK).unwrap_or_default();
    limit.saturating_add(per_processor.saturating_mul(processors))
}
