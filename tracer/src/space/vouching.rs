//! Tells the runtime which of the program's memory it may read.

use super::Space;
use crate::process::{Maps, PAGE, Registers, Tid, readable_memory};
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::plan::{Captures, MAX_READABLE, MOST_PAGES, readable_range};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

impl Space {
    pub(crate) fn vouch_for_memory(&self, tid: Tid) -> io::Result<()> {
        if let Some(plans) = &self.plans {
            plans.handled.set(handled_signals(tid));
        }
        self.vouch(|| readable_memory(tid).unwrap_or_default())
    }

    /// Spares the program its first wait, and takes back the modules that have gone. Other memory
    /// is left out, since the hooks on `munmap` and its kin may not be in place yet.
    pub(super) fn vouch_for_modules(&self, tid: Tid, maps: &Maps) -> io::Result<()> {
        self.vouch(|| {
            let modules = self.modules.iter().flatten().map(|it| it.loaded.range());
            let stack = maps.named("[stack]").map(|stack| stack.range.clone());
            let mut lasting: Vec<_> = modules.chain(stack).collect();
            lasting.sort_by_key(|range| range.start);
            let readable = readable_memory(tid).unwrap_or_default();
            let overlaps = lasting.iter().flat_map(|lasting| {
                let (start, end) = (
                    lasting.start / PAGE * PAGE,
                    lasting.end.next_multiple_of(PAGE),
                );
                readable
                    .iter()
                    .map(move |it| it.start.max(start)..it.end.min(end))
            });
            overlaps.filter(|range| !range.is_empty()).collect()
        })
    }

    /// Other threads run meanwhile. The runtime takes out what they unmap after `look` has begun.
    fn vouch(&self, look: impl FnOnce() -> Vec<Range<u64>>) -> io::Result<()> {
        let Some(start) = self.plans.as_ref().map(|plans| plans.start) else {
            return Ok(());
        };
        let field = |offset: usize| start + offset as u64;
        let heeded = (self.memory).read_word(field(offset_of!(Captures, unmapped_count)))?;
        let in_pages = |range: Range<u64>| range.start / PAGE..range.end / PAGE;
        let words = to_words(look().into_iter().map(in_pages).collect());
        let write = |offset, words: &[u64]| self.memory.write_words(field(offset), words);
        write(offset_of!(Captures, readable), &words)?;
        write(offset_of!(Captures, readable_count), &[words.len() as u64])?;
        write(offset_of!(Captures, heeded_count), &[heeded])
    }

    /// Whether the thread is about to read the program's memory for a plan.
    pub(crate) fn is_at_own_load(&self, registers: &Registers) -> bool {
        registers.rip == self.region.at(DIRECTORY.load_word as usize)
    }

    /// Has a thread whose read has faulted go on without it. Gives whether the signal has lost its
    /// handler, as it does if it was blocked or ignored.
    pub(crate) fn skip_load(
        &self,
        tid: Tid,
        signal: i32,
        registers: &mut Registers,
    ) -> io::Result<bool> {
        registers.rip = self.region.at(DIRECTORY.load_failed as usize);
        let handled = || self.plans.as_ref().map_or(0, |plans| plans.handled.get());
        let before = handled();
        self.vouch_for_memory(tid)?;
        Ok((before & !handled()) >> (signal - 1) & 1 != 0)
    }
}

/// Takes ranges of pages, and keeps the largest if they are too many.
fn to_words(mut ranges: Vec<Range<u64>>) -> Vec<u64> {
    if ranges.len() > MAX_READABLE {
        ranges.sort_by_key(|range| std::cmp::Reverse(range.end - range.start));
        ranges.truncate(MAX_READABLE);
        ranges.sort_by_key(|range| range.start);
    }
    let words = ranges.into_iter().flat_map(|range| {
        let firsts = range.clone().step_by(MOST_PAGES as usize);
        firsts.map(move |first| readable_range(first, range.end - first))
    });
    words.take(MAX_READABLE).collect()
}

/// A bit for each signal that is caught or ignored.
fn handled_signals(tid: Tid) -> u64 {
    let status = tid.status();
    status.bits("SigCgt").unwrap_or(0) | status.bits("SigIgn").unwrap_or(0)
}
