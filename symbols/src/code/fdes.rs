//! The pieces of code that the unwind tables describe.

use gimli::UnwindContext;
use rayon::prelude::*;

use super::lsda::add_landing_pads;
use crate::unwind::Stack;
use crate::{Elf, Layout};

const BATCH: usize = 2048;

/// The code that one FDE describes.
pub(super) struct FdeRange {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) fde_address: u64,
    /// The stack at `start`.
    pub(super) stack: Option<Stack>,
    /// The start of the code whose FDE comes just before this one in `.eh_frame`.
    pub(super) listed_after: Option<u64>,
}

/// The FDEs of the code in `layout`, sorted and without overlaps, and their landing pads.
pub(super) fn read(elf: &Elf, layout: &Layout) -> (Vec<FdeRange>, Vec<u64>) {
    let mut index = elf.unwind_index();
    index.retain(|&(start, _)| layout.is_code(start));
    index.dedup_by_key(|&mut (start, _)| start);

    let describe = |at: usize, context: &mut UnwindContext<usize>, pads: &mut Vec<u64>| {
        let (start, fde_address) = index[at];
        let fde = elf.fde_at(fde_address)?;
        let next = index.get(at + 1).map_or(u64::MAX, |next| next.0);
        let limit = next.min(layout.code_around(start)?.end);
        let end = start.saturating_add(fde.size()).min(limit);
        if let Some(address) = fde.lsda()
            && let Some(table) = elf.bytes_from(address)
        {
            add_landing_pads(table, address, start, end - start, pads);
        }
        (start < end).then(|| FdeRange {
            start,
            end,
            fde_address,
            stack: fde.stack_at(start, context),
            listed_after: None,
        })
    };
    let batches: Vec<(Vec<FdeRange>, Vec<u64>)> = (0..index.len())
        .into_par_iter()
        .step_by(BATCH)
        .map(|first| {
            let (mut context, mut pads) = (UnwindContext::new(), Vec::new());
            let batch = first..index.len().min(first + BATCH);
            let fdes = Vec::from_iter(batch.filter_map(|at| describe(at, &mut context, &mut pads)));
            pads.sort_unstable();
            pads.dedup();
            (fdes, pads)
        })
        .collect();

    let (mut fdes, mut pads) = (Vec::with_capacity(index.len()), Vec::new());
    for (batch_fdes, batch_pads) in batches {
        fdes.extend(batch_fdes);
        pads.extend(batch_pads.into_iter().filter(|&pad| layout.is_code(pad)));
    }
    let mut as_listed: Vec<usize> = (0..fdes.len()).collect();
    as_listed.sort_by_key(|&at| fdes[at].fde_address);
    for pair in as_listed.windows(2) {
        fdes[pair[1]].listed_after = Some(fdes[pair[0]].start);
    }
    (fdes, pads)
}
