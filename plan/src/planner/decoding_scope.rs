//! Decides how much of a module's code has to be decoded.
//!
//! A library in which nothing is selected needs hooks in a few functions at most. Decoding all of
//! it would take a second for the largest, at each first start.

use std::cmp::Reverse;
use std::ops::Range;
use std::slice::from_ref;

use fntrace_patcher::{SHORT_BRANCH_REACH, Section};
use fntrace_symbols::Elf;
use rayon::prelude::*;

use super::symbol_scan::Scan;
use super::syscalls;

/// A part of a module's code. Both lists are sorted and free of overlaps.
pub(super) struct Scope {
    /// What may be changed.
    pub(super) focus: Vec<Range<u64>>,
    /// That, and all code that may lead into the middle of it.
    pub(super) decoded: Vec<Range<u64>>,
}

impl Scope {
    /// Gives nothing if all of the code matters.
    pub(super) fn of(scan: &Scan<'_>) -> Option<Scope> {
        let support = scan.support_code()?;
        let code = sections(scan.elf, &scan.layout.code);
        let opcodes: Vec<u64> = code.iter().flat_map(Section::system_opcodes).collect();
        let index = match opcodes.is_empty() {
            true => Vec::new(),
            false => scan.elf.unwind_index(),
        };
        let blocks = CodeBlocks {
            code: &code,
            index: &index,
        };
        let mut holders = Vec::from_iter(opcodes.iter().filter_map(|&at| blocks.around(at)));
        holders.dedup();
        let is_wanted = |number| syscalls::is_wanted(number, scan.selection);
        let has_call = |code: &Section| code.has_system_instruction(is_wanted);
        let has_wanted =
            |holder: &Range<u64>| sections(scan.elf, from_ref(holder)).iter().any(has_call);
        let holders: Vec<_> = (holders.into_par_iter().with_min_len(256))
            .filter(has_wanted)
            .collect();
        if holders.is_empty() {
            let (focus, decoded) = (joined(support.clone()), joined(support));
            return Some(Scope { focus, decoded });
        }

        let mut focus = [holders, support].concat();
        focus.sort_unstable_by_key(|range| (range.start, Reverse(range.end)));
        focus.dedup_by(|next, kept| next.end <= kept.end);
        let sources = code.iter().flat_map(|code| code.branches_into(&focus));
        let mut decoded = focus.clone();
        decoded.extend(sources.filter_map(|source| blocks.around(source)));
        decoded.extend(focus.iter().flat_map(|range| blocks.near(range)));
        decoded.extend(blocks.listed_beside(&focus));
        Some(Scope {
            focus: joined(focus),
            decoded: joined(decoded),
        })
    }
}

/// The code, cut wherever a section or an FDE starts. Decoding can start at any cut.
struct CodeBlocks<'a> {
    code: &'a [Section<'a>],
    /// The start of each FDE's code with the FDE's address, sorted.
    index: &'a [(u64, u64)],
}

impl CodeBlocks<'_> {
    fn around(&self, address: u64) -> Option<Range<u64>> {
        let extent = |code: &Section| code.address..code.address + code.bytes.len() as u64;
        let mut sections = self.code.iter().map(extent);
        let section = sections.find(|section| section.contains(&address))?;
        let after = self.index.partition_point(|entry| entry.0 <= address);
        let start = self.index[..after].last().map_or(0, |entry| entry.0);
        let end = self.index.get(after).map_or(u64::MAX, |entry| entry.0);
        Some(start.max(section.start)..end.min(section.end))
    }

    /// The blocks from which a short jump can reach `range`.
    fn near(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let low = range.start.saturating_sub(SHORT_BRANCH_REACH);
        let high = range.end + SHORT_BRANCH_REACH;
        let before = move |next: &Range<u64>| {
            self.around(next.start.checked_sub(1).filter(|&at| at >= low)?)
        };
        let after = move |last: &Range<u64>| self.around(last.end).filter(|_| last.end < high);
        let before = std::iter::successors(before(range), before);
        before.chain(std::iter::successors(after(range), after))
    }

    /// The blocks whose FDEs are next to the FDEs of `ranges`, as a function's and its cold part's are.
    /// A jump table may be all that leads from one to the other.
    fn listed_beside(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut listed = self.index.to_vec();
        listed.sort_by_key(|entry| entry.1);
        let is_given = |entry: &(u64, u64)| {
            (ranges.binary_search_by_key(&entry.0, |range| range.start)).is_ok()
        };
        let pairs = listed.windows(2).filter(|pair| pair.iter().any(is_given));
        (pairs.flatten().filter_map(|entry| self.around(entry.0))).collect()
    }
}

fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

pub(super) fn sections<'a>(elf: &'a Elf, ranges: &[Range<u64>]) -> Vec<Section<'a>> {
    let section = |range: &Range<u64>| {
        Some(Section {
            address: range.start,
            bytes: elf.bytes_at(range.start, (range.end - range.start) as usize)?,
        })
    };
    ranges.iter().filter_map(section).collect()
}
