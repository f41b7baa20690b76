//! Restores the code of an address space whose threads are stopped, for a detach.
//!
//! The runtime and the stubs stay, since return addresses and registers may always lead into them.

mod leftovers;
mod return_addresses;

pub(crate) use leftovers::{has_leftovers, restore_leftovers};

use super::Space;
use super::runtime::Region;
use crate::arch;
use crate::features::probes;
use fntrace_libmcount::DIRECTORY;
use fntrace_patcher::{JUMP_LEN, jump_target};
use fntrace_process::{Maps, Memory, Stopped, Tid, page_size};
use fntrace_symbols::Elf;
use std::io;
use std::ops::Range;

struct Patched<'a> {
    elf: &'a Elf,
    bias: u64,
    /// File addresses, sorted.
    changes: Vec<Range<u64>>,
}

impl Space {
    /// `threads` must be all the threads that run in the address space.
    pub(crate) fn restore_code(&self, threads: &[Tid]) -> io::Result<()> {
        // A process that is no longer dumpable hides its maps. It keeps its patches, but not its rings.
        let mute = |_: &io::Error| _ = self.mute(threads).and(self.region.disconnect());
        let tid = *threads.first().ok_or(io::ErrorKind::NotFound)?;
        let maps = Maps::read(tid).inspect_err(mute)?;
        // A library may be unmapped already, before the loader has told us.
        let mapped = self.installed().filter(|installed| installed.is_in(&maps));
        let modules = Vec::from_iter(mapped.map(|installed| {
            let (elf, bias) = installed.loaded.placed();
            let edits = installed.restorable_edits(&self.memory).into_iter();
            let changes = edits.map(|edit| edit.address..edit.address + edit.bytes().len() as u64);
            let changes = changes.collect();
            Patched { elf, bias, changes }
        }));
        restore_modules(&self.region, &maps, &modules, threads)
    }

    /// Has these threads record nothing from now on. The patches stay, for the other threads.
    pub(crate) fn mute(&self, threads: &[Tid]) -> io::Result<()> {
        let region = &self.region;
        threads.iter().try_for_each(|&tid| {
            let mut registers = tid.registers()?;
            region.abandon_plan(&mut registers)?;
            if registers.syscall_number().is_none() {
                registers.set_pc(region.rewound(registers.pc()));
            }
            registers.set_reserved_register(region.ringless());
            tid.set_registers(&registers)
        })
    }

    /// After `restore_code`, hands the reserved register over to the program.
    pub(crate) fn free_reserved_register(&self, threads: &[Tid]) -> io::Result<()> {
        // A fiber may yet return through a thunk.
        for hook in [DIRECTORY.on_exit, DIRECTORY.on_exit_with_values] {
            self.memory
                .write(self.region.at(hook as usize), &arch::RETURN)?;
        }
        for &tid in threads {
            let thread = Stopped::read(tid, &self.memory, &Maps::read(tid)?)?;
            let is_ours = |place| self.region.is_in_image(place) || self.is_in_any_stubs(place);
            if !thread.places().any(is_ours) {
                thread.relocate(&self.memory, 0, |place| place)?;
            }
        }
        Ok(())
    }
}

fn restore_modules(
    region: &Region,
    maps: &Maps,
    modules: &[Patched],
    threads: &[Tid],
) -> io::Result<()> {
    let memory = &region.memory;
    let past_jumps = |at, module: &Patched| module.past_jumps(memory, at);
    let safe_place = |place| region.rewound(modules.iter().fold(place, past_jumps));
    for &tid in threads {
        let thread = region.stopped(tid, maps)?;
        let (place, is_stepping) = (thread.registers.pc(), thread.registers.is_single_stepping());
        let to = |at| match is_stepping && at == place {
            true => region.rewound(at),
            false => safe_place(at),
        };
        thread.relocate(memory, region.ringless(), to)?;
    }
    region.disconnect()?;
    let areas = region.stub_areas()?;
    let stubs = Vec::from_iter(areas.iter().map(|area| area.start..area.end));
    for module in modules {
        module.restore(memory)?;
        // A library that is being loaded or unloaded may have no data, and the rest must still be restored.
        let _ = probes::switch_off(memory, module.elf, module.bias, &stubs);
    }
    region.retire_stubs()
}

impl Patched<'_> {
    /// Follows a jump of ours at `place`, which may be inside an instruction once restored.
    fn past_jumps(&self, memory: &Memory, place: u64) -> u64 {
        let address = place.wrapping_sub(self.bias);
        let next = self.changes.partition_point(|change| change.end <= address);
        let changed_at = self.changes.get(next).map(|change| change.start);
        let is_ours = changed_at.is_some_and(|at| at < address.saturating_add(JUMP_LEN));
        let target = || jump_target(place, &memory.read(place, JUMP_LEN as usize).ok()?);
        is_ours.then(target).flatten().unwrap_or(place)
    }

    fn restore(&self, memory: &Memory) -> io::Result<()> {
        let page_of = |change: &Range<u64>| change.start / page_size();
        for page in self.changes.chunk_by(|a, b| page_of(a) == page_of(b)) {
            let (start, end) = (page[0].start, page[page.len() - 1].end);
            let stored = self.elf.bytes_at(start, (end - start) as usize);
            let stored = stored.ok_or(io::ErrorKind::InvalidData)?;
            let mut code = memory.read(self.bias.wrapping_add(start), stored.len())?;
            for change in page {
                let bytes = (change.start - start) as usize..(change.end - start) as usize;
                code[bytes.clone()].copy_from_slice(&stored[bytes]);
            }
            memory.write(self.bias.wrapping_add(start), &code)?;
        }
        Ok(())
    }
}
