//! Places hops: long jumps in dead bytes, through which a short branch reaches the stub area.
//!
//! The bytes are padding, or are freed by moving more of a nearby function.

use std::ops::{Range, RangeInclusive};

use super::goals::{Goal, Goals};
use super::moved_range::short_branches;
use super::sites::{Detour, HopUser, Sites};
use crate::arch::{JUMP_LEN, SHORT_BRANCH_REACH};
use crate::reference::Reference;

impl Goals<'_, '_> {
    /// The padding after an extent, up to the first byte that anything refers to.
    fn dead_padding(&self, index: usize) -> Range<u64> {
        let start = self.survey.extents[index].end;
        let end = start + u64::from(self.survey.facts[index].padding);
        let first = self.survey.references_to(start..end).first();
        start..first.map_or(end, |first| first.target)
    }
}

impl Sites {
    /// Gives each of the short branches among `branches` a hop, unless it is moved itself.
    pub(super) fn give_hops(&mut self, goals: &Goals, branches: &[Reference]) -> Option<()> {
        for branch in short_branches(branches) {
            if !self.is_moved(goals, branch.source) {
                self.place_hop(goals, branch.source_end(), HopUser::Branch(*branch))?;
            }
        }
        Some(())
    }

    /// Places a hop that a short branch ending at `from` reaches.
    pub(super) fn place_hop(&mut self, goals: &Goals, from: u64, user: HopUser) -> Option<u64> {
        let page = goals.page_of(from - 1);
        let lowest = from.saturating_sub(SHORT_BRANCH_REACH).max(page.start);
        let reach = lowest..=(from + SHORT_BRANCH_REACH - 1).min(page.end - JUMP_LEN);
        let extents = &goals.survey.extents;
        let first = extents.partition_point(|extent| extent.limit() <= *reach.start());
        let last = extents.partition_point(|extent| extent.start <= *reach.end());
        let mut near: Vec<usize> = (first..last).collect();
        // Leave alone what the user did not ask for, as long as there is a choice.
        let distance = |index: usize| extents[index].start.abs_diff(from);
        near.sort_by_key(|&index| (self.detours[index].is_none(), distance(index)));
        // A moved range's bytes are dead only once its own page is patched.
        let in_inner = (self.inner_in(*reach.start()..*reach.end() + 1))
            .filter(|inner| page.contains(&inner.moved.start))
            .find_map(|inner| self.fit(inner.moved.range(), &reach));
        let free_in = |&index: &usize| self.free_bytes(goals, index, &reach);
        let free = in_inner.or_else(|| near.iter().find_map(free_in));
        let grow = |&index: &usize| self.grow(goals, index, &reach);
        let hop = free.or_else(|| near.iter().find_map(grow))?;
        self.hops.insert(hop, user);
        self.new_hops.push(hop);
        Some(hop)
    }

    fn free_bytes(&self, goals: &Goals, index: usize, reach: &RangeInclusive<u64>) -> Option<u64> {
        let mut padding = goals.dead_padding(index);
        let extent = &goals.survey.extents[index];
        match &self.detours[index] {
            Some(detour) => {
                let freed = detour.moved.start + detour.jump_len()..detour.moved.end;
                if freed.end < padding.start {
                    return self.fit(freed, reach).or_else(|| self.fit(padding, reach));
                }
                padding = freed.start..padding.end.max(freed.end);
            }
            // A short function may yet need its padding for its own jump.
            None if goals.is_hooked(index) => {
                padding.start = padding.start.max(extent.start + JUMP_LEN)
            }
            None => {}
        }
        self.fit(padding, reach)
    }

    fn fit(&self, dead: Range<u64>, reach: &RangeInclusive<u64>) -> Option<u64> {
        let last = dead.end.checked_sub(JUMP_LEN)?.min(*reach.end());
        (dead.start.max(*reach.start())..=last).find(|&hop| !self.has_hop_in(hop..hop + JUMP_LEN))
    }

    /// Moves more of an extent's first instructions, until a hop fits where they were.
    fn grow(&mut self, goals: &Goals, index: usize, reach: &RangeInclusive<u64>) -> Option<u64> {
        let extent = &goals.survey.extents[index];
        let (start, jump_len, hop) = match (&self.detours[index], goals.of_extent[index]) {
            (Some(detour), _) => (detour.moved.start, detour.jump_len(), detour.hop),
            // What is no function may be data, or a signal restorer, which unwinders know by its
            // bytes.
            (None, Goal::None) if goals.is_function(index) => {
                (goals.after_marker(index), JUMP_LEN, None)
            }
            (None, _) => return None,
        };
        if !goals.may_grow(index) || self.has_hop_in(start..start + jump_len) {
            return None;
        }
        let free = self.fit(start + jump_len..extent.limit(), reach)?;
        let len = free + JUMP_LEN - start;
        let moved = goals.moved_range(index, start, len).ok()?;
        let old = self.detours[index].as_ref();
        let with_hops = old.map_or(&[][..], |old| &old.moved.incoming);
        if self.has_inner_in(moved.range()) || !moved.new_short_branches(with_hops).is_empty() {
            return None;
        }
        self.set_detour(index, Detour { moved, hop });
        Some(free)
    }
}
