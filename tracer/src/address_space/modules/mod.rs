//! Patches each module that the loader maps, and forgets each that it unmaps.

mod deleted_files;
mod discover;
mod files;
mod installer;
mod loader_list;
mod patch;
mod segments;
mod stubs;

pub(super) use discover::identify_library;
pub(super) use files::open_or_rebuild;
pub(crate) use installer::Installer;
pub(super) use loader_list::{LoaderList, first_map};
pub(super) use patch::undo_edits;
pub(super) use segments::{file_segments, load_bias};

use super::Space;
use fntrace_drain::{Drain, UnfiledCode, monotonic};
use fntrace_format::{Mapping, Record};
use fntrace_libmcount::layout::StubArea;
use fntrace_patcher::Edit;
use fntrace_plan::Loaded;
use fntrace_process::{Area, Maps, Remote, Tid, is_gone};
use segments::is_in_place;
use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// A stub area's mark while its module is being patched. Afterwards it gets [`Installed::mark`].
pub(super) const BEING_PATCHED: u64 = 1;

#[derive(Clone)]
pub(crate) struct Installed {
    pub(super) loaded: Loaded,
    /// Empty if nothing is hooked.
    pub(super) stubs: Range<u64>,
    pub(super) edits: Rc<[Edit]>,
    /// Unique to this load, even among loads of the same file at the same address.
    pub(super) mark: u64,
    /// True until the runtime has been told of the module, and its edits have been written.
    is_new: bool,
    /// The mapping of its code by which the module was found.
    code_area: Area,
}

impl Installed {
    /// Whether the module is still mapped. Any one segment will do: the program may have moved the
    /// code to huge pages, patches and all.
    pub(super) fn is_in(&self, maps: &Maps) -> bool {
        let (elf, bias) = self.loaded.placed();
        file_segments(elf).any(|load| is_in_place(load, bias, self.code_area.inode, maps))
    }
}

impl Space {
    /// The modules that are mapped now, the executable first.
    pub(super) fn installed(&self) -> impl Iterator<Item = &Installed> {
        self.modules.iter().flatten()
    }

    pub(super) fn loaded(&self) -> impl Iterator<Item = &Loaded> {
        self.installed().map(|installed| &installed.loaded)
    }

    pub(super) fn module_at(&self, address: u64) -> Option<&Loaded> {
        (self.loaded()).find(|loaded| loaded.range().contains(&address))
    }

    /// The thread is stopped in the loader, which keeps other threads out of new modules.
    pub(crate) fn update_modules(
        &mut self,
        tid: Tid,
        pid: Tid,
        installer: &mut Installer,
    ) -> io::Result<()> {
        let maps = Maps::read(tid)?;
        let mut remote = self.region.remote(tid)?;
        self.remove_modules(|installed| !installed.is_in(&maps), &mut remote)?;
        self.install_new(pid, &maps, &mut remote, installer);
        self.apply_edits(installer.drain);
        Ok(())
    }

    pub(super) fn remove_modules(
        &mut self,
        is_unloaded: impl Fn(&Installed) -> bool,
        remote: &mut Remote,
    ) -> io::Result<()> {
        // The executable is never unloaded.
        for (index, slot) in self.modules.iter_mut().enumerate().skip(1) {
            let Some(Installed { stubs, .. }) = slot.take_if(|installed| is_unloaded(installed))
            else {
                continue;
            };
            self.region.set_code(2 * index, 0..0, 0)?;
            self.region.set_code(2 * index + 1, 0..0, 0)?;
            let areas = &mut self.stub_areas;
            if let Some(entry) = areas.iter().position(|area| area.start == stubs.start) {
                self.region.list_stubs(areas, entry, StubArea::default())?;
            }
            if !stubs.is_empty() && self.region.has_live_stubs_at(stubs.start) {
                // Where a seccomp filter forbids this, the stubs only take up room.
                let size = stubs.end - stubs.start;
                if (remote.syscall(libc::SYS_munmap, &[stubs.start, size])).is_ok() {
                    self.limit_share.refund(size);
                }
            }
        }
        Ok(())
    }

