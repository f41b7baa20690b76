//! The suspended fibers of one address space.
//!
//! Fibers may take turns on one stack, by copying their frames out and in again. So a fiber stays
//! here even when another starts in its place, and several may fit one address.

use super::parent_search::{ADJACENT, NEAR};
use super::{Call, Frame, GuestKind, Role};
use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Bounds the memory spent on fibers that are never resumed.
const MAX_PARKED: usize = 1 << 20;
/// The same for frames that were most likely unwound.
const MAX_ABANDONED: usize = 1 << 10;

/// How many different fibers stay in one place, until the program is known to share stacks. Each
/// switch there looks at them all.
const MAX_SUPERSEDED: usize = 32;

/// The address of a fiber's outermost frame, and a hash of all its frames.
pub(super) type Key = (u64, u64);

#[derive(Clone, Debug)]
pub(super) struct Fiber {
    /// The frames on the stack where it was suspended. There is at least one.
    pub(super) frames: Vec<Frame>,
    pub(super) kind: GuestKind,
    /// The split-stack segments around those frames, outermost first.
    pub(super) segments: Vec<(GuestKind, Vec<Frame>)>,
    /// How many fibers look just like this.
    count: u32,
    /// Grows with the time at which it was parked.
    pub(super) serial: u64,
}

impl Fiber {
    /// `frames` may begin in the middle of a stack.
    pub(super) fn new(frames: &[Frame]) -> Self {
        let mut frames = frames.to_vec();
        let outermost = frames.first().map(|frame| frame.stack);
        let chain = (frames.iter_mut()).take_while(|frame| Some(frame.stack) == outermost);
        for (frame, before) in chain.zip(0..=u8::MAX) {
            (frame.chain, frame.plain, frame.plain_chain) = (before, false, false);
        }
        Self {
            frames,
            kind: GuestKind::Fiber,
            segments: Vec::new(),
            count: 1,
            serial: 0,
        }
    }

    fn key(&self) -> Option<Key> {
        let mut hasher = DefaultHasher::new();
        let outer = self.segments.iter().flat_map(|(_, frames)| frames);
        (outer.chain(&self.frames)).for_each(|frame| frame.identity().hash(&mut hasher));
        let has_calls = self.frames.iter().any(|frame| !frame.is_unknown());
        has_calls.then(|| (self.frames[0].stack, hasher.finish()))
    }
}

/// The innermost frames of parked fibers: where a thread may change fibers without changing stacks.
#[derive(Clone, Default)]
struct SwitchPoints {
    /// Thunks with their stack addresses.
    places: HashSet<(u32, u64)>,
    thunks: HashSet<u32>,
    /// Live addresses.
    functions: HashSet<u64>,
    have_grown: bool,
}

