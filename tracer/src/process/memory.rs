//! A traced process's memory. Writes go through to its read-only code.

use super::Tid;
use std::cell::RefCell;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;

pub(crate) struct Memory {
    process: Tid,
    /// The `mem` file of one of its threads, and that thread.
    open: RefCell<(File, Tid)>,
}

impl Memory {
    /// It stays usable even if the process later forbids being looked into.
    pub(crate) fn open(tid: Tid) -> io::Result<Self> {
        Ok(Self {
            open: RefCell::new((open_file(tid)?, tid)),
            process: tid.status().id("Tgid").unwrap_or(tid),
        })
    }

    pub(crate) fn read(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.open.borrow().0.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        loop {
            let written = self.open.borrow().0.write_all_at(bytes, address);
            match written {
                Err(error) if error.raw_os_error() == Some(libc::EIO) && self.change_thread() => {}
                _ => return written,
            }
        }
    }

    /// With `proc_mem.force_override=ptrace`, a write goes through to code only while the file's
    /// thread lives and is traced by the writer. Gives true if that was not so, and now is.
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

    pub(crate) fn read_word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.open.borrow().0.read_exact_at(&mut bytes, address)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub(crate) fn write_words(&self, address: u64, words: &[u64]) -> io::Result<()> {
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
    status.get("VmSize").is_some() && status.id("TracerPid") == Some(Tid::ours())
}

/// A process can call exec and leave its memory to a child that shares it. The random bytes that
/// the kernel gives each program tell the two apart.
fn is_same_program(tid: Tid, files: [&File; 2]) -> bool {
    let vector = fs::read(tid.proc_path("auxv")).unwrap_or_default();
    let (words, _) = vector.as_chunks();
    let (pairs, _) = words.as_chunks();
    let mut entries = pairs.iter().map(|pair| pair.map(u64::from_le_bytes));
    let address = entries.find_map(|[key, value]| (key == libc::AT_RANDOM).then_some(value));
    let [old, new] = files.map(|file| {
        let mut bytes = [0; 16];
        file.read_exact_at(&mut bytes, address?).ok()?;
        Some(bytes)
    });
    old.is_some() && old == new
}
