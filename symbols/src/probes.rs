//! The places that a program's author has marked: SDT probes and LTTng-UST tracepoints.

use std::collections::HashMap;

use goblin::elf::program_header::PT_LOAD;

use crate::Elf;
use crate::bytes::{c_string, notes, u32_at, u64_at, words};

const NT_STAPSDT: u32 = 3;

/// One site of an SDT probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SdtNote<'a> {
    /// The first part of its name.
    pub provider: &'a [u8],
    /// The second part.
    pub name: &'a [u8],
    /// Its NOP.
    pub address: u64,
    /// A 16-bit variable. The program may skip the probe while it is 0.
    pub semaphore: Option<u64>,
    /// Each as `SIZE@OPERAND`, in the assembler's syntax.
    pub arguments: &'a [u8],
}

/// An LTTng-UST tracepoint, as version 2.13 lays it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tracepoint<'a> {
    /// The first part of its name.
    pub provider: &'a [u8],
    /// The second part.
    pub name: &'a [u8],
    /// Its `struct lttng_ust_tracepoint`.
    pub address: u64,
    /// Types and names by turns, such as `int, count, const char *, text`.
    pub signature: &'a [u8],
}

impl Tracepoint<'_> {
    /// The offset of the `int` that is not 0 while the tracepoint is enabled.
    pub const STATE: u64 = 24;
    /// The offset of the pointer to its callbacks.
    pub const CALLBACKS: u64 = 32;
    const PROVIDER: u64 = 8;
    const NAME: u64 = 16;
    const SIGNATURE: u64 = 48;
    const SIZE: u64 = 56;
}

impl Elf {
    /// The sites of SDT probes, sorted by address. Those in code that the linker dropped are left out.
    pub fn sdt_notes(&self) -> Vec<SdtNote<'_>> {
        let Some(bytes) = self.bytes_of(".note.stapsdt") else {
            return Vec::new();
        };
        let base = self.section_range(".stapsdt.base").map(|range| range.start);
        let layout = self.layout();
        let mut notes: Vec<_> = notes(bytes, 4, b"stapsdt", NT_STAPSDT)
            .filter_map(|content| self.sdt_note(content, base))
            .filter(|note| layout.is_code(note.address))
            .collect();
        notes.sort_by_key(|note| note.address);
        notes.dedup();
        notes
    }

    fn sdt_note<'a>(&self, content: &'a [u8], base: Option<u64>) -> Option<SdtNote<'a>> {
        // A tool that moves the sections after linking leaves the notes as they were.
        let shift = base.map_or(Some(0), |base| Some(base.wrapping_sub(u64_at(content, 8)?)))?;
        let semaphore = Some(u64_at(content, 16)?).filter(|&address| address != 0);
        let mut texts = content.get(24..)?.split(|&byte| byte == 0);
        Some(SdtNote {
            provider: texts.next()?,
            name: texts.next()?,
            address: u64_at(content, 0)?.wrapping_add(shift),
            semaphore: (semaphore.map(|address| address.wrapping_add(shift)))
                .filter(|&address| self.is_writable(address, 2)),
            arguments: texts.next().unwrap_or_default(),
        })
    }

    /// The tracepoints that the module defines, sorted by address.
    pub fn tracepoints(&self) -> Vec<Tracepoint<'_>> {
        let Some(list) = self.section_range("lttng_ust_tracepoints_ptrs") else {
            return Vec::new();
        };
        let relocated: HashMap<u64, u64> = self.relocated_words().collect();
        let word = |place: u64| {
            let stored = || u64_at(self.bytes_from(place)?, 0);
            relocated.get(&place).copied().or_else(stored)
        };
        let tracepoint = |place| {
            let address =
                word(place).filter(|&address| self.is_writable(address, Tracepoint::SIZE))?;
            let text = |field| c_string(self.bytes_from(word(address + field)?)?, 0);
            let size = u32_at(self.bytes_from(address)?, 0)?;
            (u64::from(size) >= Tracepoint::SIZE).then_some(Tracepoint {
                provider: text(Tracepoint::PROVIDER)?,
                name: text(Tracepoint::NAME)?,
                address,
                signature: text(Tracepoint::SIGNATURE)?,
            })
        };
        let stored = words(self.bytes_from(list.start).unwrap_or_default()).count();
        let places = list.step_by(8).take(stored);
        let mut tracepoints: Vec<_> = places.filter_map(tracepoint).collect();
        tracepoints.sort_by_key(|tracepoint| tracepoint.address);
        tracepoints.dedup();
        tracepoints
    }

    fn is_writable(&self, address: u64, size: u64) -> bool {
        self.segments(PT_LOAD).any(|load| {
            let end = address.wrapping_sub(load.p_vaddr).checked_add(size);
            load.is_write() && end.is_some_and(|end| end <= load.p_memsz)
        })
    }
}
