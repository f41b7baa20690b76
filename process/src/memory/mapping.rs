//! Memory that is mapped in our own process.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, LazyLock};
use std::{io, ptr};

/// The protection of ordinary data.
pub const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// The system's page size.
#[inline]
pub fn page_size() -> u64 {
    // SAFETY: it takes no pointer.
    static BITS: LazyLock<u32> =
        LazyLock::new(|| unsafe { libc::getauxval(libc::AT_PAGESZ) }.trailing_zeros());
    // As a shift, it lets the compiler divide by the result without a division.
    1 << *BITS
}

/// A readable and writable mapping of our own. Dropping it unmaps it.
pub struct Mapping {
    start: usize,
    size: u64,
}

impl Mapping {
    /// Takes the result of a call that maps memory, and will unmap that.
    pub(super) fn adopt(start: *mut libc::c_void, size: u64) -> io::Result<Arc<Self>> {
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start as usize;
        Ok(Arc::new(Self { start, size }))
    }

    fn new(size: u64, flags: libc::c_int, fd: RawFd) -> io::Result<Arc<Self>> {
        // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
        let start = unsafe { libc::mmap(ptr::null_mut(), size as usize, READ_WRITE, flags, fd, 0) };
        Self::adopt(start, size)
    }

    /// Zeroes that take memory only where they are touched.
    pub fn private(size: u64) -> io::Result<Arc<Self>> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        Self::new(size, flags, -1)
    }

    /// The start of a file, shared with whoever else maps it.
    pub fn shared(size: u64, file: &impl AsRawFd) -> io::Result<Arc<Self>> {
        Self::new(size, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Its first byte.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and all that points into it holds its `Arc`.
        unsafe { libc::munmap(self.start().cast(), self.size as usize) };
    }
}
