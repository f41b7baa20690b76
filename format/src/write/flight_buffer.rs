//! A flight recording: the latest chunks and the records, held in memory until a snapshot is wanted.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use crate::model::{Record, ThreadId};

/// What the allocator and the queue take for each entry.
const OVERHEAD: u64 = 64;

/// How many bytes of records are kept of one thread.
const MAX_RECORD_BYTES_PER_THREAD: usize = 256 << 10;

/// How far the buffer may grow past its capacity while its oldest chunks are held.
const EXTRA_WHILE_HELD: u64 = 16 << 20;

enum Entry {
    /// A whole frame.
    Chunk(Arc<[u8]>),
    /// A thread's end. When it is dropped, the thread's chunks are gone and its records can go too.
    Ended(ThreadId),
}

#[derive(Default)]
struct ThreadLines {
    pid: u32,
    lines: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct FlightBuffer {
    capacity: u64,
    used: u64,
    /// Whether a snapshot is about to be taken, for which the oldest events matter most.
    pub(crate) is_held: bool,
    entries: VecDeque<(Entry, u64)>,
    /// The records that are about no one thread. They grow with the program's size, not with time.
    lines: Vec<u8>,
    threads: BTreeMap<ThreadId, ThreadLines>,
    /// The first thread of each process.
    leaders: HashMap<u32, ThreadId>,
    /// How many chunks have been dropped.
    pub(crate) dropped: u64,
}

/// A trace that has yet to be written. It shares its chunks with the recording.
pub struct Snapshot {
    pub(crate) lines: Vec<u8>,
    pub(crate) chunks: Vec<Arc<[u8]>>,
}

impl FlightBuffer {
    pub(crate) fn new(capacity: u64) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    /// `line` is the record as it is written.
    pub(crate) fn add_record(&mut self, record: &Record, line: &[u8]) {
        let owner = match record {
            Record::Thread(thread) => {
                self.threads.entry(thread.id).or_default().pid = thread.pid;
                if thread.pid == thread.tid {
                    self.leaders.insert(thread.pid, thread.id);
                }
                Some(thread.id)
            }
            Record::ThreadName { thread, .. }
            | Record::Exec { thread, .. }
            | Record::ThreadEnd { thread, .. } => Some(*thread),
            Record::Mapping(mapping) => self.leaders.get(&mapping.pid).copied(),
            _ => None,
        };
        let owner = owner.and_then(|thread| self.threads.get_mut(&thread));
        // A program may load libraries or call exec for ever. Dropping such records loses only
        // addresses and names.
        let is_last = matches!(record, Record::ThreadEnd { .. });
        let kept = owner.as_ref().map_or(0, |thread| thread.lines.len());
        if !is_last && kept > MAX_RECORD_BYTES_PER_THREAD {
            return;
        }
        let lines = owner.map_or(&mut self.lines, |thread| &mut thread.lines);
        lines.extend_from_slice(line);
        let size = lines.capacity() as u64;
        if let Record::ThreadEnd { thread, .. } = *record
            && thread != ThreadId(0)
        {
            self.push(Entry::Ended(thread), size);
        }
    }

    pub(crate) fn add_chunk(&mut self, frame: &[u8]) {
        self.push(Entry::Chunk(frame.into()), frame.len() as u64);
    }

    fn push(&mut self, entry: Entry, size: u64) {
        self.used += size + OVERHEAD;
        while self.used.saturating_sub(EXTRA_WHILE_HELD * u64::from(self.is_held)) > self.capacity
            // Dropping one large chunk must not leave the buffer nearly empty.
            && (self.entries.front()).is_some_and(|(_, size)| self.used - size >= self.capacity / 8)
            && let Some((oldest, size)) = self.entries.pop_front()
        {
            self.used -= size;
            match oldest {
                Entry::Chunk(_) => self.dropped += 1,
                Entry::Ended(thread) => {
                    let pid = self.threads.remove(&thread).map_or(0, |thread| thread.pid);
                    if self.leaders.get(&pid) == Some(&thread) {
                        self.leaders.remove(&pid);
                    }
                }
            }
        }
        self.entries.push_back((entry, size + OVERHEAD));
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut lines = self.lines.clone();
        lines.extend(self.threads.values().flat_map(|thread| &thread.lines));
        let chunks = self.entries.iter().filter_map(|(entry, _)| match entry {
            Entry::Chunk(frame) => Some(Arc::clone(frame)),
            Entry::Ended(_) => None,
        });
        Snapshot {
            lines,
            chunks: chunks.collect(),
        }
    }
}
