//! Which bytes of an object a compiler takes a function to read.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::Bytes;
use super::functions::{Callee, Function, Functions};
use crate::code::{Call, Event, Object, Pointer, Root};

/// Calls are followed this deep. Further down, anything may be read.
const MAX_DEPTH: u32 = 6;

/// Each level of calls can double the reads. Those beyond this are forgotten, which only hides more.
const MAX_READS: usize = 256;

/// What a function and its callees do with one object.
#[derive(Default)]
pub(super) struct Reading {
    read: Vec<Range<i64>>,
    /// Where reads with an index, or in a loop, start.
    scanned: Vec<i64>,
    /// What it writes before it makes any call.
    initialised: Vec<Range<i64>>,
    is_written: bool,
    /// Whether a pointer to it, or to something that leads to it, is stored or handed on.
    escapes: bool,
    /// Whether all counts as read that is not initialised.
    is_whole: bool,
}

impl Reading {
    pub(super) fn covers(&self, bytes: &Bytes) -> bool {
        let range = bytes.range();
        let overlaps = |other: &Range<i64>| other.start < range.end && range.start < other.end;
        let is_loaded = |offset| self.read.iter().any(|read| read.contains(&offset));
        let is_scanned = (self.scanned.iter())
            .any(|start| bytes.sequence.as_ref().is_some_and(|it| it.contains(start)));
        is_scanned
            || !bytes.is_open_ended && range.clone().all(is_loaded)
            || self.is_whole && !self.initialised.iter().any(overlaps)
    }

    /// Whether it covers the whole object, and all that can be reached from there.
    pub(super) fn covers_all_behind(&self) -> bool {
        self.is_whole && self.initialised.is_empty() && self.escapes
    }

    pub(super) fn reads_any(&self) -> bool {
        !self.read.is_empty() || !self.scanned.is_empty()
    }

    /// Then either the function ignores the object, or it hands it to `asm`, which leaves no trace.
    pub(super) fn is_untouched(&self) -> bool {
        !self.reads_any() && !self.is_written
    }

    /// Takes in what a callee does, whose pointer is `given` in our terms.
    fn include(&mut self, other: &Reading, given: Pointer) {
        let moved = |offset: &i64| given.plus(*offset).offset;
        let range = |range: &Range<i64>| moved(&range.start)..moved(&range.end);
        if given.varies {
            self.scanned
                .extend(other.read.iter().map(|read| moved(&read.start)));
        }
        self.read.extend(other.read.iter().map(range));
        self.scanned.extend(other.scanned.iter().map(moved));
        self.is_written |= other.is_written;
        self.escapes |= other.escapes;
        self.read
            .sort_unstable_by_key(|read| (read.start, read.end));
        self.read.dedup_by(|next, joined| {
            let touches = next.start <= joined.end;
            joined.end = joined.end.max(if touches { next.end } else { joined.end });
            touches
        });
        self.scanned.sort_unstable();
        self.scanned.dedup();
        self.read.truncate(MAX_READS);
        self.scanned.truncate(MAX_READS);
    }
}

/// Works out each [`Reading`] once.
pub(super) struct Readings<'a> {
    pub(super) functions: Functions<'a>,
    known: HashMap<(u64, Object), Rc<Reading>>,
    calls_unknown: HashMap<u64, bool>,
    depth: u32,
}

impl<'a> Readings<'a> {
    pub(super) fn new(functions: Functions<'a>) -> Self {
        Readings {
            functions,
            known: HashMap::new(),
            calls_unknown: HashMap::new(),
            depth: 0,
        }
    }

    /// Whether a function, or one that it calls, calls code that the compiler did not see.
    fn calls_unknown(&mut self, function: &Function<'a>) -> bool {
        if let Some(&known) = self.calls_unknown.get(&function.address) {
            return known;
        }
        // A recursive call adds nothing.
        self.calls_unknown.insert(function.address, false);
        self.depth += 1;
        let is_computed =
            |call: &Call| call.target.is_none() && (call.is_computed || !function.is_by_gcc);
        let found = self.depth > MAX_DEPTH
            || function.calls().any(is_computed)
            || function
                .calls()
                .any(|call| match self.functions.callee(function, call) {
                    Callee::Seen(callee) => self.calls_unknown(&callee),
                    callee => matches!(callee, Callee::Unknown),
                });
        self.depth -= 1;
        self.calls_unknown.insert(function.address, found);
        found
    }

