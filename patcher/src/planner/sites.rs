//! The places of the jumps that have been chosen so far.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::goals::Goals;
use super::moved_range::MovedRange;
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN};
use crate::reference::Reference;

/// A moved range, and the jump at its start.
#[derive(Clone, Debug)]
pub(super) struct Detour {
    pub(super) moved: MovedRange,
    /// Where the jump leads if it is a short one.
    pub(super) hop: Option<u64>,
}

impl Detour {
    pub(super) fn jump_len(&self) -> u64 {
        self.hop.map_or(JUMP_LEN, |_| SHORT_JUMP_LEN)
    }
}

/// A function that stays as it is, and is hooked where it is called.
pub(super) struct Bypass {
    pub(super) incoming: Vec<Reference>,
    /// The whole of a tiny function, if its stub runs a copy instead of jumping to it.
    pub(super) copy: Option<MovedRange>,
}

/// Who uses a hop: a long jump in dead bytes, for a short branch that can't reach the stub area.
#[derive(Clone, Copy, Debug)]
pub(super) enum HopUser {
    /// The short jump at the start of this extent's moved range.
    Detour(usize),
    /// The short jump of the inner range that starts here.
    Inner(u64),
    /// One of the program's own branches.
    Branch(Reference),
}

/// Where every jump goes.
#[derive(Default)]
pub(super) struct Sites {
    /// One for each extent. An extent that is not hooked has one if it gave up bytes for a hop.
    pub(super) detours: Vec<Option<Detour>>,
    /// The *inner* ranges, which are moved for probes and `syscall`s, by their start. None overlaps
    /// another.
    pub(super) inner: BTreeMap<u64, Detour>,
    /// The `syscall`s that have a hook before them, with the branches to each.
    pub(super) before_syscalls: BTreeMap<u64, Vec<Reference>>,
    /// The ends of the `syscall`s that have a hook after them. An inner range starts at each.
    pub(super) after_syscalls: BTreeSet<u64>,
    pub(super) hops: BTreeMap<u64, HopUser>,
    /// By extent.
    pub(super) bypasses: BTreeMap<usize, Bypass>,
    /// The extents whose lone return is made to set the direction flag.
    pub(super) flagged: Vec<usize>,
    /// The detours as they were before the attempt under way changed them.
    pub(super) undo: Vec<(usize, Option<Detour>)>,
    /// The hops that the attempt under way has placed.
    pub(super) new_hops: Vec<u64>,
}

impl Sites {
    /// Runs `change`, and takes back its detours and hops if it fails.
    pub(super) fn attempt(&mut self, change: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let succeeded = change(self).is_some();
        while let Some((index, detour)) = self.undo.pop() {
            if !succeeded {
                self.detours[index] = detour;
            }
        }
        while let Some(hop) = self.new_hops.pop() {
            if !succeeded {
                self.hops.remove(&hop);
            }
        }
        succeeded
    }

    /// The inner ranges that share bytes with `range`, last first.
    pub(super) fn inner_in(&self, range: Range<u64>) -> impl Iterator<Item = &Detour> {
        let before = self.inner.range(..range.end).rev();
        let before = before.map(|(_, detour)| detour);
        before.take_while(move |detour| detour.moved.end > range.start)
    }

    pub(super) fn has_inner_in(&self, range: Range<u64>) -> bool {
        self.inner_in(range).next().is_some()
    }

    pub(super) fn has_hop_in(&self, range: Range<u64>) -> bool {
        let holds_jump = |inner: &Detour| inner.moved.start + inner.jump_len() > range.start;
        let starts = range.start.saturating_sub(JUMP_LEN - 1)..range.end;
        self.inner_in(range.clone()).any(holds_jump) || self.hops.range(starts).next().is_some()
    }

    pub(super) fn is_moved(&self, goals: &Goals, address: u64) -> bool {
        let range_of = |index: usize| match &self.detours[index] {
            Some(detour) => Some(&detour.moved),
            None => self.bypasses.get(&index)?.copy.as_ref(),
        };
        let moved = goals.survey.extents.find(address).and_then(range_of);
        moved.is_some_and(|moved| moved.range().contains(&address))
            || self.has_inner_in(address..address + 1)
    }

    pub(super) fn set_detour(&mut self, index: usize, detour: Detour) {
        self.undo.push((index, self.detours[index].replace(detour)));
    }
}
