//! Whether the callers of a function may have left out a store to bytes that it does not read.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use fntrace_libmcount::plan::spot;

use super::accesses::{AccessCache, Accesses};
use super::bytes::Bytes;
use super::call_graph::{Callee, Function};
use crate::dataflow::event::{Call, Event};
use crate::dataflow::pointer::{Pointer, Root};

/// An argument that is only passed on is followed through this many callers, and then hidden.
const MAX_DEPTH: u32 = 24;

/// It is also hidden if more functions than this must be looked at. Each level can double them.
const MAX_VISITS: u32 = 256;

type Sites<'a> = Rc<[(Rc<Function<'a>>, usize)]>;

pub(super) struct Callers<'a> {
    pub(super) accesses: AccessCache<'a>,
    sites: HashMap<u64, Sites<'a>>,
    verdicts: HashMap<(u64, Bytes), bool>,
    depth: u32,
    /// How many functions have been looked at for the bytes now in question.
    visits: u32,
}

/// One call, and some bytes in the caller's terms.
struct Site<'s, 'a> {
    caller: &'s Function<'a>,
    before: &'s [(u64, Event)],
    after: &'s [(u64, Event)],
    /// The argument from which pointers lead to the bytes.
    argument: Option<Pointer>,
    bytes: Bytes,
}

impl Site<'_, '_> {
    fn overlaps(&self, at: Pointer, size: u64) -> bool {
        at.object == self.bytes.at.object && self.bytes.overlap(&at.bytes(size))
    }

    /// Whether an event hands the bytes to other code, or fills them with an index.
    fn exposes(&self, event: &Event) -> bool {
        let reaches = |pointer| self.bytes.are_reached_by(pointer);
        match *event {
            Event::Store(pointer) => reaches(pointer),
            Event::Write(to, _) => to.varies && reaches(to),
            Event::Call(ref call) => call.arguments().any(|(_, given)| reaches(given)),
            _ => false,
        }
    }

    fn writes(&self, event: &Event) -> bool {
        matches!(*event, Event::Write(to, size) if self.overlaps(to, size))
    }

    /// Whether a loop or another function has filled the bytes before the call.
    fn is_filled_elsewhere(&self) -> bool {
        let is_given =
            |(_, given)| self.bytes.are_reached_by(given) || Some(given) == self.argument;
        self.before.iter().any(|(_, event)| match *event {
            Event::Call(ref call) => call.arguments().any(is_given),
            Event::Write(to, _) if to.varies => {
                let is_same_array = |given: Pointer| given.varies && given.object == to.object;
                self.bytes.are_reached_by(to) || self.argument.is_some_and(is_same_array)
            }
            _ => false,
        })
    }
}

impl<'a> Callers<'a> {
    pub(super) fn new(accesses: AccessCache<'a>) -> Self {
        Callers {
            accesses,
            sites: HashMap::new(),
            verdicts: HashMap::new(),
            depth: 0,
            visits: 0,
        }
    }

    pub(super) fn sites(&mut self, function: &Function<'a>) -> Sites<'a> {
        let find = || self.accesses.call_graph.callers(function).into();
        Rc::clone(self.sites.entry(function.address).or_insert_with(find))
    }

    fn callee(&mut self, site: &Site<'_, 'a>, call: &Call) -> Callee<'a> {
        self.accesses.call_graph.callee(site.caller, call)
    }

    /// Whether at each entry of a function these bytes hold what the source has put there.
    pub(super) fn are_stored(&mut self, function: &Function<'a>, bytes: &Bytes) -> bool {
        let Root::Argument(spot) = bytes.at.object.root else {
            return true;
        };
        let accesses = self.accesses.of(function, bytes.at.object);
        if accesses.covers(bytes) {
            return true;
        }
        self.visits = if self.depth == 0 { 0 } else { self.visits + 1 };
        if self.depth > MAX_DEPTH || self.visits > MAX_VISITS {
            return false;
        }
        let key = (function.address, bytes.clone());
        if let Some(&known) = self.verdicts.get(&key) {
            return known;
        }
        self.verdicts.insert(key.clone(), true);
        self.depth += 1;
        let verdict = self.sites(function).iter().all(|(caller, index)| {
            let (before, [(_, Event::Call(call)), after @ ..]) = caller.events.split_at(*index)
            else {
                return true;
            };
            let Some(given) = given(call, spot, bytes) else {
                // It is none of the caller's own memory, unless we have lost track of that.
                return call.is_frame_known();
            };
            let site = Site {
                caller,
                before,
                after,
                argument: call.argument(spot),
                bytes: bytes.moved(given.object, given.offset),
            };
            self.are_stored_at(&site, &accesses)
        });
        self.depth -= 1;
        self.verdicts.insert(key, verdict);
        verdict
    }

