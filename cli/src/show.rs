//! The commands that read a trace.

use fntrace_format::Trace;
use fntrace_replay::{Options, ReplayField, Report, ReportField, SortKey, View};

use crate::message::{Failure, say};
use crate::options::{Common, InfoArgs, ReplayArgs, ReportArgs};
use crate::terminal;

/// How many functions with estimated times to name.
const MAX_NAMED: usize = 5;

pub(crate) fn replay(common: &Common, args: &ReplayArgs) -> Result<(), Failure> {
    let fields = replay_fields(args)?;
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        terminal::print(!common.no_pager, |out| {
            fntrace_replay::replay(&view, &fields, out)
        })
    })
}

pub(crate) fn report(common: &Common, args: &ReportArgs) -> Result<(), Failure> {
    let averages = (args.avg_total.then_some(ReportField::AVG_TOTAL))
        .or(args.avg_self.then_some(ReportField::AVG_SELF));
    let default = averages.map_or(ReportField::DEFAULT, |fields| fields);
    let fields = match &args.output_fields {
        Some(list) => ReportField::parse_list(list, default).map_err(Failure::usage)?,
        None => default.to_vec(),
    };
    let keys = match &args.sort {
        Some(list) => SortKey::parse_list(list, averages).map_err(Failure::usage)?,
        None => vec![SortKey::Field(default[0])],
    };
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        let report = Report::new(&view, &keys);
        terminal::print(!common.no_pager, |out| report.write(&fields, out))?;
        warn_of_estimates(&report.estimated());
        Ok(())
    })
}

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

pub(crate) fn info(common: &Common, args: &InfoArgs) -> Result<(), Failure> {
    with_trace(common, |trace| {
        terminal::print(!common.no_pager, |out| {
            if args.unpatched {
                fntrace_replay::unpatched(trace.metadata(), common.demangle.into(), out)
            } else {
                fntrace_replay::info(trace.metadata(), out)
            }
        })
    })
}

pub(crate) fn replay_fields(args: &ReplayArgs) -> Result<Vec<ReplayField>, Failure> {
    match &args.output_fields {
        Some(list) => ReplayField::parse_list(list).map_err(Failure::usage),
        None => Ok(ReplayField::DEFAULT.to_vec()),
    }
}

pub(crate) fn view_options(common: &Common) -> Options {
    Options {
        min_duration: common.time_filter.unwrap_or_default(),
        max_depth: common.depth,
        demangle: common.demangle.into(),
        color: terminal::wants_color(common.color),
    }
}

/// Warns of damage after `show`: some is found only by reading, and a pager would hide the warning.
pub(crate) fn with_trace(
    common: &Common,
    show: impl FnOnce(&Trace) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let dir = &common.data;
    let mut trace = Trace::open(dir).map_err(|error| Failure::new(error, 1))?;
    let lacking = common.debug_files.complete(&mut trace, false);
    let shown = show(&trace);
    lacking.iter().for_each(say);
    for damage in trace.damage() {
        say(format!("warning: {} {damage}", dir.display()));
    }
    shown
}
