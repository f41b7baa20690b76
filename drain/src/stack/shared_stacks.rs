//! Tells apart fibers whose frames have the same addresses, as they do on a shared stack.
//!
//! The returns that follow a switch name the fiber's frames from the inside out. Where the ring does
//! not hold enough of them, only the frames that all candidates have in common are resumed, inside one
//! that stands for their unknown callers.

use super::evidence::UpcomingKind;
use super::parent_search::NEAR;
use super::parked::Fiber;
use super::switch::{Candidate, Owner};
use super::{Event, Frame, Guest, GuestKind, Stack};
use fntrace_format::Sink;

/// What a later event says about the frames that are open now.
#[derive(Clone, Copy)]
enum Hint {
    /// The innermost of those that are left is a call of this function.
    Inside(u64),
    /// The frame with this thunk and address returns.
    Return(u32, u64),
}

/// Gives `visit` the hints up to the next place where the thread may change fibers.
fn read_hints<S>(event: &Event<S>, mut visit: impl FnMut(Hint) -> bool) {
    let mut nested = Vec::new();
    event.evidence.look_ahead(&mut |next| {
        let place = (next.thunk, next.stack);
        let may_switch = event.parked.may_switch_at(next.thunk, next.stack);
        match (next.kind, nested.pop()) {
            (UpcomingKind::Return, None) => visit(Hint::Return(next.thunk, next.stack)),
            (UpcomingKind::Return, Some(call)) => call == place,
            (UpcomingKind::TailCall, call) => {
                nested.push(place);
                !may_switch && call.is_some_and(|(_, stack)| stack == next.stack)
            }
            (UpcomingKind::Call { caller }, outer) => {
                nested.extend(outer.into_iter().chain([place]));
                (outer.is_some() || caller == 0 || visit(Hint::Inside(caller))) && !may_switch
            }
        }
    });
}

impl Stack {
    fn frames_of<'a, S>(&'a self, candidate: Candidate, event: &'a Event<S>) -> &'a [Frame] {
        let frames = match candidate.owner {
            Owner::Live(level) => self.level(level),
            Owner::Parked(key) => event.parked.get(key).map_or(&[][..], |fiber| &fiber.frames),
        };
        &frames[..candidate.alive.min(frames.len())]
    }

    /// The candidate that the event belongs to, or else the frames to resume in its place.
    pub(super) fn choose(
        &mut self,
        mut candidates: Vec<Candidate>,
        is_return: bool,
        event: &mut Event<impl Sink>,
    ) -> Result<Candidate, Vec<Frame>> {
        let is_home = self.home.contains(&event.stack);
        if is_return && candidates.len() > 1 {
            self.narrow(&mut candidates, event);
        }
        let live = (candidates.iter()).find(|candidate| matches!(candidate.owner, Owner::Live(_)));
        let chosen = match (&candidates[..], live) {
            (&[only], _) => only,
            // The others were left for good, unless this program is known to copy stacks.
            (_, Some(&live)) if !event.parked.is_shared(is_home) => live,
            _ => return self.common_frames(&candidates, event),
        };
        if let Owner::Parked(key) = chosen.owner
            && !event.parked.is_shared(is_home)
            && event.parked.is_superseded(key, event.stack)
        {
            // It has outlived another fiber's use of its stack.
            event.parked.note_sharing(is_home);
        }
        Ok(chosen)
    }

    /// Drops the candidates that the next events rule out.
    fn narrow<S>(&self, candidates: &mut Vec<Candidate>, event: &Event<S>) {
        let mut returned = event.stack;
        read_hints(event, |hint| {
            let fits = |candidate: &Candidate| {
                let frames = self.frames_of(*candidate, event);
                let left = frames.partition_point(|frame| frame.stack > returned);
                match (frames[..left].last(), hint) {
                    (Some(frame), _) if frame.is_unknown() => true,
                    (Some(frame), Hint::Inside(entry)) => frame.entry == entry,
                    (Some(frame), Hint::Return(thunk, stack)) => {
                        (frame.thunk, frame.stack) == (thunk, stack)
                    }
                    (None, _) => false,
                }
            };
            let is_understood = candidates.iter().any(fits);
            if is_understood {
                candidates.retain(fits);
            }
            if let Hint::Return(_, stack) = hint {
                returned = stack;
            }
            is_understood && candidates.len() > 1
        });
    }

