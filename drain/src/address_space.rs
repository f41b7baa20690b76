//! The threads of one address space, read in an order that respects what they share.
//!
//! Most records concern their thread alone, and rings are read one after the other. A record that
//! uses another thread's thunk or fiber waits until every earlier one has been read.

use crate::output::Output;
use crate::stream::{SpaceState, Stream};
use fntrace_format::{ThreadId, Ticks};
use fntrace_plan::Loaded;
use fntrace_process::Memory;
use std::collections::HashSet;

/// Names an address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpaceId(pub(crate) u64);

#[derive(Default)]
pub(super) struct AddressSpace {
    pub(super) shared: SpaceState,
    pub(super) streams: Vec<Stream>,
}

impl AddressSpace {
    /// Reads at least what is in the rings now. Gives the most bytes that one of them held.
    pub(super) fn drain(&mut self, output: &mut Output) -> u64 {
        let now = output.timebase.now();
        let fullest = self.read_rings(now, output);
        for stream in &mut self.streams {
            stream.settle_samples(now, &mut self.shared, output);
        }
        fullest
    }

    fn read_rings(&mut self, now: Ticks, output: &mut Output) -> u64 {
        let streams = self.streams.iter_mut();
        let unread = streams.map(|stream| stream.refresh(now, output));
        let fullest = unread.max().unwrap_or(0);
        if fullest == 0 {
            return 0;
        }
        // Whatever caused a record that is due was written before it, so a second look sees it.
        let due: Vec<u64> = self.streams.iter().map(Stream::head).collect();
        let is_alone = self.streams.len() == 1;
        for stream in &mut self.streams {
            stream.refresh(now, output);
        }
        for stream in &mut self.streams {
            stream.run(is_alone, now, &mut self.shared, output);
        }
        let is_behind = |(stream, &due): (&Stream, &u64)| stream.position() < due;
        while self.streams.iter().zip(&due).any(is_behind) {
            let waiting = self.streams.iter().enumerate();
            let waiting = waiting.filter_map(|(index, stream)| Some((index, stream.waiting()?)));
            let Some((first, record)) = waiting.min_by_key(|(_, record)| record.time(now)) else {
                break;
            };
            for (index, stream) in self.streams.iter_mut().enumerate() {
                if index != first {
                    stream.yield_fiber(record, now, &mut self.shared);
                }
            }
            self.streams[first].take_turn(now, &mut self.shared, output);
            self.streams[first].run(false, now, &mut self.shared, output);
        }
        fullest
    }

    /// Closes the untimed frames that threads without new records turn out to have left.
    pub(super) fn check_idle_threads(&mut self, output: &mut Output) {
        let (now, mut memory) = (output.timebase.now(), None);
        for stream in &mut self.streams {
            if stream.is_due_for_check(now, output) {
                let open = || Memory::open(self.shared.process?).ok();
                let memory = memory.get_or_insert_with(open).as_ref();
                stream.close_if_returned(memory, &mut self.shared, output);
            }
        }
    }

    /// These functions' calls may go unrecorded. So a call that one of them makes no longer shows
    /// that the frames inside its last recorded call are dead.
    pub(super) fn forget_callers(&mut self, numbers: &[u32]) {
        let entry = |Loaded { module, bias }: &Loaded, number: u32| {
            let hook = number.checked_sub(module.first_function)?;
            Some(bias.wrapping_add(module.plan.function(hook as usize)?.address))
        };
        let modules = self.shared.code.loaded().iter();
        let entries =
            modules.flat_map(|loaded| numbers.iter().filter_map(|&number| entry(loaded, number)));
        let entries = HashSet::<u64>::from_iter(entries);
        let calls = self.shared.calls.iter_mut().flatten();
        for call in calls.filter(|call| entries.contains(&call.caller)) {
            call.caller = 0;
        }
    }

    pub(super) fn index_of(&self, thread: ThreadId) -> Option<usize> {
        let mut streams = self.streams.iter();
        streams.position(|stream| stream.thread == thread)
    }
}
