//! `replay --flat`: one numbered line for each entry and each exit.

use std::io;

use fntrace_format::ThreadId;

use super::merge_threads;
use super::step::{Step, StepKind};
use crate::analysis::{GAP_TEXT, View, ending_mark, stall_text};
use crate::text::Output;
use crate::waits::edge_text;

pub(crate) fn write(view: &View, out: &mut Output) -> io::Result<()> {
    out.end_line()?;
    let mut count = 0;
    let write_run = |thread: ThreadId, steps: &[Step]| {
        let tid = view.tid(thread);
        for step in steps.iter().filter(|step| step.repeats > 0) {
            let point;
            let (arrow, label, text, duration, mark) = match step.kind {
                StepKind::Open { site, .. } if let Some(wait) = view.kind(site).wait() => {
                    ("!!!", "ev", edge_text(wait, false), None, None)
                }
                StepKind::Close { site, duration, .. }
                    if let Some(wait) = view.kind(site).wait() =>
                {
                    ("!!!", "ev", edge_text(wait, true), Some(duration), None)
                }
                StepKind::Open { site, reopened } => {
                    let mark = reopened.map(|why| view.reopened_mark(site, why));
                    ("==>", "ip", view.name(site), None, mark)
                }
                StepKind::Close {
                    site,
                    ending,
                    duration,
                } => {
                    let mark = ending_mark(ending);
                    ("<==", "ip", view.name(site), Some(duration), mark)
                }
                StepKind::Stall { why, duration } => {
                    ("!!!", "ev", stall_text(why), Some(duration), None)
                }
                StepKind::Gap => ("XXX", "ev", GAP_TEXT, None, None),
                StepKind::Point(kind) => {
                    point = view.point_text(kind, step.payload.as_deref().unwrap_or_default());
                    let Some(text) = &point else { continue };
                    ("!!!", "ev", text.as_str(), None, None)
                }
            };
            let (depth, time) = (step.depth, step.time.0);
            out.text(&format!(
                "[{count}] {arrow} {tid}/{depth}: {label} ({text}), time ({time}"
            ));
            if let Some(duration) = duration {
                out.text(":");
                out.number(duration, 0);
            }
            out.text(")");
            if let Some(mark) = mark {
                out.comment(" ", |out| out.text(mark));
            }
            out.end_line()?;
            count += 1;
        }
        Ok(())
    };
    merge_threads::merge(view, false, write_run).map(drop)
}
