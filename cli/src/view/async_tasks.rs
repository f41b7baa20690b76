//! `--async` in the commands that read a trace.

use std::io;

use fntrace_format::Trace;
use fntrace_replay::{AsyncTasks, Measure};

use crate::message::Failure;
use crate::options::Common;

pub(crate) fn read(trace: &Trace) -> Result<AsyncTasks, Failure> {
    let tasks = AsyncTasks::new(trace);
    if tasks.is_empty() {
        return Err(Failure::new(
            "the trace has no async tasks\n  \
             record with --async, which says why if it can see none in the program",
        ));
    }
    Ok(tasks)
}

/// Refuses a measure that async tasks don't have.
pub(crate) fn check(common: &Common, measure: Option<&Measure>) -> Result<(), Failure> {
    match common.async_tasks && measure.is_some_and(|measure| measure.needs_threads) {
        true => Err(Failure::usage(
            "allocations and the wakers of threads can't be shown by async task\n  leave --async out",
        )),
        false => Ok(()),
    }
}

/// The trace in which each async task is a thread, and messages about what it lacks.
pub(crate) fn as_threads(trace: &mut Trace) -> Result<(Trace, Vec<String>), Failure> {
    let tasks = read(trace)?;
    let sorted = fntrace_replay::as_threads(trace, &tasks);
    Ok((sorted.map_err(cannot_sort)?, tasks.caveats()))
}

/// Checks before a recording that `TMPDIR` is usable: [`as_threads`] needs it if the trace is large.
pub(crate) fn check_temporary_folder() -> Result<(), Failure> {
    tempfile::tempfile().map(drop).map_err(cannot_sort)
}

fn cannot_sort(error: io::Error) -> Failure {
    let remedy = "set TMPDIR to a folder with room for a copy of the trace";
    Failure::new(format!(
        "cannot sort the calls by task: {error}\n  {remedy}"
    ))
}
