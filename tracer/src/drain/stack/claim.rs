//! Deciding which stack an event happened on, and switching to it.

use super::{Call, Event, Frame, Guest, OutOfTurn, Stack};
use fntrace_format::{Ending, Reopened, Sink};

/// Frames further apart than this are on different stacks, unless both are on the home stack.
pub(super) const NEAR: u64 = 256 << 10;

/// No fiber's stack is smaller, so no other stack's frames can come between two this close.
const ADJACENT: u64 = 4 << 10;

/// How many frames to search for a caller. Only a few are ever left behind unnoticed.
const CALLER_SEARCH: usize = 64;

/// The case that one stack's frames make for an event being theirs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    /// A frame has the very same address, or is a call of the calling function.
    pub(super) is_sure: bool,
    /// To the nearest frame at or above the event.
    distance: u64,
    /// How many of the frames are still alive if the event is a call.
    alive: usize,
    /// How many of the frames are at or above the event.
    reached: usize,
}

impl Claim {
    /// `frames` are one stack's, so their addresses descend.
    pub(super) fn of(frames: &[Frame], stack: u64, caller: u64, is_home: bool) -> Option<Self> {
        let reached = frames.partition_point(|frame| frame.stack >= stack);
        let distance = frames[..reached].last()?.stack - stack;
        if !is_home && distance > NEAR && reached == frames.len() {
            return None;
        }
        let above = frames[..reached].partition_point(|frame| frame.stack > stack);
        let mut outwards = frames[..above].iter().rev().take(CALLER_SEARCH);
        let dead = outwards.position(|frame| caller != 0 && frame.entry == caller);
        Some(Self {
            is_sure: distance == 0 || dead.is_some(),
            distance,
            alive: above - dead.unwrap_or(0),
            reached,
        })
    }

    fn rank(&self) -> (bool, u64) {
        (!self.is_sure, self.distance)
    }
}

enum Owner {
    /// The home stack for 0, and otherwise the guest before this index.
    Live(usize),
    Parked(u64),
}

impl Stack {
    fn base(&self, level: usize) -> usize {
        level
            .checked_sub(1)
            .map_or(0, |guest| self.guests[guest].base)
    }

    fn live_claim(&self, level: usize, stack: u64, caller: u64) -> Option<Claim> {
        let end = self
            .guests
            .get(level)
            .map_or(self.frames.len(), |next| next.base);
        let is_home = level == 0 && self.home.contains(&stack);
        Claim::of(&self.frames[self.base(level)..end], stack, caller, is_home)
    }

    fn best_claim<S>(&self, caller: u64, event: &Event<S>) -> Option<(Owner, Claim)> {
        let live = (0..=self.guests.len()).rev().filter_map(|level| {
            Some((
                Owner::Live(level),
                self.live_claim(level, event.stack, caller)?,
            ))
        });
        let parked = event.parked.0.range(event.stack..).next();
        let parked = parked.and_then(|(&key, frames)| {
            let claim = Claim::of(frames, event.stack, caller, false)?;
            // The fiber may be long dead and its memory in other use, so it needs more proof.
            let is_near = claim.distance <= ADJACENT && !self.home.contains(&event.stack);
            let is_likely = claim.is_sure || caller == 0 && is_near;
            is_likely.then_some((Owner::Parked(key), claim))
        });
        live.chain(parked).min_by_key(|(_, claim)| claim.rank())
    }

    /// Makes the owner's frames the innermost, and gives the index of their first.
    fn switch_to(&mut self, owner: Owner, event: &mut Event<impl Sink>) -> usize {
        match owner {
            Owner::Live(level) => {
                let handlers = self.guests[level..]
                    .iter()
                    .take_while(|g| g.is_signal)
                    .count();
                self.park_guests(level + handlers, event);
                if let Some(&Guest { base, .. }) = self.guests.get(level) {
                    self.close(base, Ending::Unwound, event);
                }
                self.base(level)
            }
            Owner::Parked(key) => {
                let frames = event.parked.0.remove(&key).unwrap_or_default();
                self.park_guests(0, event);
                let base = self.frames.len();
                for frame in &frames {
                    event.out.reopen(frame.site, event.time, Reopened::Resumed);
                }
                event.previous = event.time;
                self.frames.extend(frames);
                self.guests.push(Guest {
                    base,
                    is_signal: false,
                });
                base
            }
        }
    }

    /// Leaves the frame that made a call innermost. Gives false if the call is on an unknown stack.
    pub(super) fn find_parent(
        &mut self,
        call: &Call,
        event: &mut Event<impl Sink>,
    ) -> Result<bool, OutOfTurn> {
        let best = self.best_claim(call.caller, event);
        let stays = best.as_ref().is_some_and(|(owner, claim)| {
            matches!(owner, Owner::Live(level) if *level == self.guests.len())
                && (claim.distance <= ADJACENT || call.caller == 0)
        });
        if !stays && !event.in_turn {
            return Err(OutOfTurn);
        }
        match best {
            None => Ok(false),
            // A call in the place of a parked fiber's outermost frame starts a new fiber there.
            Some((Owner::Parked(key), Claim { alive: 0, .. })) => {
                event.parked.0.remove(&key);
                Ok(false)
            }
            Some((owner, claim)) => {
                let base = self.switch_to(owner, event);
                self.close((base + claim.alive).max(1), Ending::Unwound, event);
                Ok(claim.alive > 0)
            }
        }
    }

    /// Leaves the frame at the event's address innermost. Gives false if there is none.
    pub(super) fn return_to(&mut self, event: &mut Event<impl Sink>) -> Result<bool, OutOfTurn> {
        if self.top().stack == event.stack {
            return Ok(self.frames.len() > 1);
        }
        let exact = self
            .best_claim(0, event)
            .filter(|(_, claim)| claim.distance == 0);
        let stays = matches!(exact, Some((Owner::Live(level), _)) if level == self.guests.len());
        if !stays && !event.in_turn {
            return Err(OutOfTurn);
        }
        let Some((owner, claim)) = exact else {
            return Ok(false);
        };
        let base = self.switch_to(owner, event);
        self.close(base + claim.reached, Ending::Unwound, event);
        Ok(self.frames.len() > 1)
    }
}
