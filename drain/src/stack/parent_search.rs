//! Decides which stack a call was made on, and from which of its frames.

use super::evidence::CallerFrame;
use super::parked::Fiber;
use super::switch::{Candidate, Owner};
use super::{Call, Event, Frame, GuestKind, OutOfTurn, Stack};
use fntrace_format::{Ending, Sink};

/// Frames further apart than this are on different stacks, unless both are on the home stack.
pub(super) const NEAR: u64 = 256 << 10;

/// No fiber's stack is smaller, so no other stack's frames can come between two this close.
pub(super) const ADJACENT: u64 = 4 << 10;

/// `-fsplit-stack` keeps this much of a segment free below its frames.
const SEGMENT_RESERVE: u64 = 0xe00;

/// How many frames to search for a caller. Only a few are ever left behind unnoticed.
const CALLER_SEARCH: usize = 64;

/// How many guests to search for it. Deep recursion can fill thousands of segments.
const GUEST_SEARCH: usize = 256;

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proof {
    /// A call of the calling function lies just where the calling code says that it must.
    Exact,
    /// A frame has the very same address, or is a call of the calling function.
    Sure,
    Near,
}

/// What is known of a call's parent.
#[derive(Clone, Copy)]
pub(super) struct Parent {
    /// Where the call's own return address is.
    pub(super) above: u64,
    /// As `Call::caller`.
    pub(super) entry: u64,
    /// Where its return address is.
    pub(super) stack: Option<u64>,
}

impl Parent {
    pub(super) fn new(above: u64, entry: u64, frame: CallerFrame) -> Self {
        let stack = frame.depth.map(|depth| above + u64::from(depth));
        Self {
            above,
            entry,
            stack,
        }
    }
}

/// How well a call fits among the frames of one stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub(super) proof: Proof,
    /// To the nearest frame at or above the call.
    pub(super) distance: u64,
    /// How many of the frames are still alive.
    alive: usize,
    /// Whether the call lies below all of them.
    is_below: bool,
}

impl Claim {
    /// `frames` are one stack's, so their addresses descend.
    pub(super) fn of(frames: &[Frame], parent: Parent, is_home: bool) -> Option<Self> {
        let stack = parent.above;
        let reached = frames.partition_point(|frame| frame.stack >= stack);
        let distance = frames[..reached].last()?.stack - stack;
        let is_below = reached == frames.len();
        let exact = parent.stack.and_then(|place| {
            let alive = frames.partition_point(|frame| frame.stack >= place);
            let frame = frames[..alive].last()?;
            ((frame.stack, frame.entry) == (place, parent.entry)).then_some(alive)
        });
        let (proof, alive) = match exact {
            Some(alive) => (Proof::Exact, alive),
            None if !is_home && distance > NEAR && is_below => return None,
            None => {
                let above = frames[..reached].partition_point(|frame| frame.stack > stack);
                let mut outwards = frames[..above].iter().rev().take(CALLER_SEARCH);
                match outwards.position(|frame| parent.entry != 0 && frame.entry == parent.entry) {
                    Some(dead) => (Proof::Sure, above - dead),
                    None if distance == 0 => (Proof::Sure, above),
                    None => (Proof::Near, above),
                }
            }
        };
        Some(Self {
            proof,
            distance,
            alive,
            is_below,
        })
    }

    fn rank(&self) -> (Proof, u64) {
        // Of two exact claims the inner guest's wins, which is offered first.
        match self.proof {
            Proof::Exact => (Proof::Exact, 0),
            proof => (proof, self.distance),
        }
    }
}

/// Where a call's frame goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Below the innermost frame, on its stack.
    SameStack,
    /// Inside the innermost frame, but on a stack of its own.
    NewStack(GuestKind),
}

