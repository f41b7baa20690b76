//! Finds each probe a moved range, once the functions have theirs.
//!
//! A probe's NOP may be shorter than a jump, which must then cover its neighbours too. Whichever
//! moved range holds the NOP, its copy calls the hook there.

use std::ops::Range;

use super::goals::Goals;
use super::sites::Sites;
use crate::arch::SHORT_JUMP_LEN;
use crate::request::{Outcome, Refusal, Technique};

/// How far to either side of its probes a moved range may reach.
const REACH: u64 = 40;

impl Sites {
    pub(super) fn choose_for_probes(&mut self, goals: &Goals, outcomes: &mut [Outcome]) {
        for (&address, &(request, _)) in &goals.probes {
            if !self.is_moved(goals, address) {
                outcomes[request as usize] = self.cover(goals, address);
            }
        }
        // A later probe's moved range may hold one that was refused.
        for (&address, &(request, _)) in &goals.probes {
            if self.is_moved(goals, address) {
                outcomes[request as usize] = Ok(Technique::Probe);
            }
        }
    }

    fn cover(&mut self, goals: &Goals, address: u64) -> Outcome {
        let extents = &goals.survey.extents;
        let index = extents.body_around(address).ok_or(Refusal::UnknownCode)?;
        if !goals.may_grow(index) {
            return Err(Refusal::UnknownLandings);
        }
        let outcome = self.cover_all(goals, index, address..address + 1);
        if outcome.is_err()
            && (self.join_previous(goals, index, address) || self.join_head(goals, index, address))
        {
            return Ok(Technique::Probe);
        }
        outcome
    }

    fn cover_all(&mut self, goals: &Goals, index: usize, nops: Range<u64>) -> Outcome {
        let code = goals.survey.extents[index].instructions_from(goals.after_marker(index));
        let starts = code.into_iter().map(|instruction| instruction.ip());
        let starts = starts.take_while(|&start| start <= nops.start);
        let mut refusal = Refusal::Crowded;
        let mut candidates = Vec::new();
        for start in starts.filter(|start| start + REACH >= nops.start) {
            let mut end = nops.end.max(start + SHORT_JUMP_LEN);
            while end <= nops.end + REACH {
                let found = goals.inner_range(index, start, end - start);
                if let Err(Refusal::AcrossPages) = found {
                    refusal = Refusal::AcrossPages;
                }
                let Ok(moved) = found else { break };
                end = moved.end + 1;
                candidates.push(moved);
            }
        }
        candidates.sort_by_key(|moved| (moved.cost(), !moved.start));
        let mut candidates = candidates.into_iter();
        let is_placed = candidates.any(|moved| self.place_inner(goals, index, moved));
        is_placed.then_some(Technique::Probe).ok_or(refusal)
    }

    /// Replaces the moved range before `address`, which may have taken the bytes that were needed,
    /// with one for both.
    fn join_previous(&mut self, goals: &Goals, index: usize, address: u64) -> bool {
        let near = (address.saturating_sub(REACH)).max(goals.survey.extents[index].start)..address;
        let Some(old) = self.inner_in(near).next().cloned() else {
            return false;
        };
        let range = old.moved.range();
        let has_hops = old.hop.is_some()
            || old.moved.short_branches().next().is_some()
            || self.hops.range(range.clone()).next().is_some();
        if has_hops || range.start < goals.survey.extents[index].start {
            return false;
        }
        self.inner.remove(&range.start);
        let is_joined = (self.cover_all(goals, index, range.start..address + 1)).is_ok();
        if !is_joined {
            self.inner.insert(range.start, old);
        }
        is_joined
    }

    /// Has the moved range at the function's entry reach as far as `address`.
    fn join_head(&mut self, goals: &Goals, index: usize, address: u64) -> bool {
        let Some(start) = self.detours[index].as_ref().map(|head| head.moved.start) else {
            return false;
        };
        let Ok(moved) = goals.moved_range(index, start, address + 1 - start) else {
            return false;
        };
        !self.has_inner_in(moved.range()) && self.widen_and(goals, index, moved, |_| Some(()))
    }
}
