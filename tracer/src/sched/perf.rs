//! Perf events of one thread, and the buffer that the kernel writes their records into.

use fntrace_process::{PAGE, Tid};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The first 96 bytes of `perf_event_attr`, which every kernel since 4.1 knows.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u32; 11],
    clock: libc::clockid_t,
}

const _: () = assert!(size_of::<Attributes>() == 96);

const TYPE_SOFTWARE: u32 = 1;
const TYPE_TRACEPOINT: u32 = 2;
const SOFTWARE_DUMMY: u64 = 9;

const SAMPLE_TIME: u64 = 1 << 2;
const SAMPLE_CALLCHAIN: u64 = 1 << 5;
const SAMPLE_RAW: u64 = 1 << 10;

const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const COMM: u64 = 1 << 9;
const SAMPLE_ID_ALL: u64 = 1 << 18;
const EXCLUDE_USER_CALLCHAIN: u64 = 1 << 22;
const USE_CLOCK: u64 = 1 << 25;
const CONTEXT_SWITCH: u64 = 1 << 26;

const FLAG_CLOEXEC: libc::c_ulong = 8;
const IOC_SET_OUTPUT: libc::Ioctl = 0x2405;

/// Offsets in `perf_event_mmap_page`.
const DATA_HEAD: usize = 1024;
const DATA_TAIL: usize = 1032;

const RECORD_LOST: u32 = 2;
const RECORD_COMM: u32 = 3;
const RECORD_SAMPLE: u32 = 9;
const RECORD_SWITCH: u32 = 14;
const COMM_EXEC: u64 = 1 << 13;
const SWITCH_OUT: u64 = 1 << 13;
const SWITCH_OUT_PREEMPT: u64 = 1 << 14;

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
    let attributes = Attributes {
        kind: TYPE_SOFTWARE,
        config: SOFTWARE_DUMMY,
        flags: EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR | CONTEXT_SWITCH | COMM,
        ..Attributes::default()
    };
    open(tid, attributes)
}

/// An event for the thread's own hits of a tracepoint. Its records go to the buffer of `output`.
pub(super) fn tracepoint(tid: Tid, id: u16, output: &OwnedFd) -> io::Result<OwnedFd> {
    let attributes = Attributes {
        kind: TYPE_TRACEPOINT,
        config: id.into(),
        sample_period: 1,
        sample_type: SAMPLE_CALLCHAIN | SAMPLE_RAW,
        flags: EXCLUDE_USER_CALLCHAIN,
        ..Attributes::default()
    };
    let event = open(tid, attributes)?;
    // SAFETY: this request takes a descriptor, and touches no memory.
    let result = unsafe { libc::ioctl(event.as_raw_fd(), IOC_SET_OUTPUT, output.as_raw_fd()) };
    nix::Error::result(result)?;
    Ok(event)
}

/// An event of the calling thread that records nothing, and keeps the tracepoint registered.
pub(super) fn hold_tracepoint(id: u16) -> io::Result<OwnedFd> {
    let attributes = Attributes {
        kind: TYPE_TRACEPOINT,
        config: id.into(),
        flags: DISABLED,
        ..Attributes::default()
    };
    open(Tid(0), attributes)
}

fn open(tid: Tid, mut attributes: Attributes) -> io::Result<OwnedFd> {
    attributes.size = size_of::<Attributes>() as u32;
    attributes.sample_type |= SAMPLE_TIME;
    attributes.flags |= SAMPLE_ID_ALL | USE_CLOCK;
    attributes.clock = libc::CLOCK_MONOTONIC;
    let (call, any_cpu, no_group) = (libc::SYS_perf_event_open, -1, -1);
    // SAFETY: the kernel reads `size` bytes of the attributes, and gives a descriptor that is new.
    unsafe {
        let fd = libc::syscall(
            call,
            &raw mut attributes,
            tid.0,
            any_cpu,
            no_group,
            FLAG_CLOEXEC,
        );
        Ok(OwnedFd::from_raw_fd(nix::Error::result(fd)? as libc::c_int))
    }
}

/// It keeps its event open by itself.
pub(super) struct Buffer {
    /// A page of control words, and after it `size` bytes of records.
    base: *mut u8,
    size: u64,
    tail: u64,
}

// SAFETY: the mapping belongs to this value alone, and to no thread.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Takes `size` bytes, a power of two, or as many as the limit on locked memory leaves.
    pub(super) fn map(event: &OwnedFd, mut size: u64) -> io::Result<Self> {
        loop {
            let (length, access) = ((PAGE + size) as usize, libc::PROT_READ | libc::PROT_WRITE);
            let fd = event.as_raw_fd();
            // SAFETY: the kernel picks a free address.
            let base =
                unsafe { libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, fd, 0) };
            if base != libc::MAP_FAILED {
                let (base, tail) = (base.cast(), 0);
                return Ok(Self { base, size, tail });
            }
            if size == PAGE {
                return Err(io::Error::last_os_error());
            }
            size /= 2;
        }
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are of aligned words in the first page.
        unsafe { AtomicU64::from_ptr(self.base.add(offset).cast()) }
    }

    fn word(&self, position: u64) -> u64 {
        let offset = PAGE + (position & (self.size - 8));
        // SAFETY: the mask keeps it aligned and in the mapping, and the kernel leaves unread records be.
        unsafe { self.base.add(offset as usize).cast::<u64>().read() }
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
            let (misc, end) = (header >> 32, self.tail + (header >> 48).max(8));
            let last = self.word(end - 8);
            match header as u32 {
                RECORD_SWITCH if misc & SWITCH_OUT == 0 => take(last, Record::In),
                RECORD_SWITCH => {
                    let is_preempted = misc & SWITCH_OUT_PREEMPT != 0;
                    take(last, Record::Out { is_preempted });
                }
                RECORD_LOST => take(last, Record::Lost),
                RECORD_COMM if misc & COMM_EXEC == 0 => {
                    let tid = Tid((self.word(self.tail + 8) >> 32) as libc::pid_t);
                    let padded = (self.tail + 16..end - 8).step_by(8);
                    let padded = padded.flat_map(|at| self.word(at).to_le_bytes());
                    fields.clear();
                    fields.extend(padded.take_while(|&byte| byte != 0));
                    take(last, Record::Renamed(tid, &fields));
                }
                RECORD_SAMPLE => {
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

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is what was mapped, and nothing borrows from it.
        unsafe { libc::munmap(self.base.cast(), (PAGE + self.size) as usize) };
    }
}
