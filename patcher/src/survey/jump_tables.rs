//! Reads jump tables.
//!
//! Bounds checks are not analysed. Whatever address a body computes is read as a table for as long
//! as its entries lead to code, which finds too many landing places rather than too few.

use rayon::prelude::*;

use super::extents::Extents;
use crate::module::{Section, bytes_from};
use crate::reference::{Kind, Reference};

/// What a table's entries count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// 4-byte entries, from the table's own address. `jumps`: its user has an indirect jump.
    Own { jumps: bool },
    /// 4-byte entries, from a label: `goto *(&&base + offsets[i])`.
    Label(u64),
    /// 8-byte addresses.
    Absolute,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Table {
    /// The start of the code that uses it.
    pub(crate) user: u64,
    address: u64,
    base: Base,
    len: usize,
}

impl Table {
    /// No compiler makes a larger one, and zeros would read as one without end.
    const MAX_LEN: usize = 1 << 16;

    pub(crate) fn new(user: u64, address: u64, base: Base) -> Self {
        Self {
            user,
            address,
            base,
            len: Self::MAX_LEN,
        }
    }

    pub(crate) fn targets(&self, memory: &[Section]) -> impl Iterator<Item = u64> {
        let (width, base) = match self.base {
            Base::Own { .. } => (4, self.address),
            Base::Label(label) => (4, label),
            Base::Absolute => (8, 0),
        };
        let entries = bytes_from(memory, self.address).chunks_exact(width);
        entries.take(self.len).map(move |entry| match *entry {
            [a, b, c, d] => base.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
            _ => entry.try_into().map_or(0, u64::from_le_bytes),
        })
    }

    /// Whether an entry with this target can belong to the table.
    fn admits(&self, extents: &Extents, target: u64) -> bool {
        match self.base {
            Base::Label(label) => extents.find(target) == extents.find(label),
            // An unreachable case may lead just past the end of a section.
            _ => extents.find(target).is_some() || extents.find(target.wrapping_sub(1)).is_some(),
        }
    }

    /// Whether the table before it in memory surely ends where this one starts.
    fn is_certain(&self, extents: &Extents, memory: &[Section]) -> bool {
        let in_user = |target| extents.find(target) == extents.find(self.user);
        matches!(self.base, Base::Own { jumps: true } | Base::Absolute)
            && self.targets(memory).take(4).any(in_user)
    }
}

/// Keeps the candidates that are tables, with their lengths, sorted by user.
pub(crate) fn measure(mut tables: Vec<Table>, extents: &Extents, memory: &[Section]) -> Vec<Table> {
    tables.retain(|table| {
        let first = table.targets(memory).next();
        first.is_some_and(|target| table.admits(extents, target))
    });
    // Read on into the next table, a table would give targets that are all off by its length.
    let is_certain = |table: &&Table| table.is_certain(extents, memory);
    let mut starts = Vec::from_iter(tables.iter().filter(is_certain).map(|table| table.address));
    starts.sort_unstable();
    tables.par_iter_mut().for_each(|table| {
        if let Some(next) = starts.get(starts.partition_point(|&start| start <= table.address)) {
            let width = if table.base == Base::Absolute { 8 } else { 4 };
            let room = (next - table.address).div_ceil(width) as usize;
            table.len = table.len.min(room);
        }
        let admitted = |&target: &u64| table.admits(extents, target);
        table.len = table.targets(memory).take_while(admitted).count();
    });
    // An array of function pointers holds entries only, and calling one of them is no loop.
    tables.retain(|table| {
        let is_label = |target| extents.body_at(target).is_none();
        table.base != Base::Absolute || table.targets(memory).any(is_label)
    });
    tables.sort_by_key(|table| table.user);
    tables
}

/// The landing places of `table` that matter to patching.
pub(crate) fn landings(table: &Table, extents: &Extents, memory: &[Section]) -> Vec<Reference> {
    let user = extents.body_around(table.user).map(|index| extents[index]);
    let is_deep =
        |target| user.is_some_and(|user| user.holds(target) && target - user.start >= user.movable);
    let mut targets: Vec<u64> = table.targets(memory).filter(|&at| !is_deep(at)).collect();
    targets.sort_unstable();
    targets.dedup();
    let reference = |target| Reference::fixed(Kind::Table, table.user, target);
    targets.into_iter().map(reference).collect()
}

/// Every aligned word of `data` that is the address of code.
pub(crate) fn code_pointers(data: &Section, extents: &Extents) -> impl Iterator<Item = u64> {
    let misalignment = data.address.wrapping_neg() as usize % 8;
    let (words, _) = data.bytes.get(misalignment..).unwrap_or(&[]).as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.filter(|&word| extents.find(word).is_some())
}
