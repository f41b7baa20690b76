//! Puts the runtime into a process that has been running, or takes up the one left there.

use super::Installer;
use super::announce::Announcement;
use super::loader_list::LoaderList;
use super::open_calls::Unwinder;
use super::region::Region;
use super::tables::Tables;
use super::{Footprint, Space, discover};
use fntrace_drain::Beginning;
use fntrace_libmcount::layout::standing;
use fntrace_plan::{Loaded, Module};
use fntrace_process::Auxv;
use fntrace_process::SharedMemory;
use fntrace_process::{Area, Maps, Memory, Stopped, Tid, page_size};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

/// How far below its present top a stack is taken to reach, where its mapping doesn't tell.
const STACK_ROOM: u64 = 256 << 10;

impl Space {
    /// Analyses the libraries of a process that runs on meanwhile, so that its pause is short.
    pub(crate) fn study(
        tid: Tid,
        executable: &Module,
        installer: &mut Installer,
    ) -> io::Result<()> {
        let (memory, maps, auxv) = (Memory::open(tid)?, Maps::read(tid)?, Auxv::saved(tid)?);
        let (entry, loader) = (auxv.get(libc::AT_ENTRY), auxv.get(libc::AT_BASE));
        let (elf, own) = (&executable.file.elf, maps.at(entry).map(|area| area.inode));
        let list = LoaderList::read(
            &memory,
            &maps,
            (elf, entry.wrapping_sub(elf.entry())),
            loader,
        );
        let is_library = |area: &&Area| Some(area.inode) != own && list.has_file(area);
        for area in maps.code_areas().filter(is_library) {
            let role = discover::role(&maps, area, loader);
            discover::identify(tid, &maps, &memory, area, role, executable, installer);
        }
        Ok(())
    }

    /// Readies a process whose `threads` are all stopped, and says what each has on its stack.
    /// They are left recording nothing, and the code as it was until `apply_edits`.
    pub(crate) fn attach(
        pid: Tid,
        threads: &[Tid],
        module: Arc<Module>,
        footprint: Footprint,
        installer: &mut Installer,
    ) -> io::Result<(Self, Vec<Beginning>)> {
        let tid = *threads.first().ok_or(io::ErrorKind::NotFound)?;
        let (memory, maps) = (Rc::new(Memory::open(tid)?), Maps::read(tid)?);
        let earlier = Region::find(&memory, &maps);
        let stopped = threads.iter().map(|&tid| match earlier {
            Some(region) => region.stopped(tid, &memory, &maps),
            None => Stopped::read(tid, &memory, &maps),
        });
        let stopped = stopped.collect::<io::Result<Vec<_>>>()?;
        let old_plans = earlier
            .map(|region| region.plans(&memory))
            .transpose()?
            .flatten();
        let listed = earlier.map_or(Ok(Vec::new()), |region| region.windows(&memory))?;
        let is_window = |area: &Area| SharedMemory::is_window(area, &listed);
        let is_ours = |gs_base| {
            earlier.is_some_and(|region| region.ringless() == gs_base)
                || maps.at(gs_base).is_some_and(is_window)
        };
        let mut bases = stopped
            .iter()
            .map(|thread| thread.registers.spare_thread_pointer());
        if bases.any(|gs_base| gs_base != 0 && !is_ours(gs_base)) {
            return Err(io::Error::other(
                "its GS base is in use, by itself or by another version of fntrace",
            ));
        }

        let auxv = Auxv::saved(tid)?;
        let mut space = Self::create(
            (tid, pid),
            &memory,
            &maps,
            &auxv,
            module,
            footprint,
            installer,
        )?;
        if space.takes_reserved_register() {
            return Err(io::Error::other("one of its libraries uses the GS base"));
        }
        let region = space.region;
        if region.standing == standing::UNKNOWN {
            space.announce(&maps, &auxv)?;
        }
        space.explain_standing(installer.drain);
        let slots = region.slots(&memory)?;
        region.keep_thunks_if(&memory, &slots, space.mark_of_results())?;
        installer.drain.inherit_thunks(space.id, slots);

        let mut unwinder = Unwinder::new(&space);
        let beginnings = stopped.iter().map(|thread| {
            let calls = unwinder.open_calls(thread);
            let top = calls
                .last()
                .map_or(thread.registers.sp(), |call| call.stack);
            Beginning::Within(home_stack(&maps, top), calls)
        });
        let beginnings = beginnings.collect();

        let is_in_runtime = stopped
            .iter()
            .flat_map(Stopped::places)
            .any(|it| region.is_in_image(it));
        for thread in stopped {
            thread.relocate(&memory, region.ringless(), |place| space.safe_place(place))?;
        }
        let mut remote = region.remote(tid, &memory)?;
        let windows = maps.areas().iter().filter(|area| is_window(area));
        for range in windows
            .map(|area| area.range.clone())
            .chain(old_plans.filter(|_| !is_in_runtime))
        {
            let (mut start, end) = (range.start, range.end);
            // A thread in the runtime may be about to read the old lifeline, which zeroes keep dead.
            if is_in_runtime && listed.first() == Some(&start) {
                let arguments = [start, end - start, libc::MADV_REMOVE as u64];
                // It is refused for locked memory, and a dead tracer's lifeline is dead as it is.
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

    fn announce(&mut self, maps: &Maps, auxv: &Auxv) -> io::Result<()> {
        let mut modules = self.modules.iter().flatten().map(|it| &it.loaded);
        let executable: &Loaded = modules.next().ok_or(io::ErrorKind::NotFound)?;
        let tables = Tables::new(&executable.module.file.elf);
        let loader = modules.find(|it| it.range().contains(&self.loader));
        let announcement = Announcement {
            memory: &self.memory,
            maps,
            executable,
            loader,
            old_headers: auxv.get(libc::AT_PHDR),
            region: self.region.base..self.region.base + tables.region_size(),
            tables: &tables,
        };
        let is_known = loader.is_some() || self.loader == 0;
        if is_known && self.region.is_in_reach_of(executable) && announcement.make()? {
            self.region
                .set_standing(&self.memory, standing::UNWINDABLE)?;
        }
        Ok(())
    }

    /// Where a thread must go on from `place`, with the patches made and its ring changed.
    fn safe_place(&self, place: u64) -> u64 {
        let copy = self.modules.iter().flatten().find_map(|it| {
            let address = place.wrapping_sub(it.loaded.bias);
            let offset = it.loaded.module.plan.copy_of(address)?;
            (!it.edits.is_empty()).then(|| it.stubs.start + u64::from(offset))
        });
        self.region.rewound(copy.unwrap_or(place))
    }
}

/// The addresses known to belong to the stack that holds `address`.
fn home_stack(maps: &Maps, address: u64) -> std::ops::Range<u64> {
    match maps.at(address) {
        Some(area) if area.is_main_stack() => super::main_stack(area.range.end),
        Some(area) if maps.is_guarded(area) => area.range.clone(),
        _ => address.saturating_sub(STACK_ROOM)..address + 8,
    }
}
