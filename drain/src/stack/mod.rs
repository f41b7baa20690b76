//! Turns one thread's entries and exits into perfectly nested frames.
//!
//! The runtime keeps no stack. Each event carries the address of its return address, and from that
//! follows which frames an exception or a long jump abandoned, and when the thread changed stacks.
//!
//! A thread starts on its *home* stack. Frames on any other one (a fiber's, a signal handler's, a
//! further segment) are a *guest*, and nest under the place that switched to them. A fiber that is
//! left is closed as suspended and *parked*, where any thread of the process can take it up again.

mod estimated;
mod evidence;
mod parent_search;
mod parked;
mod probe_hits;
mod samples;
mod shared_stacks;
mod switch;
#[cfg(test)]
mod tests;

pub(crate) use estimated::Untimed;
pub(crate) use evidence::{CallerFrame, Evidence, Jump, NoEvidence, Upcoming, UpcomingKind};
pub(crate) use parked::Parked;
pub(crate) use samples::OpenFrame;

use fntrace_format::{CallOp, Ending, Reopened, Sink, SiteId, Ticks};
use parent_search::{Claim, NEAR, Parent, Place, Proof};
use std::ops::Range;

/// Tail calls nest up to this many deep. Later ones replace the last, so an interpreter that
/// dispatches by tail calls does not grow the stack for ever.
pub(crate) const MAX_CHAIN: u8 = 64;

/// How a call's return address got on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// By a `call` instruction.
    Call,
    /// By the kernel, for a signal handler.
    Signal,
    /// By hand, for the first function of a fiber.
    Fiber,
}

/// What an entry stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Function,
    /// A function that one fiber may call and another return from, at the same address.
    Switch,
    /// The hit of an SDT probe, whose stub has a frame of its own.
    Probe,
    /// The hit of a tracepoint, which calls its stub.
    Tracepoint,
}

/// What is known about every call through one thunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) site: SiteId,
    /// How a chunk spells a call of `site`, worked out once to spare the hot loop.
    pub(crate) op: CallOp,
    pub(crate) thunk: u32,
    /// The runtime's number for the function.
    pub(crate) function: u32,
    /// The live address of the function, or 0 for a library call.
    pub(crate) entry: u64,
    /// The live address of the calling function if that is traced, or 0.
    pub(crate) caller: u64,
    pub(crate) origin: Origin,
    pub(crate) role: Role,
    /// Whether the return will be seen.
    pub(crate) timed: bool,
    /// How far below its parent's the frame has lain lately. A call at the same distance needs no search for its parent.
    /// The two differ only if the caller is not traced, so that several paths can lead to it.
    pub(crate) usual_distances: [u32; 2],
    /// Which registers its result is recorded from, or 0.
    pub(crate) result_layout: u8,
    /// Whether its values may point to functions.
    pub(crate) has_names: bool,
}

impl Call {
    pub(crate) const NO_DISTANCE: u32 = u32::MAX;

    /// Whether it is a usual call, if its frame lies this far below the innermost.
    #[inline(always)]
    pub(crate) fn is_usual_at(&self, distance: u64) -> bool {
        let [latest, other] = &self.usual_distances;
        distance == u64::from(*latest) || distance == u64::from(*other)
    }

    /// Whether it is a usual tail call, if it takes the place of the usual call `before`.
    #[inline(always)]
    pub(crate) fn is_usual_after(&self, before: &Call) -> bool {
        before.timed && self.can_follow(before.entry)
    }

    #[inline(always)]
    fn can_follow(&self, entry: u64) -> bool {
        // A library call may lead to the very function that it names.
        entry != 0 && self.timed && self.role == Role::Function
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    stack: u64,
    entry: u64,
    site: SiteId,
    thunk: u32,
    function: u32,
    /// How many frames before this one share its return address.
    chain: u8,
    timed: bool,
    /// Whether its return closes just this frame.
    plain: bool,
    /// Whether it ends a chain of timed tail calls from a plain frame, which its return closes.
    plain_chain: bool,
    result_layout: u8,
    /// Whether it was open at an attach.
    was_found: bool,
}

impl Frame {
    #[inline(always)]
    fn new(call: &Call, stack: u64) -> Self {
        Self {
            stack,
            entry: call.entry,
            site: call.site,
            thunk: call.thunk,
            function: call.function,
            chain: 0,
            timed: call.timed,
            plain: call.timed,
            plain_chain: false,
            result_layout: call.result_layout,
            was_found: false,
        }
    }

