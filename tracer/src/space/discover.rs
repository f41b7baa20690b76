//! Finds the modules in a process's mappings, and their files.

mod copy;

use super::Installer;
use fntrace_plan::Role;
use fntrace_plan::{Loaded, Module};
use fntrace_process::{Area, Maps, Memory, Tid, page_size};
use fntrace_symbols::program_header::{PF_W, PF_X, PT_LOAD, ProgramHeader};
use fntrace_symbols::{Elf, ElfError};
use memchr::memmem;
use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

/// `loader` is where the kernel has put the program's interpreter.
pub(super) fn role(maps: &Maps, area: &Area, loader: u64) -> Role {
    match maps.at(loader) {
        Some(first) if first.inode == area.inode => Role::Loader,
        _ => Role::Library,
    }
}

/// The library that `area` is the code of, analysed.
pub(super) fn identify(
    tid: Tid,
    maps: &Maps,
    memory: &Memory,
    area: &Area,
    role: Role,
    executable: &Module,
    installer: &mut Installer,
) -> Option<Loaded> {
    let name = area.name.display();
    let stored = open_stored(tid, maps, memory, area).map(Arc::new);
    let is_copy = stored.is_none();
    // With the same copy each time, the library is analysed once, and not while the process stands.
    let Some(file) = stored.or_else(|| {
        let (copies, key) = (
            &mut installer.catalog.copies,
            (area.inode, area.range.start),
        );
        if let Entry::Vacant(entry) = copies.entry(key) {
            entry.insert(Arc::new(copy::from_memory(maps, memory, area)?));
        }
        copies.get(&key).cloned()
    }) else {
        installer
            .drain
            .notice(format!("{name} is not traced: its file cannot be opened"));
        return None;
    };
    match installer.module(&file, &area.name, role, Some(executable)) {
        Ok(module) => {
            let elf = &module.file.elf;
            let is_asked_for = installer
                .catalog
                .selection
                .may_select_in(&module.file.path, elf.soname());
            if is_copy && is_asked_for && !elf.recover_symbols() {
                installer.drain.notice(format!(
                    "{} was replaced or deleted on disk, so only its exported functions have names\n  \
                     use sudo, or name the folder of the old build's debug file with --with-syms",
                    module.file.path
                ));
            }
            let bias = bias(elf, maps, area)?;
            Some(Loaded { module, bias })
        }
        // Generated code may be kept in a file.
        Err(ElfError::NotElf) => None,
        Err(error) => {
            installer
                .drain
                .notice(format!("{name} is not traced: {error}"));
            None
        }
    }
}

/// Opens the file behind a mapping, or failing that makes a copy of what is loaded of it.
pub(super) fn open(tid: Tid, maps: &Maps, memory: &Memory, area: &Area) -> Option<File> {
    open_stored(tid, maps, memory, area).or_else(|| copy::from_memory(maps, memory, area))
}

/// Opens the file behind a mapping, though it was deleted or never had a name.
fn open_stored(tid: Tid, maps: &Maps, memory: &Memory, area: &Area) -> Option<File> {
    let name = area.name.as_os_str().as_bytes();
    let former_name = name.strip_suffix(b" (deleted)");
    let mut by_name = tid.proc_path("root").into_os_string();
    by_name.push(OsStr::from_bytes(former_name.unwrap_or(name)));
    let by_address = tid.proc_path(&format!(
        "map_files/{:x}-{:x}",
        area.range.start, area.range.end
    ));
    let descriptors = std::iter::once_with(|| fs::read_dir(tid.proc_path("fd")));
    let descriptors = descriptors
        .flatten()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let descriptors =
        descriptors.filter(|path| fs::metadata(path).is_ok_and(|it| it.ino() == area.inode));
    let paths = [PathBuf::from(by_name), by_address]
        .into_iter()
        .chain(descriptors);
    paths
        .filter(|path| path.is_file())
        .filter_map(|path| File::open(path).ok())
        .find(|file| is_mapped(file, maps, memory, area, former_name.is_some()))
}

/// The inode alone can't tell. An overlay file system may show another one in the maps, and keeps
/// a file's inode when it is overwritten.
fn is_mapped(file: &File, maps: &Maps, memory: &Memory, area: &Area, is_deleted: bool) -> bool {
    let has_inode = file.metadata().is_ok_and(|about| about.ino() == area.inode);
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

/// The segments that are mapped from the file.
pub(super) fn loads(elf: &Elf) -> impl Iterator<Item = &ProgramHeader> {
    (elf.program_headers().iter()).filter(|load| load.p_type == PT_LOAD && load.p_filesz > 0)
}

/// Whether a segment of the file with this inode begins where the bias puts it.
pub(super) fn is_in_place(load: &ProgramHeader, bias: u64, inode: u64, maps: &Maps) -> bool {
    maps_offset_at(maps, bias.wrapping_add(load.p_vaddr), inode, load.p_offset)
}

fn maps_offset_at(maps: &Maps, address: u64, inode: u64, offset: u64) -> bool {
    maps.at(address).is_some_and(|found| {
        found.inode == inode && found.offset + (address - found.range.start) == offset
    })
}

/// The load bias, if `area` is part of the file laid out as a loader would.
pub(super) fn bias(elf: &Elf, maps: &Maps, area: &Area) -> Option<u64> {
    let loads = || loads(elf);
    let is_whole = |bias: &u64| loads().all(|load| is_in_place(load, *bias, area.inode, maps));
    // A file that is mapped in one piece may have each segment in its place by chance.
    let is_one_piece = |bias: &u64| {
        loads().all(|load| area.range.contains(&bias.wrapping_add(load.p_vaddr)))
            && loads().any(|load| load.p_flags & (PF_W | PF_X) == PF_W)
    };
    let code = loads().filter(|load| load.p_flags & PF_X != 0);
    let file_start = area.range.start.wrapping_sub(area.offset);
    code.map(|load| {
        file_start
            .wrapping_add(load.p_offset)
            .wrapping_sub(load.p_vaddr)
    })
    .find(|bias| is_whole(bias) && !is_one_piece(bias))
}
