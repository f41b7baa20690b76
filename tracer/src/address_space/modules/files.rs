//! Opens the file behind a mapping, even if it has been deleted or lies in another mount namespace.

use super::deleted_files::rebuild_from_memory;
use fntrace_process::{Area, Maps, Memory, Tid, page_size};
use fntrace_symbols::Elf;
use memchr::memmem;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

/// Opens the file behind a mapping, or failing that makes a copy of what is loaded of it.
pub(crate) fn open_or_rebuild(tid: Tid, maps: &Maps, memory: &Memory, area: &Area) -> Option<File> {
    open_stored(tid, maps, memory, area).or_else(|| rebuild_from_memory(maps, memory, area))
}

/// Tries the mapping's path, then `map_files`, then the process's descriptors.
pub(super) fn open_stored(tid: Tid, maps: &Maps, memory: &Memory, area: &Area) -> Option<File> {
    let name = area.name.as_os_str().as_bytes();
    let former_name = name.strip_suffix(b" (deleted)");
    let mut by_name = tid.proc_path("root").into_os_string();
    by_name.push(OsStr::from_bytes(former_name.unwrap_or(name)));
    let Range { start, end } = area.range;
    let by_address = tid.proc_path(&format!("map_files/{start:x}-{end:x}"));
    let descriptors = std::iter::once_with(|| fs::read_dir(tid.proc_path("fd")));
    let entries = descriptors.flatten().flatten().flatten();
    let has_inode = |path: &PathBuf| path.metadata().is_ok_and(|found| found.ino() == area.inode);
    let descriptors = entries.map(|entry| entry.path()).filter(has_inode);
    let paths = [by_name.into(), by_address].into_iter().chain(descriptors);
    let files = paths.filter(|path| path.is_file());
    (files.filter_map(|path| File::open(path).ok()))
        .find(|file| is_mapped(file, maps, memory, area, former_name.is_some()))
}

/// Whether `file` is the one that is mapped. The inode alone can't tell: an overlay file system may
/// show another one in the maps, and keeps a file's inode when it is overwritten.
fn is_mapped(file: &File, maps: &Maps, memory: &Memory, area: &Area, is_deleted: bool) -> bool {
    let has_inode = file.metadata().is_ok_and(|found| found.ino() == area.inode);
    let is_first = |other: &&Area| other.inode == area.inode && other.offset == 0;
    let first = maps.areas().iter().find(is_first);
    let mapped = first.and_then(|first| memory.read(first.range.start, page_size() as usize).ok());
    let mut stored = vec![0; page_size() as usize];
    let Some(mapped) = mapped.filter(|_| file.read_exact_at(&mut stored, 0).is_ok()) else {
        return has_inode;
    };
    if mapped == stored && (has_inode || !is_deleted) {
        return true;
    }
    let elf = Elf::open(file).ok();
    let holds = |page: &[u8], id: &[u8]| memmem::find(page, id).is_some();
    match (elf.as_ref().and_then(Elf::build_id)).filter(|id| holds(&stored, id)) {
        // A package that was installed again has put the very same build there.
        Some(id) => mapped == stored || (has_inode && holds(&mapped, id)),
        None => has_inode,
    }
}
