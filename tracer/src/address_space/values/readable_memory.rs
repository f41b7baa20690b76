//! Tells the runtime which of the program's memory it may read, and reads the rest for it.
//! `fntrace_libmcount::readable` has the protocol.

use super::Plans;
use crate::address_space::Space;
use crate::address_space::modules::file_segments;
use fntrace_drain::Ring;
use fntrace_libmcount::plan::Captures;
use fntrace_libmcount::readable::{
    COPY_SIZE, Copied, INDIRECT, MAX_READABLE, MOST_PAGES, hazard, page_range,
};
use fntrace_process::{Area, Hazards, Tid, page_size, readable_memory};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// Above this much resident memory, a scan for hazards is too slow to make before it is needed.
const SMALL_KIB: u64 = 32 << 10;

/// What the latest scan of the program's mappings has found.
#[derive(Clone, Default)]
pub(crate) struct MemoryScan {
    /// `None` until a scan has ruled some out. No hook has seen what a process did before an attach.
    hazards: Option<Hazards>,
    /// In the order of their addresses.
    readable: Vec<Range<u64>>,
    /// What threads may have been about to unmap.
    unmapping: Vec<Range<u64>>,
    /// The pages at which a read has faulted.
    pub(super) faulted: Vec<Range<u64>>,
    /// The signals that were caught or ignored.
    pub(super) handled: u64,
}

impl Space {
    /// Scans the mappings and gives the runtime the list. `threads` has the ring of each thread in
    /// the address space. They keep running meanwhile.
    pub(crate) fn publish_readable_memory<'a>(
        &self,
        tid: Tid,
        threads: impl Iterator<Item = Option<&'a Ring>>,
    ) -> io::Result<()> {
        let Some(plans) = &self.plans else {
            return Ok(());
        };
        let unmap_count = self.unmap_count(plans)?;
        let list = self.scan(plans, tid, self.pending_unmaps(threads)?, |_| true)?;
        self.publish(plans, &list, unmap_count)
    }

    /// Lists the modules' memory ahead of the first request, and drops the stubs of unloaded
    /// modules. Other memory is left out, since the hooks on system calls may not be in place yet.
    pub(crate) fn publish_module_memory(&self, tid: Tid) -> io::Result<()> {
        let Some(plans) = &self.plans else {
            return Ok(());
        };
        let unmap_count = self.unmap_count(plans)?;
        let is_small = (tid.status().bytes("VmRSS")).is_some_and(|size| size >> 10 < SMALL_KIB);
        // Another thread may be about to unmap something.
        let list = if self.threads.get() <= 1 && is_small {
            self.scan(plans, tid, Vec::new(), self.stable_areas())?
        } else {
            Vec::new()
        };
        self.publish(plans, &list, unmap_count)
    }

    /// Reads memory for a thread. A page past the end of a file gives us an error, not a SIGBUS.
    pub(crate) fn read_for<'a>(
        &self,
        tid: Tid,
        threads: impl Iterator<Item = Option<&'a Ring>> + Clone,
        reader: usize,
        address: u64,
    ) -> io::Result<()> {
        let Some(plans) = &self.plans else {
            return Ok(());
        };
        let holds_it = |range: &Range<u64>| range.contains(&address);
        let was_unmapping = plans.last_scan.borrow().unmapping.iter().any(holds_it);
        if was_unmapping
            && self.pending_unmaps(threads.clone())? != plans.last_scan.borrow().unmapping
        {
            self.publish_readable_memory(tid, threads)?;
        }
        let readable = &plans.last_scan.borrow().readable;
        let range = readable.get(readable.partition_point(|range| range.end <= address));
        let size = COPY_SIZE.min(page_size() - address % page_size()) as usize;
        let read = || self.memory.read(address, size).ok();
        let bytes = range.is_some_and(holds_it).then(read).flatten();
        let bytes = bytes.unwrap_or_default();
        let copy = offset_of!(Captures, access.copies) + reader * size_of::<Copied>();
        let answer = [&(bytes.len() as u64).to_le_bytes()[..], &bytes].concat();
        self.memory.write(plans.field(copy), &answer)
    }

    pub(super) fn unmap_count(&self, plans: &Plans) -> io::Result<u64> {
        (self.memory).read_word(plans.field(offset_of!(Captures, access.unmapped_count)))
    }

    /// Scans the mappings, and returns the list for the runtime.
    fn scan(
        &self,
        plans: &Plans,
        tid: Tid,
        unmapping: Vec<Range<u64>>,
        is_wanted: impl Fn(&Area) -> bool,
    ) -> io::Result<Vec<u64>> {
        let mut scan = plans.last_scan.borrow_mut();
        let announced = (self.memory).read_word(plans.field(offset_of!(Captures, hazards)))?;
        let hazards = Hazards {
            special_mappings: announced & hazard::SPECIAL_MAPPINGS != 0
                || scan.hazards.is_none_or(|found| found.special_mappings),
            guard_regions: announced & hazard::GUARD_REGIONS != 0
                || scan.hazards.is_none_or(|found| found.guard_regions),
        };
        let is_all_seen = scan.faulted.is_empty() && announced & hazard::UNSEEN == 0;
        let (mut list, is_stable) = (RangeList::default(), self.stable_areas());
        scan.readable.clear();
        if let Ok(found) = readable_memory(tid, &self.memory, hazards) {
            let mut may_fault = [&unmapping[..], &scan.faulted, &found.may_fault].concat();
            may_fault.sort_by_key(|range| range.start);
            for (area, is_plain) in found.areas.into_iter().filter(|(area, _)| is_wanted(area)) {
                if is_plain && is_all_seen || is_stable(&area) {
                    list.add_direct(area.range.clone(), &may_fault);
                } else {
                    list.add(area.range.clone(), INDIRECT);
                }
                scan.readable.push(area.range);
            }
            scan.hazards = Some(found.hazards);
        }
        (scan.unmapping, scan.handled) = (unmapping, tid.status().handled_signals());
        Ok(list.into_words())
    }

    /// A test for the areas that stay readable: the main stack and the modules' segments.
    /// Truncating a module's file would end the program anyway.
    fn stable_areas(&self) -> impl Fn(&Area) -> bool {
        let modules = self.loaded();
        let modules = Vec::from_iter(modules.map(|module| (module.range(), module.placed())));
        move |area| {
            let Range { start, end } = area.range;
            let mut around = modules.iter().filter(|(whole, _)| {
                whole.start / page_size() * page_size() <= start
                    && end <= whole.end.next_multiple_of(page_size())
            });
            let is_segment = around.any(|&(_, (elf, bias))| {
                let mut origins =
                    file_segments(elf).map(|load| load.p_vaddr.wrapping_sub(load.p_offset));
                let origin = start.wrapping_sub(bias).wrapping_sub(area.offset);
                area.inode == 0 || origins.any(|other| other == origin)
            });
            area.is_main_stack() || area.is_private && is_segment
        }
    }

    pub(super) fn publish(&self, plans: &Plans, list: &[u64], unmap_count: u64) -> io::Result<()> {
        let write = |offset, words: &[u64]| self.memory.write_words(plans.field(offset), words);
        write(offset_of!(Captures, access.readable), list)?;
        let count = list.len() as u64;
        write(offset_of!(Captures, access.readable_count), &[count])?;
        write(offset_of!(Captures, access.heeded_count), &[unmap_count])
    }
}

