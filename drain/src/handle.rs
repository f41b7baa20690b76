//! The drain as the rest of the tracer sees it. Each method holds up the reading of the rings while
//! it runs.

use crate::address_space::SpaceId;
use crate::clock::{Clock, Timebase};
use crate::code::UnfiledCode;
use crate::definitions::{Called, Definitions};
use crate::extension::Extension;
use crate::output::Output;
use crate::overhead::{self, Calibration, Cost, HookedCalls};
use crate::poll::{Recorder, poll};
use crate::ring::{Ring, Windows};
use crate::stack::Stack;
use crate::stream::{Samples, Stream, Waits};
use fntrace_filter::{Policy, Rules};
use fntrace_format::{
    End, Ending, FunctionId, Nanos, Record, Reopened, Sink, Snapshot, ThreadId, TraceWriter,
};
use fntrace_libmcount::layout::UNTIMED;
use fntrace_plan::{Loaded, Module};
use fntrace_process::Tid;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// What a thread's stack holds when its recording begins.
pub enum Beginning {
    /// Nothing. These addresses are known to belong to it.
    Empty(Range<u64>),
    /// What this thread's held when it forked.
    CopyOf(SpaceId, ThreadId),
    /// These calls, innermost first, which were made before we attached.
    Within(Range<u64>, Vec<OpenCall>),
}

impl Beginning {
    /// The addresses of the thread's own stack, unless that is a copy.
    pub fn own_stack(&self) -> Option<&Range<u64>> {
        match self {
            Self::Empty(stack) | Self::Within(stack, _) => Some(stack),
            Self::CopyOf(..) => None,
        }
    }
}

/// A call that was found on a stack.
pub struct OpenCall {
    /// The runtime's number for the function.
    pub function: u32,
    /// The thunk of an earlier recording that it will return through, or 0.
    pub thunk: u32,
    /// The true return address.
    pub return_address: u64,
    /// Where the return address is.
    pub stack: u64,
}

/// What a drain starts with.
pub struct Settings {
    /// The trace.
    pub writer: TraceWriter,
    /// It must have been made before the program started.
    pub timebase: Timebase,
    /// The filters and triggers.
    pub rules: Rules,
    /// The size of the largest ring, in bytes.
    pub ring_size: u64,
    /// Whether any hook may capture values, whose cost is then measured too.
    pub has_values: bool,
}

/// Reads the rings into a trace, until it is dropped.
pub struct Drain {
    recorder: Arc<Mutex<Recorder>>,
    poller: Option<JoinHandle<()>>,
    policy: Arc<Policy>,
    clock: Clock,
    ring_size: u64,
    notices: RefCell<Vec<String>>,
    has_explained_missing_calls: Cell<bool>,
    space_count: Cell<u64>,
}

impl Drain {
    /// Starts the thread that polls, and one that measures the hooks' cost.
    pub fn start(settings: Settings) -> io::Result<Self> {
        let (clock, ring_size) = (settings.timebase.clock, settings.ring_size);
        let policy = Arc::new(Policy::new(settings.rules));
        let calibration = Calibration::start(clock, settings.has_values);
        let definitions = Definitions::new(settings.writer, Arc::clone(&policy), calibration);
        let recorder = Arc::new(Mutex::new(Recorder {
            output: Output::new(definitions, settings.timebase),
            spaces: HashMap::new(),
            windows: Windows::new(clock),
            idle: HashMap::new(),
            is_over: false,
        }));
        let polled = Arc::clone(&recorder);
        let builder = thread::Builder::new().name("drain".into());
        Ok(Self {
            poller: Some(builder.spawn(move || poll(&polled, ring_size))?),
            recorder,
            policy,
            clock,
            ring_size,
            notices: RefCell::default(),
            has_explained_missing_calls: Cell::new(false),
            space_count: Cell::new(0),
        })
    }

