//! Finds the patches that something else has written over: a hooking library, a hot patcher, or the
//! program itself.

mod edits;
mod own_pages;
mod report;

pub(crate) use report::Overwritten;

use super::modules::Installed;
use super::{Space, subtract};
use fntrace_libmcount::layout::FUNCTION_MASK;
use fntrace_patcher::{Edit, possible_targets};
use fntrace_process::{Maps, Tid};
use own_pages::OwnPages;
use std::cell::{Cell, RefCell};
use std::ops::Range;

/// With fewer edits than this, reading them is as quick as asking which pages may have changed.
const FEW_EDITS: usize = 1000;

pub(crate) const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// What we know of where the program may have changed its code.
#[derive(Default)]
pub(super) struct CodeWrites {
    /// Code that the program has made writable, and left so.
    writable: RefCell<Vec<Range<u64>>>,
    /// Whether this is a fork's copy with no child of its own. Then a page that it has written to
    /// is mapped by no other process.
    is_last_copy: Cell<bool>,
}

impl CodeWrites {
    pub(super) fn forked(&self) -> Self {
        self.is_last_copy.set(false);
        Self {
            writable: self.writable.clone(),
            is_last_copy: true.into(),
        }
    }
}

impl Space {
    /// Reports the patches in `range` that are no longer ours. `tid` is any of its threads.
    pub(crate) fn check_patches(&self, range: &Range<u64>, tid: Tid, report: &mut Overwritten) {
        for installed in self.installed() {
            self.check_module(installed, range, tid, report);
        }
    }

    /// Checks the code that can be changed without a system call. Returns whether there is any.
    pub(crate) fn check_writable_patches(&self, tid: Tid, report: &mut Overwritten) -> bool {
        let writable = self.code_writes.writable.borrow();
        for range in writable.iter() {
            self.check_patches(range, tid, report);
        }
        !writable.is_empty()
    }

    /// The last check, before the code is unmapped or restored.
    pub(crate) fn check_patches_last(&self, tid: Tid, report: &mut Overwritten) {
        for installed in self.installed() {
            self.check_module_last(installed, tid, report);
        }
    }

    /// The last check of the libraries, if the loader has stopped to say that it will unload some.
    pub(crate) fn check_before_unloading(&self, tid: Tid, report: &mut Overwritten) {
        const STATE: u64 = 24;
        const RT_DELETE: u32 = 2;
        let libraries = || self.installed().skip(1);
        let is_unloading = |loader: &Installed| {
            let (elf, bias) = loader.loaded.placed();
            let debug = elf.symbol("_r_debug").map(|at| bias.wrapping_add(at));
            let state = debug.and_then(|debug| self.memory.read_word(debug + STATE).ok());
            state.is_some_and(|state| state as u32 == RT_DELETE)
        };
        let mut loaders = libraries().filter(|library| library.loaded.bias == self.loader);
        if libraries().any(Installed::has_functions) && loaders.any(is_unloading) {
            libraries().for_each(|library| self.check_module_last(library, tid, report));
        }
    }

    /// A thread is about to call `mprotect`, to begin a change of code or to end one.
    pub(crate) fn before_mprotect(
        &self,
        range: Range<u64>,
        is_writable: bool,
        tid: Tid,
        report: &mut Overwritten,
    ) {
        self.check_patches(&range, tid, report);
        let mut writable = self.code_writes.writable.borrow_mut();
        *writable = subtract(&writable, &range);
        let holds_edits = |installed: &Installed| !installed.edits_in(&range).is_empty();
        if is_writable && self.installed().any(holds_edits) {
            writable.push(range);
        }
    }

    fn check_module_last(&self, installed: &Installed, tid: Tid, report: &mut Overwritten) {
        self.check_module(installed, &EVERYWHERE, tid, report);
        for range in self.code_writes.writable.borrow().iter() {
            let edits = installed.edits_in(range).iter();
            let hooks = edits.filter_map(|edit| self.hook_behind(installed, edit));
            report.note_writable(&installed.loaded.module, hooks);
        }
    }

    fn check_module(
        &self,
        installed: &Installed,
        range: &Range<u64>,
        tid: Tid,
        report: &mut Overwritten,
    ) {
        let edits = installed.edits_in(range);
        if edits.is_empty() || !installed.has_functions() {
            return;
        }
        let is_worth_asking = self.code_writes.is_last_copy.get() && edits.len() > FEW_EDITS;
        let span = installed.live(&edits[0]).start..installed.live(&edits[edits.len() - 1]).end;
        let own_pages = is_worth_asking.then(|| OwnPages::read(tid, span)).flatten();
        let may_differ = |page| own_pages.as_ref().is_none_or(|pages| pages.holds(page));
        let changed = installed.changed_edits(edits, &self.memory, may_differ);
        // A module differs from its edits anyway while it is being patched or unloaded.
        let is_patched = || {
            (self.stub_areas.iter()).any(|area| area.is_patched == installed.mark)
                && self.region.has_live_stubs_at(installed.stubs.start)
                && Maps::read(tid).is_ok_and(|maps| installed.is_in(&maps))
        };
        let module = &installed.loaded.module;
        let hooks = (changed.iter()).filter_map(|edit| self.hook_behind(installed, edit));
        let hooks = Vec::from_iter(hooks.filter(|&hook| !report.has(module, hook)));
        if !hooks.is_empty() && is_patched() {
            report.add(module, &hooks);
        }
    }

    /// The index of the hook whose calls go through an edit.
    fn hook_behind(&self, installed: &Installed, edit: &Edit) -> Option<usize> {
        let module = &installed.loaded.module;
        let by_cookie = || {
            let edit = installed.short_jump_target(edit).unwrap_or(edit);
            let start = installed.live(edit).start;
            let mut targets = possible_targets(start, edit.bytes());
            let stub = targets.find(|target| installed.stubs.contains(target))?;
            let code = self.memory.read(stub, fntrace_patcher::COOKIE_END).ok()?;
            let number = fntrace_patcher::cookie_of(&code)? & FUNCTION_MASK;
            Some(number.checked_sub(module.first_function)? as usize)
        };
        let by_address = || {
            let plan = &module.plan;
            (plan.function_at(edit.address) == Some(edit.address))
                .then(|| plan.recorded_hook_at(edit.address))?
        };
        by_cookie().or_else(|| Some(by_address()? as usize))
    }
}
