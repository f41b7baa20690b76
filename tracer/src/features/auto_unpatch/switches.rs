//! Unpatches functions while the program runs, by the switches in their stubs.
//!
//! Each takes the write of one byte, and both of its values make whole code. So no thread has to
//! stop, calls that are open return through their thunks as ever, and we may die at any moment.

use fntrace_patcher::{SWITCH_OFF, SWITCH_ON};
use fntrace_plan::Module;
use fntrace_process::Memory;
use std::collections::HashSet;
use std::io;

/// A module's stubs in one process.
pub(crate) struct Stubs<'a> {
    pub(crate) memory: &'a Memory,
    pub(crate) module: &'a Module,
    /// Their live address.
    pub(crate) start: u64,
}

impl Stubs<'_> {
    /// Returns those of the functions that were hooked here until now.
    pub(crate) fn switch_off(&self, functions: &HashSet<u32>) -> Vec<u32> {
        if functions.is_empty() {
            return Vec::new();
        }
        let switches = self.module.plan.switches();
        let switches = switches.map(|(offset, hook)| (offset, self.module.first_function + hook));
        let wanted = switches.filter(|(_, number)| functions.contains(number));
        // It fails only for a process that has ended.
        let turned = wanted.filter(|&(offset, _)| self.turn_off(offset).unwrap_or(false));
        turned.map(|(_, number)| number).collect()
    }

    /// Returns whether the switch was on.
    fn turn_off(&self, offset: u32) -> io::Result<bool> {
        let place = self.start + u64::from(offset);
        let is_on = self.memory.read(place, 1)? == [SWITCH_ON];
        if is_on {
            self.memory.write(place, &[SWITCH_OFF])?;
        }
        Ok(is_on)
    }
}
