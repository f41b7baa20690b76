//! Finds the sleds: bytes among the code that a program may rewrite while it runs.

use super::patchable::listed_nops;
use super::routine::Routine;
use crate::Elf;
use crate::arch::patterns::is_all_nops;
use crate::bytes::u64_at;

/// The first byte of each sled, in no order. The NOPs at a patchable entry itself are there for tracers.
pub(super) fn starts(elf: &Elf, routines: &[Routine<'_>]) -> Vec<u64> {
    let mut starts = listed_nops(elf);
    starts.retain(|&first| {
        let next = routines.get(routines.partition_point(|routine| routine.address < first));
        let nops = next.and_then(|next| elf.bytes_in(&(first..next.address)));
        nops.is_some_and(|nops| !nops.is_empty() && is_all_nops(nops))
    });
    starts.extend(xray_sleds(elf));
    starts
}

fn xray_sleds(elf: &Elf) -> impl Iterator<Item = u64> {
    const ENTRY_SIZE: usize = 32;
    /// From version 2 on, an entry's address counts from the entry.
    const VERSION_AT: usize = 18;
    let table = elf.section_range("xray_instr_map").unwrap_or(0..0);
    let bytes = elf.bytes_in(&table);
    let (entries, _) = bytes.unwrap_or_default().as_chunks::<ENTRY_SIZE>();
    (table.step_by(ENTRY_SIZE).zip(entries)).filter_map(|(place, entry)| {
        let base = if entry[VERSION_AT] < 2 { 0 } else { place };
        Some(base.wrapping_add(u64_at(entry, 0)?))
    })
}