    /// Whether a mapping of code has been examined before.
    pub(super) fn knows(&self, area: &Area) -> bool {
        let holds_it = |installed: &Installed| {
            let range = installed.loaded.range();
            range.contains(&(area.range.end - 1)) || range.contains(&area.range.start)
        };
        self.installed().any(holds_it) || self.ignored_code.contains(area)
    }

    /// The mappings that may be the code of new libraries, if there are any, with the loader's list.
    pub(super) fn new_code<'a>(&self, maps: &'a Maps) -> Option<(Vec<&'a Area>, LoaderList)> {
        // With hundreds of libraries, asking `knows` about each would be most of a `dlopen`.
        let start = |installed: &Installed| installed.code_area.range.start;
        let known_starts = HashSet::<u64>::from_iter(self.installed().map(start));
        let is_new = |area: &&Area| !known_starts.contains(&area.range.start) && !self.knows(area);
        let mut areas = Vec::from_iter(maps.code_areas().filter(is_new));
        if areas.is_empty() {
            return None;
        }
        let list = LoaderList::read(&self.memory, maps, self.executable.placed(), self.loader);
        areas.retain(|area| list.has_file(area));
        (!areas.is_empty()).then_some((areas, list))
    }

    pub(super) fn install_new(
        &mut self,
        pid: Tid,
        maps: &Maps,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let (tid, executable) = (remote.tid(), Arc::clone(&self.executable.module));
        self.ignored_code
            .retain(|area| maps.at(area.range.start) == Some(area));
        if let Some((areas, list)) = self.new_code(maps) {
            for area in areas {
                if self.knows(area) {
                    continue;
                }
                let (memory, loader) = (&self.memory, self.loader);
                match identify_library(tid, maps, memory, area, loader, &executable, installer) {
                    Some(loaded) if list.has(area, loaded.bias) => {
                        self.install(pid, loaded, area, remote, installer);
                    }
                    // An attach can stop the loader just before it lists the library.
                    Some(_) => {}
                    None => self.ignored_code.push(area.clone()),
                }
            }
        }
        // It fails only for a thread that has been killed.
        let _ = self.publish_module_memory(tid);
        let code = self.loaded().cloned().collect();
        let hooked = self
            .installed()
            .filter(|installed| !installed.stubs.is_empty());
        let unfiled = UnfiledCode {
            runtime: self.region.base,
            stubs: Vec::from_iter(
                hooked.map(|installed| (installed.loaded.clone(), installed.stubs.clone())),
            ),
            vdso: maps.named("[vdso]").map_or(0..0, |area| area.range.clone()),
        };
        installer.drain.set_code(self.id, pid, code, unfiled);
    }

    pub(super) fn install(
        &mut self,
        pid: Tid,
        loaded: Loaded,
        code_area: &Area,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let vacant = self.modules.iter().position(Option::is_none);
        let index = vacant.unwrap_or(self.modules.len());
        self.modules.resize(self.modules.len().max(index + 1), None);
        let mut installed = Installed {
            loaded,
            stubs: 0..0,
            edits: Rc::default(),
            mark: monotonic().0,
            is_new: true,
            code_area: code_area.clone(),
        };
        self.install_plans(index, &installed.loaded.module, remote, installer);
        let outcome = self.write_stubs(index, &mut installed, remote);
        let Loaded { module, bias } = &installed.loaded;
        if let Some(notice) = &module.plan.notice {
            installer.drain.explain_missing_calls(notice.clone());
        }
        report_patch_failure(&installed.loaded, outcome, installer.drain);
        let mapping = Mapping {
            pid: pid.0 as u32,
            module: module.file.id,
            bias: *bias,
            time: monotonic(),
        };
        installer.drain.describe(&Record::Mapping(mapping));
        self.unpatch_chosen(&installed, installer);
        self.modules[index] = Some(installed);
    }

    /// Whether a module sets the reserved register by an instruction, which no hook announces.
    pub(crate) fn takes_reserved_register(&self) -> bool {
        (self.loaded()).any(|loaded| loaded.module.plan.takes_reserved_register)
    }
}

fn report_patch_failure(loaded: &Loaded, outcome: io::Result<()>, drain: &Drain) {
    if let Err(error) = outcome
        && !is_gone(&error)
    {
        let name = loaded.module.file.name();
        drain.explain_missing_calls(format!(
            "calls in {name} are missing: cannot patch it: {error}"
        ));
    }
}
