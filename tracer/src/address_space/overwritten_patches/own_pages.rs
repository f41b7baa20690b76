//! Tells which pages a forked process has written to, so that only those need a check.

use fntrace_process::{Tid, page_size};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The entries of `/proc/PID/pagemap` for some pages.
pub(super) struct OwnPages {
    first: u64,
    entries: Vec<u8>,
}

impl OwnPages {
    pub(super) fn read(tid: Tid, range: Range<u64>) -> Option<Self> {
        let first = range.start / page_size();
        let mut entries = vec![0; 8 * (range.end.div_ceil(page_size()) - first) as usize];
        let pagemap = File::open(tid.proc_path("pagemap")).ok()?;
        pagemap.read_exact_at(&mut entries, 8 * first).ok()?;
        Some(Self { first, entries })
    }

    /// Whether the page with this number may differ from the one inherited from the parent.
    pub(super) fn holds(&self, page: u64) -> bool {
        const EXCLUSIVE: u64 = 1 << 56;
        const OF_A_FILE: u64 = 1 << 61;
        const PRESENT: u64 = 1 << 63;
        let entry = self.entries.as_chunks().0.get((page - self.first) as usize);
        entry.is_none_or(|&entry| {
            u64::from_le_bytes(entry) & (EXCLUSIVE | OF_A_FILE | PRESENT) != PRESENT
        })
    }
}
