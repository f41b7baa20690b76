//! A traced process's memory. Writes go through to its read-only code.

use super::Tid;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;

pub(crate) struct Memory(File);

impl Memory {
    /// It stays usable even if the process later forbids being looked into.
    pub(crate) fn open(tid: Tid) -> io::Result<Self> {
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .open(tid.proc_path("mem"))?;
        Ok(Self(file))
    }

    pub(crate) fn read(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.0.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }

    pub(crate) fn read_word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, address)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub(crate) fn write_words(&self, address: u64, words: &[u64]) -> io::Result<()> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.write(address, &bytes)
    }
}
