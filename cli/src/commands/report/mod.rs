//! The `report` command: which table its options ask for, and the table of functions.

mod async_tasks;
mod lines;
mod weighted;

use std::path::PathBuf;

use clap::Args;
use fntrace_format::Trace;
use fntrace_replay::{
    AsyncTable, DiffPolicy, Format, Measure, Report, ReportField, Side, SortKey, ThreadField, View,
    WaitReport,
};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::{COLUMNS, COMPARING, OTHER_REPORTS};
use crate::options::weight::measure_parser;
use crate::output;
use crate::output::format::{self, TableFormat};
use crate::view::open::{with_trace, with_trace_in};
use crate::view::options::{options_with_all_filters, view_options};
use crate::view::warnings::warn_of_estimates;

#[derive(Args, Default)]
pub(crate) struct ReportArgs {
    /// Columns: total, self, each also with -avg, -min, -max, -median or -p99; call, size, module;
    /// all; none. A leading + adds to the default, which is total,self,call
    #[arg(short = 'f', long, value_name = "FIELDS", add = COLUMNS.in_short_help())]
    output_fields: Option<String>,
    /// Order by these columns or by func; with --avg-total or --avg-self also by avg, min or max.
    /// Here and in -f, the names that csv and json give the columns work too
    #[arg(short, long, value_name = "KEYS", add = COLUMNS.in_short_help())]
    sort: Option<String>,
    /// Show the mean, least and most total time of a call
    #[arg(long, overrides_with = "avg_self", add = COLUMNS)]
    avg_total: bool,
    /// Show the mean, least and most self time of a call
    #[arg(long, add = COLUMNS)]
    avg_self: bool,
    /// How to write the table; csv and json give times in nanoseconds. The default goes by the
    /// extension of -o's file, and is otherwise text
    #[arg(long, add = COLUMNS.in_short_help())]
    pub(crate) format: Option<TableFormat>,
    /// Show a row for each thread. Its columns and keys are total, self, tid and func
    #[arg(long, conflicts_with_all = ["avg_total", "avg_self", "diff"])]
    #[arg(add = OTHER_REPORTS.in_short_help())]
    task: bool,
    /// Show the hottest source lines, or those of one function, from `profile` or `record --sample`
    #[arg(long, value_name = "FUNC", num_args = 0..=1, require_equals = true)]
    #[arg(conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker", "allocs", "leaks", "events"])]
    #[arg(add = OTHER_REPORTS.in_short_help())]
    lines: Option<Option<String>>,
    /// Split each function's time into running, pre-empted and blocked. Its keys are total,
    /// running, preempted, blocked and waits, and with --async awaiting
    #[arg(long, conflicts_with_all = ["output_fields", "avg_total", "avg_self", "task", "diff", "weight"])]
    #[arg(add = OTHER_REPORTS.in_short_help())]
    waits: bool,
    /// Show each stack that blocked with the stack that woke it, from `record --wakers`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits"])]
    #[arg(add = OTHER_REPORTS)]
    by_waker: bool,
    /// Show the heap's totals and each stack that allocated, from `record --allocs`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker"])]
    #[arg(add = OTHER_REPORTS.in_short_help())]
    allocs: bool,
    /// Like --allocs, for the blocks that were never freed
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker", "allocs"])]
    #[arg(add = OTHER_REPORTS)]
    leaks: bool,
    /// Show each stack that hit a probe, from `record -E`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker", "allocs", "leaks"])]
    #[arg(add = OTHER_REPORTS)]
    events: bool,
    /// Show a row for each stack, with its weight by this measure
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff"])]
    #[arg(value_name = "MEASURE", value_parser = measure_parser(), add = OTHER_REPORTS)]
    weight: Option<&'static Measure>,
    /// With --async, show the usual table of functions, or of threads, for the frames of tasks.
    /// Without it, the keys are total, most, waits, delay, dropped and parked, or with --task wall,
    /// busy, waiting, longest-poll and polls
    #[arg(long, conflicts_with_all = ["weight", "waits", "by_waker", "allocs", "leaks", "events"])]
    #[arg(add = OTHER_REPORTS.adjusts("async"))]
    frames: bool,
    /// Show how each function changed from this trace to the one in DIR, which should be the newer
    #[arg(long, value_name = "DIR", add = COMPARING.in_short_help())]
    pub(crate) diff: Option<PathBuf>,
    /// For --diff: abs or no-abs, no-percent or percent, compact or full
    #[arg(long, value_name = "POLICY", add = COMPARING.adjusts("diff"))]
    diff_policy: Option<String>,
    /// For --diff: order by this trace (0), by the other (1) or by the change (2, the default)
    #[arg(long, value_name = "INDEX", value_parser = clap::value_parser!(u8).range(0..=2))]
    #[arg(add = COMPARING.adjusts("diff"))]
    sort_column: Option<u8>,
}

