//! Memory that a traced process and its forks share with us.
//!
//! It is a sparse file of no name, which both sides map in *windows*. Where a file is ruled out, each
//! window is a System V segment. Only the pages that are used take memory.

use super::mapping::{Mapping, READ_WRITE};
use super::maps::Area;
use crate::remote::Remote;
use crate::tid::Tid;
use nix::errno::Errno;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use std::fs::OpenOptions;
use std::sync::Arc;
use std::{io, ptr};

/// How shared memory is divided into windows.
#[derive(Clone, Copy)]
pub struct WindowSizes {
    /// The bytes in a window.
    pub size: u64,
    /// From one window's start to the next one's. It is less than the size, since with the file closed
    /// a window can only be mapped through a page of the one before it.
    pub stride: u64,
    /// How many windows there may be.
    pub most: usize,
}

/// Our side of the memory.
pub struct SharedMemory {
    sizes: WindowSizes,
    /// Never empty.
    windows: Vec<Arc<Mapping>>,
    /// The System V segment of each window, or none if they are parts of a file.
    segments: Vec<libc::c_int>,
}

impl SharedMemory {
    /// Makes the memory, and maps it in a process whose threads are all stopped. Gives the address
    /// of the first window there.
    pub fn create(remote: &mut Remote, sizes: WindowSizes) -> io::Result<(Self, u64)> {
        // `ulimit -f` counts a file in memory too.
        let (file_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        let allows_file = file_limit == RLIM_INFINITY && may_make_file(remote)?;
        // In another IPC namespace our segment's id would name some other segment, or none.
        let uses_file = allows_file || !remote.tid().shares_namespace(Tid::ours(), "ipc");
        let (mapping, start, segments) = if uses_file {
            let (mapping, start) = share_file(remote, sizes)?;
            keep_out_of_dumps(remote, start, sizes.size);
            (mapping, start, Vec::new())
        } else {
            let (mapping, id) = new_segment(sizes.size)?;
            (mapping, attach_segment(remote, id, sizes.size)?, vec![id])
        };
        let memory = Self {
            sizes,
            windows: vec![mapping],
            segments,
        };
        Ok((memory, start))
    }

    /// Whether a process's mapping is a window, or what is left of one. A System V segment has no
    /// name of its own, so it must begin at one of the `known` addresses.
    pub fn is_window(area: &Area, known: &[u64]) -> bool {
        let name = area.name.as_os_str().as_encoded_bytes();
        name == b"/memfd:fntrace (deleted)"
            || name.starts_with(b"/SYSV") && known.contains(&area.range.start)
    }

    /// Our mapping of the last window.
    pub fn last_window(&self) -> &Arc<Mapping> {
        &self.windows[self.windows.len() - 1]
    }

    /// Maps one more window in our own process.
    pub fn add_window(&mut self) -> io::Result<()> {
        let WindowSizes { size, stride, .. } = self.sizes;
        let mapping = if self.segments.is_empty() {
            let next = self.last_window().start().wrapping_add(stride as usize);
            // SAFETY: with an old size of 0 this makes a second mapping and leaves the first alone.
            let start =
                unsafe { libc::mremap(next.cast(), 0, size as usize, libc::MREMAP_MAYMOVE) };
            Mapping::adopt(start, size)?
        } else {
            let (mapping, id) = new_segment(size)?;
            self.segments.push(id);
            mapping
        };
        self.windows.push(mapping);
        Ok(())
    }

    /// Maps a further window in a process that has the one before it at `previous`.
    pub fn map_window(&self, remote: &mut Remote, window: usize, previous: u64) -> io::Result<u64> {
        let WindowSizes { size, stride, .. } = self.sizes;
        if let Some(&id) = self.segments.get(window) {
            return attach_segment(remote, id, size);
        }
        let arguments = [previous + stride, 0, size, libc::MREMAP_MAYMOVE as u64];
        remote.syscall(libc::SYS_mremap, &arguments)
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
fn share_file(remote: &mut Remote, sizes: WindowSizes) -> io::Result<(Arc<Mapping>, u64)> {
    if !may_close(remote) {
        return Err(remote.refusal());
    }
    let (name, size) = (remote.string(c"fntrace")?, sizes.size);
    let fd = remote.syscall(libc::SYS_memfd_create, &[name, libc::MFD_CLOEXEC.into()])?;
    let mut map = || {
        let path = remote.tid().proc_path(&format!("fd/{fd}"));
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        file.set_len(sizes.most as u64 * size)?;
        let mapping = Mapping::shared(size, &file)?;
        let arguments = [0, size, READ_WRITE as u64, libc::MAP_SHARED as u64, fd, 0];
        Ok((mapping, remote.syscall(libc::SYS_mmap, &arguments)?))
    };
    let mapped = map();
    remote.syscall(libc::SYS_close, &[fd])?;
    mapped
}

fn new_segment(size: u64) -> io::Result<(Arc<Mapping>, libc::c_int)> {
    let flags = libc::SHM_NORESERVE | 0o600;
    // SAFETY: it takes no pointer.
    let id = Errno::result(unsafe { libc::shmget(libc::IPC_PRIVATE, size as usize, flags) })?;
    // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
    let mapping = Mapping::adopt(unsafe { libc::shmat(id, ptr::null(), 0) }, size);
    // SAFETY: it reads no buffer. The segment now goes with its last mapping, and Linux lets
    // others attach until then.
    unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
    Ok((mapping?, id))
}

fn attach_segment(remote: &mut Remote, id: libc::c_int, size: u64) -> io::Result<u64> {
    let start = remote.syscall(libc::SYS_shmat, &[id as u64, 0, 0])?;
    keep_out_of_dumps(remote, start, size);
    Ok(start)
}

fn keep_out_of_dumps(remote: &mut Remote, start: u64, size: u64) {
    let arguments = [start, size, libc::MADV_DONTDUMP as u64];
    // Where a filter forbids this, a core dump is only larger.
    let _ = remote.syscall(libc::SYS_madvise, &arguments);
}