    /// Gives the inner frames that all candidates share, and parks the rest of each, so that it can
    /// be resumed once an event names it. Candidates that are all alike need none of that.
    fn common_frames(
        &self,
        candidates: &[Candidate],
        event: &mut Event<impl Sink>,
    ) -> Result<Candidate, Vec<Frame>> {
        let stacks = Vec::from_iter(candidates.iter().map(|&one| self.frames_of(one, event)));
        let Some(&first) = stacks.first() else {
            return Err(Vec::new());
        };
        let shared_with = |other: &&[Frame]| {
            let pairs = first.iter().rev().zip(other.iter().rev());
            let alike = pairs.take_while(|(one, other)| one.identity() == other.identity());
            alike.count()
        };
        let count = stacks.iter().map(shared_with).min().unwrap_or(0);
        let is_whole = |frames: &&[Frame]| frames.len() == count;
        let left_over = |candidate: &&Candidate| match candidate.owner {
            Owner::Live(_) => 0,
            Owner::Parked(key) => (event.parked.get(key)).map_or(0, |fiber| 1 + fiber.frames.len()),
        };
        if stacks.iter().all(is_whole)
            && let Some(&best) = candidates.iter().min_by_key(left_over)
        {
            return Ok(best);
        }
        let mut common = first[first.len() - count..].to_vec();
        let top = common.first().map_or(event.stack, |frame| frame.stack);
        let outer = |frames: &[Frame]| frames.partition_point(|frame| frame.stack > top);
        let around = Vec::from_iter(stacks.iter().map(|frames| frames[..outer(frames)].last()));
        // The next frame may be a call of one function in all of them, though from different places.
        let shared = around[0].copied().filter(|one| {
            let is_alike =
                |other: &Frame| (other.stack, other.function) == (one.stack, one.function);
            !one.is_unknown() && around.iter().all(|other| other.is_some_and(is_alike))
        });
        let pairs = candidates.iter().zip(&stacks);
        let parked = pairs.filter_map(|(candidate, frames)| {
            let is_guest = !matches!(candidate.owner, Owner::Live(0));
            (is_guest && count > 0).then(|| Fiber::new(&frames[..outer(frames)]))
        });
        for fiber in Vec::from_iter(parked) {
            event.parked.park_callers(fiber);
        }
        if let Some(mut frame) = shared
            && let Some(site) = event.evidence.site_without_caller(frame.function)
        {
            (frame.site, frame.thunk) = (site, 0);
            common.insert(0, frame);
        }
        let top = common.first().map_or(top, |frame| frame.stack);
        if !common.first().is_some_and(Frame::is_unknown) {
            common = Fiber::new(&common).frames;
            common.insert(0, Frame::unknown(event.evidence.unknown_callers(), top));
        }
        Err(common)
    }

    /// Whether an event that names no frame as its parent may be another fiber's on the same stack.
    pub(super) fn may_have_switched<S>(&mut self, has_returned: bool, event: &Event<S>) -> bool {
        let (top, is_home) = (*self.top(), self.home.contains(&event.stack));
        if !event.parked.is_shared(is_home)
            || is_home != self.home.contains(&top.stack)
            || !is_home && top.stack.abs_diff(event.stack) > NEAR
            || !top.timed
            || event.evidence.jump(top.thunk).is_some()
        {
            return false;
        }
        if top.is_unknown() || top.stack <= event.stack {
            return true;
        }
        if top.plain || !event.parked.may_switch_in(top.thunk) {
            return false;
        }
        if has_returned || event.parked.may_switch_at(top.thunk, top.stack) {
            return true;
        }
        // No fiber was left in this place, so if the frame's return comes next, it is this one's.
        let mut returns = [None; 2];
        read_hints(event, |hint| {
            if let Hint::Return(thunk, stack) = hint {
                returns = [Some((thunk, stack)), returns[0]];
            }
            returns[1].is_none()
        });
        let stays = returns[1].is_some() && returns[0] == Some((top.thunk, top.stack));
        let is_base = self.guests.last().map(|guest| guest.base) == Some(self.frames.len() - 1);
        if let Some(top) = self.frames.last_mut() {
            top.plain = stays && top.chain == 0 && !is_base;
        }
        !stays
    }

    /// Has the event nest in a frame that stands for unknown callers. No other frame is closed.
    pub(super) fn open_unknown(&mut self, event: &mut Event<impl Sink>) {
        let base = self.frames.len();
        let unknown = Frame::unknown(event.evidence.unknown_callers(), event.stack);
        if self.top().is_unknown() {
            self.frames[base - 1] = unknown;
            return;
        }
        let kind = GuestKind::Fiber;
        self.guests.push(Guest { base, kind });
        self.frames.push(unknown);
        event.resume(unknown.site);
        event.previous = event.time;
    }
}