impl ReportArgs {
    /// The measure whose data the trace must hold.
    pub(crate) fn needed_measure(&self) -> Option<&'static Measure> {
        self.measure().or(self.waits.then_some(Measure::BLOCKED))
    }

    /// What the report weighs stacks by, if it does.
    fn measure(&self) -> Option<&'static Measure> {
        self.weight
            .or(self.by_waker.then_some(Measure::WAKERS))
            .or(self.events.then_some(Measure::EVENTS))
            .or(self.leaks.then_some(Measure::LEAKED))
            .or(self.allocs.then_some(Measure::ALLOCATED))
    }

    /// Refuses all that can be refused without a trace.
    pub(crate) fn kind(&self, common: &Common) -> Result<Kind, Failure> {
        let (fields, keys) = (self.output_fields.as_deref(), self.sort.as_deref());
        format::of_table(self.format, common)?;
        let kind = if self.allocs || self.leaks {
            Ok(Kind::Heap)
        } else if let Some(function) = &self.lines {
            Ok(Kind::Lines(function.clone()))
        } else if let Some(measure) = self.measure() {
            Ok(Kind::Stacks(measure))
        } else if self.waits {
            WaitReport::parse_keys(keys.unwrap_or("blocked,total")).map(Kind::Waits)
        } else if common.async_tasks && !self.frames {
            if fields.is_some() || self.avg_total || self.avg_self || self.diff.is_some() {
                return Err(Failure::usage(
                    "report --async has fixed columns, and takes no -f, --avg-total, --avg-self or --diff\n  \
                     leave that out, or add --frames for a table of functions",
                ));
            }
            async_tasks::check(common)?;
            AsyncTable::parse(self.task, keys).map(Kind::Async)
        } else if self.task {
            ThreadField::parse_list(fields.unwrap_or("all")).and_then(|fields| {
                let keys = ThreadField::parse_keys(keys.unwrap_or("total"))?;
                Ok(Kind::Threads(fields, keys))
            })
        } else {
            if let Some(dir) = &self.diff {
                output::check_outside(common, dir)?;
            }
            let table = Table::new(self)?;
            DiffPolicy::parse(self.diff_policy.as_deref(), self.sort_column.unwrap_or(2))
                .map(|policy| Kind::Functions(table, policy))
        };
        kind.map_err(Failure::usage)
    }
}

/// Which report the options ask for.
pub(crate) enum Kind {
    Heap,
    Lines(Option<String>),
    Stacks(&'static Measure),
    Waits(Vec<usize>),
    Async(AsyncTable),
    Threads(Vec<ThreadField>, Vec<SortKey<ThreadField>>),
    Functions(Table, DiffPolicy),
}

/// The columns and the order of a table of functions.
pub(crate) struct Table {
    fields: Vec<ReportField>,
    keys: Vec<SortKey>,
}

impl Table {
    pub(crate) fn new(args: &ReportArgs) -> Result<Self, Failure> {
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
        Ok(Self { fields, keys })
    }

    pub(crate) fn read<'a>(&self, view: &'a View) -> Report<'a> {
        Report::new(view, &self.fields, &self.keys)
    }
}

pub(crate) fn command(common: &Common, args: &ReportArgs) -> Result<(), Failure> {
    let format = format::of_table(args.format, common)?;
    match args.kind(common)? {
        Kind::Heap => weighted::heap(common, args.leaks, format),
        Kind::Lines(function) => lines::report(common, function.as_deref(), format),
        Kind::Stacks(measure) => weighted::stacks(common, measure, format),
        Kind::Waits(keys) => weighted::waits(common, &keys, format),
        Kind::Async(table) => async_tasks::report(common, &table, format),
        Kind::Threads(fields, keys) => with_trace(common, |trace| {
            let view = View::new(trace, view_options(common));
            output::print(common, |out| {
                fntrace_replay::thread_report(&view, &fields, &keys, format, out)
            })
        }),
        Kind::Functions(table, policy) => {
            functions(common, &table, args.diff.as_ref(), policy, format)
        }
    }
}

fn is_older(trace: &Trace, other: &Trace) -> bool {
    let began = |trace: &Trace| {
        let session = trace.metadata().session.as_ref()?;
        Some((session.recorded_at, session.started))
    };
    (began(trace).zip(began(other))).is_some_and(|(first, second)| first < second)
}

fn functions(
    common: &Common,
    table: &Table,
    diff: Option<&PathBuf>,
    policy: DiffPolicy,
    format: Format,
) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        let report = table.read(&view);
        match diff {
            None => output::print(common, |out| report.write(format, out))?,
            Some(dir) => with_trace_in(common, dir, |other, _| {
                let is_reversed = is_older(other, trace);
                let other = View::new(other, options_with_all_filters(common));
                let other = table.read(&other);
                let labels = [&common.data, dir].map(|dir| dir.to_string_lossy());
                let sides = [(&labels[0], &report), (&labels[1], &other)]
                    .map(|(label, report)| Side { label, report });
                output::print(common, |out| {
                    fntrace_replay::diff(sides, policy, format, out)
                })?;
                if is_reversed && format == Format::Text {
                    let [newer, older] = labels;
                    say(format!(
                        "the changes go back in time, so a slowdown is negative\n  \
                         for those from the older trace to the newer: report -d {older} --diff {newer}"
                    ));
                }
                warn_of_estimates(&other.estimated());
                Ok(())
            })?,
        }
        warn_of_estimates(&report.estimated());
        report.debug_hint().into_iter().for_each(say);
        Ok(())
    })
}