    /// A frame that is no call, and stands for whatever lies around one at `stack`.
    fn unknown(site: SiteId, stack: u64) -> Self {
        Self {
            stack: stack + 8,
            site,
            timed: true,
            ..Self::default()
        }
    }

    fn is_unknown(&self) -> bool {
        self.function == 0
    }

    /// What the same frame of two fibers has in common.
    fn identity(&self) -> (u64, u32, SiteId) {
        (self.stack, self.thunk, self.site)
    }
}

#[derive(Clone, Copy, Debug)]
struct Guest {
    /// The index of its outermost frame.
    base: usize,
    kind: GuestKind,
}

/// How the thread came to a guest's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum GuestKind {
    Signal,
    Fiber,
    /// By a call: of a fiber's first function, or of one that is to have more stack.
    Called,
    /// It only continues the stack before it. Under `-fsplit-stack` the last frame of that goes on
    /// here, as if its return address were at this address.
    Segment(Option<u64>),
}

impl GuestKind {
    fn is_segment(self) -> bool {
        matches!(self, Self::Segment(_))
    }

    fn was_called(self) -> bool {
        self == Self::Called || self.is_segment()
    }
}

/// One event, and what is needed to place it.
pub(crate) struct Event<'a, S> {
    pub(crate) stack: u64,
    pub(crate) time: Ticks,
    /// The time of the thread's event before.
    pub(crate) previous: Ticks,
    pub(crate) parked: &'a mut Parked,
    pub(crate) evidence: &'a mut dyn Evidence,
    /// Whether every other thread's earlier events have been seen, so that `parked` is current.
    pub(crate) in_turn: bool,
    /// The arguments of an entry, or the result of a return.
    pub(crate) values: Option<&'a [u8]>,
    pub(crate) out: &'a mut S,
}

impl<S: Sink> Event<'_, S> {
    fn enter(&mut self, site: SiteId) {
        match self.values {
            Some(arguments) => self.out.enter_with(site, self.time, arguments),
            None => self.out.enter(site, self.time),
        }
    }

    fn resume(&mut self, site: SiteId) {
        self.out.reopen(site, self.time, Reopened::Resumed);
    }

    /// The frames of a chain of tail calls return at once, and in the same registers.
    fn give_back(&mut self, is_its_result: bool) {
        match self.values.filter(|_| is_its_result) {
            Some(result) => self.out.exit_with(Ending::Returned, self.time, result),
            None => self.out.exit(Ending::Returned, self.time),
        }
        self.previous = self.time;
    }
}

/// The event may concern a fiber, and must be offered again in its turn.
#[derive(Debug)]
pub(crate) struct OutOfTurn;

/// The open frames of one thread.
#[derive(Clone, Debug)]
pub(crate) struct Stack {
    /// The first is no call: it marks the top of the home stack.
    frames: Vec<Frame>,
    guests: Vec<Guest>,
    home: Range<u64>,
}

