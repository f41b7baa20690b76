//! One thread's records, on their way from its ring to its chunks.

mod evidence;
mod fast_path;
mod idle_thread;
mod samples;
mod sink;
mod value_records;
mod waits;
mod with_values;

pub use samples::{RawSample, SampleSource, Samples, ThreadState};
pub(crate) use sink::ThreadSink;
pub use waits::{ContextSwitch, SwitchSource, Waits};

use crate::code::{Code, Excerpt, PerfMap, UnfiledCode};
use crate::extension::Batch;
use crate::output::Output;
use crate::ring::{RawRecord, Ring, extent, has_values};
use crate::stack::{Call, Event, NoEvidence, OutOfTurn, Parked, Role, Stack};
use evidence::StreamEvidence;
use fntrace_format::{Ending, Sink, Stall, ThreadId, Ticks};
use fntrace_libmcount::layout::{self, RECORD_SIZE, UNTIMED, kind};
use fntrace_plan::Loaded;
use fntrace_process::Tid;
use idle_thread::IdlePeriod;
use std::sync::Arc;
use value_records::{Key, PendingValues};
use waits::Timeline;

/// The most bytes to read before handing room back to the thread.
const BATCH: u64 = 32 << 10;
/// How many ticks a thread's clock may be ahead of ours: some milliseconds of another processor's
/// counter, or the nanoseconds that an estimate can be off by.
const SKEW: u64 = 1 << 25;

/// What the threads of an address space have in common.
#[derive(Clone, Default)]
pub(crate) struct SpaceState {
    pub(crate) code: Code,
    pub(crate) process: Option<Tid>,
    perf_map: PerfMap,
    /// By thunk.
    pub(crate) calls: Vec<Option<Call>>,
    /// The slots of the thunks that were there when we attached. They are defined on first use.
    pub(crate) inherited: Arc<[(u64, u32)]>,
    parked: Parked,
}

impl SpaceState {
    pub(crate) fn set_process(&mut self, pid: Tid) {
        self.process = Some(pid);
        self.perf_map.set_process(pid);
    }

    pub(crate) fn set_code(&mut self, loaded: Vec<Loaded>, unfiled: UnfiledCode) {
        self.code.set_loaded(loaded, unfiled);
        if self.code.copies_stacks() {
            self.parked.note_sharing(true);
        }
    }

    fn call(&self, thunk: u32) -> Option<Call> {
        *self.calls.get(thunk as usize)?
    }

    fn define(&mut self, thunk: u32, cookie: u32, return_address: u64, output: &mut Output) {
        let (definitions, index) = (&mut output.definitions, thunk as usize);
        if index >= layout::POOL_SIZE / layout::THUNK_SIZE {
            return;
        }
        self.calls.resize(self.calls.len().max(index + 1), None);
        let code = self.code.loaded();
        self.calls[index] = definitions.define(thunk, cookie, Some(return_address), code);
        let Some(call) = &mut self.calls[index] else {
            return;
        };
        if Loaded::holding(code, return_address).is_none()
            && call.role != Role::Probe
            && let Some(name) = self.perf_map.caller(return_address)
        {
            definitions.name_caller(call, name);
        }
        if let Some((module, function)) = definitions.modules.function(call.function) {
            let own = Loaded::of(code, module);
            let callee = own.map_or(0, |own| own.bias.wrapping_add(function.address));
            self.code.add(call, return_address, &function.name, callee);
        }
    }
}

pub(crate) struct Stream {
    pub(crate) thread: ThreadId,
    pub(crate) events: ThreadSink,
    pub(crate) stack: Stack,
    pub(crate) ring: Ring,
    /// How far the ring has been read.
    position: u64,
    /// How far it had been written when last looked at.
    head: u64,
    last: Ticks,
    /// No record before `head` can have a time from here on, unless the program has written over it.
    horizon: Ticks,
    /// When the latest gap ended.
    gap_end: Option<Ticks>,
    values: PendingValues,
    /// For the next entry.
    excerpt: Excerpt,
    idle: IdlePeriod,
    waits: Waits,
    samples: Samples,
    /// For the values of a usual event.
    scratch: Vec<u8>,
    /// How much of what has been read since the last release was no event's own record.
    value_bytes: u64,
}

