//! Perf events of one thread, and the buffer that the kernel writes their records into.

use fntrace_process::{Mapping, Tid, page_size};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::ioctls;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fs, io, slice};

const DATA_HEAD: usize = offset_of!(perf_event_mmap_page, data_head);
const DATA_TAIL: usize = offset_of!(perf_event_mmap_page, data_tail);

/// Opens an event whose records have times by `CLOCK_MONOTONIC`. Thread 0 is the caller.
pub(super) fn open(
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

/// Has an event write its records into the buffer of `owner`.
pub(super) fn share_buffer(event: &OwnedFd, owner: &OwnedFd) -> io::Result<()> {
    // SAFETY: this request takes a descriptor, and touches no memory.
    nix::Error::result(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) })?;
    Ok(())
}

/// Enables an event until it has taken one sample.
pub(super) fn enable_once(event: &OwnedFd) -> io::Result<()> {
    // SAFETY: this request takes a number, and touches no memory.
    nix::Error::result(unsafe { ioctls::REFRESH(event.as_raw_fd(), 1) })?;
    Ok(())
}

/// One record, as the kernel wrote it.
pub(super) struct RawRecord<'a> {
    /// One of `PERF_RECORD_*`.
    pub(super) kind: u32,
    /// Flags of `PERF_RECORD_MISC_*`.
    pub(super) misc: u32,
    /// What follows the header.
    pub(super) body: &'a [u8],
}

/// It keeps its event open by itself.
pub(super) struct Buffer {
    /// A page of control words, and after it `size` bytes of records.
    mapping: Arc<Mapping>,
    size: u64,
    tail: u64,
}

impl Buffer {
    /// Takes `size` bytes, or as many as the limit on locked memory leaves, but at least `least`.
    /// Both are powers of two.
    pub(super) fn map(event: &OwnedFd, mut size: u64, least: u64) -> io::Result<Self> {
        let mapping = loop {
            match Mapping::shared(page_size() + size, event) {
                Err(_) if size > least => size /= 2,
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

    /// Unread bytes from a position on, up to where the buffer wraps.
    fn bytes(&self, position: u64, length: u64) -> &[u8] {
        let offset = position & (self.size - 1);
        let length = length.min(self.size - offset) as usize;
        // SAFETY: the bytes end within the mapping, and the kernel leaves unread records be.
        unsafe {
            let start = self.mapping.start().add((page_size() + offset) as usize);
            slice::from_raw_parts(start, length)
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.control(DATA_HEAD).load(Acquire) == self.tail
    }

    /// Takes the records. Gives how many bytes were free beside them.
    pub(super) fn read(&mut self, mut take: impl FnMut(RawRecord)) -> u64 {
        let head = self.control(DATA_HEAD).load(Acquire);
        let free = self.size.saturating_sub(head - self.tail);
        while self.tail < head {
            let header = self.bytes(self.tail, 8).first_chunk();
            let header = header.copied().map_or(0, u64::from_le_bytes);
            let (start, length) = (self.tail + 8, (header >> 48).saturating_sub(8));
            let (first, joined);
            first = self.bytes(start, length);
            let body = match length - first.len() as u64 {
                0 => first,
                rest => {
                    joined = [first, self.bytes(0, rest)].concat();
                    &joined
                }
            };
            take(RawRecord {
                kind: header as u32,
                misc: ((header >> 32) as u16).into(),
                body,
            });
            self.tail = start + length;
        }
        self.control(DATA_TAIL).store(self.tail, Release);
        free
    }
}

/// How far our `CLOCK_MONOTONIC` is ahead of that of perf events, which know no time namespace.
pub(super) fn clock_offset() -> i64 {
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let line = (offsets.lines()).find_map(|line| line.strip_prefix("monotonic"));
    let parts = line.into_iter().flat_map(str::split_whitespace);
    (parts.zip([1_000_000_000, 1]))
        .map(|(part, unit)| part.parse::<i64>().unwrap_or(0).saturating_mul(unit))
        .sum()
}