impl Stack {
    /// The best claim of the open frames, with its level.
    fn live_claim(&self, parent: Parent, has_jumped: bool) -> Option<(usize, Claim)> {
        let guests = (1..=self.guests.len()).rev().take(GUEST_SEARCH);
        let claims = guests.chain([0]).filter_map(|level| {
            let is_home = level == 0 && self.home.contains(&parent.above);
            let claim = Claim::of(self.level(level), parent, is_home)?;
            // The next segment of a growing stack may well be mapped just below an earlier one.
            let may_grow = (self.guests.get(level)).is_some_and(|next| next.kind.was_called());
            let is_doubtful =
                claim.proof == Proof::Near && claim.is_below && claim.distance > SEGMENT_RESERVE;
            (is_home || has_jumped || !may_grow || !is_doubtful).then_some((level, claim))
        });
        claims.min_by_key(|(_, claim)| claim.rank())
    }

    /// The parked fibers that make the best claim, and that claim.
    fn parked_claims<S>(
        &self,
        parent: Parent,
        live: Option<(usize, Claim)>,
        event: &Event<S>,
    ) -> Option<(Claim, Vec<Candidate>)> {
        let is_home = self.home.contains(&parent.above);
        let is_copied = is_home && event.parked.is_shared(true);
        // On the stack that a guest is running on, the addresses of other fibers' frames mean nothing.
        let is_outdone = |outermost: u64, claim: Claim| {
            live.is_some_and(|(level, own)| {
                let reaches = |outermost: u64, other: Claim| {
                    outermost + ADJACENT / 2 >= parent.above + other.distance
                };
                level > 0
                    && claim.proof != Proof::Exact
                    && (parent.entry == 0 || own.proof <= claim.proof)
                    && reaches(outermost, own)
                    && reaches(self.level(level)[0].stack, claim)
            })
        };
        let fibers = event.parked.around(parent.above);
        let claims = fibers.filter_map(|(key, fiber)| {
            let claim = Claim::of(&fiber.frames, parent, false)?;
            // The fiber may be long dead and its memory in other use, so it needs more proof.
            let is_likely = match claim.proof {
                Proof::Exact => true,
                Proof::Sure => !is_copied,
                Proof::Near => parent.entry == 0 && claim.distance <= ADJACENT && !is_home,
            };
            (is_likely && !is_outdone(key.0, claim)).then_some((key, claim))
        });
        let claims = Vec::from_iter(claims);
        let &(nearest, best) = claims.iter().min_by_key(|(_, claim)| claim.rank())?;
        let rivals = claims.iter().filter(|(key, claim)| match best.proof {
            Proof::Exact => claim.proof == Proof::Exact,
            _ => claim.proof == best.proof && key.0.abs_diff(nearest.0) < ADJACENT / 2,
        });
        let candidates = rivals.map(|&(key, claim)| Candidate {
            owner: Owner::Parked(key),
            alive: claim.alive,
        });
        Some((best, candidates.collect()))
    }

