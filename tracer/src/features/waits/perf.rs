//! Perf events of one thread, and the buffer that the kernel writes their records into.

use fntrace_process::{Mapping, Tid, page_size};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

const DATA_HEAD: usize = offset_of!(perf_event_mmap_page, data_head);
const DATA_TAIL: usize = offset_of!(perf_event_mmap_page, data_tail);

/// A sample with the deepest stack that the kernel gives by default is smaller.
const LARGEST_RECORD: u64 = 1280;

/// What the kernel says of a thread.
pub(super) enum Record<'a> {
    Out {
        is_preempted: bool,
    },
    In,
    /// A tracepoint was hit: the kernel's stack, innermost first, and the tracepoint's fields.
    Hit(&'a [u64], &'a [u8]),
    /// It has given this thread this name.
    Renamed(Tid, &'a [u8]),
    /// Records before this one were dropped.
    Lost,
}

/// An event that counts nothing, and tells of each context switch and each name that the thread
/// gives. Thread 0 is the caller.
pub(super) fn switches(tid: Tid) -> io::Result<OwnedFd> {
    let nothing = sys::PERF_COUNT_SW_DUMMY.into();
    open(tid, sys::PERF_TYPE_SOFTWARE, nothing, |event| {
        event.set_exclude_kernel(1);
        event.set_exclude_hv(1);
        event.set_context_switch(1);
        event.set_comm(1);
    })
}

/// An event for the thread's own hits of a tracepoint. Its records go to the buffer of `output`.
pub(super) fn tracepoint(tid: Tid, id: u16, output: &OwnedFd) -> io::Result<OwnedFd> {
    let event = open(tid, sys::PERF_TYPE_TRACEPOINT, id.into(), |event| {
        event.sample_period = 1;
        event.sample_type = (sys::PERF_SAMPLE_CALLCHAIN | sys::PERF_SAMPLE_RAW).into();
        event.set_exclude_callchain_user(1);
    })?;
    // SAFETY: this request takes a descriptor, and touches no memory.
    let result =
        unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), output.as_raw_fd()) };
    nix::Error::result(result)?;
    Ok(event)
}

/// An event of the calling thread that records nothing, and keeps the tracepoint registered.
pub(super) fn hold_tracepoint(id: u16) -> io::Result<OwnedFd> {
    open(Tid(0), sys::PERF_TYPE_TRACEPOINT, id.into(), |event| {
        event.set_disabled(1)
    })
}

fn open(
    tid: Tid,
    kind: u32,
    config: u64,
    adjust: impl FnOnce(&mut perf_event_attr),
) -> io::Result<OwnedFd> {
    let mut event = perf_event_attr::default();
    (event.type_, event.config, event.size) = (kind, config, size_of::<perf_event_attr>() as u32);
    adjust(&mut event);
    event.sample_type |= u64::from(sys::PERF_SAMPLE_TIME);
    event.set_sample_id_all(1);
    event.set_use_clockid(1);
    event.clockid = libc::CLOCK_MONOTONIC;
    let (any_cpu, no_group, flags) = (-1, -1, sys::PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: the kernel reads `size` bytes of the attributes, and gives a descriptor that is new.
    unsafe {
        let fd = perf_event_open_sys::perf_event_open(&mut event, tid.0, any_cpu, no_group, flags);
        Ok(OwnedFd::from_raw_fd(nix::Error::result(fd)?))
    }
}

/// It keeps its event open by itself.
pub(super) struct Buffer {
    /// A page of control words, and after it `size` bytes of records.
    mapping: Arc<Mapping>,
    size: u64,
    tail: u64,
}

impl Buffer {
    /// Takes `size` bytes, a power of two, or as many as the limit on locked memory leaves.
    pub(super) fn map(event: &OwnedFd, mut size: u64) -> io::Result<Self> {
        let mapping = loop {
            match Mapping::shared(page_size() + size, event) {
                Err(_) if size != page_size() => size /= 2,
                mapped => break mapped?,
            }
        };
        Ok(Self {
            mapping,
            size,
            tail: 0,
        })
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are of aligned words in the first page.
        unsafe { AtomicU64::from_ptr(self.mapping.start().add(offset).cast()) }
    }

    fn word(&self, position: u64) -> u64 {
        let offset = page_size() + (position & (self.size - 8));
        // SAFETY: the mask keeps it aligned and in the mapping, and the kernel leaves unread records be.
        unsafe { *self.mapping.start().add(offset as usize).cast() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.control(DATA_HEAD).load(Acquire) == self.tail
    }

    /// Takes the records, each with its time. Tells whether there may have been no room for more.
    pub(super) fn read(&mut self, mut take: impl FnMut(u64, Record)) -> bool {
        let head = self.control(DATA_HEAD).load(Acquire);
        let was_full = head - self.tail + LARGEST_RECORD > self.size;
        let (mut words, mut fields) = (Vec::new(), Vec::new());
        while self.tail < head {
            let header = self.word(self.tail);
            let (misc, end) = ((header >> 32) as u32, self.tail + (header >> 48).max(8));
            let last = self.word(end - 8);
            match header as u32 {
                sys::PERF_RECORD_SWITCH if misc & sys::PERF_RECORD_MISC_SWITCH_OUT == 0 => {
                    take(last, Record::In)
                }
                sys::PERF_RECORD_SWITCH => {
                    let is_preempted = misc & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0;
                    take(last, Record::Out { is_preempted });
                }
                sys::PERF_RECORD_LOST => take(last, Record::Lost),
                sys::PERF_RECORD_COMM if misc & sys::PERF_RECORD_MISC_COMM_EXEC == 0 => {
                    let tid = Tid((self.word(self.tail + 8) >> 32) as libc::pid_t);
                    let padded = (self.tail + 16..end - 8).step_by(8);
                    let padded = padded.flat_map(|at| self.word(at).to_le_bytes());
                    fields.clear();
                    fields.extend(padded.take_while(|&byte| byte != 0));
                    take(last, Record::Renamed(tid, &fields));
                }
                sys::PERF_RECORD_SAMPLE => {
                    words.clear();
                    words.extend((self.tail + 8..end).step_by(8).map(|at| self.word(at)));
                    if let [time, depth, rest @ ..] = &words[..]
                        && let Some((stack, raw @ [_, ..])) = rest.split_at_checked(*depth as usize)
                    {
                        fields.clear();
                        // The fields follow their length.
                        fields.extend(raw.iter().flat_map(|word| word.to_le_bytes()).skip(4));
                        take(*time, Record::Hit(stack, &fields));
                    }
                }
                _ => {}
            }
            self.tail = end;
        }
        self.control(DATA_TAIL).store(self.tail, Release);
        was_full
    }
}
