//! Opens a trace for a view, and refuses one that lacks the view's data.

use std::path::Path;

use fntrace_format::Trace;
use fntrace_replay::{Measure, View};

use super::async_tasks;
use super::options::options_with_all_filters;
use super::warnings::{self, say_what_lacks};
use crate::message::{Failure, say};
use crate::options::Common;

pub(crate) fn open(dir: &Path) -> Result<Trace, Failure> {
    Trace::open(dir).map_err(Failure::new)
}

/// Opens the trace that `-d` names, and after `show` says which options selected nothing of it.
pub(crate) fn with_trace(
    common: &Common,
    show: impl FnOnce(&Trace) -> Result<(), Failure>,
) -> Result<(), Failure> {
    with_trace_in(common, &common.data, |trace, _| {
        show(trace)?;
        let mut messages = fntrace_replay::unmatched(trace, &options_with_all_filters(common));
        if let Some(last) = messages.last_mut() {
            *last += common.how_to_keep();
        }
        messages.iter().for_each(say);
        Ok(())
    })
}

/// Warns of damage after `show`: some is found only by reading, and a pager would hide the warning.
/// Also gives `show` the messages about async tasks that will follow it.
pub(crate) fn with_trace_in(
    common: &Common,
    dir: &Path,
    show: impl FnOnce(&Trace, &[String]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut trace = open(dir)?;
    require_overhead(common, dir, &trace)?;
    let mut lacking = complete(common, &mut trace);
    lacking.extend(warnings::caveats(common, &trace));
    let shown = match common.async_tasks {
        true => async_tasks::as_threads(&mut trace).and_then(|(mut tasks, task_warnings)| {
            add_located_frames(common, &mut tasks);
            lacking.extend_from_slice(&task_warnings);
            show(&tasks, &task_warnings)
        }),
        false => {
            add_located_frames(common, &mut trace);
            show(&trace, &[])
        }
    };
    say_what_lacks(dir, &trace, &lacking);
    shown
}

/// Adds the names, lines and locations that debug files have. Gives messages about those that are lacking.
pub(crate) fn complete(common: &Common, trace: &mut Trace) -> Vec<String> {
    let wants_inlined = common.inlining.is_asked_for();
    let wants_lines = wants_inlined || common.srcline || common.filters.rules.needs_sources();
    let lacking = common.debug_files.complete(trace, wants_lines);
    if (common.inlining).adds_frames(trace.metadata().sampling.is_some()) {
        let looks_further = wants_lines || common.debug_files.has_folders();
        let search = common.debug_files.search();
        fntrace_replay::add_locations(trace.metadata_mut(), &search, looks_further);
    }
    lacking
}

/// Adds the frames of inlined and of sampled functions, if the view is to have them.
pub(crate) fn add_located_frames(common: &Common, trace: &mut Trace) {
    if (common.inlining).adds_frames(trace.metadata().sampling.is_some()) {
        fntrace_replay::add_located_frames(trace.metadata_mut(), common.inlining.allows_inlined());
    }
}

/// Refuses `--compensate` for a trace that does not know the hooks' cost.
pub(crate) fn require_overhead(common: &Common, dir: &Path, trace: &Trace) -> Result<(), Failure> {
    if !common.compensate || trace.metadata().overhead.is_some() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "cannot compensate {}: it holds no measurement of the hooks' cost\n  \
         leave out --compensate, or record it again",
        dir.display()
    )))
}

/// Refuses a trace that lacks what `measure` weighs: an empty view would say that there was none.
pub(crate) fn require_measure(view: &View, measure: Option<&Measure>) -> Result<(), Failure> {
    let Some(measure) = measure.filter(|measure| !measure.is_in(view)) else {
        return Ok(());
    };
    // The recorder may have noted why allocations are missing.
    view.heap_caveats().iter().for_each(say);
    Err(Failure::new(measure.missing_message()))
}
