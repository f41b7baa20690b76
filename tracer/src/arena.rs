//! The memory that a program and its forks share with us: one page that shows we are alive, then
//! the rings.
//!
//! It is a sparse file of no name. Each process maps a *window* on its beginning, and a larger one
//! beside that when it runs out of rings. Only the pages that are used take memory.

use crate::clock::Clock;
use crate::lifeline::Lifeline;
use crate::mapping::{Mapping, READ_WRITE};
use crate::process::{Area, PAGE, Remote, Tid};
use crate::ring::Ring;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::{io, ptr};

const FILE_SIZE: u64 = 1 << 42;
/// A process under seccomp never gets a second window, and one that locks its memory pays for all
/// of the first.
const FIRST_WINDOW_RINGS: u64 = 32;
/// A System V segment is always mapped whole.
const SEGMENT_RINGS: u64 = 256;

/// A process's mapping of the shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) start: u64,
    pub(crate) size: u64,
}

impl Window {
    /// Maps the same memory again, further. The old window stays, for the threads that use it.
    pub(crate) fn widened(self, remote: &mut Remote, size: u64) -> io::Result<Self> {
        let arguments = [self.start, 0, size, libc::MREMAP_MAYMOVE as u64];
        Ok(Self {
            start: remote.syscall(libc::SYS_mremap, &arguments)?,
            size,
        })
    }
}

pub(crate) struct Arena {
    _lifeline: Lifeline,
    mapping: Arc<Mapping>,
    /// How far a window can reach.
    capacity: u64,
    ring_size: u64,
    clock: Clock,
    /// Where the next new ring goes.
    end: u64,
    /// Rings of ended threads. The lowest are the likeliest to lie in a window.
    free: BTreeSet<u64>,
}

impl Arena {
    /// Makes the memory, and maps it in a process whose threads are all stopped.
    pub(crate) fn create(
        tid: Tid,
        remote: &mut Remote,
        ring_size: u64,
        clock: Clock,
    ) -> io::Result<(Self, Window)> {
        let size_for = |rings| PAGE + rings * (PAGE + ring_size);
        // `ulimit -f` counts a file in memory too.
        let (file_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        let (mapping, window, capacity) = if file_limit == RLIM_INFINITY || !shares_segments(tid) {
            let (mapping, window) = share_file(tid, remote, size_for(FIRST_WINDOW_RINGS))?;
            (mapping, window, FILE_SIZE)
        } else {
            let (mapping, window) = share_segment(remote, size_for(SEGMENT_RINGS))?;
            (mapping, window, window.size)
        };
        remote.syscall(
            libc::SYS_madvise,
            &[window.start, window.size, libc::MADV_DONTDUMP as u64],
        )?;
        let arena = Self {
            _lifeline: Lifeline::hold(&mapping)?,
            mapping,
            capacity,
            ring_size,
            clock,
            end: PAGE,
            free: BTreeSet::new(),
        };
        Ok((arena, window))
    }

    /// Whether a process's mapping is a window on some arena.
    pub(crate) fn is_window(area: &Area) -> bool {
        let name = area.name.as_os_str().as_encoded_bytes();
        name == b"/memfd:fntrace (deleted)"
    }

    /// Gives the rings' pages back. No thread may need one any more.
    pub(crate) fn empty(&self) {
        let rings = self.mapping.start().wrapping_add(PAGE as usize).cast();
        // SAFETY: the range is in our mapping, and zeroes are valid for all that lies there.
        unsafe { libc::madvise(rings, (self.end - PAGE) as usize, libc::MADV_REMOVE) };
    }

    /// The size of a window that holds the ring, with some to spare.
    pub(crate) fn window_for(&self, ring: &Ring) -> u64 {
        (2 * self.end_of(ring)).min(self.capacity)
    }

    pub(crate) fn end_of(&self, ring: &Ring) -> u64 {
        ring.offset() + PAGE + self.ring_size
    }

    pub(crate) fn take_ring(&mut self) -> io::Result<Ring> {
        let offset = match self.free.pop_first() {
            Some(offset) => offset,
            None => self.extend()?,
        };
        let ring = Ring::new(
            Arc::clone(&self.mapping),
            offset,
            self.ring_size,
            self.clock,
        );
        Ok(ring.ok_or(io::ErrorKind::InvalidInput)?)
    }

    fn extend(&mut self) -> io::Result<u64> {
        let end = self.end + PAGE + self.ring_size;
        if end > self.capacity {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        if end > self.mapping.size() {
            let size = (2 * end).min(self.capacity);
            let old = self.mapping.start().cast();
            // SAFETY: with an old size of 0 this makes a second mapping and leaves the first alone.
            let start = unsafe { libc::mremap(old, 0, size as usize, libc::MREMAP_MAYMOVE) };
            self.mapping = Mapping::new(start, size)?;
        }
        Ok(std::mem::replace(&mut self.end, end))
    }

    pub(crate) fn give_back(&mut self, ring: Ring) {
        self.free.insert(ring.offset());
    }
}

/// The process makes the file, as it may be unable to open one of ours, and closes it again.
fn share_file(tid: Tid, remote: &mut Remote, size: u64) -> io::Result<(Arc<Mapping>, Window)> {
    let name = remote.string(c"fntrace")?;
    let fd = remote.syscall(libc::SYS_memfd_create, &[name, libc::MFD_CLOEXEC.into()])?;
    let mut map = || {
        let path = tid.proc_path(&format!("fd/{fd}"));
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        file.set_len(FILE_SIZE)?;
        let (length, ours) = (size as usize, file.as_raw_fd());
        // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                length,
                READ_WRITE,
                libc::MAP_SHARED,
                ours,
                0,
            )
        };
        let mapping = Mapping::new(start, size)?;
        let arguments = [0, size, READ_WRITE as u64, libc::MAP_SHARED as u64, fd, 0];
        Ok((
            mapping,
            Window {
                start: remote.syscall(libc::SYS_mmap, &arguments)?,
                size,
            },
        ))
    };
    let mapped = map();
    remote.syscall(libc::SYS_close, &[fd])?;
    mapped
}

/// In another IPC namespace our segment's id would name some other segment, or none.
fn shares_segments(tid: Tid) -> bool {
    let namespace = |tid: Tid| std::fs::read_link(tid.proc_path("ns/ipc")).ok();
    namespace(tid) == namespace(Tid::ours())
}

fn share_segment(remote: &mut Remote, size: u64) -> io::Result<(Arc<Mapping>, Window)> {
    // SAFETY: it takes no pointer.
    let id = unsafe {
        libc::shmget(
            libc::IPC_PRIVATE,
            size as usize,
            libc::SHM_NORESERVE | 0o600,
        )
    };
    if id < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
    let mapping = Mapping::new(unsafe { libc::shmat(id, ptr::null(), 0) }, size);
    // SAFETY: it reads no buffer. The segment now goes with its last mapping, and Linux lets
    // others attach until then.
    unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
    Ok((
        mapping?,
        Window {
            start: remote.syscall(libc::SYS_shmat, &[id as u64, 0, 0])?,
            size,
        },
    ))
}