    /// Leaves the frame that made a call innermost. `has_returned` is for a call that returns again.
    pub(super) fn find_parent(
        &mut self,
        call: &Call,
        has_returned: bool,
        event: &mut Event<impl Sink>,
    ) -> Result<Place, OutOfTurn> {
        let (top, is_home) = (*self.top(), self.home.contains(&event.stack));
        let is_from_top = call.caller != 0 && top.entry == call.caller;
        let is_plain = is_home && self.guests.is_empty() && !event.parked.is_shared(true);
        if is_plain && call.caller != 0 {
            // With estimated returns, nearly every call takes the place of the one before.
            let is_replaced = |frame: &Frame| !frame.timed && frame.stack <= event.stack;
            let alive = self.frames.iter().rposition(|frame| !is_replaced(frame));
            if let Some(index) = alive
                && self.frames[index].entry == call.caller
                && self.frames[index].stack > event.stack
            {
                self.close(index + 1, Ending::Estimated, event);
                return Ok(Place::SameStack);
            }
        }
        let frame = match call.caller {
            0 => CallerFrame::default(),
            _ => event.evidence.caller_frame(call),
        };
        let parent = Parent::new(event.stack, call.caller, frame);
        let live = self.live_claim(parent, event.evidence.jump(top.thunk).is_some());
        let proof = live.map_or(Proof::Near, |(_, claim)| claim.proof);
        if proof != Proof::Exact {
            let segment = GuestKind::Segment(parent.stack);
            if frame.splits_stack && (self.return_to_segment(parent, event) || is_from_top) {
                return Ok(Place::NewStack(segment));
            } else if frame.switches_stack && is_from_top {
                return Ok(Place::NewStack(GuestKind::Called));
            }
        }
        let is_copied = |fiber: &Fiber| {
            Claim::of(&fiber.frames, parent, false).is_some_and(|claim| claim.proof == Proof::Exact)
        };
        if proof == Proof::Near
            && parent.stack.is_some()
            && event.parked.abandoned_around(event.stack).any(is_copied)
        {
            event.parked.note_sharing(is_home);
        }

        let parked = self.parked_claims(parent, live, event);
        let parked = parked.filter(|(best, _)| match live {
            Some((_, claim)) if claim.proof == Proof::Exact => best.proof == Proof::Exact,
            Some((_, claim)) => best.rank() < claim.rank(),
            None => true,
        });
        let stays = parked.is_none()
            && live.is_some_and(|(level, claim)| {
                level == self.guests.len()
                    && (claim.distance <= ADJACENT || call.caller == 0 || proof == Proof::Exact)
            });
        if !stays && !event.in_turn {
            return Err(OutOfTurn);
        }
        let is_exact = parked.as_ref().map_or(proof, |(best, _)| best.proof) == Proof::Exact;
        let is_in_top = is_from_top && event.stack < top.stack;
        if !is_exact && !is_in_top && self.may_have_switched(has_returned, event) {
            self.open_unknown(event);
            return Ok(Place::SameStack);
        }
        let live = live.map(|(level, claim)| Candidate {
            owner: Owner::Live(level),
            alive: claim.alive,
        });
        let mut candidates = match parked {
            // A call in the place of a parked fiber's outermost frame starts a new fiber there.
            Some((Claim { alive: 0, .. }, _)) => {
                event.parked.note_start(event.stack);
                return Ok(Place::NewStack(GuestKind::Called));
            }
            Some((_, candidates)) => candidates,
            None => Vec::new(),
        };
        // While a fiber stays inside a call that it has made, no other can have its frames.
        let may_switch = event.parked.may_switch_at(top.thunk, top.stack);
        match live {
            Some(live) if candidates.is_empty() => candidates.push(live),
            Some(live) if proof == Proof::Exact && is_in_top && !may_switch => {
                candidates = vec![live]
            }
            Some(live) if proof == Proof::Exact => candidates.push(live),
            _ => {}
        }
        if candidates.iter().all(|candidate| candidate.alive == 0) {
            if !candidates.is_empty() {
                self.switch_to(candidates, false, event);
            }
            return Ok(match event.evidence.splits_stack(call.entry) {
                true => Place::NewStack(GuestKind::Segment(None)),
                false => Place::NewStack(GuestKind::Called),
            });
        }
        self.switch_to(candidates, has_returned, event);
        // Other stacks may come to lie in so wide a gap, which the frames on one must not enclose.
        let is_apart = proof == Proof::Near
            && !is_home
            && !self.home.is_empty()
            && self.top().stack.saturating_sub(event.stack) > ADJACENT;
        Ok(match is_apart {
            true => Place::NewStack(GuestKind::Segment(None)),
            false => Place::SameStack,
        })
    }

    /// Unwinds to the call of `parent` whose body has moved to the event's segment, if there is one.
    fn return_to_segment(&mut self, parent: Parent, event: &mut Event<impl Sink>) -> bool {
        let mut guests = self.guests.iter().rev().take(GUEST_SEARCH);
        let found = guests.find(|guest| {
            parent.stack.is_some()
                && guest.kind == GuestKind::Segment(parent.stack)
                && self.frames[guest.base - 1].entry == parent.entry
        });
        let base = found.map(|guest| guest.base);
        base.inspect(|&base| self.close(base, Ending::Unwound, event))
            .is_some()
    }
}
