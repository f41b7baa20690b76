//! Chooses how each function's entry is patched. It tries the techniques in turn, the least
//! intrusive first.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::goals::{Goal, Goals};
use super::moved_range::MovedRange;
use super::sites::{Bypass, Detour, HopUser, Sites};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN, edits};
use crate::reference::{Form, HEAD_LEN, Kind, Reference};
use crate::request::{Outcome, Refusal, Technique};

impl Sites {
    pub(super) fn choose_for_entries(goals: &Goals, outcomes: &mut [Outcome]) -> Self {
        // Nearly every function needs nothing from its neighbours.
        let plain = |index| {
            let start = goals.is_hooked(index).then(|| goals.after_marker(index))?;
            let moved = goals.moved_range(index, start, JUMP_LEN).ok()?;
            let is_plain = moved.incoming.is_empty();
            is_plain.then_some(Detour { moved, hop: None })
        };
        let indices = (0..goals.of_extent.len()).into_par_iter();
        let mut sites = Self {
            detours: indices.with_min_len(1024).map(plain).collect(),
            ..Self::default()
        };
        let mut open = Vec::new();
        for (index, goal) in goals.of_extent.iter().enumerate() {
            if let Goal::Hook(request) = *goal {
                outcomes[request as usize] = Ok(Technique::Jump);
                if sites.detours[index].is_none() {
                    open.push((index, request as usize));
                }
            }
        }
        // Dead bytes can be scarce, and a function whose address is taken has no other way.
        let entry = |index: usize| goals.survey.extents[index].start;
        open.sort_by_cached_key(|&(index, _)| !goals.survey.entered(entry(index)).address_taken);
        retry_open(&mut open, outcomes, |index, _| sites.detour(goals, index));

        let mut entries: Vec<u64> = open.iter().map(|&(index, _)| entry(index)).collect();
        entries.sort_unstable();
        let mut calls: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for call in goals.survey.calls_to(&entries) {
            calls.entry(call.target).or_default().push(call.source);
        }
        retry_open(&mut open, outcomes, |index, refusal| {
            let calls = calls.get(&entry(index)).map_or(&[][..], |calls| calls);
            let bypassed = sites.attempt(|sites| sites.bypass(goals, index, calls));
            if bypassed {
                Ok(Technique::RetargetedCalls)
            } else {
                refusal
            }
        });
        retry_open(&mut open, outcomes, |index, refusal| {
            if sites.flag(goals, index) {
                Ok(Technique::DirectionFlag)
            } else {
                refusal
            }
        });
        sites
    }

