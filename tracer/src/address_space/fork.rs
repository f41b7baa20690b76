//! Copies an address space for a fork, and repairs a copy made during a `dlopen` or `dlclose`.
//!
//! We hear of a fork only afterwards, so the child's memory may be older than what we know of its
//! parent. And the child's loader never reports a library that was mapped just before the fork.

use super::Space;
use super::memory_limits::LimitShare;
use super::modules::{BEING_PATCHED, Installed, Installer, undo_edits};
use fntrace_drain::Drain;
use fntrace_libmcount::layout::StubArea;
use fntrace_plan::Mode;
use fntrace_process::{Area, Maps, Memory, Tid, is_gone};
use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

impl Space {
    /// The copy that a fork has made for `child`.
    pub(crate) fn forked(&self, child: Tid, installer: &mut Installer) -> io::Result<Self> {
        let mut region = self.region.clone();
        region.memory = Memory::open(child)?;
        let mut space = Self {
            memory: region.memory.clone(),
            executable: self.executable.clone(),
            id: installer.drain.fork_space(self.id, child),
            region,
            limit_share: LimitShare::default(),
            arena: Rc::clone(&self.arena),
            modules: self.modules.clone(),
            loader: self.loader,
            stub_areas: self.stub_areas.clone(),
            ignored_code: self.ignored_code.clone(),
            // The parent's newest detours may have been written after the fork.
            detours: HashMap::new(),
            detours_used: self.detours_used,
            plans: self.plans.clone(),
            code_writes: self.code_writes.forked(),
            threads: Cell::new(0),
        };

        if self.threads.get() > 1
            && let Err(error) = space.repair_after_fork(child, installer)
            && !is_gone(&error)
        {
            installer.drain.explain_missing_calls(format!(
                "calls in a library that was being loaded during a fork are missing in the child: {error}"
            ));
        }
        for installed in space.installed() {
            space.unpatch_chosen(installed, installer);
        }
        Ok(space)
    }

    /// Runs before the child does. Its list of stub areas shows how far each module's patching had
    /// got at the fork. Its code can't show that, since the program may have changed it.
    fn repair_after_fork(&mut self, child: Tid, installer: &mut Installer) -> io::Result<()> {
        let listed = self.region.stub_areas()?;
        let mark = |area: &StubArea| area.is_patched;
        let maps = Maps::read(child)?;
        if listed.iter().map(mark).eq(self.stub_areas.iter().map(mark)) && self.matches_maps(&maps)
        {
            return Ok(());
        }
        self.stub_areas = listed;
        let mut remote = self.region.remote(child)?;
        for index in 1..self.modules.len() {
            let is_listed = |wanted| self.stub_areas.iter().any(|area| mark(area) == wanted);
            let is_newer =
                |module: &mut Installed| !module.stubs.is_empty() && !is_listed(module.mark);
            if let Some(newer) = self.modules[index].take_if(is_newer) {
                self.undo_patching(&newer, &maps)?;
            }
        }
        self.remove_modules(|installed| !installed.is_in(&maps), &mut remote)?;
        self.ignore_unloaded(&maps, installer.drain);
        self.install_new(child, &maps, &mut remote, installer);
        self.apply_edits(installer.drain);
        Ok(())
    }

    /// Whether our modules are those that are mapped. The loader reports a change only later.
    fn matches_maps(&self, maps: &Maps) -> bool {
        let mut hooks = self.loaded().flat_map(|loaded| &loaded.module.plan.hooks);
        let mut libraries = self.installed().skip(1);
        libraries.all(|installed| installed.is_in(maps))
            && (self.new_code(maps).is_none()
                || !hooks.any(|hook| hook.mode == Mode::ModulesChanged))
    }

    /// Undoes a patching that was half done at the fork. The stubs stay mapped, to be safe.
    fn undo_patching(&mut self, newer: &Installed, maps: &Maps) -> io::Result<()> {
        let begun = (newer.stubs.start, newer.loaded.range().start, BEING_PATCHED);
        let mut areas = self.stub_areas.iter();
        let entry = areas.position(|area| (area.start, area.module, area.is_patched) == begun);
        let Some(entry) = entry.filter(|_| newer.is_in(maps)) else {
            return Ok(());
        };
        undo_edits(&self.memory, &newer.loaded, &newer.edits)?;
        (self.region).list_stubs(&mut self.stub_areas, entry, StubArea::default())
    }

    /// A library that the parent has since unloaded is still patched here, and is left as it is.
    fn ignore_unloaded(&mut self, maps: &Maps, drain: &Drain) {
        for listed in self.stub_areas.iter().filter(|area| area.is_patched != 0) {
            let Some(first) = maps.at(listed.module) else {
                continue;
            };
            let is_its_code = |area: &&Area| area.inode == first.inode && !self.knows(area);
            let code = Vec::from_iter(maps.code_areas().filter(is_its_code).cloned());
            if listed.is_patched == BEING_PATCHED && !code.is_empty() {
                let name = first.name.display();
                drain.explain_missing_calls(format!(
                    "calls in {name} may be missing in a child that was forked while it was being loaded"
                ));
            }
            self.ignored_code.extend(code);
        }
    }
}
