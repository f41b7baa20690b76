//! Turns one thread's entries and exits into perfectly nested frames.
//!
//! The runtime keeps no stack. Each event carries the address of its return address, and from that
//! follows which frames an exception or a long jump abandoned, and when the thread changed stacks.
//!
//! A thread starts on its *home* stack. Frames on any other one (a fiber's, a signal handler's) are
//! a *guest*, and nest under the place that switched to them. A fiber that is left is closed as
//! suspended and *parked*, where any thread of the process can take it up again.

mod claim;
mod hits;
#[cfg(test)]
mod tests;

use claim::{Claim, NEAR};
use fntrace_format::{CallOp, Ending, Reopened, Sink, SiteId, Ticks};
use std::collections::BTreeMap;
use std::ops::Range;

/// Tail calls nest up to this many deep. Later ones replace the last, so an interpreter that
/// dispatches by tail calls does not grow the stack for ever.
pub(crate) const MAX_CHAIN: u8 = 64;

/// Bounds the memory spent on fibers that are never resumed.
const MAX_PARKED: usize = 1 << 20;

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
    /// How far below its parent's the frame has lain lately. The same distance needs no thought.
    /// The two differ only if the caller is not traced, so that several paths can lead to it.
    pub(crate) usual_distances: [u32; 2],
    /// Which registers its result is recorded from, or 0.
    pub(crate) result_layout: u8,
    /// Whether its values may point to functions.
    pub(crate) has_names: bool,
}

impl Call {
    pub(crate) const NO_DISTANCE: u32 = u32::MAX;

    /// Whether it is an everyday call, if its frame lies this far below the innermost.
    #[inline(always)]
    pub(crate) fn is_usual_at(&self, distance: u64) -> bool {
        let [latest, other] = &self.usual_distances;
        distance == u64::from(*latest) || distance == u64::from(*other)
    }

    /// Whether it is an everyday tail call, if it takes the place of the everyday call `before`.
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

#[derive(Clone, Copy, Debug)]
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
}

#[derive(Clone, Copy, Debug)]
struct Guest {
    /// The index of its outermost frame.
    base: usize,
    is_signal: bool,
}

/// The suspended fibers of one address space, by the stack address of their outermost frames.
#[derive(Clone, Default)]
pub(crate) struct Parked(BTreeMap<u64, Vec<Frame>>);

/// One event, and what is needed to place it.
pub(crate) struct Event<'a, S> {
    pub(crate) stack: u64,
    pub(crate) time: Ticks,
    /// The time of the thread's event before.
    pub(crate) previous: Ticks,
    pub(crate) parked: &'a mut Parked,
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
            entry: 0,
            site: SiteId(0),
            thunk: 0,
            function: 0,
            chain: 0,
            timed: false,
            plain: false,
            plain_chain: false,
            result_layout: 0,
            was_found: false,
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

    /// How many frames are open.
    pub(crate) fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// Where the innermost frame's return address is.
    #[inline(always)]
    pub(crate) fn top_address(&self) -> u64 {
        self.top().stack
    }

    /// Opens a frame if the call is an everyday one. The sink is the caller's to tell.
    #[inline(always)]
    pub(crate) fn try_enter(&mut self, call: &Call, stack: u64) -> bool {
        let is_usual = call.is_usual_at(self.top().stack.wrapping_sub(stack));
        if is_usual {
            self.frames.push(Frame::new(call, stack));
        }
        is_usual
    }

    /// Closes a frame if the return is an everyday one. The sink is the caller's to tell.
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
        if call.role != Role::Function {
            return self.hit(call, event);
        }
        let depth = self.frames.len();
        let on_known_stack = match call.origin {
            Origin::Call => self.find_parent(call, event)?,
            Origin::Signal => {
                self.leave_dead_handlers(event);
                false
            }
            Origin::Fiber if event.in_turn => {
                self.park_guests(0, event);
                event.parked.0.remove(&event.stack);
                false
            }
            Origin::Fiber => return Err(OutOfTurn),
        };
        if on_known_stack && depth == self.frames.len() {
            let distance = self.top().stack.wrapping_sub(event.stack);
            let distance = u32::try_from(distance).unwrap_or(Call::NO_DISTANCE);
            let [latest, _] = call.usual_distances;
            if distance != latest {
                call.usual_distances = [distance, if call.caller == 0 { latest } else { distance }];
            }
        }
        let mut frame = Frame::new(call, event.stack);
        if !on_known_stack {
            frame.plain = false;
            self.guests.push(Guest {
                base: self.frames.len(),
                is_signal: call.origin == Origin::Signal,
            });
        }
        self.frames.push(frame);
        event.enter(call.site);
        Ok(())
    }

    /// `is_same_call` says whether a library call to the given function is this very call, which
    /// then counts once.
    pub(crate) fn tail_call(
        &mut self,
        call: &mut Call,
        is_same_call: impl FnOnce(u32) -> bool,
        event: &mut Event<impl Sink>,
    ) -> Result<(), OutOfTurn> {
        if !self.return_to(event)? {
            return self.enter(call, event);
        }
        let last = self.frames.len() - 1;
        let top = self.frames[last];
        let mut frame = Frame::new(call, event.stack);
        frame.plain = false;
        frame.chain = top.chain;
        if top.entry == 0 && is_same_call(top.function) {
            frame.site = top.site;
            frame.plain = top.plain && top.result_layout == call.result_layout;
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
            self.find_parent(call, event)?;
            event.out.reopen(call.site, event.time, Reopened::Resumed);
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
        let is_open = self.return_to(event)? && self.top().thunk == thunk;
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
        if self.return_to(event)? {
            let chain = usize::from(self.top().chain);
            for frame in self.frames.iter_mut().rev().take(chain + 1) {
                (frame.timed, frame.plain, frame.plain_chain) = (false, false, false);
            }
        }
        Ok(())
    }

    /// Whether the call belongs to the fiber that this thread was last seen in.
    pub(crate) fn last_fiber_claims(&self, stack: u64, caller: u64) -> bool {
        let last = self.guests.last().map(|guest| &self.frames[guest.base..]);
        last.and_then(|frames| Claim::of(frames, stack, caller, false))
            .is_some_and(|claim| claim.is_sure)
    }

    /// Suspends all but the first `keep` guests.
    pub(crate) fn park_guests(&mut self, keep: usize, event: &mut Event<impl Sink>) {
        while let Some(guest) = self.guests.get(keep..).and_then(<[_]>::last).copied() {
            let frames = self.frames[guest.base..].to_vec();
            if event.parked.0.len() == MAX_PARKED {
                event.parked.0.pop_first();
            }
            event.parked.0.insert(frames[0].stack, frames);
            self.close(guest.base, Ending::Suspended, event);
        }
    }

    /// Tells a new sink of the frames that it begins with.
    pub(crate) fn reopen_all(&self, time: Ticks, why: Reopened, out: &mut impl Sink) {
        for frame in &self.frames[1..] {
            out.reopen(frame.site, time, why);
        }
    }

    /// Closes every frame, or with no `ending` just the innermost ones whose return can't be seen.
    pub(crate) fn close_all(&mut self, ending: Option<Ending>, event: &mut Event<impl Sink>) {
        let last_timed = self
            .frames
            .iter()
            .rposition(|frame| frame.timed || frame.was_found);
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
        while let Some(&Guest {
            base,
            is_signal: true,
        }) = self.guests.last()
            && event.stack.wrapping_sub(self.frames[base].stack) < NEAR
        {
            self.close(base, Ending::Unwound, event);
        }
    }
}