    fn definitions(&self) -> MappedMutexGuard<'_, Definitions> {
        MutexGuard::map(self.recorder.lock(), |recorder| {
            &mut recorder.output.definitions
        })
    }

    /// Must come before the first thread.
    pub fn extend(&self, extension: impl Extension + 'static) {
        self.definitions().extensions.push(Box::new(extension));
    }

    /// The filters and triggers. Looking at them does not hold up the rings.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// What the hooks must read the time from.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The size of the largest ring, in bytes.
    pub fn ring_size(&self) -> u64 {
        self.ring_size
    }

    /// Whether the thread that polls has died. Programs would wait for it for ever.
    pub fn has_failed(&self) -> bool {
        self.poller.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Keeps the rings from being read and chunks from being written.
    pub fn pause(&self) -> Paused<'_> {
        Paused(self.recorder.lock())
    }

    /// Writes a record of metadata.
    pub fn describe(&self, record: &Record) {
        self.pause().describe(record);
    }

    /// Puts a message for the user into the trace, unless the same is there already.
    pub fn notice(&self, notice: String) {
        let mut notices = self.notices.borrow_mut();
        if !notices.contains(&notice) {
            self.describe(&Record::Notice(notice.clone()));
            notices.push(notice);
        }
    }

    /// A [`notice`](Self::notice) that says why some calls are not in the trace.
    pub fn explain_missing_calls(&self, notice: String) {
        self.has_explained_missing_calls.set(true);
        self.notice(notice);
    }

    /// Whether a notice has said why some calls are not in the trace.
    pub fn has_explained_missing_calls(&self) -> bool {
        self.has_explained_missing_calls.get()
    }

    /// The messages so far.
    pub fn notices(&self) -> Vec<String> {
        self.notices.borrow().clone()
    }

    /// Takes the modules in the order of their functions' numbers, each with its file's record if
    /// the file is new.
    pub fn add_module(&self, module: Arc<Module>, record: Option<Record>) {
        self.definitions().modules.0.push(module);
        record.iter().for_each(|record| self.describe(record));
    }

    /// Numbers an address space.
    pub fn new_space(&self) -> SpaceId {
        self.space_count.update(|count| count + 1);
        SpaceId(self.space_count.get())
    }

    /// Numbers the copy of an address space that a fork has made for the process `pid`.
    pub fn fork_space(&self, parent: SpaceId, pid: Tid) -> SpaceId {
        let (recorder, child) = (&mut *self.recorder.lock(), self.new_space());
        if let Some(threads) = recorder.spaces.get_mut(&parent) {
            threads.drain(&mut recorder.output);
            let mut shared = threads.shared.clone();
            shared.set_process(pid);
            recorder.spaces.entry(child).or_default().shared = shared;
        }
        child
    }

    /// Says what an address space holds from now on.
    pub fn set_code(&self, space: SpaceId, pid: Tid, code: Vec<Loaded>, unfiled: UnfiledCode) {
        let recorder = &mut *self.recorder.lock();
        let threads = recorder.spaces.entry(space).or_default();
        threads.drain(&mut recorder.output);
        threads.shared.set_code(code, unfiled);
        threads.shared.set_process(pid);
    }

    /// Takes the return address and the cookie of each thunk that earlier recordings have made.
    pub fn inherit_thunks(&self, space: SpaceId, slots: Vec<(u64, u32)>) {
        let spaces = &mut self.recorder.lock().spaces;
        spaces.entry(space).or_default().shared.inherited = slots.into();
    }

    /// Forgets an address space that has no threads left.
    pub fn drop_space(&self, space: SpaceId) {
        self.recorder.lock().spaces.remove(&space);
    }

    /// Begins to read a thread's ring.
    pub fn start_reading(
        &self,
        thread: ThreadId,
        space: SpaceId,
        ring: Ring,
        beginning: Beginning,
        mut waits: Waits,
        samples: Samples,
    ) {
        let recorder = &mut *self.recorder.lock();
        let Recorder { output, spaces, .. } = recorder;
        waits.define_sites(|wait| output.definitions.wait_site(wait));
        recorder.windows.add(ring.slabs());
        let mut why = Reopened::Inherited;
        let stack = match beginning {
            Beginning::Within(home, calls) => {
                why = Reopened::Found;
                let code = spaces.entry(space).or_default().shared.code.loaded();
                Some(found_stack(home, &calls, code, &mut output.definitions))
            }
            Beginning::Empty(home) => Some(Stack::new(home)),
            Beginning::CopyOf(space, parent) => spaces.get_mut(&space).and_then(|threads| {
                threads.drain(output);
                Some(threads.streams[threads.index_of(parent)?].stack.clone())
            }),
        };
        let stack = stack.unwrap_or_else(|| Stack::new(0..0));
        let now = output.timebase.now();
        let mut events = recorder.take_sink(thread);
        stack.reopen_all(now, why, &mut events);
        let streams = &mut recorder.spaces.entry(space).or_default().streams;
        streams.push(Stream::new(
            thread, events, stack, ring, waits, samples, now,
        ));
    }

    /// Reads a thread's ring for the last time. Its frames are closed with `ending`, or left open.
    /// Its ring may be given back for as long as the result is kept.
    pub fn stop_reading(
        &self,
        thread: ThreadId,
        space: SpaceId,
        ending: Option<Ending>,
    ) -> Paused<'_> {
        let mut paused = self.pause();
        paused.0.stop_reading(thread, space, ending);
        paused
    }

    /// Reads the ring of a thread that has stopped writing to it, and marks the rest as lost.
    pub fn abandon(&self, thread: ThreadId, space: SpaceId) {
        let recorder = &mut *self.recorder.lock();
        let Recorder { output, spaces, .. } = recorder;
        if let Some(threads) = spaces.get_mut(&space) {
            threads.drain(output);
            if let Some(index) = threads.index_of(thread) {
                threads.streams[index].lose_rest(output.timebase.now(), &mut threads.shared);
            }
        }
        recorder.stop_reading(thread, space, None);
    }

    /// Marks in the trace that a thread's calls go unrecorded from here on.
    pub fn lose(&self, thread: ThreadId) {
        let mut recorder = self.recorder.lock();
        let mut events = recorder.take_sink(thread);
        events.gap(recorder.output.timebase.now());
        recorder.idle.insert(thread, events);
    }

    /// Writes the last events of a thread that has no ring.
    pub fn end_thread(&self, thread: ThreadId) {
        let mut recorder = self.recorder.lock();
        if let Some(mut events) = recorder.idle.remove(&thread) {
            events.release_all();
            recorder.output.write_chunk(events.sink_mut());
        }
    }

    /// Whether any call has been read from the rings.
    pub fn has_calls(&self) -> bool {
        self.definitions().has_calls()
    }

    /// Writes out what there is, and tells what has been called so far.
    pub fn called(&self) -> Called {
        let output = &mut self.recorder.lock().output;
        output.flush();
        output.definitions.called()
    }

    /// What the hooks add to a call without values. Waits for the measurement, which may fail.
    pub fn hook_cost(&self) -> Option<Cost> {
        let definitions = &mut *self.definitions();
        definitions.calibration.plain(&mut definitions.writer)
    }

    /// What the user should know of the overhead, now that the program has run for `time`.
    pub fn overhead_warning(&self, time: Nanos, unpatches: bool) -> Option<String> {
        let output = &mut self.recorder.lock().output;
        let calls = HookedCalls {
            timed: output.events_read / 2,
            passed: output.calls_passed,
        };
        let definitions = &mut output.definitions;
        let writer = &mut definitions.writer;
        let lost = definitions.calibration.nanos_of(calls, writer)?;
        overhead::warning(calls, lost, time, self.policy.rules(), unpatches)
    }

    /// All that a flight recording holds, up to now.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let mut recorder = self.recorder.lock();
        recorder.checkpoint();
        recorder.output.snapshot()
    }

    /// Ends the trace. Gives the error that cut it, if one did.
    pub fn finish(&self, end: End) -> Option<io::Error> {
        let writer = &mut self.definitions().writer;
        if !self.has_failed() {
            writer.describe(&Record::End(end));
        }
        writer.finish().err()
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.recorder.lock().is_over = true;
        if let Some(poller) = self.poller.take() {
            poller.thread().unpark();
            // A panic there has been printed, and leaves the trace cut.
            let _ = poller.join();
        }
    }
}

/// A drain that reads no ring and writes no chunk by itself, until this is dropped.
pub struct Paused<'a>(MutexGuard<'a, Recorder>);

impl Paused<'_> {
    /// Reads what is in the rings now.
    pub fn catch_up(&mut self) {
        self.0.drain();
    }

    /// The trace's id for the function that has this number in the runtime.
    pub fn function_id(&mut self, number: u32) -> Option<FunctionId> {
        self.0.output.definitions.function_id(number, &[])
    }

    /// Writes a record of metadata.
    pub fn describe(&mut self, record: &Record) {
        if let Record::Thread(thread) = record {
            self.0.output.definitions.filtering.add_thread(thread);
        }
        self.0.output.definitions.writer.describe(record);
    }
}

fn found_stack(
    home: Range<u64>,
    calls: &[OpenCall],
    code: &[Loaded],
    definitions: &mut Definitions,
) -> Stack {
    let mut stack = Stack::new(home);
    for found in calls.iter().rev() {
        let cookie = found.function | if found.thunk == 0 { UNTIMED } else { 0 };
        let call = definitions.define(found.thunk, cookie, Some(found.return_address), code);
        if !call.is_some_and(|call| stack.add_found(&call, found.stack)) {
            break;
        }
    }
    stack
}