/// Ranges of addresses in their order, each with [`INDIRECT`] or 0.
#[derive(Default)]
struct RangeList(Vec<(Range<u64>, u64)>);

impl RangeList {
    fn add(&mut self, range: Range<u64>, flag: u64) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some((last, its_flag)) if (last.end, *its_flag) == (range.start, flag) => {
                last.end = range.end;
            }
            _ => self.0.push((range, flag)),
        }
    }

    /// `exceptions` are sorted by their starts, and may overlap.
    fn add_direct(&mut self, mut range: Range<u64>, exceptions: &[Range<u64>]) {
        let end = range.end;
        for exception in exceptions.iter().take_while(|other| other.start < end) {
            if exception.end > range.start {
                let overlap = exception.start.max(range.start)..exception.end.min(range.end);
                self.add(range.start..overlap.start, 0);
                range.start = overlap.end;
                self.add(overlap, INDIRECT);
            }
        }
        self.add(range, 0);
    }

    /// Keeps the largest if they are too many.
    fn into_words(mut self) -> Vec<u64> {
        if self.0.len() > MAX_READABLE {
            (self.0).sort_by_key(|(range, _)| std::cmp::Reverse(range.end - range.start));
            self.0.truncate(MAX_READABLE);
            self.0.sort_by_key(|(range, _)| range.start);
        }
        let words = self.0.into_iter().flat_map(|(range, flag)| {
            let end = range.end / page_size();
            let firsts = (range.start / page_size()..end).step_by(MOST_PAGES as usize);
            firsts.map(move |first| page_range(first..end.min(first + MOST_PAGES)) | flag)
        });
        words.take(MAX_READABLE).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{INDIRECT, RangeList};

    #[test]
    fn overlapping_exceptions_are_left_to_the_tracer() {
        let (mut list, exceptions) = (RangeList::default(), [0..2, 4..7, 5..6, 6..8, 11..30]);
        list.add_direct(1..9, &exceptions);
        list.add_direct(9..12, &exceptions);
        list.add(12..13, INDIRECT);
        let expected = [
            (1..2, INDIRECT),
            (2..4, 0),
            (4..8, INDIRECT),
            (8..11, 0),
            (11..13, INDIRECT),
        ];
        assert_eq!(list.0, expected);
    }
}
