//! Finds the patches that something else has written over: a hooking library, a hot patcher, or the
//! program itself.

mod report;

pub(crate) use report::Overwritten;

use super::Space;
use super::modules::Installed;

use fntrace_libmcount::layout::FUNCTION_MASK;
use fntrace_patcher::{Edit, branch_before, possible_targets, short_branch_target};
use fntrace_process::{Maps, Memory, Tid, page_size};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The most code to read at once.
const LONGEST_READ: u64 = 64 << 10;
/// With fewer edits than this, reading them is as quick as asking which pages may have changed.
const FEW_EDITS: usize = 1000;
/// Edits this close may be parts of one patch.
const NEIGHBOURS: u64 = 16;

pub(crate) const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// What tells where an address space's code may have been changed.
#[derive(Default)]
pub(super) struct Exposure {
    /// Code that the program has made writable, and left so.
    writable: RefCell<Vec<Range<u64>>>,
    /// Whether it is a fork's copy and has had no child, so that any page which it has written to
    /// is mapped by no other process.
    is_last_copy: Cell<bool>,
}

impl Exposure {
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
        for installed in self.modules.iter().flatten() {
            self.check_module(installed, range, tid, report);
        }
    }

    /// The same for the code that can be changed without a system call. Gives whether there is any.
    pub(crate) fn check_writable_patches(&self, tid: Tid, report: &mut Overwritten) -> bool {
        let writable = self.exposure.writable.borrow();
        writable
            .iter()
            .for_each(|range| self.check_patches(range, tid, report));
        !writable.is_empty()
    }

    /// For when the code is about to go, or to be restored.
    pub(crate) fn check_patches_last(&self, tid: Tid, report: &mut Overwritten) {
        for installed in self.modules.iter().flatten() {
            self.check_module_last(installed, tid, report);
        }
    }

    /// The same for the libraries, if the loader has stopped to say that it will unload some.
    pub(crate) fn check_before_unloading(&self, tid: Tid, report: &mut Overwritten) {
        const STATE: u64 = 24;
        const RT_DELETE: u32 = 2;
        let libraries = || self.modules.iter().skip(1).flatten();
        let is_unloading = |loader: &Installed| {
            let (elf, bias) = loader.loaded.placed();
            let state = elf
                .symbol("_r_debug")
                .map(|at| bias.wrapping_add(at) + STATE);
            let state = state.and_then(|state| self.memory.read_word(state).ok());
            state.is_some_and(|state| state as u32 == RT_DELETE)
        };
        if libraries().any(Installed::has_functions)
            && libraries()
                .any(|library| library.loaded.bias == self.loader && is_unloading(library))
        {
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
        let mut writable = self.exposure.writable.borrow_mut();
        let outside = |old: &Range<u64>| {
            [
                old.start..old.end.min(range.start),
                old.start.max(range.end)..old.end,
            ]
        };
        *writable = writable
            .iter()
            .flat_map(outside)
            .filter(|part| !part.is_empty())
            .collect();
        let holds_edits = |installed: &Installed| !installed.edits_in(&range).is_empty();
        if is_writable && self.modules.iter().flatten().any(holds_edits) {
            writable.push(range);
        }
    }

    fn check_module_last(&self, installed: &Installed, tid: Tid, report: &mut Overwritten) {
        self.check_module(installed, &EVERYWHERE, tid, report);
        for range in self.exposure.writable.borrow().iter() {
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
        let own_pages = (self.exposure.is_last_copy.get() && edits.len() > FEW_EDITS)
            .then(|| {
                OwnPages::read(
                    tid,
                    installed.live(&edits[0]).start..installed.live(&edits[edits.len() - 1]).end,
                )
            })
            .flatten();
        let may_differ = |page| own_pages.as_ref().is_none_or(|pages| pages.holds(page));
        let changed = installed.changed_edits(edits, &self.memory, may_differ);
        // Its patching may not be over, or its unloading have begun.
        let is_patched = || {
            self.stub_areas
                .iter()
                .any(|area| area.is_patched == installed.mark)
                && self
                    .region
                    .has_live_stubs_at(&self.memory, installed.stubs.start)
                && Maps::read(tid).is_ok_and(|maps| installed.is_in(&maps))
        };
        let module = &installed.loaded.module;
        let hooks = changed
            .iter()
            .filter_map(|edit| self.hook_behind(installed, edit));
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
            let number =
                fntrace_patcher::cookie_of(&self.memory.read(stub, 10).ok()?)? & FUNCTION_MASK;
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

impl Installed {
    fn has_functions(&self) -> bool {
        (self.loaded.module.plan.hooks.iter()).any(|hook| hook.function.is_some())
    }

    fn live(&self, edit: &Edit) -> Range<u64> {
        let start = self.loaded.bias.wrapping_add(edit.address);
        start..start + edit.bytes().len() as u64
    }

    fn edits_in(&self, range: &Range<u64>) -> &[Edit] {
        let first = self
            .edits
            .partition_point(|edit| self.live(edit).end <= range.start);
        let end = self
            .edits
            .partition_point(|edit| self.live(edit).start < range.end);
        &self.edits[first..end.max(first)]
    }

    /// The edit that this one leads to, if it is a short branch.
    fn short_jump_target(&self, edit: &Edit) -> Option<&Edit> {
        let target = short_branch_target(self.live(edit).start, edit.bytes())?;
        self.edits_in(&(target..target + 1)).first()
    }

    /// Those of `edits` that are not in the process. Only pages that `may_differ` are read.
    fn changed_edits(
        &self,
        edits: &[Edit],
        memory: &Memory,
        may_differ: impl Fn(u64) -> bool,
    ) -> Vec<Edit> {
        let is_one_read = |one: &Edit, next: &Edit| {
            one.address / LONGEST_READ == next.address / LONGEST_READ
                && next.address - one.address < 2 * page_size()
        };
        let mut changed = Vec::new();
        for run in edits.chunk_by(is_one_read) {
            let range = self.live(&run[0]).start..self.live(&run[run.len() - 1]).end;
            let is_of_interest =
                (range.start / page_size()..range.end.div_ceil(page_size())).any(&may_differ);
            let read = || {
                memory
                    .read(range.start, (range.end - range.start) as usize)
                    .ok()
            };
            if let Some(code) = is_of_interest.then(read).flatten() {
                let offset = |edit: &Edit| (edit.address - run[0].address) as usize;
                changed.extend(
                    run.iter()
                        .filter(|edit| !code[offset(edit)..].starts_with(edit.bytes())),
                );
            }
        }
        changed
    }

    /// The edits by the addresses that the file's code under them may branch to.
    fn by_former_targets(&self) -> BTreeMap<u64, Vec<Edit>> {
        let elf = &self.loaded.module.file.elf;
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for edit in self.edits.iter() {
            for end in edit.address + 1..=edit.address + edit.bytes().len() as u64 {
                if let Some(target) = branch_before(end, |start, len| elf.bytes_at(start, len)) {
                    targets.entry(target).or_default().push(*edit);
                }
            }
        }
        targets
    }

    /// The edits that can be taken back. One that has been written over is now another's, who may
    /// have kept a copy of it. So the edits that it leads to stay too, and call a hook that does nothing.
    /// So do those that keep branches out of any of these.
    pub(super) fn restorable_edits(&self, memory: &Memory) -> Vec<Edit> {
        let mut pending = self.changed_edits(&self.edits, memory, |_| true);
        if pending.is_empty() {
            return self.edits.to_vec();
        }
        let (branches, mut kept) = (self.by_former_targets(), HashSet::new());
        while let Some(edit) = pending.pop() {
            if kept.insert(edit.address) {
                let live = self.live(&edit);
                pending.extend(self.edits_in(&(live.start - NEIGHBOURS..live.end + NEIGHBOURS)));
                pending.extend(self.short_jump_target(&edit));
                pending.extend(
                    branches
                        .range(edit.address + 1..edit.address + edit.bytes().len().max(1) as u64)
                        .flat_map(|(_, edits)| edits),
                );
            }
        }
        let edits = self
            .edits
            .iter()
            .filter(|edit| !kept.contains(&edit.address));
        edits.copied().collect()
    }
}

/// The entries of `/proc/PID/pagemap` for some pages.
struct OwnPages {
    first: u64,
    entries: Vec<u8>,
}

impl OwnPages {
    fn read(tid: Tid, range: Range<u64>) -> Option<Self> {
        let first = range.start / page_size();
        let mut entries = vec![0; 8 * (range.end.div_ceil(page_size()) - first) as usize];
        let pagemap = File::open(tid.proc_path("pagemap")).ok()?;
        pagemap.read_exact_at(&mut entries, 8 * first).ok()?;
        Some(Self { first, entries })
    }

    /// Whether the page with this number is not the one that the process has got from its parent.
    fn holds(&self, page: u64) -> bool {
        const EXCLUSIVE: u64 = 1 << 56;
        const OF_A_FILE: u64 = 1 << 61;
        const PRESENT: u64 = 1 << 63;
        let entry = self.entries.as_chunks().0.get((page - self.first) as usize);
        entry.is_none_or(|&entry| {
            u64::from_le_bytes(entry) & (EXCLUSIVE | OF_A_FILE | PRESENT) != PRESENT
        })
    }
}
