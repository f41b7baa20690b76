//! Finds the entries of stripped functions that were built with `-fpatchable-function-entry`.
//!
//! GCC puts the NOPs before the start of the FDE, and the entry anywhere among them.

use std::ops::Range;

use super::routine::{Kind, Routine};
use crate::arch::patterns::{is_all_nops, possible_references};
use crate::bytes::words;
use crate::{Elf, Layout};

/// Moves the start of each unnamed routine back to where it is entered.
pub(super) fn include_leading_nops(elf: &Elf, layout: &Layout, routines: &mut [Routine<'_>]) {
    let mut sleds: Vec<(Range<u64>, usize)> = Vec::new();
    for first in listed_nops(elf) {
        let at = routines.partition_point(|routine| routine.address <= first);
        let is_free = at == 0 || routines[at - 1].end() <= first;
        if let Some(routine) = routines.get(at)
            && is_free
            && routine.kind == Kind::Unproven
            && sleds.last().is_none_or(|last| last.1 != at)
            && (elf.bytes_in(&(first..routine.address))).is_some_and(is_all_nops)
        {
            sleds.push((first..routine.address, at));
        }
    }
    if sleds.is_empty() {
        return;
    }

    // Each call passes the last place that anything refers to, so a stray match does no harm.
    let mut entries = vec![None; sleds.len()];
    let mut note = |target: u64| {
        let at = sleds.partition_point(|sled| sled.0.end <= target);
        if sleds.get(at).is_some_and(|sled| sled.0.contains(&target)) {
            entries[at] = entries[at].max(Some(target));
        }
    };
    let pointers = elf.pointers(|address| layout.is_code(address));
    pointers.into_iter().for_each(&mut note);
    for range in &layout.code {
        let code = elf.bytes_in(range).unwrap_or_default();
        possible_references(code, range.start).for_each(&mut note);
    }
    // Nothing here refers to a function that is reached through an absolute address. One option
    // set the offset for the whole program, so the others tell it, if they agree.
    let pairs = sleds.iter().zip(&entries);
    let mut offsets = pairs.filter_map(|(sled, entry)| Some((*entry)? - sled.0.start));
    let first = offsets.next();
    let usual = first.filter(|&first| offsets.all(|offset| offset == first));
    for ((nops, at), entry) in sleds.into_iter().zip(entries) {
        let routine = &mut routines[at];
        let entry = entry.or(usual.map(|offset| nops.start + offset));
        let entry = entry.unwrap_or(nops.end).min(nops.end);
        routine.size += routine.address - entry;
        routine.address = entry;
        routine.kind = Kind::Function;
    }
}

/// The first NOP of each patchable function, sorted.
pub(super) fn listed_nops(elf: &Elf) -> Vec<u64> {
    let Some(table) = elf.section_range("__patchable_function_entries") else {
        return Vec::new();
    };
    let mut nops: Vec<_> = words(elf.bytes_in(&table).unwrap_or_default()).collect();
    let in_table = |(place, value)| table.contains(&place).then_some(value);
    nops.extend(elf.relocated_words().filter_map(in_table));
    nops.sort_unstable();
    nops.dedup();
    nops
}