    fn are_stored_at(&mut self, site: &Site<'_, 'a>, callee: &Accesses) -> bool {
        // gcc may keep just the start of a text, if that is all that the callee reads.
        let may_be_trimmed = site.bytes.is_open_ended && callee.reads_any();
        if !may_be_trimmed && self.are_just_written(site) || self.are_read_later(site) {
            return true;
        }
        let events = || site.before.iter().chain(site.after).map(|(_, event)| event);
        if self.is_short_lived(site) {
            let is_written = site.before.iter().any(|(_, event)| site.writes(event));
            let is_constant_text = is_written && !site.argument.is_some_and(|given| given.varies);
            return match site.is_filled_elsewhere() {
                true => callee.is_untouched() || site.bytes.is_open_ended && !is_constant_text,
                false => callee.is_untouched() && is_written,
            };
        }
        // A store to memory that lives on is dead only if the caller overwrites or frees it.
        let overwrites = |event: &Event| match event {
            Event::Call(call) => {
                let first = call.argument(spot::ARGUMENTS[0]);
                first.is_some_and(|given| site.bytes.are_reached_by(given))
                    && matches!(self.callee(site, call), Callee::Overwrites)
            }
            _ => site.writes(event),
        };
        (callee.is_untouched() || !events().any(overwrites))
            && self.are_stored(site.caller, &site.bytes)
    }

    /// Whether the bytes are in the caller's frame, or in memory that it has just allocated.
    fn is_short_lived(&mut self, site: &Site<'_, 'a>) -> bool {
        let object = site.bytes.at.object;
        let is_allocation = |(address, event): &(u64, Event)| match event {
            Event::Call(call) if object.root == Root::Result(*address) => {
                matches!(self.callee(site, call), Callee::Allocates)
            }
            _ => false,
        };
        site.bytes.at.is_in_frame()
            || object.loads().is_empty() && site.before.iter().any(is_allocation)
    }

    /// A store that nothing reads before the call was kept for the call or for later. So the bytes
    /// are live there, and no later store to them was dropped.
    fn are_just_written(&mut self, site: &Site<'_, 'a>) -> bool {
        let mut written: Vec<Range<i64>> = Vec::new();
        for (index, (_, event)) in site.before.iter().enumerate().rev() {
            let ends_search = match *event {
                Event::Write(to, size) if site.overlaps(to, size) => {
                    written.push(to.bytes(size));
                    let is_written = |offset| written.iter().any(|range| range.contains(&offset));
                    if site.bytes.range().all(is_written) {
                        return true;
                    }
                    false
                }
                // Where a whole struct is set, that stays though a later store to a field goes.
                Event::Read(at, size) | Event::Fill(at, size) => site.overlaps(at, size),
                Event::Call(ref call) => {
                    let mut earlier = site.before[..index].iter();
                    let is_unknown = matches!(self.callee(site, call), Callee::Unknown);
                    self.accesses.by_call(site.caller, call, &site.bytes)
                        || is_unknown
                            && (!site.bytes.at.is_in_frame()
                                || earlier.any(|(_, event)| site.exposes(event)))
                }
                Event::Branch | Event::Jump => true,
                _ => false,
            };
            if ends_search {
                break;
            }
        }
        false
    }

    /// Whether the code that follows the call reads the bytes before it writes them.
    fn are_read_later(&mut self, site: &Site<'_, 'a>) -> bool {
        let is_sized = !site.bytes.is_open_ended;
        for (_, event) in site.after {
            match *event {
                Event::Read(from, size) if is_sized && site.overlaps(from, size) => return true,
                Event::Call(ref call) if self.accesses.by_call(site.caller, call, &site.bytes) => {
                    let callee = self.callee(site, call);
                    return matches!(callee, Callee::Seen(_)) || !site.caller.calls_nameless(call);
                }
                Event::Jump => break,
                _ if site.writes(event) => break,
                _ => {}
            }
        }
        false
    }
}

/// The caller's name for the start of the callee's object that holds these bytes, if it has one.
fn given(call: &Call, spot: u32, bytes: &Bytes) -> Option<Pointer> {
    let load = |from: Pointer, &offset: &i32| call.slots.load(from.plus(offset.into()));
    (bytes.at.object.loads().iter()).try_fold(call.argument(spot)?, load)
}