    pub(super) fn of(&mut self, function: &Function<'a>, object: Object) -> Rc<Reading> {
        let key = (function.address, object);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        self.known.insert(key, Rc::default());
        let mut reading = own_reading(function, object);
        let calls_unknown = self.calls_unknown(function);
        // Once a function reads an object at all, LLVM keeps every store to it. gcc does so only
        // if unknown code can get at the object, and otherwise goes by the bytes.
        let is_whole = |reading: &Reading| match function.is_by_gcc {
            true => calls_unknown && reading.escapes,
            false => {
                reading.reads_any()
                    || calls_unknown && (reading.escapes || !object.loads().is_empty())
            }
        };
        self.depth += 1;
        for call in function.calls() {
            if !is_whole(&reading) {
                self.add_call(&mut reading, function, call, object);
            }
        }
        self.depth -= 1;
        reading.is_whole = is_whole(&reading);
        let reading = Rc::new(reading);
        self.known.insert(key, reading.clone());
        reading
    }

    /// Whether one call reads some bytes of the caller's.
    pub(super) fn by_call(&mut self, caller: &Function<'a>, call: &Call, bytes: &Bytes) -> bool {
        // The frame holds many objects, so a pointer into it must be to this one.
        let is_to_it = |given: &Pointer| {
            given.object == bytes.at.object
                && (bytes.start..=bytes.at.offset).contains(&given.offset)
        };
        let mut given = call.arguments().filter(|(_, given)| is_to_it(given));
        given.any(|(spot, given)| match self.functions.callee(caller, call) {
            Callee::Seen(callee) => {
                let own = Pointer::to(Root::Argument(spot));
                let bytes = bytes.moved(own.object, given.offset.saturating_neg());
                self.of(&callee, own.object).covers(&bytes)
            }
            Callee::Allocates | Callee::ReadsNothing => false,
            Callee::Overwrites => spot != 0,
            Callee::ReadsArguments | Callee::Unknown => true,
        })
    }

    fn add_call(
        &mut self,
        reading: &mut Reading,
        caller: &Function<'a>,
        call: &Call,
        object: Object,
    ) {
        for (spot, given) in call.arguments() {
            let Some(path) = object.path_from(&given.object) else {
                continue;
            };
            match self.functions.callee(caller, call) {
                Callee::Seen(callee) if self.depth <= MAX_DEPTH => {
                    let start =
                        Pointer::to(Root::Argument(spot)).plus(given.offset.saturating_neg());
                    let load = |from: Pointer, &offset: &i32| from.plus(offset.into()).load();
                    if let Some(inner) = path.iter().try_fold(start, load) {
                        let given = if path.is_empty() { given } else { inner };
                        reading.include(&self.of(&callee, inner.object), given);
                    }
                }
                // gcc's code does not show whether an argument that is still in its register is
                // passed on. If it is not, the function may well ignore it.
                Callee::Unknown
                    if caller.is_by_gcc && given == Pointer::to(Root::Argument(spot)) => {}
                Callee::Seen(_) | Callee::Unknown => reading.escapes = true,
                Callee::Overwrites if spot == 0 => reading.is_written |= path.is_empty(),
                Callee::Overwrites | Callee::ReadsArguments if path.is_empty() => {
                    reading.scanned.push(given.offset);
                }
                _ => {}
            }
        }
    }
}

/// What a function's own instructions do with an object.
fn own_reading(function: &Function<'_>, object: Object) -> Reading {
    let (mut reading, mut has_called) = (Reading::default(), false);
    let own = function
        .events
        .iter()
        .filter(|&&(address, _)| address >= function.address);
    for (_, event) in own {
        match *event {
            Event::Read(from, size) if from.object == object => {
                reading.scanned.extend(from.varies.then_some(from.offset));
                reading.read.push(from.bytes(size));
            }
            Event::Write(to, size) if to.object == object => {
                reading.is_written = true;
                reading
                    .initialised
                    .extend((!has_called && !to.varies).then(|| to.bytes(size)));
            }
            Event::Store(pointer) => reading.escapes |= object.path_from(&pointer.object).is_some(),
            Event::Call(_) => has_called = true,
            _ => {}
        }
    }
    reading
}
