//! One thread's perf records, in the ring's clock, and with our own stops told apart.

use super::events::{self, Record};
use super::kernel::{Hit, Kernel};
use crate::features::perf::Buffer;
use fntrace_drain::{ContextSwitch, SwitchSource, Timebase};
use fntrace_format::{self as format, KernelPlace, Nanos, ThreadId, Ticks, TraceWriter, Wait};
use fntrace_process::{ResumeLog, Tid};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

/// The latest thread with each tid, since a thread may rename any other of its process.
pub(super) type ThreadIds = Arc<Mutex<HashMap<Tid, ThreadId>>>;

pub(super) struct Switches {
    buffer: Buffer,
    resumes: ResumeLog,
    /// With the events of the tracepoints, which last as long as their descriptors.
    wakers: Option<(Arc<Mutex<Kernel>>, Vec<OwnedFd>)>,
    clock_offset: i64,
    threads: ThreadIds,
    is_preempted: bool,
    /// From the tracepoint that precedes a switch.
    leaving: Option<KernelPlace>,
    last: Ticks,
    /// Set if the buffer was found full, and the kernel has not reported a loss yet.
    was_full: bool,
}

impl Switches {
    pub(super) fn new(
        tid: Tid,
        buffer: Buffer,
        wakers: Option<(Arc<Mutex<Kernel>>, Vec<OwnedFd>)>,
        clock_offset: i64,
        threads: ThreadIds,
    ) -> Self {
        Self {
            buffer,
            resumes: ResumeLog::new(tid),
            wakers,
            clock_offset,
            threads,
            is_preempted: false,
            leaving: None,
            last: Ticks(0),
            was_full: false,
        }
    }
}

impl SwitchSource for Switches {
    fn is_stopped(&self) -> bool {
        self.resumes.is_stopped()
    }

    fn has_overflowed(&self) -> bool {
        self.was_full
    }

    fn read(
        &mut self,
        queue: &mut VecDeque<(Ticks, ContextSwitch)>,
        timebase: &Timebase,
        writer: &mut TraceWriter,
    ) {
        if self.buffer.is_empty() {
            return;
        }
        let to_ticks = timebase.converter();
        self.was_full = events::read(&mut self.buffer, |time, record| {
            let time = Nanos(time.saturating_add_signed(self.clock_offset));
            let switch = match record {
                Record::Out { is_preempted } => {
                    self.is_preempted = is_preempted;
                    match (is_preempted, self.leaving.take()) {
                        (true, _) => ContextSwitch::Out(Wait::Preempted, None),
                        (false, place) => ContextSwitch::Out(Wait::Blocked, place),
                    }
                }
                // A stop is the first blocked wait to end after we have resumed the thread.
                Record::In => ContextSwitch::In {
                    was_stopped: !self.is_preempted
                        && self.resumes.take_until(Duration::from_nanos(time.0)),
                },
                Record::Hit(stack, fields) => {
                    let kernel = self.wakers.as_ref().map(|wakers| &wakers.0);
                    match kernel.and_then(|kernel| kernel.lock().read(stack, fields, writer)) {
                        Some(Hit::Waking(place)) => ContextSwitch::Wakes(place),
                        Some(Hit::Leaving(place)) => return self.leaving = Some(place),
                        None => return,
                    }
                }
                Record::Renamed(tid, name) => {
                    if let Some(&thread_id) = self.threads.lock().get(&tid) {
                        writer.describe(&format::Record::ThreadName {
                            thread: thread_id,
                            name: format::text(name),
                            between: Some((time, time)),
                        });
                    }
                    return;
                }
                Record::Lost => {
                    self.resumes.take_until(Duration::from_nanos(time.0));
                    self.leaving = None;
                    return queue.push_back((self.last, ContextSwitch::Lost));
                }
            };
            self.last = self.last.max(to_ticks(time));
            queue.push_back((self.last, switch));
        });
    }
}