impl Stream {
    pub(crate) fn new(
        thread: ThreadId,
        events: ThreadSink,
        stack: Stack,
        ring: Ring,
        waits: Waits,
        samples: Samples,
        now: Ticks,
    ) -> Self {
        Self {
            thread,
            events,
            stack,
            ring,
            position: 0,
            head: 0,
            last: now,
            horizon: now,
            gap_end: None,
            values: PendingValues::default(),
            excerpt: Excerpt::default(),
            idle: IdlePeriod::default(),
            waits,
            samples,
            scratch: Vec::new(),
            value_bytes: 0,
        }
    }

    /// Reads the ring's head, and gives how many bytes are unread.
    pub(crate) fn refresh(&mut self, now: Ticks, output: &mut Output) -> u64 {
        let was_damaged = self.ring.repair();
        self.head = self.ring.head();
        self.samples.refresh(&output.timebase);
        let writer = &mut output.definitions.writer;
        self.waits.refresh(&output.timebase, writer);
        let unread = self.head.wrapping_sub(self.position);
        // The program can write over the shared memory, as over any other.
        if was_damaged || unread > self.ring.size() || !unread.is_multiple_of(RECORD_SIZE as u64) {
            self.position = self.head;
            self.ring.restart_at(self.position);
            self.with_waits(|waits, to| waits.cut(now, to));
            self.samples.skip_until(now);
            self.gap(self.last.max(now));
        }
        if self.head != self.position {
            self.horizon = Ticks(output.timebase.now().0 + SKEW);
        }
        self.head - self.position
    }

    /// Notes that events were lost, unless nothing has happened since it last did.
    fn gap(&mut self, time: Ticks) {
        if self.gap_end != Some(self.last) {
            self.events.gap(time);
        }
        (self.last, self.gap_end) = (time, Some(time));
    }

    /// Notes that nothing has been recorded since the last event. No open call is charged for that time.
    pub(crate) fn lose_rest(&mut self, now: Ticks, shared: &mut SpaceState) {
        self.at(self.last, shared, |stack, event| {
            stack.close_all(Some(Ending::Estimated), event)
        });
        self.waits.skip_until(now);
        self.samples = Samples::default();
        self.gap(self.last.max(now));
    }

