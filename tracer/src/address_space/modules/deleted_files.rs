//! Rebuilds a library that was replaced or deleted on disk from the process's memory.

use super::segments::maps_offset_at;
use crate::address_space::Region;
use fntrace_plan::OriginalBytes;
use fntrace_process::{Area, Maps, Memory};
use fntrace_symbols::rebuild_file;
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::Write;

/// A file with all that the process has loaded of the library whose code `area` is.
pub(super) fn rebuild_from_memory(maps: &Maps, memory: &Memory, area: &Area) -> Option<File> {
    // The first page of a small file may be mapped once for each segment.
    let may_be_first = |other: &&Area| {
        other.inode == area.inode && other.offset == 0 && other.range.start <= area.range.start
    };
    let mut firsts = maps.areas().iter().rev().filter(may_be_first);
    let bytes = firsts.find_map(|first| {
        let start = first.range.start;
        let originals = patched_bytes(maps, memory, start)?;
        rebuild_file(start, |address, offset, size| {
            maps_offset_at(maps, address, area.inode, offset).then_some(())?;
            let mut bytes = memory.read(address, size).ok()?;
            originals.restore(address.wrapping_sub(start), &mut bytes);
            Some(bytes)
        })
    })?;
    let mut file = File::from(memfd_create(c"library", MFdFlags::MFD_CLOEXEC).ok()?);
    file.write_all(&bytes).ok()?;
    Some(file)
}

/// The original bytes under any patches that a killed tracer left in the module at `start`. `None`
/// if there are patches, and those bytes are not known.
fn patched_bytes(maps: &Maps, memory: &Memory, start: u64) -> Option<OriginalBytes> {
    let areas = Region::find(memory, maps).map(|region| region.stub_areas());
    let mut areas = areas.transpose().ok()?.into_iter().flatten();
    match areas.find(|stubs| stubs.module == start && stubs.is_patched != 0) {
        Some(stubs) => OriginalBytes::from_end(&memory.read_range(&(stubs.start..stubs.end)).ok()?),
        None => Some(OriginalBytes::default()),
    }
}
