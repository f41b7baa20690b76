//! Tells the runtime which of the program's memory it may read, and reads the rest for it.
//! `fntrace_libmcount::plan::Access` has the protocol.

mod faults;
mod threads;

pub(super) use faults::note_actions;

use super::Space;
use super::captures::Plans;
use super::discover::loads;
use fntrace_drain::Ring;
use fntrace_libmcount::plan::{
    COPY_SIZE, Captures, Copied, INDIRECT, MAX_READABLE, MOST_PAGES, hazard, page_range,
};
use fntrace_process::{Area, Hazards, Tid, page_size, readable_memory};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// With more memory than this in use, a search for hazards takes too long to be made unasked.
const SMALL_KIB: u64 = 32 << 10;

/// What the latest look at the program's mappings has found.
#[derive(Clone)]
pub(super) struct Look {
    /// The hazards that it has not ruled out.
    hazards: u64,
    /// In the order of their addresses.
    readable: Vec<Range<u64>>,
    /// What threads may have been about to unmap.
    doomed: Vec<Range<u64>>,
    /// The pages at which a read has faulted.
    faulted: Vec<Range<u64>>,
    /// The signals that were caught or ignored.
    handled: u64,
}

impl Default for Look {
    fn default() -> Self {
        Self {
            // No hook has seen what a process did before an attach.
            hazards: hazard::SPECIAL_MAPPINGS | hazard::GUARD_REGIONS,
            readable: Vec::new(),
            doomed: Vec::new(),
            faulted: Vec::new(),
            handled: 0,
        }
    }
}

