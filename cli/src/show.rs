//! What all commands that read a trace share.

use std::path::Path;

use fntrace_format::Trace;
use fntrace_replay::Options;

use crate::message::{Failure, say, say_what_lacks};
use crate::options::Common;
use crate::{overhead, tasks, terminal};

/// How many functions with estimated times to name.
const MAX_NAMED: usize = 5;

pub(crate) fn warn_of_estimates(estimated: &[&str]) {
    if !estimated.is_empty() {
        let (named, others) = estimated.split_at(estimated.len().min(MAX_NAMED));
        let more = if others.is_empty() {
            "".into()
        } else {
            format!(" and {} more", others.len())
        };
        say(format!(
            "some returns were not seen, so times are estimated for {}{more}",
            named.join(", ")
        ));
    }
}

pub(crate) fn view_options(common: &Common) -> Options {
    Options {
        rules: common.filters.rules_for_viewing(),
        tids: common.filters.tids.clone(),
        range: common.filters.range,
        demangle: common.demangle.into(),
        color: terminal::wants_color(common.color, common.output_file().is_none()),
        no_values: common.no_args,
        no_events: common.no_event,
        no_waits: common.no_sched,
        no_preemptions: common.no_sched_preempt,
        srcline: common.srcline,
        compensate: common.compensate,
        weight: None,
    }
}

/// With all the filters, even if they have just been applied while recording.
pub(crate) fn typed_options(common: &Common) -> Options {
    Options {
        rules: common.filters.rules.clone(),
        ..view_options(common)
    }
}

pub(crate) fn open(dir: &Path) -> Result<Trace, Failure> {
    Trace::open(dir).map_err(|error| Failure::new(error, 1))
}

/// Opens the trace that `-d` names, and after `show` says which options selected nothing of it.
pub(crate) fn with_trace(
    common: &Common,
    show: impl FnOnce(&Trace) -> Result<(), Failure>,
) -> Result<(), Failure> {
    with_trace_in(common, &common.data, |trace| {
        show(trace)?;
        let mut messages = fntrace_replay::unmatched(trace, &typed_options(common));
        if let Some(last) = messages.last_mut() {
            *last += common.how_to_keep();
        }
        messages.iter().for_each(say);
        Ok(())
    })
}

/// For `record`, which shows nothing. The exit status matters more, so nothing here fails.
pub(crate) fn say_unmatched_in_recording(common: &Common) {
    let filters = &common.filters;
    if filters.rules.tells_functions_apart()
        && let Ok(trace) = Trace::open(&common.data)
    {
        let options = Options {
            rules: filters.rules.clone(),
            ..Options::default()
        };
        fntrace_replay::unmatched(&trace, &options)
            .iter()
            .for_each(say);
    }
}

/// Warns of damage after `show`: some is found only by reading, and a pager would hide the warning.
pub(crate) fn with_trace_in(
    common: &Common,
    dir: &Path,
    show: impl FnOnce(&Trace) -> Result<(), Failure>,
) -> Result<(), Failure> {
    with_trace_and_doubts(common, dir, |trace, _| show(trace))
}

/// Also gives `show` the messages about async tasks that will follow it.
pub(crate) fn with_trace_and_doubts(
    common: &Common,
    dir: &Path,
    show: impl FnOnce(&Trace, &[String]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut trace = open(dir)?;
    overhead::check(common, dir, &trace)?;
    let mut lacking = complete(common, &mut trace);
    lacking.extend(overhead::caveats(common, &trace));
    let shown = match common.async_tasks {
        true => tasks::as_threads(&mut trace).and_then(|(tasks, doubts)| {
            lacking.extend_from_slice(&doubts);
            show(&tasks, &doubts)
        }),
        false => show(&trace, &[]),
    };
    say_what_lacks(dir, &trace, &lacking);
    shown
}

/// Adds the names and lines that debug files have. Gives messages about those that are lacking.
pub(crate) fn complete(common: &Common, trace: &mut Trace) -> Vec<String> {
    let wants_lines = common.srcline || common.filters.rules.needs_sources();
    common.debug_files.complete(trace, wants_lines)
}
