//! Everything between the rings and the disk, and what the supervisor tells it.

use super::events::Events;
use super::family::Family;
use super::meter::Meter;
use super::output::Output;
use super::sites::{Called, Sites};
use super::stack::Stack;
use super::stream::Stream;
use super::windows::Windows;
use crate::catalog::{Loaded, Module};
use crate::clock::Timebase;
use crate::ring::Ring;
use crate::sched::Waits;
use fntrace_filter::{Policy, Rules};
use fntrace_format::{Ending, Record, Reopened, Sink, SiteId, Snapshot, TaskId, TraceWriter, Wait};
use fntrace_libmcount::layout::UNTIMED;
use fntrace_process::Tid;
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpaceId(pub(crate) u64);

/// What a thread's stack holds when its recording begins.
pub(crate) enum Beginning {
    /// Nothing. These addresses are known to belong to it.
    Empty(Range<u64>),
    /// What this thread's held when it forked.
    CopyOf(SpaceId, TaskId),
    /// These calls, innermost first, which were made before we attached.
    Within(Range<u64>, Vec<OpenCall>),
}

impl Beginning {
    pub(crate) fn own_stack(&self) -> Option<&Range<u64>> {
        match self {
            Self::Empty(stack) | Self::Within(stack, _) => Some(stack),
            Self::CopyOf(..) => None,
        }
    }
}

/// A call that was found on a stack.
pub(crate) struct OpenCall {
    /// The runtime's number for the function.
    pub(crate) function: u32,
    /// The thunk of an earlier recording that it will return through, or 0.
    pub(crate) thunk: u32,
    pub(crate) return_address: u64,
    /// Where the return address is.
    pub(crate) stack: u64,
}

pub(crate) struct Recorder {
    pub(super) output: Output,
    pub(super) families: HashMap<SpaceId, Family>,
    pub(super) windows: Windows,
    /// The events of tasks that have no ring at present, as between two programs.
    idle: HashMap<TaskId, Events>,
}

impl Recorder {
    pub(crate) fn new(writer: TraceWriter, timebase: Timebase, rules: Rules) -> Self {
        Self {
            windows: Windows::new(timebase.clock),
            output: Output {
                writer,
                sites: Sites::new(Arc::new(Policy::new(rules))),
                timebase,
                wishes_met: 0,
                rate: 0,
                meter: Meter::default(),
                room: Box::default(),
            },
            families: HashMap::new(),
            idle: HashMap::new(),
        }
    }

    /// Must come before the first task.
    pub(crate) fn follow_allocations(&mut self) {
        self.output.sites.filtering.follow_allocations();
    }

    pub(super) fn policy(&self) -> Arc<Policy> {
        Arc::clone(self.output.sites.filtering.policy())
    }

    pub(crate) fn describe(&mut self, record: &Record) {
        if let Record::Task(task) = record {
            self.output.sites.filtering.add_task(task);
        }
        self.output.writer.describe(record);
    }

    pub(crate) fn add_module(&mut self, module: Arc<Module>) {
        self.output.sites.add_module(module);
    }

    /// The site whose frames stand for such waits.
    pub(crate) fn wait_site(&mut self, wait: Wait) -> SiteId {
        self.output.sites.wait_site(wait, &mut self.output.writer)
    }

    /// Whether any call has been read from the rings.
    pub(crate) fn has_calls(&self) -> bool {
        self.output.sites.has_calls()
    }

    /// Writes out what there is, and tells what has been called so far.
    pub(crate) fn called(&mut self) -> Called {
        self.output.flush();
        self.output.sites.called()
    }

    /// Says what an address space holds from now on.
    pub(crate) fn set_code(&mut self, space: SpaceId, pid: Tid, code: Vec<Loaded>) {
        let family = self.families.entry(space).or_default();
        family.drain(&mut self.output);
        family.shared.set_code(code);
        family.shared.set_process(pid);
    }

    pub(crate) fn fork_space(&mut self, parent: SpaceId, child: SpaceId, pid: Tid) {
        if let Some(family) = self.families.get_mut(&parent) {
            family.drain(&mut self.output);
            let mut shared = family.shared.clone();
            shared.set_process(pid);
            self.families.insert(
                child,
                Family {
                    shared,
                    streams: Vec::new(),
                },
            );
        }
    }

    pub(crate) fn drop_space(&mut self, space: SpaceId) {
        self.families.remove(&space);
    }

    fn take_events(&mut self, task: TaskId) -> Events {
        self.idle.remove(&task).unwrap_or_else(|| {
            (self.output.sites.filtering).filter(task, &mut self.output.timebase)
        })
    }

