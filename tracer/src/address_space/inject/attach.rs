//! Puts the runtime into a running process, or reuses the one that an earlier recording left.

use super::main_stack;
use super::open_calls::Unwinder;
use super::register_unwind_tables::Registration;
use crate::address_space::modules::{LoaderList, identify_library};
use crate::address_space::runtime::ElfTables;
use crate::address_space::{Footprint, Installer, Region, Space};
use fntrace_drain::Beginning;
use fntrace_libmcount::layout::visibility;
use fntrace_plan::Module;
use fntrace_process::{Area, Auxv, Maps, Memory, SharedMemory, Stopped, Tid, page_size};
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// The size that is assumed for a stack whose mapping does not show its bounds.
const STACK_ROOM: u64 = 256 << 10;

impl Space {
    /// Analyses a process's libraries while it still runs, to keep the attach's pause short.
    pub(crate) fn analyse_libraries(
        tid: Tid,
        executable: &Module,
        installer: &mut Installer,
    ) -> io::Result<()> {
        let (memory, maps, auxv) = (Memory::open(tid)?, Maps::read(tid)?, Auxv::saved(tid)?);
        let (entry, loader) = (auxv.get(libc::AT_ENTRY), auxv.get(libc::AT_BASE));
        let (elf, own) = (&executable.file.elf, maps.at(entry).map(|area| area.inode));
        let bias = entry.wrapping_sub(elf.entry());
        let list = LoaderList::read(&memory, &maps, (elf, bias), loader);
        let is_library = |area: &&Area| Some(area.inode) != own && list.has_file(area);
        for area in maps.code_areas().filter(is_library) {
            identify_library(tid, &maps, &memory, area, loader, executable, installer);
        }
        Ok(())
    }

    /// Prepares a process whose `threads` are all stopped, and returns each thread's open calls.
    /// The threads record nothing yet, and the code is unchanged until `apply_edits`.
    pub(crate) fn attach(
        pid: Tid,
        threads: &[Tid],
        module: Arc<Module>,
        footprint: Footprint,
        installer: &mut Installer,
    ) -> io::Result<(Self, Vec<Beginning>)> {
        let tid = *threads.first().ok_or(io::ErrorKind::NotFound)?;
        let (memory, maps) = (Memory::open(tid)?, Maps::read(tid)?);
        let earlier = Region::find(&memory, &maps);
        let stopped = threads.iter().map(|&tid| match &earlier {
            Some(region) => region.stopped(tid, &maps),
            None => Stopped::read(tid, &memory, &maps),
        });
        let stopped = stopped.collect::<io::Result<Vec<_>>>()?;
        let (old_plans, listed) = match &earlier {
            Some(region) => (region.plans()?, region.windows()?),
            None => (None, Vec::new()),
        };
        let is_window = |area: &Area| SharedMemory::is_window(area, &listed);
        let ringless = earlier.as_ref().map(Region::ringless);
        let is_ours = |block| Some(block) == ringless || maps.at(block).is_some_and(is_window);
        let is_foreign = |block| block != 0 && !is_ours(block);
        if (stopped.iter()).any(|thread| is_foreign(thread.registers.reserved_register())) {
            return Err(io::Error::other(
                "its GS base is in use, by itself or by another version of fntrace",
            ));
        }

        let auxv = Auxv::saved(tid)?;
        let ids = (tid, pid);
        let mut space = Self::create(ids, &memory, &maps, &auxv, module, footprint, installer)?;
        if space.takes_reserved_register() {
            return Err(io::Error::other("one of its libraries uses the GS base"));
        }
        let region = space.region.clone();
        if region.visibility == visibility::UNKNOWN {
            space.register_with_unwinders(&maps, &auxv)?;
        }
        space.warn_if_not_unwindable(installer.drain);
        let slots = region.slots()?;
        region.keep_thunks_if(&slots, space.mark_of_results())?;
        installer.drain.inherit_thunks(space.id, slots);

        let mut unwinder = Unwinder::new(&space);
        let beginnings = stopped.iter().map(|thread| {
            let calls = unwinder.open_calls(thread);
            let outermost = calls.last().map(|call| call.stack);
            let top = outermost.unwrap_or(thread.registers.sp());
            Beginning::Within(stack_around(&maps, top), calls)
        });
        let beginnings = beginnings.collect();

        let places = || stopped.iter().flat_map(Stopped::places);
        let is_in_runtime = places().any(|place| region.is_in_image(place));
        for thread in stopped {
            thread.relocate(&memory, region.ringless(), |place| space.safe_place(place))?;
        }
        let mut remote = region.remote(tid)?;
        let windows = maps.areas().iter().filter(|area| is_window(area));
        let windows = windows.map(|area| area.range.clone());
        for range in windows.chain(old_plans.filter(|_| !is_in_runtime)) {
            let (mut start, end) = (range.start, range.end);
            // A thread in the runtime may yet read the old lifeline, so its page stays, zeroed.
            if is_in_runtime && listed.first() == Some(&start) {
                let arguments = [start, end - start, libc::MADV_REMOVE as u64];
                // This fails for locked memory. A dead tracer's lifeline reads as dead anyway.
                let _ = remote.syscall(libc::SYS_madvise, &arguments);
                start += page_size();
            }
            if start < end {
                remote.syscall(libc::SYS_munmap, &[start, end - start])?;
            }
        }
        drop(remote);
        Ok((space, beginnings))
    }

    fn register_with_unwinders(&mut self, maps: &Maps, auxv: &Auxv) -> io::Result<()> {
        let executable = &self.executable;
        let tables = ElfTables::new(&executable.module.file.elf);
        let loader = (self.loaded().skip(1)).find(|loaded| loaded.range().contains(&self.loader));
        let registration = Registration {
            memory: &self.memory,
            maps,
            executable,
            loader,
            old_headers: auxv.get(libc::AT_PHDR),
            region: self.region.base..self.region.base + tables.region_size(),
            tables: &tables,
        };
        let is_known = loader.is_some() || self.loader == 0;
        if is_known && self.region.is_in_reach_of(executable) && registration.apply()? {
            self.region.set_visibility(visibility::UNWINDABLE)?;
        }
        Ok(())
    }

    /// Where a thread at `place` must resume, once the code is patched and its ring has changed.
    fn safe_place(&self, place: u64) -> u64 {
        let copy = self.installed().find_map(|installed| {
            let address = place.wrapping_sub(installed.loaded.bias);
            let patches = installed.loaded.module.plan.patches.as_ref()?;
            let offset = patches.copy_of(address)?;
            (!installed.edits.is_empty()).then(|| installed.stubs.start + u64::from(offset))
        });
        self.region.rewound(copy.unwrap_or(place))
    }
}

/// The addresses known to belong to the stack that holds `address`.
fn stack_around(maps: &Maps, address: u64) -> Range<u64> {
    match maps.at(address) {
        Some(area) if area.is_main_stack() => main_stack(area.range.end),
        Some(area) if maps.is_guarded(area) => area.range.clone(),
        _ => address.saturating_sub(STACK_ROOM)..address + 8,
    }
}
