//! Works out which library a mapping of code belongs to, and has that library analysed.

use super::deleted_files::rebuild_from_memory;
use super::files::open_stored;
use super::installer::Installer;
use super::segments::load_bias;
use fntrace_plan::{Loaded, Module, Role};
use fntrace_process::{Area, Maps, Memory, Tid};
use fntrace_symbols::ElfError;
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// The analysed library whose code is `area`. `loader` is the address of the interpreter.
pub(crate) fn identify_library(
    tid: Tid,
    maps: &Maps,
    memory: &Memory,
    area: &Area,
    loader: u64,
    executable: &Module,
    installer: &mut Installer,
) -> Option<Loaded> {
    let (name, drain) = (area.name.display(), installer.drain);
    let stored = open_stored(tid, maps, memory, area).map(Arc::new);
    let is_copy = stored.is_none();
    // The copy is kept, so that the library is analysed once, before an attach stops the process.
    let Some(file) = stored.or_else(|| {
        let copies = &mut installer.catalog.copies;
        let key = (area.inode, area.range.start);
        if let Entry::Vacant(entry) = copies.entry(key) {
            entry.insert(Arc::new(rebuild_from_memory(maps, memory, area)?));
        }
        copies.get(&key).cloned()
    }) else {
        drain.explain_missing_calls(format!("{name} is not traced: its file cannot be opened"));
        return None;
    };
    let role = match maps.at(loader) {
        Some(first) if first.inode == area.inode => Role::Loader,
        _ => Role::Library,
    };
    match installer.module(&file, &area.name, role, Some(executable)) {
        Ok(module) => {
            let elf = &module.file.elf;
            let selection = installer.catalog.selection;
            let is_asked_for = selection.may_select_in(&module.file.path, elf.soname());
            if is_copy && is_asked_for && !elf.recover_symbols() {
                drain.explain_missing_calls(format!(
                    "{} was replaced or deleted on disk, so only its exported functions have names\n  \
                     use sudo, or name the folder of the old build's debug file with --with-syms",
                    module.file.path
                ));
            }
            let bias = load_bias(elf, maps, area)?;
            Some(Loaded { module, bias })
        }
        // Generated code may be kept in a file.
        Err(ElfError::NotElf) => None,
        Err(error) => {
            drain.explain_missing_calls(format!("{name} is not traced: {error}"));
            None
        }
    }
}
