//! Switches to the stack that an event happened on, and suspends or unwinds the frames that the thread has left.

use super::evidence::Jump;
use super::parked::{Fiber, Key};
use super::{Event, Frame, Guest, GuestKind, OutOfTurn, Stack};
use fntrace_format::{Ending, Sink};

#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    /// The home stack for 0, and otherwise the guest before this index.
    Live(usize),
    Parked(Key),
}

/// Frames that an event may belong to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) owner: Owner,
    /// How many of the owner's frames are open if it does.
    pub(super) alive: usize,
}

impl Stack {
    pub(super) fn base(&self, level: usize) -> usize {
        (level.checked_sub(1)).map_or(0, |guest| self.guests[guest].base)
    }

    /// The frames on one stack.
    pub(super) fn level(&self, level: usize) -> &[Frame] {
        let end = (self.guests.get(level)).map_or(self.frames.len(), |next| next.base);
        &self.frames[self.base(level)..end]
    }

    pub(super) fn innermost_level(&self) -> &[Frame] {
        self.level(self.guests.len())
    }

    /// Leaves the frame at the event's address innermost. Gives false if there is none. A return
    /// has a `thunk`, which that frame must have too.
    pub(super) fn return_to(
        &mut self,
        thunk: Option<u32>,
        event: &mut Event<impl Sink>,
    ) -> Result<bool, OutOfTurn> {
        let stack = event.stack;
        let fits = |frame: &Frame| {
            frame.stack == stack
                && !frame.is_unknown()
                && thunk.is_none_or(|thunk| thunk == frame.thunk)
        };
        let may_switch = thunk.is_some_and(|thunk| event.parked.may_switch_at(thunk, stack));
        if fits(self.top()) && !may_switch {
            return Ok(true);
        }
        let alive = |frames: &[Frame]| {
            let alive = frames.partition_point(|frame| frame.stack >= stack);
            frames[..alive].last().is_some_and(fits).then_some(alive)
        };
        let live = (0..=self.guests.len()).rev().find_map(|level| {
            let (owner, alive) = (Owner::Live(level), alive(self.level(level))?);
            Some(Candidate { owner, alive })
        });
        let is_home = self.home.contains(&stack);
        let is_copied = |fiber: &Fiber| alive(&fiber.frames).is_some();
        if live.is_none()
            && !(event.parked.around(stack)).any(|(_, fiber)| is_copied(fiber))
            && event.parked.abandoned_around(stack).any(is_copied)
        {
            event.parked.note_sharing(is_home);
        }
        let mut candidates = Vec::new();
        if live.is_none() || may_switch {
            let mut fibers =
                Vec::from_iter(event.parked.around(stack).filter_map(|(key, fiber)| {
                    let (owner, alive) = (Owner::Parked(key), alive(&fiber.frames)?);
                    Some((Candidate { owner, alive }, alive == fiber.frames.len()))
                }));
            // A fiber goes on where it was suspended, unless fibers that it started lie below that.
            let is_nested = is_home && event.parked.is_shared(true);
            if !is_nested && (live.is_some() || fibers.iter().any(|&(_, is_whole)| is_whole)) {
                fibers.retain(|&(_, is_whole)| is_whole);
            }
            candidates.extend(fibers.into_iter().map(|(candidate, _)| candidate));
        }
        candidates.extend(live);
        let stays = matches!(candidates[..], [Candidate { owner: Owner::Live(level), .. }]
            if level == self.guests.len());
        if !stays && !event.in_turn {
            return Err(OutOfTurn);
        }
        if !candidates.is_empty() {
            self.switch_to(candidates, thunk.is_some(), event);
        }
        Ok(fits(self.top()))
    }

    /// Makes the open frames of one candidate the innermost. If they are several, the events after
    /// a return may tell which.
    pub(super) fn switch_to(
        &mut self,
        candidates: Vec<Candidate>,
        is_return: bool,
        event: &mut Event<impl Sink>,
    ) {
        let is_home = self.home.contains(&event.stack);
        let Candidate { owner, alive } = match self.choose(candidates, is_return, event) {
            Ok(chosen) => chosen,
            Err(common) => return self.resume(Fiber::new(&common), event),
        };
        match owner {
            Owner::Live(level) => {
                self.leave_guests(level, alive < self.level(level).len(), event);
                self.leave_frames((self.base(level) + alive).max(1), event);
            }
            Owner::Parked(key) => {
                let Some(mut fiber) = event.parked.take(key) else {
                    return;
                };
                if is_home && event.parked.is_shared(true) {
                    let nested = fiber.frames.split_off(alive);
                    event.parked.park(Fiber::new(&nested));
                }
                let below = fiber.frames.len() - alive;
                self.resume(fiber, event);
                self.close(self.frames.len() - below, Ending::Unwound, event);
            }
        }
    }

