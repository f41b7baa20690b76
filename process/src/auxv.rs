//! The auxiliary vector, in which the kernel tells a new program about itself.

use crate::memory::structs_of;
use crate::tid::Tid;
use std::{fs, io};

/// A program's auxiliary vector.
pub struct Auxv {
    /// Each entry's key and value.
    entries: Vec<[u64; 2]>,
    /// The address of the first entry, or 0 for the kernel's copy.
    start: u64,
}

impl Auxv {
    /// `stack` is a new program's, from argc at `address` on. The arguments and the environment
    /// follow argc, each ended by a null.
    pub fn on_stack(stack: &[u8], address: u64) -> Self {
        let words = stack.as_chunks::<8>().0.iter().enumerate().skip(1);
        let mut nulls = words.filter(|(_, word)| **word == [0; 8]);
        let last_null = nulls.nth(1);
        let offset = last_null.map_or(stack.len(), |(index, _)| 8 * (index + 1));
        Self::parse(&stack[offset..], address + offset as u64)
    }

    /// The kernel's copy, which can't be changed.
    pub fn saved(tid: Tid) -> io::Result<Self> {
        Ok(Self::parse(&fs::read(tid.proc_path("auxv"))?, 0))
    }

    fn parse(bytes: &[u8], start: u64) -> Self {
        let entries = structs_of(bytes).take_while(|&[key, _]| key != 0);
        let entries = entries.collect();
        Self { entries, start }
    }

    /// The value for one of `libc::AT_*`, or 0.
    pub fn get(&self, key: u64) -> u64 {
        let entry = self.entries.iter().find(|entry| entry[0] == key);
        entry.map_or(0, |entry| entry[1])
    }

    /// Where a key's value lies, in a vector that was read from the stack.
    pub fn address_of(&self, key: u64) -> io::Result<u64> {
        let index = self.entries.iter().position(|entry| entry[0] == key);
        Ok(self.start + 16 * index.ok_or(io::ErrorKind::NotFound)? as u64 + 8)
    }
}