    /// Begins to read a task's ring.
    pub(crate) fn attach(
        &mut self,
        task: TaskId,
        space: SpaceId,
        ring: Ring,
        beginning: Beginning,
        waits: Waits,
    ) {
        self.windows.add(ring.slabs());
        let mut why = Reopened::Inherited;
        let stack = match beginning {
            Beginning::Within(home, calls) => {
                why = Reopened::Found;
                Some(self.found_stack(space, home, &calls))
            }
            Beginning::Empty(home) => Some(Stack::new(home)),
            Beginning::CopyOf(space, parent) => self.families.get_mut(&space).and_then(|family| {
                family.drain(&mut self.output);
                Some(family.streams[family.index_of(parent)?].stack.clone())
            }),
        };
        let stack = stack.unwrap_or_else(|| Stack::new(0..0));
        let now = self.output.timebase.now();
        let mut events = self.take_events(task);
        stack.reopen_all(now, why, &mut events);
        let streams = &mut self.families.entry(space).or_default().streams;
        streams.push(Stream::new(task, events, stack, ring, waits, now));
    }

    fn found_stack(&mut self, space: SpaceId, home: Range<u64>, calls: &[OpenCall]) -> Stack {
        let code = self.families.entry(space).or_default().shared.code.loaded();
        let Output { sites, writer, .. } = &mut self.output;
        let mut stack = Stack::new(home);
        for found in calls.iter().rev() {
            let cookie = found.function | if found.thunk == 0 { UNTIMED } else { 0 };
            let call = sites.define(
                found.thunk,
                cookie,
                Some(found.return_address),
                code,
                writer,
            );
            if !call.is_some_and(|call| stack.add_found(&call, found.stack)) {
                break;
            }
        }
        stack
    }

    /// Takes the return address and the cookie of each thunk that earlier recordings have made.
    pub(crate) fn inherit_thunks(&mut self, space: SpaceId, slots: Vec<(u64, u32)>) {
        self.families.entry(space).or_default().shared.inherited = slots.into();
    }

    /// Reads a task's ring for the last time. Its frames are closed with `ending`, or left open.
    pub(crate) fn detach(&mut self, task: TaskId, space: SpaceId, ending: Option<Ending>) {
        let Some(family) = self.families.get_mut(&space) else {
            return;
        };
        family.drain(&mut self.output);
        if let Some(index) = family.index_of(task) {
            let mut stream = family.streams.swap_remove(index);
            let now = self.output.timebase.now();
            let passed = &mut self.output.meter.passed;
            *passed = passed.saturating_add(stream.ring.take_passed());
            stream.finish_waits(now);
            stream.at(now, &mut family.shared, |stack, event| {
                stack.close_all(ending, event)
            });
            self.idle.insert(task, stream.events);
        }
    }

    /// Reads the ring of a task that has stopped writing to it, and marks the rest as lost.
    pub(crate) fn abandon(&mut self, task: TaskId, space: SpaceId) {
        if let Some(family) = self.families.get_mut(&space) {
            family.drain(&mut self.output);
            if let Some(index) = family.index_of(task) {
                family.streams[index].lose_rest(self.output.timebase.now(), &mut family.shared);
            }
        }
        self.detach(task, space, None);
    }

    /// Marks in the trace that a task's calls go unrecorded from here on.
    pub(crate) fn lose(&mut self, task: TaskId) {
        let mut events = self.take_events(task);
        events.gap(self.output.timebase.now());
        self.idle.insert(task, events);
    }

    /// Writes the last events of a task that has no ring.
    pub(crate) fn end_task(&mut self, task: TaskId) {
        if let Some(mut events) = self.idle.remove(&task) {
            events.release_all();
            self.output.write_chunk(events.sink_mut());
        }
    }

    /// Reads every ring. Gives the most bytes that one of them held.
    pub(super) fn drain(&mut self) -> u64 {
        self.windows.tend();
        let families = self.families.values_mut();
        let fullest = families.map(|family| family.drain(&mut self.output)).max();
        for family in self.families.values_mut() {
            family.look_at_quiet_threads(&mut self.output);
        }
        self.judge_functions();
        fullest.unwrap_or(0)
    }

    /// Writes out what has gathered, so that it outlives the tracer and can be read meanwhile.
    pub(super) fn checkpoint(&mut self) {
        let now = self.output.timebase.now();
        self.drain();
        self.output.timebase.sample();
        self.output.sites.filtering.checkpoint(now);
        let rate = self.output.timebase.ticks_per_second();
        for stream in self
            .families
            .values_mut()
            .flat_map(|family| &mut family.streams)
        {
            stream.events.set_rate(rate);
            // An unread record may be the exit of a frame that seems to have lasted until now.
            if stream.waiting().is_none() {
                stream.settle_waits(now);
                stream.events.release(now);
            }
            self.output.write_chunk(stream.events.sink_mut());
        }
        self.output.flush();
    }

    /// Gives the error that cut the trace, if one did.
    pub(crate) fn finish(&mut self) -> Option<io::Error> {
        self.output.writer.finish().err()
    }

    /// All that a flight recording holds, up to now.
    pub(crate) fn snapshot(&mut self) -> Option<Snapshot> {
        self.checkpoint();
        self.output.wishes_met = self.output.wishes();
        self.output.writer.snapshot()
    }
}
