//! The memory that a program and its forks share with us.
//!
//! It is a sparse file of no name. Each process maps a *window* on its beginning, which has rings for
//! some thousands of threads, and further windows if it must. Only the pages that are used take memory.

use crate::clock::Clock;
use crate::lifeline::Lifeline;
use crate::mapping::{Mapping, READ_WRITE};
use crate::process::{Area, Remote, Tid};
use crate::ring::Ring;
use crate::slabs::{Geometry, Slabs};
use fntrace_libmcount::layout::MAX_WINDOWS;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::{io, ptr};

pub(crate) struct Arena {
    _lifeline: Lifeline,
    geometry: Geometry,
    clock: Clock,
    /// Never empty.
    windows: Vec<Arc<Slabs>>,
    /// The System V segment of each window, or none if they are parts of a file.
    segments: Vec<libc::c_int>,
    /// How many rings have been taken and not given back.
    rings_in_use: usize,
}

impl Arena {
    /// Makes the memory, and maps it in a process whose threads are all stopped. Gives the address
    /// of the first window there.
    pub(crate) fn create(
        tid: Tid,
        remote: &mut Remote,
        geometry: Geometry,
        clock: Clock,
    ) -> io::Result<(Self, u64)> {
        // `ulimit -f` counts a file in memory too.
        let (file_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        let allows_file = file_limit == RLIM_INFINITY && may_make_file(remote)?;
        let (mapping, start, segments) = if allows_file || !shares_segments(tid) {
            let (mapping, start) = share_file(tid, remote, geometry)?;
            keep_out_of_dumps(remote, start, geometry);
            (mapping, start, Vec::new())
        } else {
            let (mapping, id) = new_segment(geometry)?;
            (mapping, attach_segment(remote, id, geometry)?, vec![id])
        };
        let arena = Self {
            _lifeline: Lifeline::hold(&mapping)?,
            geometry,
            clock,
            windows: vec![Slabs::new(mapping, geometry)],
            segments,
            rings_in_use: 0,
        };
        Ok((arena, start))
    }

    /// Whether a process's mapping is a window on some arena, or what is left of one. A System V
    /// segment has no name of its own, so it must begin at an address that the region has `listed`.
    pub(crate) fn is_window(area: &Area, listed: &[u64]) -> bool {
        let name = area.name.as_os_str().as_encoded_bytes();
        name == b"/memfd:fntrace (deleted)"
            || name.starts_with(b"/SYSV") && listed.contains(&area.range.start)
    }

    pub(crate) fn window_size(&self) -> u64 {
        self.geometry.window_size()
    }

    /// Gives a ring in the first window that has one, with that window's number.
    pub(crate) fn take_ring(&mut self) -> io::Result<(Ring, usize)> {
        for window in 0..MAX_WINDOWS {
            if window == self.windows.len() {
                self.add_window()?;
            }
            if let Some(ring) = Ring::take(&self.windows[window], self.clock) {
                self.rings_in_use += 1;
                return Ok((ring, window));
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    /// The ring's thread must be done with it.
    pub(crate) fn give_back(&mut self, ring: Ring) {
        self.rings_in_use -= 1;
        ring.give_back();
    }

    fn add_window(&mut self) -> io::Result<()> {
        let geometry = self.geometry;
        let mapping = if self.segments.is_empty() {
            let last = self.windows[self.windows.len() - 1].mapping().start();
            let next = last.wrapping_add(geometry.stride() as usize).cast();
            let size = geometry.window_size();
            // SAFETY: with an old size of 0 this makes a second mapping and leaves the first alone.
            let start = unsafe { libc::mremap(next, 0, size as usize, libc::MREMAP_MAYMOVE) };
            Mapping::new(start, size)?
        } else {
            let (mapping, id) = new_segment(geometry)?;
            self.segments.push(id);
            mapping
        };
        self.windows.push(Slabs::new(mapping, geometry));
        Ok(())
    }

    /// Maps a further window in a process that has the one before it at `previous`.
    pub(crate) fn map_window(
        &self,
        remote: &mut Remote,
        window: usize,
        previous: u64,
    ) -> io::Result<u64> {
        let geometry = self.geometry;
        if let Some(&id) = self.segments.get(window) {
            return attach_segment(remote, id, geometry);
        }
        let (next, size) = (previous + geometry.stride(), geometry.window_size());
        let arguments = [next, 0, size, libc::MREMAP_MAYMOVE as u64];
        remote.syscall(libc::SYS_mremap, &arguments)
    }
}

impl Drop for Arena {
    /// A process that has been let go keeps the memory alive, with all the pages that are in it.
    fn drop(&mut self) {
        if self.rings_in_use == 0 {
            self.windows.iter().for_each(|slabs| slabs.empty());
        }
    }
}

/// Whether a seccomp filter of the program's own leaves it the calls that a file takes.
fn may_make_file(remote: &mut Remote) -> io::Result<bool> {
    let arguments = [remote.string(c"fntrace")?, libc::MFD_CLOEXEC.into()];
    Ok(remote.may_call(libc::SYS_memfd_create, &arguments) && may_close(remote))
}

/// The descriptor is not known yet, so this asks about the likeliest.
fn may_close(remote: &mut Remote) -> bool {
    remote.may_call(libc::SYS_close, &[3])
}

/// The process makes the file, as it may be unable to open one of ours, and closes it again.
fn share_file(
    tid: Tid,
    remote: &mut Remote,
    geometry: Geometry,
) -> io::Result<(Arc<Mapping>, u64)> {
    if !may_close(remote) {
        return Err(remote.refusal());
    }
    let (name, size) = (remote.string(c"fntrace")?, geometry.window_size());
    let fd = remote.syscall(libc::SYS_memfd_create, &[name, libc::MFD_CLOEXEC.into()])?;
    let mut map = || {
        let path = tid.proc_path(&format!("fd/{fd}"));
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        file.set_len(MAX_WINDOWS as u64 * size)?;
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
        Ok((mapping, remote.syscall(libc::SYS_mmap, &arguments)?))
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

fn new_segment(geometry: Geometry) -> io::Result<(Arc<Mapping>, libc::c_int)> {
    let (size, flags) = (geometry.window_size(), libc::SHM_NORESERVE | 0o600);
    // SAFETY: it takes no pointer.
    let id = unsafe { libc::shmget(libc::IPC_PRIVATE, size as usize, flags) };
    if id < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
    let mapping = Mapping::new(unsafe { libc::shmat(id, ptr::null(), 0) }, size);
    // SAFETY: it reads no buffer. The segment now goes with its last mapping, and Linux lets
    // others attach until then.
    unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
    Ok((mapping?, id))
}

fn attach_segment(remote: &mut Remote, id: libc::c_int, geometry: Geometry) -> io::Result<u64> {
    let start = remote.syscall(libc::SYS_shmat, &[id as u64, 0, 0])?;
    keep_out_of_dumps(remote, start, geometry);
    Ok(start)
}

fn keep_out_of_dumps(remote: &mut Remote, start: u64, geometry: Geometry) {
    let arguments = [start, geometry.window_size(), libc::MADV_DONTDUMP as u64];
    // Where a filter forbids this, a core dump is only larger.
    let _ = remote.syscall(libc::SYS_madvise, &arguments);
}
