//! Finds five dead bytes within reach of a short branch, or frees them.

use std::ops::{Range, RangeInclusive};

use super::placing::{Detour, HopUser, Sites};
use super::{Goal, Goals};
use crate::arch::JUMP_LEN;

impl Goals<'_, '_> {
    /// Whether every landing place in the piece's head is surely known, so that more of it may be
    /// moved than its own hook needs.
    pub(super) fn may_grow(&self, index: usize) -> bool {
        let facts = &self.survey.facts[index];
        !facts.has_data && !facts.computes_jumps && !facts.is_out_of_focus
    }

    /// The padding after a piece, up to the first byte that anything refers to.
    fn dead_padding(&self, index: usize) -> Range<u64> {
        let start = self.survey.pieces[index].end;
        let end = start + u64::from(self.survey.facts[index].padding);
        start
            ..self
                .survey
                .references_to(start..end)
                .first()
                .map_or(end, |first| first.target)
    }
}

impl Sites {
    /// Places a hop that a short branch ending at `from` reaches.
    pub(super) fn place_hop(&mut self, goals: &Goals, from: u64, user: HopUser) -> Option<u64> {
        let page = goals.page_of(from - 1);
        let reach =
            from.saturating_sub(128).max(page.start)..=(from + 127).min(page.end - JUMP_LEN);
        let pieces = &goals.survey.pieces;
        let first = pieces.partition_point(|piece| piece.limit() <= *reach.start());
        let last = pieces.partition_point(|piece| piece.start <= *reach.end());
        let mut near: Vec<usize> = (first..last).collect();
        // Leave alone what the user did not ask for, as long as there is a choice.
        near.sort_by_key(|&index| {
            (
                self.detours[index].is_none(),
                pieces[index].start.abs_diff(from),
            )
        });
        let mut inner = self.inner_in(*reach.start()..*reach.end() + 1);
        // A window's bytes are dead only once its own page is patched.
        let free = inner.find_map(|Detour { window, .. }| {
            self.fit(window.range(), &reach)
                .filter(|_| page.contains(&window.start))
        });
        drop(inner);
        let free = free.or_else(|| {
            near.iter()
                .find_map(|&index| self.free_bytes(goals, index, &reach))
        });
        let hop = free.or_else(|| {
            near.iter()
                .find_map(|&index| self.grow(goals, index, &reach))
        })?;
        self.hops.insert(hop, user);
        self.new_hops.push(hop);
        Some(hop)
    }

    pub(super) fn has_hop_in(&self, range: Range<u64>) -> bool {
        let holds_jump = |it: &Detour| it.window.start + it.jump_len() > range.start;
        self.inner_in(range.clone()).any(holds_jump)
            || self
                .hops
                .range(range.start.saturating_sub(JUMP_LEN - 1)..range.end)
                .next()
                .is_some()
    }

    pub(super) fn is_moved(&self, goals: &Goals, address: u64) -> bool {
        let window_of = |index: usize| match &self.detours[index] {
            Some(detour) => Some(&detour.window),
            None => self.bypasses.get(&index)?.copy.as_ref(),
        };
        let window = goals.survey.pieces.find(address).and_then(window_of);
        window.is_some_and(|window| window.range().contains(&address))
            || self.inner_in(address..address + 1).next().is_some()
    }

    pub(super) fn set_detour(&mut self, index: usize, detour: Detour) {
        self.undo.push((index, self.detours[index].replace(detour)));
    }

    fn free_bytes(&self, goals: &Goals, index: usize, reach: &RangeInclusive<u64>) -> Option<u64> {
        let mut padding = goals.dead_padding(index);
        let piece = &goals.survey.pieces[index];
        match &self.detours[index] {
            Some(detour) => {
                let freed = detour.window.start + detour.jump_len()..detour.window.end;
                if freed.end < padding.start {
                    return self.fit(freed, reach).or_else(|| self.fit(padding, reach));
                }
                padding = freed.start..padding.end.max(freed.end);
            }
            // A short function may yet need its padding for its own jump.
            None if goals.is_hooked(index) => {
                padding.start = padding.start.max(piece.start + JUMP_LEN)
            }
            None => {}
        }
        self.fit(padding, reach)
    }

    fn fit(&self, dead: Range<u64>, reach: &RangeInclusive<u64>) -> Option<u64> {
        let last = dead.end.checked_sub(JUMP_LEN)?.min(*reach.end());
        (dead.start.max(*reach.start())..=last).find(|&hop| !self.has_hop_in(hop..hop + JUMP_LEN))
    }

    /// Moves more of a piece's first instructions, until a hop fits where they were.
    fn grow(&mut self, goals: &Goals, index: usize, reach: &RangeInclusive<u64>) -> Option<u64> {
        let piece = &goals.survey.pieces[index];
        let (start, jump_len, hop) = match (&self.detours[index], goals.of_piece[index]) {
            (Some(detour), _) => (detour.window.start, detour.jump_len(), detour.hop),
            // What is no function may be data, or a signal restorer, which unwinders know by its bytes.
            (None, Goal::None) if goals.is_function(index) => {
                (goals.after_endbr(index), JUMP_LEN, None)
            }
            (None, _) => return None,
        };
        if !goals.may_grow(index) || self.has_hop_in(start..start + jump_len) {
            return None;
        }
        let room = self.fit(start + jump_len..piece.limit(), reach)?;
        let window = goals.window(index, start, room + JUMP_LEN - start).ok()?;
        if self.inner_in(window.range()).next().is_some() {
            return None;
        }
        let served = self.detours[index]
            .as_ref()
            .map_or(&[][..], |old| &old.window.incoming);
        if !window
            .short_branches()
            .all(|branch| served.iter().any(|old| old.source == branch.source))
        {
            return None;
        }
        self.set_detour(index, Detour { window, hop });
        Some(room)
    }
}
