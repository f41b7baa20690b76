//! The loop for events with values that need no more than a look at the innermost frame.

use super::Stream;
use super::value_records::{self, Key};
use crate::ring::{RawRecord, extent, has_values};
use crate::stack::{Call, Stack};
use fntrace_format::{Ending, Sink, Ticks};
use fntrace_libmcount::layout::{RECORD_SIZE, kind};

/// How many bytes to take before the faster loop gets another try. That loop stops at each slab's end.
const TURN: u64 = 512;

impl Stream {
    /// The loop for usual events that have values. Gives whether it took any.
    #[inline(never)]
    pub(super) fn run_with_values(&mut self, end: u64, now: Ticks, calls: &[Option<Call>]) -> bool {
        let (records, due) = (self.ring.records(), self.due());
        let (mut position, mut last) = (self.position, self.last);
        let end = end.min(position + TURN);
        while position < end {
            records.prefetch(position);
            let (mut record, mut words) = records.get(position).split_words();
            let mut next = position + extent(words);
            if words == 0 {
                let values = record;
                if !has_values(values) {
                    break;
                }
                words = values.number();
                next = position + extent(words) + RECORD_SIZE as u64;
                record = records.get(next - RECORD_SIZE as u64);
                let call = calls.get(record.number() as usize).and_then(Option::as_ref);
                let are_its_own = |call: &Call| {
                    !call.has_names
                        && Key::of_values(values) == Key::of_event(record, call.function)
                };
                if !call.is_some_and(are_its_own) {
                    break;
                }
            }
            let time = record.time(now).max(last);
            if time >= due || next > self.head {
                break;
            }
            let (stack, events) = (&mut self.stack, &mut self.events);
            let first = value_records::pair(records, position, 0);
            // With their length known, the commonest values take half the instructions.
            let is_taken = match words {
                1 => try_with_values(stack, events, calls, record, time, &first[0]),
                2 => try_with_values(stack, events, calls, record, time, first.as_flattened()),
                _ => {
                    value_records::read(records, position, words, &mut self.scratch);
                    try_with_values(stack, events, calls, record, time, &self.scratch)
                }
            };
            if !is_taken {
                break;
            }
            self.value_bytes += next - position - RECORD_SIZE as u64;
            (position, last) = (next, time);
        }
        self.last = last;
        std::mem::replace(&mut self.position, position) != position
    }
}

/// Passes the event on if it is a usual one.
#[inline(always)]
pub(super) fn try_with_values(
    stack: &mut Stack,
    events: &mut impl Sink,
    calls: &[Option<Call>],
    record: RawRecord,
    time: Ticks,
    values: &[u8],
) -> bool {
    if record.kind() == kind::EXIT && stack.try_exit(record.number(), record.address()) {
        events.exit_with(Ending::Returned, time, values);
    } else if record.kind() == kind::ENTER
        && let Some(Some(call)) = calls.get(record.number() as usize)
        && stack.try_enter(call, record.address())
    {
        events.enter_with(call.site, time, values);
    } else {
        return false;
    }
    true
}
