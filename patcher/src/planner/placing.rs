//! Tries the techniques on each function, the least intrusive first.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::window::Window;
use super::{Goal, Goals};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN};
use crate::request::{Outcome, Refusal, Technique};
use crate::survey::{Form, HEAD_LEN, Kind, Reference};

/// A window, and the jump at its start.
#[derive(Clone, Debug)]
pub(super) struct Detour {
    pub(super) window: Window,
    /// Where the jump leads if it is a short one.
    pub(super) hop: Option<u64>,
}

impl Detour {
    pub(super) fn jump_len(&self) -> u64 {
        if self.hop.is_some() {
            SHORT_JUMP_LEN
        } else {
            JUMP_LEN
        }
    }
}

/// A function that stays as it is, and is hooked where it is called.
pub(super) struct Bypass {
    pub(super) incoming: Vec<Reference>,
    /// The whole of a tiny function, if its stub runs a copy instead of jumping to it.
    pub(super) copy: Option<Window>,
}

/// Who uses a hop: a 5-byte jump in dead bytes, for a short branch that can't reach the stub area.
#[derive(Clone, Copy, Debug)]
pub(super) enum HopUser {
    /// The short jump at the start of this piece's window.
    Detour(usize),
    /// The short jump of the inner window that starts here.
    Inner(u64),
    /// One of the program's own branches.
    Branch(Reference),
}

/// Where every jump goes.
pub(super) struct Sites {
    /// One for each piece. A piece that is not hooked has one if it gave up bytes for a hop.
    pub(super) detours: Vec<Option<Detour>>,
    /// The windows that are there for probes and `syscall`s, by their start. None overlaps another.
    pub(super) inner: BTreeMap<u64, Detour>,
    /// The `syscall`s that have a hook before them, with the branches to each.
    pub(super) before_syscalls: BTreeMap<u64, Vec<Reference>>,
    /// The ends of those that have one after them. An inner window starts at each.
    pub(super) after_syscalls: BTreeSet<u64>,
    pub(super) hops: BTreeMap<u64, HopUser>,
    /// By piece.
    pub(super) bypasses: BTreeMap<usize, Bypass>,
    /// The pieces whose lone `ret` becomes `std`.
    pub(super) flagged: Vec<usize>,
    /// The detours as they were before the attempt under way changed them.
    pub(super) undo: Vec<(usize, Option<Detour>)>,
    /// The hops that the attempt under way has placed.
    pub(super) new_hops: Vec<u64>,
}

impl Sites {
    pub(super) fn choose(goals: &Goals, outcomes: &mut [Outcome]) -> Self {
        // Nearly every function needs nothing from its neighbours.
        let plain = |index| {
            let window = goals
                .window(index, goals.after_endbr(index), JUMP_LEN)
                .ok()?;
            window
                .incoming
                .is_empty()
                .then_some(Detour { window, hop: None })
        };
        let pieces = (0..goals.of_piece.len()).into_par_iter().with_min_len(1024);
        let mut sites = Self {
            detours: pieces
                .map(|index| goals.is_hooked(index).then(|| plain(index)).flatten())
                .collect(),
            inner: BTreeMap::new(),
            before_syscalls: BTreeMap::new(),
            after_syscalls: BTreeSet::new(),
            hops: BTreeMap::new(),
            bypasses: BTreeMap::new(),
            flagged: Vec::new(),
            undo: Vec::new(),
            new_hops: Vec::new(),
        };
        let mut open = Vec::new();
        for (index, goal) in goals.of_piece.iter().enumerate() {
            if let Goal::Hook(request) = *goal {
                outcomes[request as usize] = Ok(Technique::Jump);
                if sites.detours[index].is_none() {
                    open.push((index, request as usize));
                }
            }
        }
        // Dead bytes can be scarce, and these have no other way.
        let entry = |index: usize| goals.survey.pieces[index].start;
        open.sort_by_cached_key(|&(index, _)| !goals.survey.entered(entry(index)).address_taken);
        settle(&mut open, outcomes, |index, _| sites.detour(goals, index));

        let mut entries: Vec<u64> = open.iter().map(|&(index, _)| entry(index)).collect();
        entries.sort_unstable();
        let mut calls: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for call in goals.survey.calls_to(&entries) {
            calls.entry(call.target).or_default().push(call.source);
        }
        settle(&mut open, outcomes, |index, refusal| {
            let calls = calls.get(&entry(index)).map_or(&[][..], |calls| calls);
            let bypassed = sites.attempt(|sites| sites.bypass(goals, index, calls));
            if bypassed {
                Ok(Technique::RetargetedCalls)
            } else {
                refusal
            }
        });
        settle(&mut open, outcomes, |index, refusal| {
            if sites.flag(goals, index) {
                Ok(Technique::DirectionFlag)
            } else {
                refusal
            }
        });
        sites
    }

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

