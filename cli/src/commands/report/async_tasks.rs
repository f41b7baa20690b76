//! `report --async`: the tables of await stacks and of async tasks.

use fntrace_replay::{AsyncReport, AsyncTable, Format};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::output;
use crate::view::async_tasks::read;
use crate::view::open::open;
use crate::view::warnings::{dropped, say_what_lacks};

/// Refuses the options that the two tables would ignore.
pub(super) fn check(common: &Common) -> Result<(), Failure> {
    let filters = &common.filters;
    let refusal =
        if filters.drops_calls() || filters.range.field().is_some() || common.min_share.is_some() {
            "takes no filter but --tid, with the numbers of tasks"
        } else if common.compensate {
            "can't compensate its table"
        } else if common.inlining.is_asked_for() {
            "has no calls to put inlined functions between"
        } else {
            return Ok(());
        };
    Err(Failure::usage(format!(
        "report --async {refusal}\n  leave that out, or add --frames for a table of functions"
    )))
}

/// Prints where the tasks waited, or each task.
pub(super) fn report(common: &Common, table: &AsyncTable, format: Format) -> Result<(), Failure> {
    let filters = &common.filters;
    let trace = open(&common.data)?;
    let shown = read(&trace).and_then(|tasks| {
        let report = AsyncReport::new(&tasks, trace.metadata(), &filters.tids);
        output::print(common, |out| report.write(table, format, out))?;
        tasks.unmatched(&filters.tids).iter().for_each(say);
        tasks.caveats().iter().for_each(say);
        Ok(())
    });
    say_what_lacks(&common.data, &trace, dropped(&trace).as_slice());
    shown
}
