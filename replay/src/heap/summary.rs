//! The totals of each heap, and the reasons to doubt them.

use std::io::{self, Write};

use fntrace_format::{HeapEvent, Metadata};

use super::Heap;
use super::ledger::{Amount, Totals};
use super::runs::{Fate, Run};
use crate::escape::escape;

/// A run that called an allocator.
pub(super) struct Line {
    title: String,
    is_forked: bool,
    fate: Fate,
    totals: Totals,
}

impl Line {
    pub(super) fn of(run: Run) -> Option<Self> {
        let totals = run.ledger.totals;
        let calls = totals.allocated.blocks + totals.failures + totals.unknown + totals.stray_frees;
        (calls > 0).then(|| Self {
            title: format!("{} [{}]", escape(&run.name), run.pid),
            is_forked: run.is_forked,
            fate: run.fate,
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
        for line in &self.lines {
            let (totals, title) = (&line.totals, &line.title);
            let end = match line.fate {
                Fate::Exited => "never freed",
                Fate::Killed => "live when killed",
                Fate::Replaced => "live at exec",
                Fate::Unknown => "live at the end",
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

pub(super) fn doubts(metadata: &Metadata, lines: &[Line], gaps: u64) -> Vec<String> {
    let notices = (metadata.notices.iter()).filter(|it| it.starts_with(HeapEvent::NOTICE));
    let firsts = notices.filter_map(|it| it.lines().next());
    let mut doubts = Vec::from_iter(firsts.map(|it| escape(it).into_owned()));
    let mut doubt = |holds: bool, text: &str| doubts.extend(holds.then(|| text.to_owned()));
    let sum = |of: fn(&Line) -> u64| lines.iter().map(of).sum::<u64>();

    let was_attached = metadata.session.as_ref().is_some_and(|it| it.attached);
    doubt(
        was_attached,
        "blocks from before the attach are unknown, and count in neither the peak nor the leaks",
    );
    doubt(
        metadata.dropped.is_some(),
        "only the latest events were kept: earlier blocks count in neither the peak nor the leaks",
    );
    doubt(
        lines.iter().any(|it| it.fate == Fate::Unknown),
        "the trace ends before the program does, so what counts as leaked may yet have been freed",
    );
    doubt(
        gaps > 0,
        "events were lost: allocations may be missing, and blocks that were freed may count as leaked",
    );
    let unknown = sum(|it| it.totals.unknown);
    let calls = counted(unknown, "call");
    doubt(
        unknown > 0,
        &format!("the outcome of {calls} of an allocator was not seen; replay marks the gaps"),
    );
    let is_whole = !was_attached && metadata.dropped.is_none();
    let strays = sum(|it| {
        if it.is_forked {
            0
        } else {
            it.totals.stray_frees
        }
    });
    let cause = "part of the allocator may be inlined";
    doubt(
        is_whole && strays > 0,
        &format!(
            "{} matched no allocation: {cause}, or the program frees twice",
            counted(strays, "free")
        ),
    );
    let unseen = sum(|it| it.totals.unseen_frees);
    doubt(
        unseen > 0,
        &format!(
            "the place of {} was given out again with no free seen: {cause}, and the leaks too high",
            counted(unseen, "block")
        ),
    );
    doubts
}
