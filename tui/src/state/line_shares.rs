//! The running time of each source line in a sampled trace, by file.

use std::collections::HashMap;
use std::sync::Arc;

use fntrace_replay::{NameId, View};

/// One function's time at a line, with all that the line calls.
struct Entry {
    line: u32,
    function: NameId,
    total: u64,
}

pub(crate) struct LineShares {
    /// The running time at all lines, known or not.
    pub(crate) whole: u64,
    /// In order of line.
    files: HashMap<Arc<str>, Vec<Entry>>,
}

impl LineShares {
    /// Reads the whole trace.
    pub(crate) fn of(view: &View, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Self {
        let (mut whole, mut files) = (0u64, HashMap::<_, Vec<_>>::new());
        for time in view.line_times(is_cancelled) {
            whole = whole.saturating_add(time.self_time);
            if let Some(source) = time.source.filter(|_| time.total > 0) {
                let entries = files.entry(Arc::clone(&source.file)).or_default();
                entries.push(Entry {
                    line: source.line,
                    function: time.name,
                    total: time.total,
                });
            }
        }
        (files.values_mut()).for_each(|entries| entries.sort_by_key(|entry| entry.line));
        Self { whole, files }
    }

    fn entries(&self, file: &str) -> &[Entry] {
        self.files.get(file).map_or(&[], Vec::as_slice)
    }

    /// A line's time, and whether it is that of `function`. Else it is the largest of any other:
    /// functions that share a line may be inside each other, so their times can't be added.
    pub(crate) fn at(&self, file: &str, line: u32, function: NameId) -> Option<(u64, bool)> {
        let entries = self.entries(file);
        let from = entries.partition_point(|entry| entry.line < line);
        let here = (entries[from..].iter()).take_while(|entry| entry.line == line);
        let (is_own, total) =
            (here.map(|entry| (entry.function == function, entry.total))).max()?;
        Some((total, is_own))
    }

    /// The line of a file at which a function has spent most.
    pub(crate) fn hottest(&self, file: &str, function: NameId) -> Option<u32> {
        let own = (self.entries(file).iter()).filter(|entry| entry.function == function);
        Some(own.rev().max_by_key(|entry| entry.total)?.line)
    }
}