impl Space {
    /// `threads` has the ring of each thread in the address space. They run meanwhile.
    pub(crate) fn vouch_for_memory<'a>(
        &self,
        tid: Tid,
        threads: impl Iterator<Item = Option<&'a Ring>>,
    ) -> io::Result<()> {
        let Some(plans) = &self.plans else {
            return Ok(());
        };
        let heeded = self.note_count(plans)?;
        let list = self.look(plans, tid, self.doomed_memory(threads)?, |_| true)?;
        self.publish(plans, &list, heeded)
    }

    /// Spares the program its first wait, and takes back the stubs of modules that have gone. Other
    /// memory is left out, since the hooks on system calls may not be in place yet.
    pub(super) fn vouch_for_modules(&self, tid: Tid) -> io::Result<()> {
        let Some(plans) = &self.plans else {
            return Ok(());
        };
        let heeded = self.note_count(plans)?;
        let is_small = (tid.status().bytes("VmRSS")).is_some_and(|size| size >> 10 < SMALL_KIB);
        // Another thread may be about to unmap something.
        let list = if self.threads.get() <= 1 && is_small {
            self.look(plans, tid, Vec::new(), self.lasting_areas())?
        } else {
            Vec::new()
        };
        self.publish(plans, &list, heeded)
    }

    /// Fills a reader's copy. A page past the end of a file gives us an error, and nobody a signal.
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
        let was_doomed = plans.last_look.borrow().doomed.iter().any(holds_it);
        if was_doomed && self.doomed_memory(threads.clone())? != plans.last_look.borrow().doomed {
            self.vouch_for_memory(tid, threads)?;
        }
        let readable = &plans.last_look.borrow().readable;
        let range = readable.get(readable.partition_point(|range| range.end <= address));
        let size = COPY_SIZE.min(page_size() - address % page_size()) as usize;
        let read = || self.memory.read(address, size).ok();
        let bytes = range.is_some_and(holds_it).then(read).flatten();
        let bytes = bytes.unwrap_or_default();
        let copy = offset_of!(Captures, access.copies) + reader * size_of::<Copied>();
        let answer = [&(bytes.len() as u64).to_le_bytes()[..], &bytes].concat();
        self.memory.write(plans.field(copy), &answer)
    }

    fn note_count(&self, plans: &Plans) -> io::Result<u64> {
        (self.memory).read_word(plans.field(offset_of!(Captures, access.unmapped_count)))
    }

    /// Gives the list for the runtime.
    fn look(
        &self,
        plans: &Plans,
        tid: Tid,
        doomed: Vec<Range<u64>>,
        is_wanted: impl Fn(&Area) -> bool,
    ) -> io::Result<Vec<u64>> {
        let mut look = plans.last_look.borrow_mut();
        let announced = (self.memory).read_word(plans.field(offset_of!(Captures, hazards)))?;
        let hazards = announced | look.hazards;
        let is_all_seen = look.faulted.is_empty() && hazards & hazard::UNSEEN == 0;
        let (mut list, is_lasting) = (List::default(), self.lasting_areas());
        look.readable.clear();
        if let Ok(found) = readable_memory(tid, &self.memory, from_bits(hazards)) {
            let mut doubtful = [&doomed[..], &look.faulted, &found.doubtful].concat();
            doubtful.sort_by_key(|range| range.start);
            for (area, is_plain) in found.areas.into_iter().filter(|(area, _)| is_wanted(area)) {
                if is_plain && is_all_seen || is_lasting(&area) {
                    list.add_direct(area.range.clone(), &doubtful);
                } else {
                    list.add(area.range.clone(), INDIRECT);
                }
                look.readable.push(area.range);
            }
            look.hazards = to_bits(found.hazards);
        }
        (look.doomed, look.handled) = (doomed, tid.status().handled_signals());
        Ok(list.into_words())
    }

    /// Gives the test for the main stack and the modules' segments. To truncate a module ends the
    /// program anyway.
    fn lasting_areas(&self) -> impl Fn(&Area) -> bool {
        let modules = self.modules.iter().flatten().map(|module| &module.loaded);
        let modules = Vec::from_iter(modules.map(|module| (module.range(), module.placed())));
        move |area| {
            let Range { start, end } = area.range;
            let mut around = modules.iter().filter(|(whole, _)| {
                whole.start / page_size() * page_size() <= start
                    && end <= whole.end.next_multiple_of(page_size())
            });
            let is_segment = around.any(|&(_, (elf, bias))| {
                let mut origins = loads(elf).map(|load| load.p_vaddr.wrapping_sub(load.p_offset));
                let origin = start.wrapping_sub(bias).wrapping_sub(area.offset);
                area.inode == 0 || origins.any(|other| other == origin)
            });
            area.is_main_stack() || area.is_private && is_segment
        }
    }

    fn publish(&self, plans: &Plans, list: &[u64], heeded: u64) -> io::Result<()> {
        let write = |offset, words: &[u64]| self.memory.write_words(plans.field(offset), words);
        write(offset_of!(Captures, access.readable), list)?;
        write(
            offset_of!(Captures, access.readable_count),
            &[list.len() as u64],
        )?;
        write(offset_of!(Captures, access.heeded_count), &[heeded])
    }
}

fn from_bits(bits: u64) -> Hazards {
    Hazards {
        special_mappings: bits & hazard::SPECIAL_MAPPINGS != 0,
        guard_regions: bits & hazard::GUARD_REGIONS != 0,
    }
}

fn to_bits(hazards: Hazards) -> u64 {
    (u64::from(hazards.special_mappings) * hazard::SPECIAL_MAPPINGS)
        | (u64::from(hazards.guard_regions) * hazard::GUARD_REGIONS)
}

/// Ranges of addresses in their order, each with [`INDIRECT`] or 0.
#[derive(Default)]
struct List(Vec<(Range<u64>, u64)>);

impl List {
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
        for exception in exceptions
            .iter()
            .take_while(|other| other.start < range.end)
        {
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
    use super::{INDIRECT, List};

    #[test]
    fn overlapping_exceptions_are_left_to_the_tracer() {
        let (mut list, exceptions) = (List::default(), [0..2, 4..7, 5..6, 6..8, 11..30]);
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