    fn resume(&mut self, fiber: Fiber, event: &mut Event<impl Sink>) {
        self.park_guests(event);
        if let Some(root) = fiber.frames.first() {
            self.leave_home_fiber(root, event);
        }
        let segments = fiber.segments.into_iter();
        for (kind, frames) in segments.chain([(fiber.kind, fiber.frames)]) {
            if frames.is_empty() {
                continue;
            }
            let base = self.frames.len();
            self.guests.push(Guest { base, kind });
            for frame in &frames {
                event.resume(frame.site);
            }
            self.frames.extend(frames);
        }
        event.previous = event.time;
        if let Some(top) = self.frames.last_mut() {
            (top.plain, top.plain_chain) = (false, false);
        }
    }

    /// Suspends a fiber that has started on the home stack, which shows by a `root` like another's.
    fn leave_home_fiber(&mut self, root: &Frame, event: &mut Event<impl Sink>) {
        let is_root = |frame: &Frame| {
            (frame.thunk == root.thunk || frame.stack == root.stack) && frame.chain == 0
        };
        if event.parked.is_shared(true)
            && self.home.contains(&root.stack)
            && self.guests.is_empty()
            && !root.is_unknown()
            && let Some(first) = self.frames.iter().position(is_root)
        {
            self.leave_frames(first.max(1), event);
        }
    }

    /// How the frames from index `first` on are being left, and whether they can go on later.
    fn way_out<S>(&self, first: usize, event: &Event<S>) -> (Option<Jump>, bool) {
        let frames = &self.frames[first..];
        let jump = (frames.iter().rev().take(4)).find_map(|frame| event.evidence.jump(frame.thunk));
        let has_target = |frame: &Frame| event.evidence.has_called_setjmp(frame.entry);
        let can_go_on = match jump {
            Some(Jump::Throw) => false,
            Some(Jump::Long) => frames.iter().any(has_target),
            None => true,
        };
        (jump, can_go_on)
    }

    /// Closes the frames from index `keep` on, which are all on the innermost stack.
    fn leave_frames(&mut self, keep: usize, event: &mut Event<impl Sink>) {
        let (mut ending, top) = (Ending::Unwound, self.top());
        if keep < self.frames.len() && top.timed && self.way_out(keep, event).1 {
            let fiber = Fiber::new(&self.frames[keep..]);
            if event.parked.is_shared(self.home.contains(&top.stack)) {
                event.parked.park(fiber);
                ending = Ending::Suspended;
            } else {
                event.parked.abandon(fiber);
            }
        }
        self.close(keep, ending, event);
    }

    /// Leaves all but the first `keep` guests, to go on with the stack that they nest in.
    /// `skips_frames` says that the thread does not go on in the frame that had left that stack.
    pub(super) fn leave_guests(
        &mut self,
        keep: usize,
        skips_frames: bool,
        event: &mut Event<impl Sink>,
    ) {
        let Some(&Guest { base, .. }) = self.guests.get(keep) else {
            return;
        };
        let (jump, can_go_on) = self.way_out(base, event);
        let seems_unwound = !can_go_on || skips_frames && jump.is_none();
        let left = self.guests[keep..].iter();
        let unwound = left.take_while(|guest| match guest.kind {
            GuestKind::Signal | GuestKind::Segment(_) => true,
            GuestKind::Called => seems_unwound,
            GuestKind::Fiber => false,
        });
        self.park_from(keep + unwound.count(), event);
        let innermost = self.guests.last().filter(|guest| guest.base >= base);
        if can_go_on && innermost.is_some_and(|guest| guest.kind == GuestKind::Called) {
            event.parked.abandon(Fiber::new(self.innermost_level()));
        }
        self.close(base, Ending::Unwound, event);
    }

    /// Suspends all guests but the segments that continue the home stack.
    pub(crate) fn park_guests(&mut self, event: &mut Event<impl Sink>) {
        let guests = self.guests.iter();
        let segments = guests.take_while(|guest| guest.kind.is_segment());
        self.park_from(segments.count(), event);
    }

    /// Suspends all but the first `keep` guests.
    fn park_from(&mut self, keep: usize, event: &mut Event<impl Sink>) {
        while self.guests.len() > keep {
            let last = self.guests.len() - 1;
            let starts_fiber = |&guest: &usize| !self.guests[guest].kind.is_segment();
            let first = (keep..=last).rfind(starts_fiber).unwrap_or(keep);
            let kind = |guest: usize| match guest == first {
                true => GuestKind::Fiber,
                false => self.guests[guest].kind,
            };
            let mut fiber = Fiber::new(self.level(last + 1));
            fiber.kind = kind(last);
            let segments = (first..last).map(|guest| (kind(guest), self.level(guest + 1).to_vec()));
            fiber.segments = segments.collect();
            event.parked.park(fiber);
            self.close(self.guests[first].base, Ending::Suspended, event);
        }
    }
}
