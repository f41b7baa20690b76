//! Tells the runtime which of the program's memory it may read.

use super::Space;
use crate::process::{Maps, PAGE, Registers, Tid, readable_memory};
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::plan::{
    Captures, MAX_READABLE, MAX_UNMAPPED, MOST_PAGES, pages_of, readable_range, without,
};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// A program that unmaps memory without pause must not keep the tracer from its other work.
const MAX_ROUNDS: usize = 8;

impl Space {
    pub(crate) fn vouch_for_memory(&self, tid: Tid) -> io::Result<()> {
        if let Some(plans) = &self.plans {
            plans.handled.set(handled_signals(tid));
        }
        self.vouch(|| readable_memory(tid, &self.memory).unwrap_or_default())
    }

    /// Spares the program its first wait, and takes back the modules that have gone. Other memory
    /// is left out, since the hooks on `munmap` and its kin may not be in place yet.
    pub(super) fn vouch_for_modules(&self, tid: Tid, maps: &Maps) -> io::Result<()> {
        self.vouch(|| {
            let modules = self.modules.iter().flatten().map(|it| it.loaded.range());
            let stack = maps.named("[stack]").map(|stack| stack.range.clone());
            let mut lasting: Vec<_> = modules.chain(stack).collect();
            lasting.sort_by_key(|range| range.start);
            let readable = readable_memory(tid, &self.memory).unwrap_or_default();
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

    /// Other threads run meanwhile. What they unmap after `look` has begun is taken out again.
    fn vouch(&self, look: impl FnOnce() -> Vec<Range<u64>>) -> io::Result<()> {
        let Some(start) = self.plans.as_ref().map(|plans| plans.start) else {
            return Ok(());
        };
        let read = |offset: usize| self.memory.read_word(start + offset as u64);
        let write =
            |offset: usize, words: &[u64]| self.memory.write_words(start + offset as u64, words);
        let mut heeded = read(offset_of!(Captures, unmapped_count))?;
        let in_pages = |range: Range<u64>| range.start / PAGE..range.end / PAGE;
        let mut ranges: Vec<_> = look().into_iter().map(in_pages).collect();
        for round in 0..MAX_ROUNDS {
            let count = read(offset_of!(Captures, unmapped_count))?;
            if count == heeded && round > 0 {
                return Ok(());
            } else if count.wrapping_sub(heeded) > MAX_UNMAPPED as u64 {
                break;
            }
            for index in std::mem::replace(&mut heeded, count)..count {
                let place = offset_of!(Captures, unmapped) + 8 * (index as usize % MAX_UNMAPPED);
                ranges = take_out(ranges, pages_of(read(place)?));
            }
            let words = to_words(ranges.clone());
            write(offset_of!(Captures, readable), &words)?;
            write(offset_of!(Captures, readable_count), &[words.len() as u64])?;
        }
        write(offset_of!(Captures, readable_count), &[0])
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

fn take_out(ranges: Vec<Range<u64>>, gone: Range<u64>) -> Vec<Range<u64>> {
    let parts = |range: Range<u64>| without(range.clone(), gone.clone()).unwrap_or((range, 0..0));
    let parts = ranges.into_iter().map(parts).flat_map(<[_; 2]>::from);
    parts.filter(|part| !part.is_empty()).collect()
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
    let set = |key| u64::from_str_radix(&tid.status(key)?, 16).ok();
    set("SigCgt").unwrap_or(0) | set("SigIgn").unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::take_out;

    #[test]
    fn what_is_unmapped_is_taken_out() {
        let left = |gone| take_out(vec![10..20, 30..40], gone);
        assert_eq!(left(20..30), [10..20, 30..40]);
        assert_eq!(left(12..14), [10..12, 14..20, 30..40]);
        assert_eq!(left(5..35), std::slice::from_ref(&(35..40)));
        // As `brk` and `shmdt` say it, which are given no length.
        assert_eq!(left(15..15), [10..15, 30..40]);
        assert_eq!(left(20..20), [10..20, 30..40]);
    }
}
