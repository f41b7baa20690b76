//! The pieces of code that the unwind tables describe.

use gimli::UnwindContext;
use rayon::prelude::*;

use super::lsda::add_landing_pads;
use crate::unwind::Stack;
use crate::{Elf, Layout};

/// One FDE.
pub(super) struct Described {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) fde: u64,
    /// The stack at `start`.
    pub(super) stack: Option<Stack>,
    /// The start of the code whose FDE comes just before this one in `.eh_frame`.
    pub(super) listed_after: Option<u64>,
}

/// The FDEs of the code in `layout`, sorted and without overlaps, and their landing pads.
pub(super) fn read(elf: &Elf, layout: &Layout) -> (Vec<Described>, Vec<u64>) {
    let mut index = elf.unwind_index();
    index.retain(|entry| layout.is_code(entry.0));
    index.dedup_by_key(|entry| entry.0);

    let describe = |at: usize, context: &mut UnwindContext<usize>, pads: &mut Vec<u64>| {
        let (start, fde) = index[at];
        let frame = elf.frame_at(fde)?;
        let next = index.get(at + 1).map_or(u64::MAX, |next| next.0);
        let end = start
            .saturating_add(frame.size())
            .min(next)
            .min(layout.code_around(start)?.end);
        if let Some(address) = frame.lsda()
            && let Some(table) = elf.bytes_from(address)
        {
            add_landing_pads(table, address, start, end - start, pads);
        }
        (start < end).then(|| Described {
            start,
            end,
            fde,
            stack: frame.stack_at(start, context),
            listed_after: None,
        })
    };
    let batches: Vec<(Vec<Described>, Vec<u64>)> = (0..index.len())
        .into_par_iter()
        .step_by(BATCH)
        .map(|first| {
            let (mut context, mut pads) = (UnwindContext::new(), Vec::new());
            let batch = first..index.len().min(first + BATCH);
            let frames = batch
                .filter_map(|at| describe(at, &mut context, &mut pads))
                .collect();
            pads.sort_unstable();
            pads.dedup();
            (frames, pads)
        })
        .collect();

    let (mut frames, mut pads) = (Vec::with_capacity(index.len()), Vec::new());
    for (some_frames, some_pads) in batches {
        frames.extend(some_frames);
        pads.extend(some_pads.into_iter().filter(|&pad| layout.is_code(pad)));
    }
    let mut as_listed: Vec<usize> = (0..frames.len()).collect();
    as_listed.sort_by_key(|&at| frames[at].fde);
    for pair in as_listed.windows(2) {
        frames[pair[1]].listed_after = Some(frames[pair[0]].start);
    }
    (frames, pads)
}

const BATCH: usize = 2048;
