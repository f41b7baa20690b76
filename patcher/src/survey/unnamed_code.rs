//! Makes bodies for the system instructions in code that has neither symbol nor FDE.
//!
//! That is all of a stripped musl, and the middle of glibc's `clone`. The same gaps may hold
//! tables, so bytes count as code only if they and all near them decode as compilers write.

use std::ops::Range;

use super::extents::Extent;
use crate::arch::{
    Instruction, branch_target, decoder, ends_flow, is_call, is_filler, is_improbable,
    is_local_branch, is_system, is_trap,
};
use crate::module::{Body, BodyKind};

/// How many bytes to either side must look like code too. About one instruction in seven that is
/// decoded from random bytes does not.
const MARGIN: u64 = 128;
/// A longer branch is taken to leave its function.
const LONGEST_BRANCH: u64 = 4096;

/// The bodies in the gap of `extent`. One that starts where the extent does is a longer form of its
/// own.
pub(super) fn bodies(extent: &Extent) -> Vec<Body> {
    let gap = extent.end..extent.limit();
    let (mut spans, mut system, mut improbable) = (Vec::new(), Vec::new(), Vec::new());
    let mut run_start = runs_into_gap(extent).then_some(extent.start);
    for instruction in decoder(extent.slice(gap.start, gap.end), gap.start) {
        let address = instruction.ip();
        if is_improbable(&instruction) {
            improbable.push(address);
        } else if is_system(&instruction) {
            system.push(address);
        }
        if let Some(target) = local_target(&instruction).filter(|target| gap.contains(target)) {
            spans.push(address.min(target)..address.max(target) + 1);
        }
        if !is_filler(&instruction) {
            run_start = run_start.or(Some(address));
        }
        if ends_flow(&instruction) || is_trap(&instruction) {
            spans.extend(run_start.take().map(|start| start..instruction.next_ip()));
        }
    }
    spans.extend(run_start.map(|start| start..gap.end));

    let is_wanted = |span: &Range<u64>| {
        let around = span.start.saturating_sub(MARGIN)..span.end + MARGIN;
        has_any(&system, span.clone()) && !has_any(&improbable, around)
    };
    let body = |span: Range<u64>| Body {
        start: span.start,
        size: span.end - span.start,
        kind: if span.start < gap.start {
            extent.kind
        } else {
            BodyKind::Label
        },
    };
    let functions = join_overlapping(spans).into_iter();
    functions.filter(is_wanted).map(body).collect()
}

fn runs_into_gap(extent: &Extent) -> bool {
    let last = extent.instructions().into_iter().last();
    last.is_some_and(|last| {
        !(ends_flow(&last) || is_call(&last) || is_filler(&last) || last.is_invalid())
    })
}

/// Where a branch leads that surely or nearly surely stays in its function.
fn local_target(instruction: &Instruction) -> Option<u64> {
    branch_target(instruction).filter(|target| {
        is_local_branch(instruction) && target.abs_diff(instruction.ip()) <= LONGEST_BRANCH
    })
}

fn has_any(sorted: &[u64], range: Range<u64>) -> bool {
    let first = sorted.get(sorted.partition_point(|&address| address < range.start));
    first.is_some_and(|&address| address < range.end)
}

fn join_overlapping(mut spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}
