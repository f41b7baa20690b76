//! Compares a module's edits with the code in the process, and finds those that a detach may undo.

use crate::address_space::modules::Installed;
use fntrace_patcher::{Edit, branch_before, short_branch_target};
use fntrace_process::{Memory, page_size};
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

/// The most code to read at once.
const LONGEST_READ: u64 = 64 << 10;

/// Edits this close may be parts of one patch.
const NEIGHBOURS: u64 = 16;

impl Installed {
    pub(super) fn has_functions(&self) -> bool {
        (self.loaded.module.plan.hooks.iter()).any(|hook| hook.function.is_some())
    }

    pub(super) fn live(&self, edit: &Edit) -> Range<u64> {
        let start = self.loaded.bias.wrapping_add(edit.address);
        start..start + edit.bytes().len() as u64
    }

    pub(super) fn edits_in(&self, range: &Range<u64>) -> &[Edit] {
        let edits = &self.edits;
        let first = edits.partition_point(|edit| self.live(edit).end <= range.start);
        let end = edits.partition_point(|edit| self.live(edit).start < range.end);
        &edits[first..end.max(first)]
    }

    /// The edit that this one leads to, if it is a short branch.
    pub(super) fn short_jump_target(&self, edit: &Edit) -> Option<&Edit> {
        let target = short_branch_target(self.live(edit).start, edit.bytes())?;
        self.edits_in(&(target..target + 1)).first()
    }

    /// Those of `edits` that are not in the process. Only pages that `may_differ` are read.
    pub(super) fn changed_edits(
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
            let read = || memory.read_range(&range).ok();
            if let Some(code) = is_of_interest.then(read).flatten() {
                let offset = |edit: &Edit| (edit.address - run[0].address) as usize;
                let differs = |edit: &&Edit| !code[offset(edit)..].starts_with(edit.bytes());
                changed.extend(run.iter().filter(differs));
            }
        }
        changed
    }

    /// The edits, by the targets of the branches that they may have replaced.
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

    /// The edits that can be undone. Whoever has written over an edit may have kept a copy of it,
    /// so it stays. So do the edits that it leads to, whose hook will do nothing, and the edits
    /// that keep branches out of any that stay.
    pub(crate) fn restorable_edits(&self, memory: &Memory) -> Vec<Edit> {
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
                let inside = edit.address + 1..edit.address + edit.bytes().len().max(1) as u64;
                pending.extend(branches.range(inside).flat_map(|(_, edits)| edits));
            }
        }
        let edits = self.edits.iter().copied();
        edits.filter(|edit| !kept.contains(&edit.address)).collect()
    }
}
