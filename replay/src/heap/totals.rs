//! The totals of each heap, and the warnings that they may be wrong.

use std::io::{self, Write};

use fntrace_format::{HeapEvent, Metadata};

use super::Heap;
use super::live_blocks::{Amount, Totals};
use super::program_runs::{ProgramRun, RunEnd};
use crate::analysis::escape;

/// The totals of a run that called an allocator.
pub(super) struct RunTotals {
    title: String,
    is_forked: bool,
    end: RunEnd,
    totals: Totals,
}

impl RunTotals {
    pub(super) fn of(run: ProgramRun) -> Option<Self> {
        let totals = run.blocks.totals;
        let calls =
            totals.allocated.blocks + totals.failures + totals.unknown + totals.unmatched_frees;
        (calls > 0).then(|| Self {
            title: format!("{} [{}]", escape(&run.name), run.pid),
            is_forked: run.is_forked,
            end: run.end,
            totals,
        })
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Heap {
    /// Writes a few lines for each process, and for each program that it ran.
    pub fn write_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        for run in &self.runs {
            let (totals, title) = (&run.totals, &run.title);
            let end = match run.end {
                RunEnd::Exited => "never freed",
                RunEnd::Killed => "live when killed",
                RunEnd::Replaced => "live at exec",
                RunEnd::Unknown => "live at the end",
            };
            writeln!(out, "# heap of {title}")?;
            for (label, Amount { bytes, blocks }) in [
                ("allocated", totals.allocated),
                ("peak", totals.peak),
                (end, totals.live),
            ] {
                let (bytes, blocks) = (counted(bytes, "byte"), counted(blocks, "block"));
                writeln!(out, "#   {label:<17}: {bytes} in {blocks}")?;
            }
            if totals.failures > 0 {
                let calls = counted(totals.failures, "call");
                writeln!(out, "#   {:<17}: {calls}", "failed")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

pub(super) fn caveats(metadata: &Metadata, runs: &[RunTotals], gaps: u64) -> Vec<String> {
    let notices = (metadata.notices.iter()).filter(|notice| notice.starts_with(HeapEvent::NOTICE));
    let firsts = notices.filter_map(|notice| notice.lines().next());
    let mut caveats = Vec::from_iter(firsts.map(|notice| escape(notice).into_owned()));
    let mut warn_if = |holds: bool, text: &str| caveats.extend(holds.then(|| text.to_owned()));
    let sum = |of: fn(&RunTotals) -> u64| runs.iter().map(of).sum::<u64>();

    let session = metadata.session.as_ref();
    let was_attached = session.is_some_and(|session| session.attached);
    warn_if(
        was_attached,
        "blocks from before the attach are unknown, and count in neither the peak nor the leaks",
    );
    warn_if(
        metadata.dropped.is_some(),
        "only the latest events were kept: earlier blocks count in neither the peak nor the leaks",
    );
    warn_if(
        runs.iter().any(|run| run.end == RunEnd::Unknown),
        "the trace ends before the program does, so what counts as leaked may yet have been freed",
    );
    warn_if(
        gaps > 0,
        "events were lost: allocations may be missing, and blocks that were freed may count as leaked",
    );
    let unknown = sum(|run| run.totals.unknown);
    let calls = counted(unknown, "call");
    warn_if(
        unknown > 0,
        &format!("the outcome of {calls} of an allocator was not seen; replay marks the gaps"),
    );
    let is_whole = !was_attached && metadata.dropped.is_none();
    let not_forked = runs.iter().filter(|run| !run.is_forked);
    let unmatched = not_forked.map(|run| run.totals.unmatched_frees).sum();
    let frees = counted(unmatched, "free");
    let cause = "part of the allocator may be inlined";
    warn_if(
        is_whole && unmatched > 0,
        &format!("{frees} matched no allocation: {cause}, or the program frees twice"),
    );
    let unseen = sum(|run| run.totals.unseen_frees);
    let blocks = counted(unseen, "block");
    warn_if(
        unseen > 0,
        &format!(
            "the place of {blocks} was given out again with no free seen: {cause}, and the leaks too high"
        ),
    );
    caveats
}
