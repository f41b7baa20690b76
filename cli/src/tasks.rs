//! `--async` in the commands that read a trace.

use std::io;

use fntrace_filter::Rules;
use fntrace_format::Trace;
use fntrace_replay::{AsyncReport, AsyncTable, AsyncTasks, Format, Measure};

use crate::message::{Failure, say, say_what_lacks};
use crate::options::Common;
use crate::temporary::Temporary;
use crate::{output, show};

pub(crate) fn read(trace: &Trace) -> Result<AsyncTasks, Failure> {
    let tasks = AsyncTasks::new(trace);
    if tasks.is_empty() {
        return Err(Failure::new(
            "the trace has no async tasks\n  \
             record with --async, which says why if it can see none in the program",
            1,
        ));
    }
    Ok(tasks)
}

/// Refuses a measure that async tasks don't have.
pub(crate) fn check(common: &Common, measure: Option<&Measure>) -> Result<(), Failure> {
    match common.async_tasks && measure.is_some_and(|it| it.needs_threads) {
        true => Err(Failure::usage(
            "allocations and the wakers of threads can't be shown by async task\n  leave --async out",
        )),
        false => Ok(()),
    }
}

/// The trace in which each async task is a thread, and messages about what it lacks.
pub(crate) fn as_threads(trace: &mut Trace) -> Result<(Trace, Vec<String>), Failure> {
    let tasks = read(trace)?;
    let folder = folder_for_copy()?;
    let written = fntrace_replay::as_threads(trace, &tasks, &folder.path().join("tasks"));
    Ok((written.map_err(cannot_sort)?, tasks.doubts()))
}

/// Where [`as_threads`] writes its trace.
pub(crate) fn folder_for_copy() -> Result<Temporary, Failure> {
    Temporary::folder().map_err(cannot_sort)
}

fn cannot_sort(error: io::Error) -> Failure {
    let remedy = "set TMPDIR to a folder with room for a copy of the trace";
    Failure::new(
        format!("cannot sort the calls by task: {error}\n  {remedy}"),
        1,
    )
}

/// Refuses what the two tables of tasks can't heed.
pub(crate) fn check_report(common: &Common) -> Result<(), Failure> {
    let filters = &common.filters;
    let unheeded = if drops_calls(&filters.rules) || filters.range.field().is_some() {
        "takes no filter but --tid, with the numbers of tasks"
    } else if common.compensate {
        "can't compensate its table"
    } else {
        return Ok(());
    };
    Err(Failure::usage(format!(
        "report --async {unheeded}\n  leave that out, or add --frames for a table of functions"
    )))
}

/// Prints where the tasks waited, or each task.
pub(crate) fn report(common: &Common, table: &AsyncTable, format: Format) -> Result<(), Failure> {
    let filters = &common.filters;
    let trace = show::open(&common.data)?;
    let shown = read(&trace).and_then(|tasks| {
        let report = AsyncReport::new(&tasks, trace.metadata(), &filters.tids);
        output::print(common, |out| report.write(table, format, out))?;
        tasks.unmatched(&filters.tids).iter().for_each(say);
        tasks.doubts().iter().for_each(say);
        Ok(())
    });
    say_what_lacks(
        &common.data,
        &trace,
        crate::overhead::dropped(&trace).as_slice(),
    );
    shown
}

pub(crate) fn drops_calls(rules: &Rules) -> bool {
    !rules.functions.is_empty()
        || !rules.locations.is_empty()
        || rules.min_duration.0 > 0
        || rules.min_size > 0
        || rules.max_depth.is_some()
        || rules.own_code
        || rules.starts_off
}
