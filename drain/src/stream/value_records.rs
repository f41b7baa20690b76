//! Arguments and results in a ring.
//!
//! A short plan's words follow their event. Other values have a record of their own, which nearly
//! always comes just before the event's. A signal handler may come between the two, though, and may
//! never return.

use crate::ring::{RawRecord, Records};
use fntrace_libmcount::layout::{RECORD_SIZE, kind};

/// While values wait for their event, every event takes the slow path. So they are dropped after this many events.
const MAX_EVENTS: u32 = 1 << 16;
const MAX_PENDING: usize = 64;

/// What ties values to their event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    kind: u32,
    function: u32,
    stack: u64,
}

impl Key {
    pub(super) fn of_values(record: RawRecord) -> Self {
        Key {
            kind: record.kind(),
            function: record.cookie(),
            stack: record.address(),
        }
    }

    pub(super) fn of_event(record: RawRecord, function: u32) -> Self {
        Key {
            kind: match record.kind() {
                kind::EXIT => kind::RESULT,
                _ => kind::ARGUMENTS,
            },
            function,
            stack: record.address(),
        }
    }
}

/// Two of the words that follow the record at `position`.
#[inline(always)]
pub(super) fn pair(records: Records, position: u64, index: u32) -> [[u8; 8]; 2] {
    (records.get(position + (1 + u64::from(index)) * RECORD_SIZE as u64)).to_words()
}

/// Replaces `bytes` with the words that follow the record at `position`.
#[inline(always)]
pub(super) fn read(records: Records, position: u64, words: u32, bytes: &mut Vec<u8>) {
    bytes.clear();
    for index in 0..words.div_ceil(2) {
        bytes.extend_from_slice(pair(records, position, index).as_flattened());
    }
    bytes.truncate(8 * words as usize);
}

#[derive(Default)]
pub(super) struct PendingValues {
    values: Vec<(Key, Vec<u8>)>,
    events_since: u32,
}

impl PendingValues {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(super) fn add(&mut self, key: Key, bytes: Vec<u8>) {
        self.values.retain(|(other, _)| *other != key);
        if self.values.len() == MAX_PENDING {
            self.values.remove(0);
        }
        self.values.push((key, bytes));
    }

    pub(super) fn get(&mut self, key: Key) -> Option<&mut Vec<u8>> {
        let found = self.values.iter_mut().find(|(other, _)| *other == key);
        found.map(|(_, bytes)| bytes)
    }

    /// To be called once for each record that has been dealt with, with its key if it has one.
    pub(super) fn forget(&mut self, key: Option<Key>) {
        self.values.retain(|(other, _)| Some(*other) != key);
        self.events_since += 1;
        if self.events_since > MAX_EVENTS || self.values.is_empty() {
            self.values.clear();
            self.events_since = 0;
        }
    }
}
