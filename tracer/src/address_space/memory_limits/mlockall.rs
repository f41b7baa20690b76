//! Does what `mlockall` would have done without our mappings.
//!
//! The kernel refuses the call if all mappings exceed `ulimit -l`, and otherwise faults them in.

use crate::address_space::{Space, subtract};
use fntrace_libmcount::layout::TABLES;
use fntrace_process::{Maps, Tid};
use std::io;
use std::ops::Range;

impl Space {
    /// Locks the program's own memory after its `mlockall(MCL_CURRENT)`, to which we added
    /// `MCL_ONFAULT`. `is_allowed` is false if that found too much mapped. Returns whether the
    /// program sees a success.
    pub(crate) fn lock_all(&self, tid: Tid, flags: u64, is_allowed: bool) -> io::Result<bool> {
        let [current, future, on_fault] =
            [libc::MCL_CURRENT, libc::MCL_FUTURE, libc::MCL_ONFAULT].map(|flag| flag as u64);
        let (maps, ours) = (Maps::read(tid)?, self.our_ranges()?);
        let own = programs_ranges(&maps, &ours);
        let size: u64 = own.iter().map(|range| range.end - range.start).sum();
        if !is_allowed && size > tid.exchange_limit(libc::RLIMIT_MEMLOCK, None)?.soft {
            return Ok(false);
        }
        let (number, mode) = match flags & on_fault {
            0 => (libc::SYS_mlock, 0),
            _ => (libc::SYS_mlock2, libc::MLOCK_ONFAULT.into()),
        };
        let arguments = |range: &Range<u64>| [range.start, range.end - range.start, mode];
        let mut remote = self.region.remote(tid)?;
        if !(own.iter()).all(|range| remote.may_call(number, &arguments(range))) {
            return Ok(remote.syscall(libc::SYS_mlockall, &[flags]).is_ok());
        }
        // An allowed call has locked ours too, which count against `ulimit -l` from then on.
        for range in ours.iter().filter(|_| is_allowed) {
            // One call for the whole range would stop at the region's first hole.
            for area in maps.areas() {
                let start = area.range.start.max(range.start);
                let end = area.range.end.min(range.end);
                if start < end {
                    // Where a filter forbids this, they stay locked.
                    let _ = remote.syscall(libc::SYS_munlock, &[start, end - start]);
                }
            }
        }
        for range in &own {
            // `mlockall` too passes over what can't be brought in, such as a guard page.
            let _ = remote.syscall(number, &arguments(range));
        }
        let for_later = [flags & !current];
        Ok(flags & future == 0 || remote.syscall(libc::SYS_mlockall, &for_later).is_ok())
    }

    /// Our mappings, in the order of their addresses.
    fn our_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        let mut ours = Vec::from_iter(self.region.plans()?);
        ours.push(self.region.base..self.region.at(TABLES));
        ours.extend(self.stub_areas.iter().map(|area| area.start..area.end));
        let size = self.arena.borrow().window_size();
        let windows = self.region.windows()?;
        ours.extend(windows.into_iter().map(|start| start..start + size));
        ours.sort_by_key(|range| range.start);
        Ok(ours)
    }
}

/// What is mapped and is not ours. A mapping of ours may have merged with one of the program's.
fn programs_ranges(maps: &Maps, ours: &[Range<u64>]) -> Vec<Range<u64>> {
    let areas = maps.areas().iter().filter(|area| !area.is_in_kernel());
    let mapped = Vec::from_iter(areas.map(|area| area.range.clone()));
    (ours.iter()).fold(mapped, |rest, range| subtract(&rest, range))
}
