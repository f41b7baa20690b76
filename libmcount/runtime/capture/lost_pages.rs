//! Which memory a system call can make unreadable.
//!
//! Truncating a file is not among them. Any process can do that, so files are left to the tracer.

use crate::arch::page_size;
use crate::readable::{MOST_PAGES, hazard};
use crate::syscalls::*;
use core::ops::Range;

const MAP_FIXED: u64 = 0x10;
const MAP_HUGETLB: u64 = 0x4_0000;
const PROT_READ: u64 = 1;
const PROT_GROWSDOWN: u64 = 0x100_0000;
const MREMAP_FIXED: u64 = 2;
const SHM_REMAP: u64 = 0o40000;
const MADV_HWPOISON: u32 = 100;
const MADV_GUARD_INSTALL: u32 = 102;
const USERFAULTFD_IOC_NEW: u32 = 0xaa00;
const UFFDIO_REGISTER: u32 = 0xc020_aa00;

const LARGEST_PAGE: u64 = 1 << 30;
/// For a call that has its range behind a pointer, which may be bad.
pub(super) const EVERYTHING: Range<u64> = 0..u64::MAX;
const NOTHING: Range<u64> = 0..0;

/// Gives the pages, and the [`hazard`] that the call brings, or 0.
pub(super) fn lost_pages(number: u32, arguments: [u64; 6]) -> (Range<u64>, u64) {
    let [address, length, third, fourth, fifth, _] = arguments;
    let (given, above) = (pages(address, length), address.div_ceil(page_size()));
    let protected = match third & PROT_GROWSDOWN {
        0 => given.clone(),
        _ => 0..given.end,
    };
    let advised = |pages, advice| match advice as u32 {
        MADV_GUARD_INSTALL => (pages, hazard::GUARD_REGIONS),
        MADV_HWPOISON => (pages, hazard::UNSEEN),
        _ => (NOTHING, 0),
    };
    let lost = match number {
        MUNMAP => given,
        MMAP if fourth & MAP_FIXED == 0 => NOTHING,
        MMAP if fourth & MAP_HUGETLB != 0 => pages(address, length.saturating_add(LARGEST_PAGE)),
        MMAP => given,
        MPROTECT if third & PROT_READ == 0 => protected,
        MREMAP if fourth & MREMAP_FIXED != 0 => hull(given, pages(fifth, third)),
        MREMAP => given,
        BRK if address != 0 => above..above + MOST_PAGES,
        SHMDT => pages(address, u64::MAX),
        SHMAT if third & SHM_REMAP != 0 => pages(length, u64::MAX),
        MADVISE => return advised(given, third),
        PROCESS_MADVISE => return advised(EVERYTHING, fourth),
        PKEY_MPROTECT => return (protected, hazard::SPECIAL_MAPPINGS),
        USERFAULTFD => return (NOTHING, hazard::SPECIAL_MAPPINGS),
        IOCTL if matches!(length as u32, USERFAULTFD_IOC_NEW | UFFDIO_REGISTER) => {
            return (EVERYTHING, hazard::SPECIAL_MAPPINGS);
        }
        _ => NOTHING,
    };
    (lost, 0)
}

fn pages(address: u64, length: u64) -> Range<u64> {
    address / page_size()..address.saturating_add(length).div_ceil(page_size())
}

/// The least range that holds both.
pub(super) fn hull(one: Range<u64>, other: Range<u64>) -> Range<u64> {
    one.start.min(other.start)..one.end.max(other.end)
}