    fn detour(&mut self, goals: &Goals, index: usize) -> Outcome {
        let extent = &goals.survey.extents[index];
        let mut starts = vec![goals.after_marker(index), extent.code_start];
        starts.dedup();
        let mut refusal = Refusal::TooSmall;
        let mut candidates = Vec::new();
        for jump_len in [JUMP_LEN, SHORT_JUMP_LEN] {
            for &start in &starts {
                let moved = match goals.moved_range(index, start, jump_len) {
                    Ok(moved) => moved,
                    Err(Refusal::TooSmall) => continue,
                    Err(other) => {
                        refusal = other;
                        continue;
                    }
                };
                if let Some(branch) = moved.short_branches().next() {
                    refusal = if branch.target == extent.start {
                        Refusal::LoopToEntry
                    } else {
                        Refusal::LandingInside
                    };
                    candidates
                        .extend(widened(goals, index, &moved).map(|wide| (2, wide, JUMP_LEN)));
                }
                // Retargeting comes last, and with the fewest hops first.
                let rank = match jump_len {
                    _ if moved.incoming.is_empty() => 0,
                    JUMP_LEN => 1,
                    _ => 3,
                };
                candidates.push((rank, moved, jump_len));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        for (rank, moved, jump_len) in candidates {
            if self.attempt(|sites| sites.install(goals, index, moved, jump_len)) {
                return Ok(match (rank, jump_len) {
                    (0, JUMP_LEN) => Technique::Jump,
                    (0, _) => Technique::ShortJump,
                    _ => Technique::RetargetedBranches,
                });
            }
        }
        Err(refusal)
    }

    fn install(
        &mut self,
        goals: &Goals,
        index: usize,
        moved: MovedRange,
        jump_len: u64,
    ) -> Option<()> {
        let start = moved.start;
        if self.has_hop_in(start..start + jump_len) {
            return None;
        }
        let branches = moved.incoming.clone();
        // Until it has its hop, a short jump leads to itself.
        let hop = (jump_len == SHORT_JUMP_LEN).then_some(start);
        self.set_detour(index, Detour { moved, hop });
        if hop.is_some() {
            let hop = self.place_hop(goals, start + SHORT_JUMP_LEN, HopUser::Detour(index))?;
            self.detours[index].as_mut()?.hop = Some(hop);
        }
        self.give_hops(goals, &branches)
    }

    fn bypass(&mut self, goals: &Goals, index: usize, calls: &[u64]) -> Option<()> {
        let survey = goals.survey;
        let entry = survey.extents[index].start;
        if survey.entered(entry).by_falling_through {
            return None;
        }
        let mut incoming = survey.references_to(entry..entry + 1).to_vec();
        incoming.retain(|other| !(other.is_jump() && goals.is_loop(index, other.source)));
        for &source in calls {
            let len = survey.instruction_at(source)?.len() as u8;
            incoming.push(Reference {
                target: entry,
                source,
                len,
                kind: Kind::Call,
                form: Form::Near,
            });
        }
        // Code that nothing seems to reach may be reached in a way that the survey did not see.
        let is_fixed = |other: &Reference| {
            other.form == Form::Fixed || !goals.is_in_one_page(other.source..other.source_end())
        };
        if incoming.is_empty() || incoming.iter().any(is_fixed) {
            return None;
        }
        self.give_hops(goals, &incoming)?;
        let size = survey.extents[index].end - entry;
        let copy = (size < JUMP_LEN && survey.extents[index].code_start == entry)
            .then(|| goals.moved_range(index, entry, size).ok())
            .flatten();
        let copy = copy.filter(|copy| copy.incoming.is_empty() && copy.internal.is_empty());
        self.bypasses.insert(index, Bypass { incoming, copy });
        Some(())
    }

    /// Hooks a lone return by having it set a flag and run into the next function's jump.
    fn flag(&mut self, goals: &Goals, index: usize) -> bool {
        let extents = &goals.survey.extents;
        let (extent, next) = (extents[index], index + 1);
        let references = goals.survey.references_to(extent.code_start..extent.end);
        // Undoing it could leave a thread with the flag set.
        if goals.page_size.is_some()
            || !edits::is_lone_return(extent.slice(extent.code_start, extent.limit()))
            || references.iter().any(|other| other.kind == Kind::Data)
            || extents.body_at(extent.end) != Some(next)
        {
            return false;
        }
        let has_detour = if goals.is_hooked(next) {
            self.detours[next].is_some()
        } else {
            is_only_entered_by_calls(goals, next)
                && (self.detours[next].is_some() || self.detour(goals, next).is_ok())
        };
        if has_detour {
            self.flagged.push(index);
        }
        has_detour
    }
}

/// Tries `technique` on each open extent and request. One success can make way for another: a
/// function gives up bytes only once it has its own detour, and a moved branch needs no hop.
fn retry_open(
    open: &mut Vec<(usize, usize)>,
    outcomes: &mut [Outcome],
    mut technique: impl FnMut(usize, Outcome) -> Outcome,
) {
    const ROUNDS: usize = 4;
    for _ in 0..ROUNDS {
        let before = open.len();
        open.retain(|&(index, request)| {
            outcomes[request] = technique(index, outcomes[request]);
            outcomes[request].is_err()
        });
        if open.len() == before {
            break;
        }
    }
}

/// Whether an extent that the caller has not named as a function can bear the flag test, which
/// costs it the arithmetic flags and the red zone.
fn is_only_entered_by_calls(goals: &Goals, index: usize) -> bool {
    let (survey, entry) = (goals.survey, goals.survey.extents[index].start);
    let references = survey.references_to(entry..goals.after_marker(index) + 1);
    let is_inner = |other: &Reference| {
        other.target > entry || other.is_jump() && goals.is_loop(index, other.source)
    };
    goals.of_extent[index] == Goal::None
        && !survey.facts[index].is_out_of_focus
        && goals.is_function(index)
        && !survey.entered(entry).by_falling_through
        && !references.iter().any(is_inner)
}

/// A moved range that takes in the short branches that land in `moved`, so that they need no hops.
fn widened(goals: &Goals, index: usize, moved: &MovedRange) -> Option<MovedRange> {
    let mut moved = moved.clone();
    while let Some(end) = moved.short_branches().map(Reference::source_end).max() {
        if end <= moved.end || end - moved.start > HEAD_LEN || !goals.may_grow(index) {
            return None;
        }
        let len = end - moved.start;
        moved = goals.moved_range(index, moved.start, len).ok()?;
    }
    (moved.end - moved.start >= JUMP_LEN).then_some(moved)
}
