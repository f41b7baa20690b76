//! Places and widens the ranges that are moved inside a function, for probes and system calls.

use super::goals::Goals;
use super::moved_range::MovedRange;
use super::sites::{Detour, HopUser, Sites};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN};

impl Sites {
    pub(super) fn place_inner(&mut self, goals: &Goals, index: usize, moved: MovedRange) -> bool {
        self.place_inner_and(goals, index, moved, |_| Some(()))
    }

    /// Places the moved range only if `then` succeeds too.
    pub(super) fn place_inner_and(
        &mut self,
        goals: &Goals,
        index: usize,
        moved: MovedRange,
        then: impl FnOnce(&mut Self) -> Option<()>,
    ) -> bool {
        let (start, range) = (moved.start, moved.range());
        let head = self.detours[index].as_ref();
        if head.is_some_and(|head| head.moved.end > start)
            || self.has_inner_in(range.clone())
            || self.has_hop_in(range.clone())
        {
            return false;
        }
        let branches = moved.incoming.clone();
        let hop = (range.end - start < JUMP_LEN).then_some(start);
        self.inner.insert(start, Detour { moved, hop });
        let is_placed = self.attempt(|sites| {
            if hop.is_some() {
                let hop = sites.place_hop(goals, start + SHORT_JUMP_LEN, HopUser::Inner(start))?;
                sites.inner.get_mut(&start)?.hop = Some(hop);
            }
            sites.give_hops(goals, &branches)?;
            then(sites)
        });
        if !is_placed {
            self.inner.remove(&start);
        }
        is_placed
    }

    /// Puts `moved` in the place of the shorter one with the same start.
    pub(super) fn widen_and(
        &mut self,
        goals: &Goals,
        index: usize,
        moved: MovedRange,
        then: impl FnOnce(&mut Self) -> Option<()>,
    ) -> bool {
        let start = moved.start;
        let inner = self.inner.get(&start).cloned();
        let Some(old) = inner.clone().or_else(|| self.detours[index].clone()) else {
            return false;
        };
        let branches = moved.new_short_branches(&old.moved.incoming);
        let detour = Detour { moved, ..old };
        let is_placed = self.attempt(|sites| {
            match inner {
                Some(_) => drop(sites.inner.insert(start, detour)),
                None => sites.set_detour(index, detour),
            }
            sites.give_hops(goals, &branches)?;
            then(sites)
        });
        self.inner
            .extend(inner.filter(|_| !is_placed).map(|old| (start, old)));
        is_placed
    }
}
