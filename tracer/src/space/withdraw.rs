//! Takes the patches out of an address space whose threads are stopped.
//!
//! The runtime and the stubs stay, since return addresses and registers may lead into them for ever.

use super::region::Region;
use super::{Space, discover};
use crate::features::probes;
use fntrace_patcher::{JUMP_LEN, jump_target};
use fntrace_process::{Maps, Memory, Tid, page_size};
use fntrace_symbols::Elf;
use fntrace_symbols::program_header::{PF_X, PT_LOAD};
use std::io;
use std::ops::Range;

struct Patched<'a> {
    elf: &'a Elf,
    bias: u64,
    /// File addresses, sorted.
    changes: Vec<Range<u64>>,
}

impl Space {
    /// `threads` are all that run in it.
    pub(crate) fn withdraw(&self, threads: &[Tid]) -> io::Result<()> {
        // A process that is no longer dumpable hides its maps. It keeps its patches, but not its rings.
        let mute = |_: &io::Error| _ = self.mute(threads).and(self.region.disconnect(&self.memory));
        let maps =
            Maps::read(*threads.first().ok_or(io::ErrorKind::NotFound)?).inspect_err(mute)?;
        // A library may be between its unmapping and the loader's word of that.
        let modules = self.modules.iter().flatten();
        let modules = modules.filter(|it| it.is_in(&maps)).map(|it| Patched {
            elf: &it.loaded.module.file.elf,
            bias: it.loaded.bias,
            changes: (it.restorable_edits(&self.memory).iter())
                .map(|edit| edit.address..edit.address + edit.bytes().len() as u64)
                .collect(),
        });
        let modules: Vec<_> = modules.collect();
        withdraw(&self.memory, self.region, &maps, &modules, threads)
    }
}

/// Whether the process has patches that a killed tracer left.
pub(crate) fn has_leftovers(tid: Tid) -> io::Result<bool> {
    let memory = Memory::open(tid)?;
    let Some(region) = Region::find(&memory, &Maps::read(tid)?) else {
        return Ok(false);
    };
    Ok(region
        .stub_areas(&memory)?
        .iter()
        .any(|it| it.is_patched != 0))
}

/// Takes those out. With their plan lost, whatever differs from the files counts as one.
pub(crate) fn withdraw_leftovers(threads: &[Tid]) -> io::Result<()> {
    let tid = *threads.first().ok_or(io::ErrorKind::NotFound)?;
    let (memory, maps) = (Memory::open(tid)?, Maps::read(tid)?);
    let Some(region) = Region::find(&memory, &maps) else {
        return Ok(());
    };
    let mut files = Vec::new();
    for stubs in region.stub_areas(&memory)? {
        let first = maps.at(stubs.module).filter(|_| stubs.is_patched != 0);
        let code = first.and_then(|first| {
            maps.code_areas()
                .find(|area| area.inode == first.inode && area.range.end > stubs.module)
        });
        let Some(code) = code else { continue };
        let file = discover::open(tid, &maps, &memory, code)
            .ok_or_else(|| io::Error::other(format!("{} cannot be opened", code.name.display())))?;
        let elf = Elf::open(&file).map_err(io::Error::other)?;
        files.extend(discover::bias(&elf, &maps, code).map(|bias| (elf, bias)));
    }
    let modules = files.iter().map(|&(ref elf, bias)| {
        let changes = differences(&memory, elf, bias)?;
        Ok(Patched { elf, bias, changes })
    });
    let modules = modules.collect::<io::Result<Vec<_>>>()?;
    withdraw(&memory, region, &maps, &modules, threads)
}

fn differences(memory: &Memory, elf: &Elf, bias: u64) -> io::Result<Vec<Range<u64>>> {
    let mut changes = Vec::new();
    for segment in elf.program_headers() {
        let is_code = segment.p_type == PT_LOAD && segment.p_flags & PF_X != 0;
        let stored = elf.bytes_at(segment.p_vaddr, segment.p_filesz as usize);
        let Some(stored) = stored.filter(|_| is_code && !segment.is_write()) else {
            continue;
        };
        let live = memory.read(bias.wrapping_add(segment.p_vaddr), stored.len())?;
        let bytes = (segment.p_vaddr..).zip(stored.iter().zip(&live));
        let differing = bytes.filter(|(_, (stored, live))| stored != live);
        changes.extend(differing.map(|(address, _)| address..address + 1));
    }
    Ok(changes)
}

fn withdraw(
    memory: &Memory,
    region: Region,
    maps: &Maps,
    modules: &[Patched],
    threads: &[Tid],
) -> io::Result<()> {
    let safe_place = |place| {
        let past = modules
            .iter()
            .fold(place, |at, it| it.past_jumps(memory, at));
        region.rewound(past)
    };
    for &tid in threads {
        let thread = region.stopped(tid, memory, maps)?;
        let (place, is_stepping) = (thread.registers.pc(), thread.registers.is_single_stepping());
        let to = |at| match is_stepping && at == place {
            true => region.rewound(at),
            false => safe_place(at),
        };
        thread.relocate(memory, region.ringless(), to)?;
    }
    region.disconnect(memory)?;
    let stubs = Vec::from_iter(region.stub_areas(memory)?.iter().map(|it| it.start..it.end));
    for module in modules {
        module.restore(memory)?;
        // A library that is being loaded or unloaded may have no data, and the rest must still be restored.
        let _ = probes::switch_off(memory, module.elf, module.bias, &stubs);
    }
    region.retire_stubs(memory)
}

impl Patched<'_> {
    /// Where our jumps lead from a live address. One may lie in the middle of the restored code.
    fn past_jumps(&self, memory: &Memory, place: u64) -> u64 {
        let address = place.wrapping_sub(self.bias);
        let next = self.changes.partition_point(|change| change.end <= address);
        let changed_at = self.changes.get(next).map(|change| change.start);
        let is_ours = changed_at.is_some_and(|at| at < address.saturating_add(JUMP_LEN));
        let target = || jump_target(place, &memory.read(place, JUMP_LEN as usize).ok()?);
        is_ours.then(target).flatten().unwrap_or(place)
    }

    fn restore(&self, memory: &Memory) -> io::Result<()> {
        for page in self
            .changes
            .chunk_by(|a, b| a.start / page_size() == b.start / page_size())
        {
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