    fn detour(&mut self, goals: &Goals, index: usize) -> Outcome {
        let piece = &goals.survey.pieces[index];
        let (entry, first, after_endbr) = (piece.start, piece.code_start, goals.after_endbr(index));
        let starts = if first == after_endbr {
            &[first][..]
        } else {
            &[after_endbr, first]
        };
        let mut refusal = Refusal::TooSmall;
        let mut candidates = Vec::new();
        for jump_len in [JUMP_LEN, SHORT_JUMP_LEN] {
            for &start in starts {
                let window = match goals.window(index, start, jump_len) {
                    Ok(window) => window,
                    Err(Refusal::TooSmall) => continue,
                    Err(other) => {
                        refusal = other;
                        continue;
                    }
                };
                if let Some(branch) = window.short_branches().next() {
                    refusal = if branch.target == entry {
                        Refusal::LoopToEntry
                    } else {
                        Refusal::LandingInside
                    };
                    candidates
                        .extend(widened(goals, index, &window).map(|wide| (2, wide, JUMP_LEN)));
                }
                // Retargeting comes last, and with the fewest hops first.
                let rank = match jump_len {
                    _ if window.incoming.is_empty() => 0,
                    JUMP_LEN => 1,
                    _ => 3,
                };
                candidates.push((rank, window, jump_len));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        for (rank, window, jump_len) in candidates {
            if self.attempt(|sites| sites.install(goals, index, window, jump_len)) {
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
        window: Window,
        jump_len: u64,
    ) -> Option<()> {
        let start = window.start;
        if self.has_hop_in(start..start + jump_len) {
            return None;
        }
        let branches: Vec<Reference> = window.short_branches().copied().collect();
        // Until it has its hop, a short jump leads to itself.
        let hop = (jump_len == SHORT_JUMP_LEN).then_some(start);
        self.set_detour(index, Detour { window, hop });
        if hop.is_some() {
            let hop = self.place_hop(goals, start + SHORT_JUMP_LEN, HopUser::Detour(index))?;
            self.detours[index].as_mut()?.hop = Some(hop);
        }
        branches
            .iter()
            .try_for_each(|branch| self.serve(goals, branch))
    }

    /// Gives a short branch a hop, unless it is moved itself.
    pub(super) fn serve(&mut self, goals: &Goals, branch: &Reference) -> Option<()> {
        if !self.is_moved(goals, branch.source) {
            self.place_hop(goals, branch.source_end(), HopUser::Branch(*branch))?;
        }
        Some(())
    }

    fn bypass(&mut self, goals: &Goals, index: usize, calls: &[u64]) -> Option<()> {
        let survey = goals.survey;
        let entry = survey.pieces[index].start;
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
        let mut short = incoming.iter().filter(|other| other.form == Form::Short);
        short.try_for_each(|branch| self.serve(goals, branch))?;
        let size = survey.pieces[index].end - entry;
        let copy = (size < JUMP_LEN && survey.pieces[index].code_start == entry)
            .then(|| goals.window(index, entry, size).ok())
            .flatten();
        let copy = copy.filter(|copy| copy.incoming.is_empty() && copy.internal.is_empty());
        self.bypasses.insert(index, Bypass { incoming, copy });
        Some(())
    }

    /// The ABI has the direction flag clear at every entry, so the next function's stub can tell
    /// from it that control came by way of the `std`.
    fn flag(&mut self, goals: &Goals, index: usize) -> bool {
        let pieces = &goals.survey.pieces;
        let (piece, next) = (pieces[index], index + 1);
        let is_read = |other: &Reference| other.kind == Kind::Data;
        // Undoing it could leave a thread with the flag set.
        if goals.page_size.is_some()
            || piece.slice(piece.code_start, piece.limit()) != [0xc3]
            || goals
                .survey
                .references_to(piece.code_start..piece.end)
                .iter()
                .any(is_read)
            || pieces.body_at(piece.end) != Some(next)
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

/// Tries `technique` on each open piece and request. One success can make way for another: a
/// function gives up bytes only once it has its own detour, and a moved branch needs no hop.
fn settle(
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

/// Whether a piece that nobody vouches for can bear the flag test, which costs it the arithmetic
/// flags and the red zone.
fn is_only_entered_by_calls(goals: &Goals, index: usize) -> bool {
    let entry = goals.survey.pieces[index].start;
    let references = goals
        .survey
        .references_to(entry..goals.after_endbr(index) + 1);
    let is_inner =
        |r: &Reference| r.target > entry || r.is_jump() && goals.is_loop(index, r.source);
    goals.of_piece[index] == Goal::None
        && !goals.survey.facts[index].is_out_of_focus
        && goals.is_function(index)
        && !goals.survey.entered(entry).by_falling_through
        && !references.iter().any(is_inner)
}

/// A window that takes in the short branches that land in `window`, so that they need no hops.
fn widened(goals: &Goals, index: usize, window: &Window) -> Option<Window> {
    let mut window = window.clone();
    while let Some(end) = window.short_branches().map(Reference::source_end).max() {
        if end <= window.end || end - window.start > HEAD_LEN || !goals.may_grow(index) {
            return None;
        }
        window = goals.window(index, window.start, end - window.start).ok()?;
    }
    (window.end - window.start >= JUMP_LEN).then_some(window)
}
