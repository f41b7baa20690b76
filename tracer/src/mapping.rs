//! Memory that is mapped in our own process.

use std::sync::Arc;
use std::{io, ptr};

pub(crate) const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// One of our own mappings, as of the shared memory.
pub(crate) struct Mapping {
    start: usize,
    size: u64,
}

impl Mapping {
    /// Takes the result of a call that maps memory, and will unmap that.
    pub(crate) fn new(start: *mut libc::c_void, size: u64) -> io::Result<Arc<Self>> {
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Arc::new(Self {
            start: start as usize,
            size,
        }))
    }

    /// Zeroes that take memory only where they are touched.
    pub(crate) fn private(size: u64) -> io::Result<Arc<Self>> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
        let start = unsafe { libc::mmap(ptr::null_mut(), size as usize, READ_WRITE, flags, -1, 0) };
        Self::new(start, size)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and all that points into it holds its `Arc`.
        unsafe { libc::munmap(self.start().cast(), self.size as usize) };
    }
}
