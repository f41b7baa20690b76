//! Mends the copy that a fork has made while another thread was loading or unloading a library.
//!
//! We hear of a fork only after it, so the child's memory may be older than what we know of its
//! parent. And a library that was mapped just before it is one that the child's loader never tells of.

use super::Installer;
use super::modules::{BEING_PATCHED, Installed};
use super::{Space, install};
use fntrace_drain::Drain;
use fntrace_libmcount::layout::StubArea;
use fntrace_plan::Mode;
use fntrace_process::{Area, Maps, Tid};
use std::io;
use std::rc::Rc;

impl Space {
    /// The child has yet to run. Its own list of stub areas tells how far we had got with each module
    /// when it was copied. Its code can't, since the program may have changed that.
    pub(super) fn mend_copy(&mut self, child: Tid, installer: &mut Installer) -> io::Result<()> {
        let memory = Rc::clone(&self.memory);
        let listed = self.region.stub_areas(&memory)?;
        let mark = |area: &StubArea| area.is_patched;
        let maps = Maps::read(child)?;
        if listed.iter().map(mark).eq(self.stub_areas.iter().map(mark)) && self.is_in_step(&maps) {
            return Ok(());
        }
        self.stub_areas = listed;
        let mut remote = self.region.remote(child, &memory)?;
        for index in 1..self.modules.len() {
            let is_newer = |it: &mut Installed| {
                !it.stubs.is_empty() && !self.stub_areas.iter().any(|area| mark(area) == it.mark)
            };
            if let Some(newer) = self.modules[index].take_if(is_newer) {
                self.take_back(&newer, &maps)?;
            }
        }
        self.forget(|it| !it.is_in(&maps), &mut remote)?;
        self.pass_over_unloaded(&maps, installer.drain);
        self.install_new(child, child, &maps, &mut remote, installer);
        self.apply_edits(installer.drain);
        Ok(())
    }

    /// The loader maps and unmaps libraries for a good while before it tells us.
    fn is_in_step(&self, maps: &Maps) -> bool {
        let modules = || self.modules.iter().flatten();
        let mut hooks = modules().flat_map(|it| &it.loaded.module.plan.hooks);
        modules().skip(1).all(|it| it.is_in(maps))
            && (self.new_code(maps).is_none() || !hooks.any(|it| it.mode == Mode::ModulesChanged))
    }

    /// Undoes a patching that the copy has caught half done. The stubs stay mapped, to be safe.
    fn take_back(&mut self, newer: &Installed, maps: &Maps) -> io::Result<()> {
        let begun = (newer.stubs.start, newer.loaded.range().start, BEING_PATCHED);
        let mut areas = self.stub_areas.iter();
        let entry = areas.position(|it| (it.start, it.module, it.is_patched) == begun);
        let Some(entry) = entry.filter(|_| newer.is_in(maps)) else {
            return Ok(());
        };
        install::restore(&self.memory, &newer.loaded, &newer.edits)?;
        (self.region).list_stubs(
            &self.memory,
            &mut self.stub_areas,
            entry,
            StubArea::default(),
        )
    }

    /// A library that the parent has since unloaded is still patched here, and is left as it is.
    fn pass_over_unloaded(&mut self, maps: &Maps, drain: &Drain) {
        for listed in self.stub_areas.iter().filter(|it| it.is_patched != 0) {
            let Some(first) = maps.at(listed.module) else {
                continue;
            };
            let is_its_code = |area: &&Area| area.inode == first.inode && !self.knows(area);
            let code = Vec::from_iter(maps.code_areas().filter(is_its_code).cloned());
            if listed.is_patched == BEING_PATCHED && !code.is_empty() {
                let name = first.name.display();
                drain.notice(format!(
                    "calls in {name} may be missing in a child that was forked while it was being loaded"
                ));
            }
            self.passed_over.extend(code);
        }
    }
}
