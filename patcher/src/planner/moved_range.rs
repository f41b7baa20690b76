//! Chooses the instructions to move out of the way of a jump.

use std::ops::Range;

use super::goals::Goals;
use crate::arch::{JUMP_LEN, branch_target, check_movable, ends_flow, is_call, is_filler};
use crate::reference::{Form, HEAD_LEN, Kind, Reference};
use crate::request::Refusal;
use crate::survey::Extent;

/// The branches that reach the stub area only by way of a hop.
pub(super) fn short_branches(branches: &[Reference]) -> impl Iterator<Item = &Reference> {
    branches.iter().filter(|branch| branch.form == Form::Short)
}

/// Instructions that run from a stub, so that their own bytes are free.
#[derive(Clone, Debug)]
pub(super) struct MovedRange {
    /// Where the jump to the stub goes.
    pub(super) start: u64,
    /// The end of the moved instructions, and of any dead filler among and after them.
    pub(super) end: u64,
    /// The branches from elsewhere that must be pointed at the stub.
    pub(super) incoming: Vec<Reference>,
    /// The moved branches that stay within the stub.
    pub(super) internal: Vec<Reference>,
}

impl MovedRange {
    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// The hops that it needs, the branches that it has retargeted, and its size.
    pub(super) fn cost(&self) -> (usize, usize, u64) {
        let size = self.end - self.start;
        let hops = self.short_branches().count() + usize::from(size < JUMP_LEN);
        (hops, self.incoming.len(), size)
    }

    pub(super) fn short_branches(&self) -> impl Iterator<Item = &Reference> {
        short_branches(&self.incoming)
    }

    /// The short branches that do not yet land in `old`, and so have no hop.
    pub(super) fn new_short_branches(&self, old: &[Reference]) -> Vec<Reference> {
        let is_new = |branch: &&Reference| old.iter().all(|old| old.source != branch.source);
        self.short_branches().filter(is_new).copied().collect()
    }
}

impl Goals<'_, '_> {
    /// The smallest moved range of extent `index` that frees `len` bytes from `start`.
    pub(super) fn moved_range(
        &self,
        index: usize,
        start: u64,
        len: u64,
    ) -> Result<MovedRange, Refusal> {
        self.range_from(index, start, len, false)
    }

    /// Like `moved_range`, anywhere in an extent that holds a probe or a `syscall`. Branches to
    /// `start` stay as they are.
    pub(super) fn inner_range(
        &self,
        index: usize,
        start: u64,
        len: u64,
    ) -> Result<MovedRange, Refusal> {
        self.range_from(index, start, len, true)
    }

    fn range_from(
        &self,
        index: usize,
        start: u64,
        len: u64,
        is_inner: bool,
    ) -> Result<MovedRange, Refusal> {
        let extent = &self.survey.extents[index];
        let (first, head) = match is_inner {
            true => (start, start),
            false => (extent.start, extent.code_start),
        };
        let limit = extent.end + u64::from(self.survey.facts[index].padding);
        let wanted = start + len;
        if wanted > limit {
            return Err(Refusal::TooSmall);
        }
        let references = self.survey.references_to(first..limit.min(head + HEAD_LEN));
        let is_target = |address| references.iter().any(|other| other.target == address);
        // One bit for each byte of the head: whether a moved instruction starts there.
        let mut starts = 0u128;
        let mut live = true;
        let mut end = start;
        let mut branches_end = start;
        for instruction in extent.instructions_from(start) {
            if end >= wanted {
                break;
            }
            end = instruction.next_ip();
            if end > head + HEAD_LEN {
                return Err(Refusal::LandingInside);
            }
            live |= is_target(instruction.ip());
            if !live {
                if is_filler(&instruction) {
                    continue;
                }
                // Something reaches this code, in a way that the survey did not see.
                return Err(Refusal::LandingInside);
            }
            starts |= 1 << (instruction.ip() - head);
            if self.is_silenced(instruction.ip()) {
                continue;
            }
            check_movable(&instruction)?;
            if is_call(&instruction) && end < wanted {
                return Err(Refusal::LandingInside);
            }
            live = !ends_flow(&instruction);
            if branch_target(&instruction).is_some() {
                branches_end = end;
            }
        }
        if end < wanted {
            if live {
                return Err(Refusal::TooSmall);
            }
            if wanted > head + HEAD_LEN {
                return Err(Refusal::LandingInside);
            }
            end = wanted;
        }
        let mut moved = MovedRange {
            start,
            end,
            incoming: Vec::new(),
            internal: Vec::new(),
        };
        for reference in references.iter().take_while(|other| other.target < end) {
            let leads_to_jump =
                is_inner && reference.target == start && reference.kind != Kind::Data;
            if !leads_to_jump && self.must_retarget(index, extent, &moved, reference)? {
                if reference.target >= start && starts & 1 << (reference.target - head) == 0 {
                    return Err(Refusal::LandingInside);
                }
                if moved.range().contains(&reference.source) {
                    moved.internal.push(*reference);
                } else {
                    moved.incoming.push(*reference);
                }
            }
        }
        let is_apart = |branch: &Reference| {
            // A loop to the entry that is not yet led past the hook only counts as a call.
            let with = if branch.target > start {
                start
            } else {
                branch.source
            };
            !self.is_in_one_page(with.min(branch.source)..branch.source_end().max(with + 1))
        };
        // An inner range may run on into the next page with bytes that no other patch depends on.
        let together = match is_inner && moved.incoming.is_empty() {
            true => start..branches_end.max(end.min(start + JUMP_LEN)),
            false => moved.range(),
        };
        if !self.is_in_one_page(together) || moved.incoming.iter().any(is_apart) {
            return Err(Refusal::AcrossPages);
        }
        Ok(moved)
    }

    /// Whether the reference reads the data at an entry, which stays, or is what that decodes to.
    fn is_only_about_data(&self, extent: &Extent, reference: &Reference) -> bool {
        let data = extent.start..extent.code_start;
        let is_read = |other: &Reference| matches!(other.kind, Kind::Data | Kind::Pointer);
        let is_own = |other: &Reference| other.kind != Kind::Table && data.contains(&other.source);
        let is_never_entered = || {
            let inside = self.survey.references_to(data.start + 1..data.end);
            inside.iter().all(|other| is_read(other) || is_own(other))
        };
        is_read(reference) && data.contains(&reference.target)
            || is_own(reference) && is_never_entered()
    }

    fn must_retarget(
        &self,
        index: usize,
        extent: &Extent,
        moved: &MovedRange,
        reference: &Reference,
    ) -> Result<bool, Refusal> {
        if self.is_only_about_data(extent, reference) {
            return Ok(false);
        }
        let refusal = if reference.kind == Kind::Data {
            return Err(Refusal::NotInstructions);
        } else if reference.target > moved.start {
            Refusal::LandingInside
        } else if !self.is_hooked(index) {
            return Ok(false);
        } else if reference.target > extent.start {
            // Whatever skips a leading branch target marker is no call.
            Refusal::LandingInside
        } else if reference.is_jump() && self.is_loop(index, reference.source) {
            // Left as it is, every iteration would count as a call.
            Refusal::LoopToEntry
        } else {
            return Ok(false);
        };
        // What stays in place can be skipped only as a whole.
        let is_whole = [extent.start, extent.code_start].contains(&reference.target);
        if reference.form == Form::Fixed || reference.target < moved.start && !is_whole {
            Err(refusal)
        } else {
            Ok(true)
        }
    }
}
