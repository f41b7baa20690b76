//! A traced process's memory. Writes go through to its read-only code.

mod guard_regions;
pub(crate) mod lockable;
pub(crate) mod mapping;
pub(crate) mod maps;
pub(crate) mod readable;
pub(crate) mod robust_futex;
pub(crate) mod shared;
pub(crate) mod truncated_files;

use crate::auxv::Auxv;
use crate::tid::Tid;
use mapping::page_size;
use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

/// The whole 64-bit words in some bytes.
pub fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// The whole structs in some bytes, each of `N` 64-bit words.
pub fn structs_of<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = [u64; N]> {
    let structs = bytes.as_chunks().0.as_chunks().0.iter();
    structs.map(|words| words.map(u64::from_le_bytes))
}

/// The memory of a process that we may ptrace. Clones share one descriptor.
#[derive(Clone)]
pub struct Memory {
    process: Tid,
    /// The `mem` file of one of its threads, and that thread.
    open: Rc<RefCell<(File, Tid)>>,
}

impl Memory {
    /// It stays usable even if the process later forbids being looked into.
    pub fn open(tid: Tid) -> io::Result<Self> {
        Ok(Self {
            open: Rc::new(RefCell::new((open_file(tid)?, tid))),
            process: tid.status().pid().unwrap_or(tid),
        })
    }

    /// Fails unless all the bytes can be read.
    pub fn read(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.open.borrow().0.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    /// Reads as many of the bytes as are in memory already, from the first on. To fault in another
    /// page could give a file a block, or wake the program's handler of a userfaultfd. `tid` is any
    /// live thread. Where its `pagemap` can't be read, only the first page is taken to be there.
    pub fn read_resident(&self, tid: Tid, address: u64, size: u64) -> Vec<u8> {
        const PRESENT: u64 = 1 << 63;
        let (first, offset) = (address / page_size(), address % page_size());
        let mut entries = vec![0; 8 * (offset + size).div_ceil(page_size()) as usize];
        let pagemap = File::open(tid.proc_path("pagemap"));
        let pages = match pagemap.and_then(|pagemap| pagemap.read_exact_at(&mut entries, 8 * first))
        {
            Ok(()) => words_of(&entries)
                .take_while(|entry| entry & PRESENT != 0)
                .count(),
            Err(_) => 1,
        };
        let size = size.min((pages as u64 * page_size()).saturating_sub(offset));
        self.read(address, size as usize).unwrap_or_default()
    }

    /// Reads all the bytes in a range of addresses.
    pub fn read_range(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        self.read(range.start, range.end.saturating_sub(range.start) as usize)
    }

    /// Writes even where the process itself may not.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        loop {
            let written = self.open.borrow().0.write_all_at(bytes, address);
            match written {
                Err(error) if error.raw_os_error() == Some(libc::EIO) && self.change_thread() => {}
                _ => return written,
            }
        }
    }

    /// With `proc_mem.force_override=ptrace`, a write goes through to code only while the file's
    /// thread lives and is traced by the writer. Returns true if that was not so, and now is.
    fn change_thread(&self) -> bool {
        let mut open = self.open.borrow_mut();
        if is_alive_and_ours(open.1) {
            return false;
        }
        let threads = self.process.threads().unwrap_or_default().into_iter();
        let other = threads
            .filter(|&tid| is_alive_and_ours(tid))
            .find_map(|tid| {
                let file = open_file(tid).ok()?;
                is_same_program(tid, [&open.0, &file]).then_some((file, tid))
            });
        other.map(|other| *open = other).is_some()
    }

    /// Reads a 64-bit word.
    pub fn read_word(&self, address: u64) -> io::Result<u64> {
        self.read_words(address).map(|[word]| word)
    }

    /// Reads consecutive 64-bit words at once.
    pub fn read_words<const N: usize>(&self, address: u64) -> io::Result<[u64; N]> {
        let mut bytes = [[0; 8]; N];
        (self.open.borrow().0).read_exact_at(bytes.as_flattened_mut(), address)?;
        Ok(bytes.map(u64::from_le_bytes))
    }

    /// Writes consecutive 64-bit words at once.
    pub fn write_words(&self, address: u64, words: &[u64]) -> io::Result<()> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.write(address, &bytes)
    }
}

fn open_file(tid: Tid) -> io::Result<File> {
    let path = tid.proc_path("mem");
    OpenOptions::new().read(true).write(true).open(path)
}

fn is_alive_and_ours(tid: Tid) -> bool {
    let status = tid.status();
    // A thread that is ending loses its memory before it is a zombie.
    status.get("VmSize").is_some() && status.tracer() == Some(Tid::ours())
}

/// A process can call exec and leave its memory to a child that shares it. The random bytes that
/// the kernel gives each program tell the two apart.
fn is_same_program(tid: Tid, files: [&File; 2]) -> bool {
    let address = Auxv::saved(tid).ok().map(|auxv| auxv.get(libc::AT_RANDOM));
    let [old, new] = files.map(|file| {
        let mut bytes = [0; 16];
        file.read_exact_at(&mut bytes, address?).ok()?;
        Some(bytes)
    });
    old.is_some() && old == new
}