impl Stack {
    /// `home` holds the addresses known to be the thread's own stack.
    pub(crate) fn new(home: Range<u64>) -> Self {
        let top = Frame {
            stack: home.end,
            ..Frame::default()
        };
        Self {
            frames: vec![top],
            guests: Vec::new(),
            home,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.frames.len() == 1
    }

    #[inline(always)]
    fn top(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub(crate) fn has_guests(&self) -> bool {
        !self.guests.is_empty()
    }

    /// How many frames are open.
    pub(crate) fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// Where the innermost frame's return address is.
    #[inline(always)]
    pub(crate) fn top_address(&self) -> u64 {
        self.top().stack
    }

    /// Opens a frame if the call is a usual one. The caller must write the event.
    #[inline(always)]
    pub(crate) fn try_enter(&mut self, call: &Call, stack: u64) -> bool {
        let is_usual = call.is_usual_at(self.top().stack.wrapping_sub(stack));
        if is_usual {
            self.frames.push(Frame::new(call, stack));
        }
        is_usual
    }

    /// Closes a frame if the return is a usual one. The caller must write the event.
    #[inline(always)]
    pub(crate) fn try_exit(&mut self, thunk: u32, stack: u64) -> bool {
        let top = self.top();
        let is_usual = top.stack == stack && top.thunk == thunk && top.plain;
        if is_usual {
            self.frames.pop();
        }
        is_usual
    }

    /// Like [`try_enter`](Self::try_enter), for a tail call.
    #[inline(always)]
    pub(crate) fn try_tail_call(&mut self, call: &Call, stack: u64) -> bool {
        let top = self.top();
        let is_usual = top.stack == stack
            && (top.plain || top.plain_chain)
            && top.chain + 1 < MAX_CHAIN
            && call.can_follow(top.entry);
        if is_usual {
            self.frames.push(Frame {
                chain: top.chain + 1,
                plain: false,
                plain_chain: true,
                ..Frame::new(call, stack)
            });
        }
        is_usual
    }

    /// Like [`try_exit`](Self::try_exit), for a chain of tail calls. Gives how many frames it closed.
    #[inline(always)]
    pub(crate) fn try_exit_chain(&mut self, thunk: u32, stack: u64) -> usize {
        let top = self.top();
        let is_usual = top.stack == stack && top.thunk == thunk && top.plain_chain;
        let count = if is_usual {
            usize::from(top.chain) + 1
        } else {
            0
        };
        self.frames.truncate(self.frames.len() - count);
        count
    }

    pub(crate) fn enter(
        &mut self,
        call: &mut Call,
        event: &mut Event<impl Sink>,
    ) -> Result<(), OutOfTurn> {
        if matches!(call.role, Role::Probe | Role::Tracepoint) {
            return self.hit(call, event);
        }
        let depth = self.frames.len();
        let place = match call.origin {
            Origin::Call => self.find_parent(call, false, event)?,
            Origin::Signal => {
                self.leave_dead_handlers(event);
                Place::NewStack(GuestKind::Signal)
            }
            Origin::Fiber if event.in_turn => {
                self.park_guests(event);
                event.parked.note_start(event.stack);
                Place::NewStack(GuestKind::Fiber)
            }
            Origin::Fiber => return Err(OutOfTurn),
        };
        let top = self.top();
        if place == Place::SameStack
            && depth == self.frames.len()
            && !event.parked.may_switch_in(top.thunk)
            && !(top.is_unknown() && top.timed)
        {
            let distance = top.stack.wrapping_sub(event.stack);
            let distance = u32::try_from(distance).unwrap_or(Call::NO_DISTANCE);
            let [latest, _] = call.usual_distances;
            if distance != latest {
                call.usual_distances = [distance, if call.caller == 0 { latest } else { distance }];
            }
        }
        event.parked.restrict(call);
        let mut frame = Frame::new(call, event.stack);
        frame.plain &= call.role == Role::Function && place == Place::SameStack;
        if let Place::NewStack(kind) = place {
            let base = self.frames.len();
            self.guests.push(Guest { base, kind });
        }
        self.frames.push(frame);
        event.enter(call.site);
        Ok(())
    }

    /// The runtime's number for the innermost call at this address, if that is a library call.
    pub(crate) fn import_at(&self, stack: u64) -> Option<u32> {
        let mut outwards = self.innermost_level().iter().rev();
        let frame = outwards.find(|frame| frame.stack >= stack)?;
        (frame.stack == stack && frame.entry == 0).then_some(frame.function)
    }

    /// `is_same_call` says whether the library call in its place is this very call, which then
    /// counts once.
    pub(crate) fn tail_call(
        &mut self,
        call: &mut Call,
        is_same_call: bool,
        event: &mut Event<impl Sink>,
    ) -> Result<(), OutOfTurn> {
        if !self.return_to(None, event)? {
            return self.enter(call, event);
        }
        let last = self.frames.len() - 1;
        let top = self.frames[last];
        let mut frame = Frame::new(call, event.stack);
        frame.plain = false;
        frame.chain = top.chain;
        if top.entry == 0 && is_same_call {
            frame.site = top.site;
            frame.plain = top.plain && call.timed && top.result_layout == call.result_layout;
            frame.result_layout = top.result_layout;
            self.frames[last] = frame;
            return Ok(());
        }
        if top.chain + 1 < MAX_CHAIN {
            frame.chain += 1;
            self.frames.push(frame);
        } else {
            event.out.exit(Ending::TailCalled, event.time);
            self.frames[last] = frame;
        }
        event.enter(call.site);
        Ok(())
    }

    pub(crate) fn exit(
        &mut self,
        call: &Call,
        event: &mut Event<impl Sink>,
    ) -> Result<(), OutOfTurn> {
        if !self.leave(call.thunk, call.result_layout, event)? {
            // The call has returned before, as `setjmp` does, or was wrongly given up for dead.
            self.find_parent(call, true, event)?;
            event.resume(call.site);
            event.give_back(true);
        }
        Ok(())
    }

    /// Closes the frames that return through this thunk. Gives false if they are not open.
    pub(crate) fn leave(
        &mut self,
        thunk: u32,
        result_layout: u8,
        event: &mut Event<impl Sink>,
    ) -> Result<bool, OutOfTurn> {
        let is_open = self.return_to(Some(thunk), event)?;
        if is_open {
            let first = self.frames.len() - 1 - usize::from(self.top().chain);
            while self.frames.len() > first && self.top().timed {
                event.give_back(self.top().result_layout == result_layout);
                self.frames.pop();
            }
            self.close(first, Ending::Returned, event);
        }
        Ok(is_open)
    }

    /// Adds a call that was open at an attach, unless it is on another stack than those before.
    pub(crate) fn add_found(&mut self, call: &Call, stack: u64) -> bool {
        let fits = (self.home.start..self.top().stack).contains(&stack);
        if fits {
            self.frames.push(Frame {
                was_found: true,
                ..Frame::new(call, stack)
            });
        }
        fits
    }

    /// The frames that share this return address have lost their thunk.
    pub(crate) fn unhook(&mut self, event: &mut Event<impl Sink>) -> Result<(), OutOfTurn> {
        if self.return_to(None, event)? {
            let chain = usize::from(self.top().chain);
            for frame in self.frames.iter_mut().rev().take(chain + 1) {
                (frame.timed, frame.plain, frame.plain_chain) = (false, false, false);
            }
        }
        Ok(())
    }

    /// Whether the call belongs to the fiber that this thread was last seen in.
    pub(crate) fn last_fiber_claims(&self, stack: u64, caller: u64, frame: CallerFrame) -> bool {
        if frame.switches_stack || self.guests.iter().all(|guest| guest.kind.is_segment()) {
            return false;
        }
        let (frames, parent) = (self.innermost_level(), Parent::new(stack, caller, frame));
        Claim::of(frames, parent, false).is_some_and(|claim| match claim.proof {
            Proof::Exact => true,
            // Another thread's stack may lie just below, and run the same functions.
            Proof::Sure => frame.depth.is_none() || claim.distance == 0,
            Proof::Near => false,
        })
    }

    /// Tells a new sink of the frames that it begins with.
    pub(crate) fn reopen_all(&self, time: Ticks, why: Reopened, out: &mut impl Sink) {
        for frame in &self.frames[1..] {
            out.reopen(frame.site, time, why);
        }
    }

    /// Closes every frame, or with no `ending` just the innermost ones whose return can't be seen.
    pub(crate) fn close_all(&mut self, ending: Option<Ending>, event: &mut Event<impl Sink>) {
        let stays_open = |frame: &Frame| frame.timed || frame.was_found;
        let last_timed = self.frames.iter().rposition(stays_open);
        let keep = last_timed.filter(|_| ending.is_none()).unwrap_or(0);
        self.close(keep + 1, ending.unwrap_or(Ending::Estimated), event);
    }

    /// Closes the frames from index `keep` on.
    fn close(&mut self, keep: usize, ending: Ending, event: &mut Event<impl Sink>) {
        let keep = keep.min(self.frames.len());
        // A return that was not seen happened at some time between the two events.
        let mut time = Ticks(event.previous.0.midpoint(event.time.0));
        for frame in self.frames.drain(keep..).rev() {
            if frame.timed || ending == Ending::Suspended {
                time = event.time;
                event.out.exit(ending, time);
            } else {
                event.out.exit(Ending::Estimated, time);
            }
            event.previous = time;
        }
        while self.guests.last().is_some_and(|guest| guest.base >= keep) {
            self.guests.pop();
        }
    }

    /// A handler's frame is below that of any handler that it interrupts.
    fn leave_dead_handlers(&mut self, event: &mut Event<impl Sink>) {
        while let Some(&Guest { base, kind }) = self.guests.last()
            && kind == GuestKind::Signal
            && event.stack.wrapping_sub(self.frames[base].stack) < NEAR
        {
            self.close(base, Ending::Unwound, event);
        }
    }
}
