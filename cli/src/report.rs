//! The `report` command.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fntrace_replay::{
    DiffPolicy, Format, Measure, Report, ReportField, Side, SortKey, TaskField, View,
};

use crate::message::Failure;
use crate::options::Common;
use crate::output;
use crate::show::{typed_options, view_options, warn_of_estimates, with_trace, with_trace_in};
use crate::weights::{self, WeightArgs};

#[derive(Args, Default)]
#[command(mut_arg("weight", |it| it
    .help("Show a row for each stack, with its weight by this measure")
    .conflicts_with_all(["output_fields", "sort", "avg_total", "avg_self", "task", "diff"])))]
pub(crate) struct ReportArgs {
    /// Columns: total, self, each also with -avg, -min, -max, -median or -p99; call, size; all;
    /// none. A leading + adds to the default, which is total,self,call
    #[arg(short = 'f', long, value_name = "FIELDS")]
    output_fields: Option<String>,
    /// Order by these columns or by func; with --avg-total or --avg-self also by avg, min or max.
    /// Here and in -f, the names that csv and json give the columns work too
    #[arg(short, long, value_name = "KEYS")]
    sort: Option<String>,
    /// Show the mean, least and most total time of a call
    #[arg(long, overrides_with = "avg_self")]
    avg_total: bool,
    /// Show the mean, least and most self time of a call
    #[arg(long)]
    avg_self: bool,
    /// Show a row for each thread. Its columns and keys are total, self, tid and func
    #[arg(long, conflicts_with_all = ["avg_total", "avg_self", "diff"])]
    task: bool,
    /// Split each function's time into running, pre-empted and blocked. Its keys are total,
    /// running, preempted, blocked and waits, and with --async awaiting
    #[arg(long, conflicts_with_all = ["output_fields", "avg_total", "avg_self", "task", "diff", "weight"])]
    waits: bool,
    /// Show each stack that blocked with the stack that woke it, from `record --wakers`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits"])]
    by_waker: bool,
    /// Show the heap's totals and each stack that allocated, from `record --allocs`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker"])]
    allocs: bool,
    /// Like --allocs, for the blocks that were never freed
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker", "allocs"])]
    leaks: bool,
    /// Show each stack that hit a probe, from `record -E`
    #[arg(long, conflicts_with_all = ["output_fields", "sort", "avg_total", "avg_self", "task", "diff", "weight", "waits", "by_waker", "allocs", "leaks"])]
    events: bool,
    /// Show how each function changed from this trace to the one in DIR
    #[arg(long, value_name = "DIR")]
    diff: Option<PathBuf>,
    /// For --diff: abs or no-abs, no-percent or percent, compact or full
    #[arg(long, value_name = "POLICY")]
    diff_policy: Option<String>,
    /// For --diff: order by this trace (0), by the other (1) or by the change (2, the default)
    #[arg(long, value_name = "INDEX", value_parser = clap::value_parser!(u8).range(0..=2))]
    sort_column: Option<u8>,
    /// How to write the table; csv and json give times in nanoseconds. The default goes by the
    /// extension of -o's file, and is otherwise text
    #[arg(long)]
    format: Option<FormatChoice>,
    #[command(flatten)]
    weight: WeightArgs,
}

impl ReportArgs {
    pub(crate) fn format(&self, common: &Common) -> Result<Format, Failure> {
        match (self.format, &*output::extension(common)) {
            (Some(choice), _) => Ok(choice.into()),
            (None, "csv") => Ok(Format::Csv),
            (None, "json") => Ok(Format::Json),
            _ => output::check_text(common).map(|()| Format::Text),
        }
    }

    /// What the report weighs stacks by, if it does.
    pub(crate) fn measure(&self) -> Option<&'static Measure> {
        (self.weight.weight)
            .or(self.by_waker.then_some(Measure::WAKERS))
            .or(self.events.then_some(Measure::EVENTS))
            .or(self.leaks.then_some(Measure::LEAKED))
            .or(self.allocs.then_some(Measure::ALLOCATED))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatChoice {
    Text,
    Csv,
    Json,
}

impl From<FormatChoice> for Format {
    fn from(choice: FormatChoice) -> Self {
        match choice {
            FormatChoice::Text => Self::Text,
            FormatChoice::Csv => Self::Csv,
            FormatChoice::Json => Self::Json,
        }
    }
}

/// The shape of a table of functions.
pub(crate) struct Table {
    fields: Vec<ReportField>,
    keys: Vec<SortKey>,
    format: Format,
}

impl Table {
    pub(crate) fn new(args: &ReportArgs, format: Format) -> Result<Self, Failure> {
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
        Ok(Self {
            fields,
            keys,
            format,
        })
    }

    pub(crate) fn write(&self, view: &View, out: &mut dyn Write) -> io::Result<()> {
        self.read(view).write(self.format, out)
    }

    fn read<'a>(&self, view: &'a View) -> Report<'a> {
        Report::new(view, &self.fields, &self.keys)
    }
}

pub(crate) fn command(common: &Common, args: &ReportArgs) -> Result<(), Failure> {
    let format = args.format(common)?;
    if args.allocs || args.leaks {
        return crate::heap::report(common, args.leaks, format);
    }
    if let Some(measure) = args.measure() {
        return weights::report(common, measure, format);
    }
    if args.waits {
        return weights::waits(common, args.sort.as_deref(), format);
    }
    let has_columns = args.output_fields.is_some() || args.avg_total || args.avg_self;
    if common.async_tasks && !has_columns && args.sort.is_none() && args.diff.is_none() {
        if common.compensate {
            return Err(Failure::usage(
                "cannot compensate the table of async tasks\n  leave out --compensate, or add -s self for a table of functions",
            ));
        }
        return crate::tasks::report(common, args.task, format);
    }
    if args.task {
        return tasks(common, args, format);
    }
    let table = Table::new(args, format)?;
    let policy = DiffPolicy::parse(args.diff_policy.as_deref(), args.sort_column.unwrap_or(2));
    let policy = policy.map_err(Failure::usage)?;
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        let report = table.read(&view);
        match &args.diff {
            None => output::print(common, |out| report.write(table.format, out))?,
            Some(dir) => with_trace_in(common, dir, |other| {
                let other = View::new(other, typed_options(common));
                let other = table.read(&other);
                let labels = [&common.data, dir].map(|dir| dir.to_string_lossy());
                let sides = [(&labels[0], &report), (&labels[1], &other)]
                    .map(|(label, report)| Side { label, report });
                output::print(common, |out| {
                    fntrace_replay::diff(sides, policy, table.format, out)
                })?;
                warn_of_estimates(&other.estimated());
                Ok(())
            })?,
        }
        warn_of_estimates(&report.estimated());
        Ok(())
    })
}

fn tasks(common: &Common, args: &ReportArgs, format: Format) -> Result<(), Failure> {
    let fields = TaskField::parse_list(args.output_fields.as_deref().unwrap_or("all"));
    let keys = TaskField::parse_keys(args.sort.as_deref().unwrap_or("total"));
    let (fields, keys) = (
        fields.map_err(Failure::usage)?,
        keys.map_err(Failure::usage)?,
    );
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        output::print(common, |out| {
            fntrace_replay::task_report(&view, &fields, &keys, format, out)
        })
    })
}
