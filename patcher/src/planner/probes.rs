//! Finds each probe a window, once the functions have theirs.
//!
//! A probe's NOP is a single byte, so the jump must cover its neighbours too. Whichever window
//! holds the NOP, its copy calls the hook there.

use std::ops::Range;

use iced_x86::Mnemonic;

use super::placing::{Detour, HopUser, Sites};
use super::window::Window;
use super::{Goal, Goals};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN, decoder};
use crate::request::{Outcome, Refusal, Technique};

/// How far to either side of its probes a window may reach.
const REACH: u64 = 40;

impl Sites {
    pub(super) fn choose_for_probes(&mut self, goals: &Goals, outcomes: &mut [Outcome]) {
        for (&address, &(request, _)) in &goals.probes {
            if !self.is_moved(goals, address) {
                outcomes[request as usize] = self.cover(goals, address);
            }
        }
        // A later probe's window may hold one that was refused.
        for (&address, &(request, _)) in &goals.probes {
            if self.is_moved(goals, address) {
                outcomes[request as usize] = Ok(Technique::Probe);
            }
        }
    }

    /// The inner windows that share bytes with `range`, last first.
    pub(super) fn inner_in(&self, range: Range<u64>) -> impl Iterator<Item = &Detour> {
        let before = self.inner.range(..range.end).rev().map(|(_, it)| it);
        before.take_while(move |detour| detour.window.end > range.start)
    }

    fn cover(&mut self, goals: &Goals, address: u64) -> Outcome {
        let pieces = &goals.survey.pieces;
        let index = pieces.body_around(address).ok_or(Refusal::UnknownCode)?;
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
        let piece = &goals.survey.pieces[index];
        let first = goals.after_endbr(index);
        let starts = decoder(piece.slice(first, piece.end), first).into_iter();
        let starts = starts.map(|it| it.ip()).take_while(|&it| it <= nops.start);
        let mut refusal = Refusal::Crowded;
        let mut candidates = Vec::new();
        for start in starts.filter(|start| start + REACH >= nops.start) {
            let mut end = nops.end.max(start + SHORT_JUMP_LEN);
            while end <= nops.end + REACH {
                let window = match goals.inner_window(index, start, end - start) {
                    Ok(window) => window,
                    Err(other) => {
                        if other == Refusal::AcrossPages {
                            refusal = other;
                        }
                        break;
                    }
                };
                end = window.end + 1;
                candidates.push(window);
            }
        }
        candidates.sort_by_key(|window| {
            let size = window.end - window.start;
            let hops = window.short_branches().count() + usize::from(size < JUMP_LEN);
            (hops, window.incoming.len(), size, !window.start)
        });
        let mut candidates = candidates.into_iter();
        let is_placed = candidates.any(|window| self.place_inner(goals, index, window));
        is_placed.then_some(Technique::Probe).ok_or(refusal)
    }

    pub(super) fn place_inner(&mut self, goals: &Goals, index: usize, window: Window) -> bool {
        self.place_inner_and(goals, index, window, |_| Some(()))
    }

    /// Places the window only if `then` succeeds too.
    pub(super) fn place_inner_and(
        &mut self,
        goals: &Goals,
        index: usize,
        window: Window,
        then: impl FnOnce(&mut Self) -> Option<()>,
    ) -> bool {
        let (start, range) = (window.start, window.range());
        let head = self.detours[index].as_ref();
        if head.is_some_and(|head| head.window.end > start)
            || self.inner_in(range.clone()).next().is_some()
            || self.has_hop_in(range.clone())
        {
            return false;
        }
        let branches: Vec<_> = window.short_branches().copied().collect();
        let hop = (range.end - start < JUMP_LEN).then_some(start);
        self.inner.insert(start, Detour { window, hop });
        let is_placed = self.attempt(|sites| {
            if hop.is_some() {
                let hop = sites.place_hop(goals, start + SHORT_JUMP_LEN, HopUser::Inner(start))?;
                sites.inner.get_mut(&start)?.hop = Some(hop);
            }
            (branches.iter()).try_for_each(|branch| sites.serve(goals, branch))?;
            then(sites)
        });
        if !is_placed {
            self.inner.remove(&start);
        }
        is_placed
    }

    /// Replaces the window before `address`, which may have taken the bytes that were needed, with
    /// one for both.
    fn join_previous(&mut self, goals: &Goals, index: usize, address: u64) -> bool {
        let near = (address.saturating_sub(REACH)).max(goals.survey.pieces[index].start)..address;
        let Some(old) = self.inner_in(near).next().cloned() else {
            return false;
        };
        let range = old.window.range();
        let has_hops = old.hop.is_some()
            || old.window.short_branches().next().is_some()
            || self.hops.range(range.clone()).next().is_some();
        if has_hops || range.start < goals.survey.pieces[index].start {
            return false;
        }
        self.inner.remove(&range.start);
        let is_joined = (self.cover_all(goals, index, range.start..address + 1)).is_ok();
        if !is_joined {
            self.inner.insert(range.start, old);
        }
        is_joined
    }

    /// Has the window at the function's entry reach as far as `address`.
    fn join_head(&mut self, goals: &Goals, index: usize, address: u64) -> bool {
        let Some(Detour { window: old, hop }) = self.detours[index].clone() else {
            return false;
        };
        let Ok(window) = goals.window(index, old.start, address + 1 - old.start) else {
            return false;
        };
        let mut branches: Vec<_> = window.short_branches().copied().collect();
        branches.retain(|new| old.incoming.iter().all(|old| old.source != new.source));
        let is_free = self.inner_in(window.range()).next().is_none();
        is_free
            && self.attempt(|sites| {
                sites.set_detour(index, Detour { window, hop });
                (branches.iter()).try_for_each(|branch| sites.serve(goals, branch))
            })
    }
}

impl Goals<'_, '_> {
    /// Takes note of a request for one of the module's probes. It is refused until it has a window.
    pub(super) fn add_probe(&mut self, request: u32, probe: usize) -> Outcome {
        let survey = self.survey;
        let address = (survey.probes.get(probe).ok_or(Refusal::UnknownCode)?).address;
        let index = (survey.pieces.body_around(address)).ok_or(Refusal::UnknownCode)?;
        let piece = &survey.pieces[index];
        let mut code = piece.instructions().into_iter();
        code.find(|instruction| instruction.ip() >= address)
            .filter(|it| it.ip() == address && it.mnemonic() == Mnemonic::Nop)
            .ok_or(Refusal::NotANop)?;
        if self.of_piece[index] == Goal::Return || self.probes.contains_key(&address) {
            return Err(Refusal::Conflict);
        }
        self.probes.insert(address, (request, probe));
        Err(Refusal::Crowded)
    }
}