    /// The hot loops leave the records from this time on to `handle`.
    fn due(&self) -> Ticks {
        self.waits.due().min(self.samples.due()).min(self.horizon)
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn head(&self) -> u64 {
        self.head
    }

    /// The record at which `run` stopped, if it did.
    pub(crate) fn waiting(&self) -> Option<RawRecord> {
        (self.position != self.head).then(|| self.ring.records().get(self.position).split_words().0)
    }

    /// Reads on as far as was seen. Unless the thread `is_alone` in its address space, stops at a
    /// record that other threads' records may have to precede.
    pub(crate) fn run(
        &mut self,
        is_alone: bool,
        now: Ticks,
        shared: &mut SpaceState,
        output: &mut Output,
    ) {
        let batch = BATCH.min(self.ring.size() / 4);
        let mut is_blocked = false;
        while self.position != self.head && !is_blocked {
            let start = self.position;
            let end = start + batch.min(self.head - self.position);
            while self.position < end && !is_blocked {
                if self.values.is_empty() && self.excerpt.is_empty() {
                    self.run_plain(end, now, &shared.calls, &mut output.scratch);
                    if self.position < end && self.run_with_values(end, now, &shared.calls) {
                        continue;
                    }
                }
                is_blocked =
                    self.position < end && self.step(is_alone, now, shared, output).is_err();
            }
            self.release(start, now, shared, output);
            if self.events.sink().is_full() {
                output.write_chunk(self.events.sink_mut());
            }
        }
    }

    /// Reads the record at which `run` stopped, now that nothing precedes it.
    pub(crate) fn take_turn(&mut self, now: Ticks, shared: &mut SpaceState, output: &mut Output) {
        let start = self.position;
        // In its turn every record is taken.
        let _ = self.step(true, now, shared, output);
        self.release(start, now, shared, output);
    }

    /// Hands back the room of the records that have been read since `start`.
    fn release(&mut self, start: u64, now: Ticks, shared: &SpaceState, output: &mut Output) {
        let event_bytes = self.position - start - std::mem::take(&mut self.value_bytes);
        output.events_read += event_bytes / RECORD_SIZE as u64;
        for extension in &mut output.definitions.extensions {
            let batch = Batch {
                records: self.ring.records(),
                positions: start..self.position,
                now,
                calls: &shared.calls,
            };
            extension.read_batch(self.thread, batch);
        }
        self.ring.release(start..self.position);
    }

    fn step(
        &mut self,
        in_turn: bool,
        now: Ticks,
        shared: &mut SpaceState,
        output: &mut Output,
    ) -> Result<(), OutOfTurn> {
        let records = self.ring.records();
        let (record, mut words) = records.get(self.position).split_words();
        if has_values(record) {
            words = record.number();
        }
        if extent(words) > self.head - self.position {
            // Values are committed whole, so the program has written over the ring.
            self.position = self.head;
            self.gap(self.last);
            return Ok(());
        }
        let mut bytes = std::mem::take(&mut self.scratch);
        value_records::read(records, self.position, words, &mut bytes);
        if has_values(record) {
            self.values.add(Key::of_values(record), bytes);
            self.value_bytes += extent(words);
        } else {
            let own_values = (words != 0).then_some(&mut bytes);
            self.handle(record, own_values, in_turn, now, shared, output)?;
            self.scratch = bytes;
            self.value_bytes += extent(words) - RECORD_SIZE as u64;
        }
        self.position += extent(words);
        Ok(())
    }

    fn handle(
        &mut self,
        record: RawRecord,
        own_values: Option<&mut Vec<u8>>,
        in_turn: bool,
        now: Ticks,
        shared: &mut SpaceState,
        output: &mut Output,
    ) -> Result<(), OutOfTurn> {
        let (number, address) = (record.number(), record.address());
        if record.kind() == kind::DEFINE {
            shared.define(number, record.cookie(), address, output);
            return Ok(());
        }
        if record.kind() == kind::STACK_WORD {
            self.excerpt.add(number == 1, record.time_field(), address);
            self.value_bytes += RECORD_SIZE as u64;
            return Ok(());
        }
        if record.time(now) >= self.horizon {
            self.gap(self.last);
            return Ok(());
        }
        let inherited = shared.inherited.get(number as usize).copied();
        if let Some((return_address, cookie)) = inherited
            && matches!(record.kind(), kind::ENTER | kind::TAIL)
            && shared.call(number).is_none()
        {
            shared.define(number, cookie, return_address, output);
        }

        let time = record.time(now).max(self.last);
        if record.kind() == kind::STALL {
            let from = Ticks(time.0.saturating_sub(address));
            self.write_samples(from, shared, output);
            self.with_waits(|waits, to| waits.before_event(from, to));
            self.waits.skip_until(time);
            self.samples.skip_until(time);
        } else {
            if self.samples.due() <= time {
                self.write_samples(time, shared, output);
            }
            self.with_waits(|waits, to| waits.before_event(time, to));
        }
        let time = time.max(self.last);
        let (definitions, loaded) = (&mut output.definitions, shared.code.loaded());
        let (mut kind, mut returned) = (record.kind(), None);
        let mut call = match kind {
            kind::ENTER_NO_THUNK => definitions.define(0, UNTIMED | number, None, loaded),
            _ => shared.call(number),
        };
        let is_call = matches!(
            kind,
            kind::ENTER | kind::ENTER_NO_THUNK | kind::TAIL | kind::EXIT
        );
        let key = call.and_then(|call| is_call.then(|| Key::of_event(record, call.function)));
        let mut values = own_values.or_else(|| self.values.get(key?));
        if let (Some(bytes), Some(call)) = (&mut values, call.filter(|call| call.has_names)) {
            definitions.add_names(&call, kind == kind::EXIT, bytes, loaded);
        }

        let is_same_call = call.is_some_and(|call| {
            let is_its_import = |import| definitions.is_imported_as(call.function, import);
            matches!(kind, kind::ENTER | kind::TAIL)
                && self.stack.import_at(address).is_some_and(is_its_import)
        });
        if let (kind::ENTER, Some(call)) = (kind, &call)
            && self.stack.untimed().next().is_some()
        {
            let (code, stack) = (&mut shared.code, &self.stack);
            returned = code.returned_before(call, address, stack.untimed(), &self.excerpt);
            let untimed = stack.untimed().skip_while(|frame| frame.stack < address);
            if returned.is_none() && code.is_tail_call(call, address, untimed, is_same_call) {
                kind = kind::TAIL;
            }
        }
        let evidence = &mut StreamEvidence {
            code: &mut shared.code,
            calls: &shared.calls,
            ring: &self.ring,
            position: self.position,
            definitions,
        };
        let event = &mut Event {
            values: values.map(|bytes| &bytes[..]),
            stack: address,
            time,
            previous: self.last,
            parked: &mut shared.parked,
            evidence,
            in_turn,
            out: &mut self.events,
        };
        if let Some(stack) = returned {
            self.stack.close_returned(stack, event);
            // The frames stay closed even if the entry has to wait for its turn.
            self.last = event.previous;
        }
        match (kind, &mut call) {
            (kind::ENTER | kind::ENTER_NO_THUNK, Some(call)) => self.stack.enter(call, event)?,
            (kind::EXIT, Some(call)) => self.stack.exit(call, event)?,
            // An earlier recording saw the call, and may have numbered its function otherwise.
            (kind::EXIT, None) if inherited.is_some() => _ = self.stack.leave(number, 0, event)?,
            (kind::TAIL, Some(call)) => self.stack.tail_call(call, is_same_call, event)?,
            (kind::RETURNED, _) => {
                self.stack.close_returned(address, event);
                self.value_bytes += RECORD_SIZE as u64;
            }
            (kind::UNHOOK, _) => self.stack.unhook(event)?,
            // With no frame open, as before `main`, the stall lengthens no call.
            (kind::STALL, _) if self.stack.is_empty() => {}
            (kind::STALL, _) => {
                let from = Ticks(time.0.saturating_sub(address)).max(self.last);
                let why = match number.into() {
                    0 => Stall::RingFull,
                    layout::request::MODULES | layout::request::THUNKS => Stall::Patching,
                    _ => Stall::Other,
                };
                self.events.stall(from, time, why);
            }
            // Another thread may have defined the thunk.
            _ if !in_turn => return Err(OutOfTurn),
            _ => self.gap(time),
        }
        if let (kind::ENTER, Some(known)) = (record.kind(), shared.calls.get_mut(number as usize)) {
            *known = call;
        }
        shared.parked.restrict_all(&mut shared.calls);
        if is_call {
            self.excerpt.clear();
        }
        self.values.forget(key);
        self.last = time;
        Ok(())
    }

    /// Parks this thread's fibers if another thread's `record` shows that it now runs one of them.
    pub(crate) fn yield_fiber(&mut self, record: RawRecord, now: Ticks, shared: &mut SpaceState) {
        let call = shared.call(record.number());
        let caller = call.map_or(0, |call| call.caller);
        let frame = call.filter(|_| caller != 0 && self.stack.has_guests());
        let frame = frame.map(|call| shared.code.caller_frame(&call));
        let (address, frame) = (record.address(), frame.unwrap_or_default());
        if self.stack.last_fiber_claims(address, caller, frame) {
            self.at(record.time(now), shared, Stack::park_guests);
        }
    }

    fn with_waits<T>(&mut self, act: impl FnOnce(&mut Waits, &mut Timeline) -> T) -> T {
        let mut timeline = Timeline {
            events: &mut self.events,
            last: &mut self.last,
            has_frames: !self.stack.is_empty(),
        };
        act(&mut self.waits, &mut timeline)
    }

    /// Writes the waits since the last record, unless the record of a stall is to cover them.
    pub(crate) fn settle_waits(&mut self, now: Ticks) {
        if self.ring.request() == 0 && self.ring.blocked_on_room_at().is_none() {
            self.renew_idle_period();
            self.idle.has_settled = true;
            self.with_waits(|waits, to| waits.checkpoint(now, to));
        }
    }

    pub(crate) fn finish_waits(&mut self, now: Ticks) {
        self.with_waits(|waits, to| waits.finish(now, to));
    }

    /// Changes the stack for a reason that is not in the ring.
    pub(crate) fn at(
        &mut self,
        time: Ticks,
        shared: &mut SpaceState,
        change: impl FnOnce(&mut Stack, &mut Event<ThreadSink>),
    ) {
        self.with_waits(|waits, to| waits.cut(time, to));
        self.change(time, shared, change);
    }

    /// Like [`at`](Self::at), but no wait may be open.
    fn change(
        &mut self,
        time: Ticks,
        shared: &mut SpaceState,
        change: impl FnOnce(&mut Stack, &mut Event<ThreadSink>),
    ) {
        let previous = self.last;
        self.last = previous.max(time);
        let mut event = Event {
            stack: 0,
            time: self.last,
            previous,
            parked: &mut shared.parked,
            evidence: &mut NoEvidence,
            in_turn: true,
            values: None,
            out: &mut self.events,
        };
        change(&mut self.stack, &mut event);
    }
}
