//! Which bytes of an object a function reads and writes, as its compiler would judge that.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use fntrace_libmcount::plan::spot;

use super::bytes::Bytes;
use super::call_graph::{CallGraph, Callee, Function};
use crate::dataflow::event::{Call, Event};
use crate::dataflow::pointer::{Object, Pointer, Root};

/// Calls are followed this deep. Further down, anything may be read.
const MAX_DEPTH: u32 = 6;

/// Each level of calls can double the reads. Those beyond this are forgotten, which only hides more.
const MAX_READS: usize = 256;

/// What a function and its callees do with one object.
#[derive(Default)]
pub(super) struct Accesses {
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

impl Accesses {
    pub(super) fn covers(&self, bytes: &Bytes) -> bool {
        let is_loaded = |offset| self.read.iter().any(|read| read.contains(&offset));
        let is_scanned =
            |range: &Range<i64>| self.scanned.iter().any(|start| range.contains(start));
        bytes.sequence.as_ref().is_some_and(is_scanned)
            || !bytes.is_open_ended && bytes.range().all(is_loaded)
            || self.is_whole && !self.initialised.iter().any(|range| bytes.overlap(range))
    }

    /// Whether it covers the whole object, and all that can be reached from there.
    pub(super) fn covers_all_behind(&self) -> bool {
        self.is_whole && self.initialised.is_empty() && self.escapes
    }

    pub(super) fn reads_any(&self) -> bool {
        !self.read.is_empty() || !self.scanned.is_empty()
    }

    /// If so, the function ignores the object or hands it to `asm`, which the code does not show.
    pub(super) fn is_untouched(&self) -> bool {
        !self.reads_any() && !self.is_written
    }

    /// Takes in what a callee does, whose pointer is `given` in our terms.
    fn include(&mut self, other: &Accesses, given: Pointer) {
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

/// Works out each [`Accesses`] once.
pub(super) struct AccessCache<'a> {
    pub(super) call_graph: CallGraph<'a>,
    known: HashMap<(u64, Object), Rc<Accesses>>,
    calls_unknown: HashMap<u64, bool>,
    depth: u32,
}

impl<'a> AccessCache<'a> {
    pub(super) fn new(call_graph: CallGraph<'a>) -> Self {
        AccessCache {
            call_graph,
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
        let is_too_deep = self.depth > MAX_DEPTH;
        let leads_to_unknown = |call| match self.call_graph.callee(function, call) {
            Callee::Seen(callee) => self.calls_unknown(&callee),
            callee => matches!(callee, Callee::Unknown),
        };
        let found = is_too_deep
            || function.calls().any(is_computed)
            || function.calls().any(leads_to_unknown);
        self.depth -= 1;
        self.calls_unknown.insert(function.address, found);
        found
    }

    pub(super) fn of(&mut self, function: &Function<'a>, object: Object) -> Rc<Accesses> {
        let key = (function.address, object);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        self.known.insert(key, Rc::default());
        let mut accesses = own_accesses(function, object);
        let calls_unknown = self.calls_unknown(function);
        // Once a function reads an object at all, LLVM keeps every store to it. gcc does so only
        // if unknown code can get at the object, and otherwise goes by the bytes.
        let is_whole = |accesses: &Accesses| match function.is_by_gcc {
            true => calls_unknown && accesses.escapes,
            false => {
                accesses.reads_any()
                    || calls_unknown && (accesses.escapes || !object.loads().is_empty())
            }
        };
        self.depth += 1;
        for call in function.calls() {
            if !is_whole(&accesses) {
                self.add_call(&mut accesses, function, call, object);
            }
        }
        self.depth -= 1;
        accesses.is_whole = is_whole(&accesses);
        let accesses = Rc::new(accesses);
        self.known.insert(key, accesses.clone());
        accesses
    }

    /// Whether one call reads some bytes of the caller's.
    pub(super) fn by_call(&mut self, caller: &Function<'a>, call: &Call, bytes: &Bytes) -> bool {
        // The frame holds many objects, so a pointer into it must be to this one.
        let mut given = (call.arguments()).filter(|&(_, given)| bytes.are_reached_by(given));
        given.any(|(spot, given)| match self.call_graph.callee(caller, call) {
            Callee::Seen(callee) => {
                let own = Pointer::to(Root::Argument(spot));
                let bytes = bytes.moved(own.object, given.offset.saturating_neg());
                self.of(&callee, own.object).covers(&bytes)
            }
            Callee::Allocates | Callee::ReadsNothing => false,
            Callee::Overwrites => spot != spot::ARGUMENTS[0],
            Callee::ReadsArguments | Callee::Unknown => true,
        })
    }

    fn add_call(
        &mut self,
        accesses: &mut Accesses,
        caller: &Function<'a>,
        call: &Call,
        object: Object,
    ) {
        for (spot, given) in call.arguments() {
            let Some(path) = object.path_from(&given.object) else {
                continue;
            };
            match self.call_graph.callee(caller, call) {
                Callee::Seen(callee) if self.depth <= MAX_DEPTH => {
                    let start =
                        Pointer::to(Root::Argument(spot)).plus(given.offset.saturating_neg());
                    let load = |from: Pointer, &offset: &i32| from.plus(offset.into()).load();
                    if let Some(inner) = path.iter().try_fold(start, load) {
                        let given = if path.is_empty() { given } else { inner };
                        accesses.include(&self.of(&callee, inner.object), given);
                    }
                }
                // gcc's code does not show whether an argument that is still in its register is
                // passed on. If it is not, the function may well ignore it.
                Callee::Unknown
                    if caller.is_by_gcc && given == Pointer::to(Root::Argument(spot)) => {}
                Callee::Seen(_) | Callee::Unknown => accesses.escapes = true,
                Callee::Overwrites if spot == spot::ARGUMENTS[0] => {
                    accesses.is_written |= path.is_empty()
                }
                Callee::Overwrites | Callee::ReadsArguments if path.is_empty() => {
                    accesses.scanned.push(given.offset);
                }
                _ => {}
            }
        }
    }
}

/// What a function's own instructions do with an object.
fn own_accesses(function: &Function<'_>, object: Object) -> Accesses {
    let (mut accesses, mut has_called) = (Accesses::default(), false);
    let is_own = |&&(address, _): &&(u64, Event)| address >= function.address;
    for (_, event) in function.events.iter().filter(is_own) {
        match *event {
            Event::Read(from, size) if from.object == object => {
                accesses.scanned.extend(from.varies.then_some(from.offset));
                accesses.read.push(from.bytes(size));
            }
            Event::Write(to, size) if to.object == object => {
                accesses.is_written = true;
                let initialised = (!has_called && !to.varies).then(|| to.bytes(size));
                accesses.initialised.extend(initialised);
            }
            Event::Store(pointer) => {
                accesses.escapes |= object.path_from(&pointer.object).is_some()
            }
            Event::Call(_) => has_called = true,
            _ => {}
        }
    }
    accesses
}
