//! Finds the guard regions of a process: pages that fault though their mapping is readable.

use crate::tid::Tid;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

const PAGEMAP_SCAN: libc::Ioctl = 0xc060_6610_u32 as libc::Ioctl;
const PAGE_IS_GUARD: u64 = 1 << 8;

/// The kernel's `pm_scan_arg`.
#[derive(Default)]
#[repr(C)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

/// It fails before Linux 6.15.
pub(super) fn guard_regions(tid: Tid, within: Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let pagemap = File::open(tid.proc_path("pagemap"))?;
    let (mut guards, mut start) = (Vec::new(), within.start);
    while start < within.end {
        let mut regions = [[0_u64; 3]; 256];
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start,
            end: within.end,
            vec: regions.as_mut_ptr() as u64,
            vec_len: regions.len() as u64,
            category_mask: PAGE_IS_GUARD,
            return_mask: PAGE_IS_GUARD,
            ..Scan::default()
        };
        // SAFETY: the kernel writes only to `scan`, and to as many regions as that says.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN, &raw mut scan) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
        let found = regions.iter().take(count);
        guards.extend(found.map(|&[start, end, _]| start..end));
        if scan.walk_end <= start {
            break;
        }
        start = scan.walk_end;
    }
    Ok(guards)
}
