//! Mends the copy that a fork has made while another thread was loading or unloading a library.
//!
//! We hear of a fork only after it, so the child's memory may be older than what we know of its
//! parent. And a library that was mapped just before it is one that the child's loader never tells of.

use super::modules::Installed;
use super::{Space, install};
use crate::process::{Area, Maps, Memory, Remote, Tid};
use crate::session::Session;
use std::io;
use std::rc::Rc;

impl Space {
    /// The child has yet to run, and has no frame in a library that was still being loaded.
    pub(super) fn mend_copy(&mut self, child: Tid, session: &mut Session) -> io::Result<()> {
        let (maps, memory) = (Maps::read(child)?, Rc::clone(&self.memory));
        let is_stale = |it: &Installed| !it.is_in(&maps) || !it.is_patched_in(&memory);
        let stale = Vec::from_iter(
            self.modules
                .iter()
                .skip(1)
                .flatten()
                .filter(|it| is_stale(it))
                .cloned(),
        );
        if stale.is_empty() && maps.code_areas().all(|area| self.knows(area)) {
            return Ok(());
        }
        let mut remote = Remote::with_runtime(child, &memory, self.region.base)?.unfiltered()?;
        self.stub_areas = self.region.stub_areas(&memory)?;
        for installed in stale.iter().filter(|it| it.is_in(&maps)) {
            install::restore(&memory, &installed.loaded, &installed.edits)?;
        }
        self.forget(is_stale, &mut remote)?;
        // One that the parent has since unloaded is still patched here, and its calls are recorded.
        let is_patched = |area: &&Area| {
            let mut listed = self.stub_areas.iter().filter(|it| it.is_patched != 0);
            !self.knows(area)
                && !(stale.iter())
                    .any(|it| it.is_in(&maps) && it.loaded.range().contains(&area.range.start))
                && listed.any(|it| maps.at(it.module).is_some_and(|it| it.inode == area.inode))
        };
        let patched = Vec::from_iter(maps.code_areas().filter(is_patched).cloned());
        self.passed_over.extend(patched);
        self.install_new(child, child, &maps, &mut remote, session);
        self.apply_edits(session);
        Ok(())
    }
}

impl Installed {
    /// Edits are made in order, so the last speaks for all.
    fn is_patched_in(&self, memory: &Memory) -> bool {
        self.edits.last().is_none_or(|edit| {
            let address = self.loaded.bias.wrapping_add(edit.address);
            (memory.read(address, edit.bytes().len())).is_ok_and(|code| code == edit.bytes())
        })
    }
}
