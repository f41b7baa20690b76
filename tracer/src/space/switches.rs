//! Unpatches functions while the program runs, by the switches in their stubs.
//!
//! Each takes the write of one byte, and both of its values make whole code. So no thread has to
//! stop, calls that are open return through their thunks as ever, and we may die at any moment.

use super::Space;
use super::modules::Installed;
use crate::session::Session;
use fntrace_patcher::{SWITCH_OFF, SWITCH_ON};
use std::collections::HashSet;
use std::io;

impl Space {
    /// Gives those of the functions that were hooked here until now.
    pub(crate) fn switch_off(&self, functions: &HashSet<u32>) -> Vec<u32> {
        let modules = self.modules.iter().flatten();
        (modules.flat_map(|installed| self.switch_off_in(installed, functions))).collect()
    }

    /// For modules that are new, or that a fork may have copied before the latest verdicts.
    pub(super) fn catch_up<'a>(
        &self,
        modules: impl IntoIterator<Item = &'a Installed>,
        session: &Session,
    ) {
        let functions = &session.unpatching.functions;
        for installed in modules.into_iter().filter(|_| !functions.is_empty()) {
            let switched = self.switch_off_in(installed, functions);
            if !switched.is_empty() {
                session.drain.recorder().note_unpatched(&switched);
            }
        }
    }

    fn switch_off_in(&self, installed: &Installed, functions: &HashSet<u32>) -> Vec<u32> {
        let (module, stubs) = (&installed.loaded.module, &installed.stubs);
        if stubs.is_empty() || !self.region.has_live_stubs_at(&self.memory, stubs.start) {
            return Vec::new();
        }
        let turn = |place: u64| {
            let is_on = self.memory.read(place, 1)? == [SWITCH_ON];
            if is_on {
                self.memory.write(place, &[SWITCH_OFF])?;
            }
            io::Result::Ok(is_on)
        };
        let switches = module.prepared.switches();
        let switches = switches.map(|(offset, hook)| (offset, module.first_function + hook));
        let wanted = switches.filter(|(_, number)| functions.contains(number));
        // It fails only for a process that has ended.
        let turned = wanted.filter(|it| turn(stubs.start + u64::from(it.0)).unwrap_or(false));
        turned.map(|(_, number)| number).collect()
    }
}
