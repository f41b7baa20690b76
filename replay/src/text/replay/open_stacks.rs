//! The frames that were still open when their thread, or the trace, ended.

use std::collections::BTreeSet;
use std::io::{self, Write};

use fntrace_format::{Status, ThreadId};

use crate::analysis::{Frame, TimeRange, View, Walk};
use crate::text::{Output, signal_meaning, signal_name};

const TITLE: &str = "fntrace stopped tracing with remaining functions";
const RANGE_TITLE: &str = "these calls last throughout the range";

/// How many frames [`open_stack`] shows at each end of a stack that overflowed.
const FRAMES_AT_EACH_END: usize = 32;

/// Writes the frames that `thread` left open, innermost first, without the middle of a very deep
/// stack. Only the thread's last chunk is read.
pub fn open_stack(view: &View, thread: ThreadId, out: &mut dyn Write) -> io::Result<()> {
    let Some(events) = view.trace.parts(thread, 0).pop() else {
        return Ok(());
    };
    let mut walk = Walk::new(view, thread, events, TimeRange::ALL, ());
    while walk.advance() {}
    let mut out = Output::new(out, view.options.color);
    let frames = walk.into_stack().frames;
    let left_out = FRAMES_AT_EACH_END..frames.len().saturating_sub(FRAMES_AT_EACH_END);
    for (depth, frame) in frames.iter().enumerate().rev() {
        if !left_out.contains(&depth) || left_out.len() == 1 {
            write_frame(view, depth, frame, &mut out)?;
        } else if depth == left_out.start {
            let count = left_out.len();
            out.line(&format!("... {count} more frames, which replay shows"))?;
        }
    }
    out.flush()
}

/// The end of `replay`: each stack left open, and the signals that ended their processes.
pub(crate) fn write_remaining(
    view: &View,
    stacks: &[(ThreadId, Vec<Frame>)],
    out: &mut Output,
) -> io::Result<()> {
    if !stacks.is_empty() {
        let mut frames = stacks.iter().flat_map(|(_, frames)| frames);
        let spans_range = view.range.end.0 != u64::MAX && frames.all(|frame| frame.began_earlier);
        let title = if spans_range { RANGE_TITLE } else { TITLE };
        out.line(&format!("\n{title}\n{}", "=".repeat(title.len())))?;
    }
    let metadata = view.trace.metadata();
    let mut killed = BTreeSet::new();
    for (thread, frames) in stacks {
        out.line(&format!("task: {}", view.tid(*thread)))?;
        for (depth, frame) in frames.iter().enumerate().rev() {
            write_frame(view, depth, frame, out)?;
        }
        out.end_line()?;
        if let Some(info) = metadata.threads.get(thread)
            && let Some(Status::Signalled(signal)) = info.status
        {
            killed.insert((info.thread.pid, signal));
        }
    }
    if let Some(Status::Signalled(signal)) = metadata.end.as_ref().and_then(|end| end.status)
        && let Some(program) = view.thread(ThreadId(0))
    {
        killed.insert((program.pid, signal));
    }
    for (pid, signal) in killed {
        let (name, meaning) = (signal_name(signal), signal_meaning(signal));
        out.line(&format!(
            "process {pid} was terminated by {name} ({meaning})"
        ))?;
    }
    Ok(())
}

fn write_frame(view: &View, depth: usize, frame: &Frame, out: &mut Output) -> io::Result<()> {
    out.line(&format!("[{depth}] {}", view.name(frame.site)))
}
