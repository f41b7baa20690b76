//! The auxiliary vector on a new program's stack.

use crate::process::{Maps, Memory, Tid};
use std::io;

pub(super) struct Auxv {
    /// Each entry's key, its value, and the address of the value.
    entries: Vec<(u64, u64, u64)>,
}

impl Auxv {
    /// `stack` points at argc. The arguments and the environment follow, each ended by a null.
    pub(super) fn read(memory: &Memory, maps: &Maps, stack: u64) -> io::Result<Self> {
        let end = maps.at(stack).map_or(stack, |area| area.range.end);
        let bytes = memory.read(stack, (end - stack) as usize)?;
        let words = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word));
        let mut words = words.zip((stack..).step_by(8)).skip(1);
        for _ in 0..2 {
            words.find(|&(word, _)| word == 0);
        }
        let mut entries = Vec::new();
        while let (Some((key @ 1.., _)), Some((value, address))) = (words.next(), words.next()) {
            entries.push((key, value, address));
        }
        Ok(Self { entries })
    }

    /// The kernel's copy, which can't be changed.
    pub(super) fn saved(tid: Tid) -> io::Result<Self> {
        let bytes = std::fs::read(tid.proc_path("auxv"))?;
        let entries = bytes.as_chunks().0.as_chunks().0.iter().map(|words| {
            let [key, value] = words.map(u64::from_le_bytes);
            (key, value, 0)
        });
        Ok(Self {
            entries: entries.collect(),
        })
    }

    pub(super) fn get(&self, key: u64) -> u64 {
        self.entries
            .iter()
            .find(|entry| entry.0 == key)
            .map_or(0, |entry| entry.1)
    }

    pub(super) fn set(&self, memory: &Memory, key: u64, value: u64) -> io::Result<()> {
        let entry = self.entries.iter().find(|entry| entry.0 == key);
        memory.write_words(entry.ok_or(io::ErrorKind::NotFound)?.2, &[value])
    }
}