impl SwitchPoints {
    fn add(&mut self, fiber: &Fiber) {
        if let Some(frame) = fiber.frames.last().filter(|frame| frame.thunk != 0) {
            self.places.insert((frame.thunk, frame.stack));
            self.have_grown |= self.thunks.insert(frame.thunk);
            (self.functions).extend((frame.entry != 0).then_some(frame.entry));
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Parked {
    fibers: BTreeMap<Key, Fiber>,
    /// Frames that a thread has left behind without changing stacks. Nearly always they were unwound.
    abandoned: BTreeMap<Key, Fiber>,
    serial: u64,
    /// Whether fibers are known to be copied out of other stacks, and out of threads' own.
    is_shared: [bool; 2],
    /// Nothing until two fibers have used the same addresses.
    switch_points: Option<SwitchPoints>,
}

impl Parked {
    pub(super) fn park(&mut self, fiber: Fiber) {
        if let Some(points) = &mut self.switch_points {
            points.add(&fiber);
        }
        self.park_callers(fiber);
    }

    /// For frames that have not switched fibers themselves, but may be the callers of some that did.
    pub(super) fn park_callers(&mut self, mut fiber: Fiber) {
        let Some(key) = fiber.key() else { return };
        if self.fibers.len() == MAX_PARKED {
            self.fibers.pop_first();
        }
        self.serial += 1;
        fiber.serial = self.serial;
        let alike = self.fibers.get(&key).map_or(0, |alike| alike.count);
        fiber.count = fiber.count.saturating_add(alike);
        self.fibers.insert(key, fiber);
    }

    /// Remembers frames that seem unwound, in case they turn out to have been copied away.
    pub(super) fn abandon(&mut self, mut fiber: Fiber) {
        let Some(key) = fiber.key() else { return };
        if self.abandoned.len() == MAX_ABANDONED {
            self.abandoned.clear();
        }
        let alike = self.abandoned.get(&key).map_or(0, |alike| alike.count);
        fiber.count = fiber.count.saturating_add(alike);
        self.abandoned.insert(key, fiber);
    }

    pub(super) fn get(&self, key: Key) -> Option<&Fiber> {
        self.fibers.get(&key)
    }

    pub(super) fn take(&mut self, key: Key) -> Option<Fiber> {
        let fiber = self.fibers.get_mut(&key)?;
        fiber.count -= 1;
        match fiber.count {
            0 => self.fibers.remove(&key),
            _ => Some(fiber.clone()),
        }
    }

    /// The fibers whose stack may hold this address.
    pub(super) fn around(&self, stack: u64) -> impl Iterator<Item = (Key, &Fiber)> {
        around(&self.fibers, stack)
    }

    /// The same for abandoned frames.
    pub(super) fn abandoned_around(&self, stack: u64) -> impl Iterator<Item = &Fiber> {
        around(&self.abandoned, stack).map(|(_, fiber)| fiber)
    }

    /// A fiber starts with its outermost frame at this address.
    pub(super) fn note_start(&mut self, stack: u64) {
        let is_in_the_way = |(_, fiber): (_, &Fiber)| {
            let innermost = fiber.frames[fiber.frames.len() - 1].stack;
            innermost <= stack + ADJACENT / 2
        };
        let below = self.fibers.range(..(stack, 0)).next_back();
        if self.around(stack).take(1).any(is_in_the_way)
            || below.is_some_and(|(key, _)| stack - key.0 < ADJACENT / 2)
        {
            self.watch_switches();
        }
        let in_its_place = (stack.saturating_sub(ADJACENT / 2), 0)..(stack + ADJACENT / 2, 0);
        if self.is_shared(false) {
            return;
        }
        let earlier = self.fibers.range(in_its_place);
        let mut earlier = Vec::from_iter(earlier.map(|(&key, fiber)| (fiber.serial, key)));
        earlier.sort_unstable();
        for (_, key) in earlier.into_iter().rev().skip(MAX_SUPERSEDED) {
            if let Some(fiber) = self.fibers.remove(&key) {
                self.abandon(fiber);
            }
        }
    }

    /// Whether another fiber has used this one's stack since it was parked.
    pub(super) fn is_superseded(&self, key: Key, stack: u64) -> bool {
        self.get(key).is_some_and(|fiber| {
            self.around(stack).any(|(other, newer)| {
                other.0.abs_diff(key.0) < ADJACENT / 2 && newer.serial > fiber.serial
            })
        })
    }

    fn watch_switches(&mut self) {
        if self.switch_points.is_none() {
            let points = self.switch_points.insert(SwitchPoints::default());
            self.fibers.values().for_each(|fiber| points.add(fiber));
        }
    }

    /// Whether fibers are known to be copied out of threads' own stacks, or else out of others.
    pub(super) fn is_shared(&self, is_home: bool) -> bool {
        self.is_shared[usize::from(is_home)]
    }

    pub(crate) fn note_sharing(&mut self, is_home: bool) {
        self.is_shared[usize::from(is_home)] = true;
        self.watch_switches();
        let abandoned = std::mem::take(&mut self.abandoned);
        abandoned.into_values().for_each(|fiber| self.park(fiber));
    }

    /// Whether another fiber may return from the call with this thunk and address.
    pub(super) fn may_switch_at(&self, thunk: u32, stack: u64) -> bool {
        (self.switch_points.as_ref()).is_some_and(|points| points.places.contains(&(thunk, stack)))
    }

    /// Whether the thread may change fibers inside the calls through this thunk.
    pub(super) fn may_switch_in(&self, thunk: u32) -> bool {
        (self.switch_points.as_ref()).is_some_and(|points| points.thunks.contains(&thunk))
    }

    /// Keeps the hot loops from a call that may change fibers, or may be the first sign of a change.
    pub(crate) fn restrict(&self, call: &mut Call) {
        let Some(points) = &self.switch_points else {
            return;
        };
        if call.role == Role::Function && points.thunks.contains(&call.thunk) {
            call.role = Role::Switch;
        }
        if call.role == Role::Switch || points.functions.contains(&call.caller) {
            call.usual_distances = [Call::NO_DISTANCE; 2];
        }
    }

    /// Applies [`restrict`](Self::restrict) to all calls, if there are new switch points.
    pub(crate) fn restrict_all(&mut self, calls: &mut [Option<Call>]) {
        let points = self.switch_points.as_mut();
        if points.is_some_and(|points| std::mem::take(&mut points.have_grown)) {
            for call in calls.iter_mut().flatten() {
                self.restrict(call);
                if call.caller == 0 {
                    call.usual_distances = [Call::NO_DISTANCE; 2];
                }
            }
        }
    }
}

fn around(fibers: &BTreeMap<Key, Fiber>, stack: u64) -> impl Iterator<Item = (Key, &Fiber)> {
    let mut above = fibers.range((stack, 0)..).peekable();
    let nearest = above.peek().map_or(stack, |(key, _)| key.0);
    (above.map(|(&key, fiber)| (key, fiber))).take_while(move |(key, _)| key.0 - nearest <= NEAR)
}
