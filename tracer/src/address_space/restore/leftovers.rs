//! Finds and removes the patches that a killed tracer has left in a process.

use super::{Patched, restore_modules};
use crate::address_space::Region;
use crate::address_space::modules::{load_bias, open_or_rebuild};
use fntrace_process::{Maps, Memory, Tid};
use fntrace_symbols::Elf;
use fntrace_symbols::program_header::{PF_X, PT_LOAD};
use std::io;
use std::ops::Range;

/// Whether the process has patches that a killed tracer left.
pub(crate) fn has_leftovers(tid: Tid) -> io::Result<bool> {
    let Some(region) = Region::find(&Memory::open(tid)?, &Maps::read(tid)?) else {
        return Ok(false);
    };
    let areas = region.stub_areas()?;
    Ok(areas.iter().any(|area| area.is_patched != 0))
}

/// Removes the leftovers. Their plan is lost, so all code that differs from its file is restored.
pub(crate) fn restore_leftovers(threads: &[Tid]) -> io::Result<()> {
    let tid = *threads.first().ok_or(io::ErrorKind::NotFound)?;
    let (memory, maps) = (Memory::open(tid)?, Maps::read(tid)?);
    let Some(region) = Region::find(&memory, &maps) else {
        return Ok(());
    };
    let mut files = Vec::new();
    for stubs in region.stub_areas()? {
        let first = maps.at(stubs.module).filter(|_| stubs.is_patched != 0);
        let code = first.and_then(|first| {
            maps.code_areas()
                .find(|area| area.inode == first.inode && area.range.end > stubs.module)
        });
        let Some(code) = code else { continue };
        let file = open_or_rebuild(tid, &maps, &memory, code)
            .ok_or_else(|| io::Error::other(format!("{} cannot be opened", code.name.display())))?;
        let elf = Elf::open(&file).map_err(io::Error::other)?;
        files.extend(load_bias(&elf, &maps, code).map(|bias| (elf, bias)));
    }
    let modules = files.iter().map(|&(ref elf, bias)| {
        let changes = differences(&memory, elf, bias)?;
        Ok(Patched { elf, bias, changes })
    });
    let modules = modules.collect::<io::Result<Vec<_>>>()?;
    restore_modules(&region, &maps, &modules, threads)
}

fn differences(memory: &Memory, elf: &Elf, bias: u64) -> io::Result<Vec<Range<u64>>> {
    let mut changes = Vec::new();
    for segment in elf.segments(PT_LOAD) {
        let is_code = segment.p_flags & PF_X != 0;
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
