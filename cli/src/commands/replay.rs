//! The `replay` command.

use clap::Args;
use fntrace_replay::{Layout, ReplayField, View};

use super::follow;
use crate::message::Failure;
use crate::options::Common;
use crate::options::table::LAYOUT;
use crate::output;
use crate::view::open::with_trace;
use crate::view::options::view_options;

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// Columns: duration, tid, addr, time, delta, elapsed, task, module; all; none. A leading +
    /// adds to the default, which is duration,tid
    #[arg(short = 'f', long, value_name = "FIELDS", add = LAYOUT.in_short_help())]
    output_fields: Option<String>,
    /// Print a run of identical calls once, with its count and the sum of its times
    #[arg(long, add = LAYOUT.in_short_help())]
    fold: bool,
    /// Print calls as they are recorded, until the recording ends
    #[arg(long, conflicts_with_all = ["fold", "flat"], add = LAYOUT)]
    pub(crate) follow: bool,
    /// Print a numbered line for each entry and exit, and no tree
    #[arg(long, conflicts_with_all = ["output_fields", "fold", "column_view", "task_newline", "libname", "no_merge", "no_comment"])]
    #[arg(add = LAYOUT)]
    flat: bool,
    /// Indent each thread further than the one before
    #[arg(long, add = LAYOUT)]
    column_view: bool,
    /// By how many levels --column-view indents
    #[arg(long, value_name = "DEPTH", default_value = "8", add = LAYOUT.adjusts("column-view"))]
    column_offset: u8,
    /// Print an empty line wherever the thread changes
    #[arg(long, add = LAYOUT)]
    task_newline: bool,
    /// Print two lines even for a call with nothing inside it
    #[arg(long, add = LAYOUT)]
    no_merge: bool,
    /// Don't name the function after a closing brace
    #[arg(long, add = LAYOUT)]
    no_comment: bool,
    /// Name the library of each library call
    #[arg(long, add = LAYOUT)]
    libname: bool,
}

pub(crate) fn command(common: &Common, args: &ReplayArgs) -> Result<(), Failure> {
    let layout = layout(common, args)?;
    if args.follow {
        return follow::follow(common, &layout, &view_options(common));
    }
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        output::print(common, |out| fntrace_replay::replay(&view, &layout, out))
    })
}

pub(crate) fn layout(common: &Common, args: &ReplayArgs) -> Result<Layout, Failure> {
    if common.compensate && args.follow {
        return Err(Failure::usage(
            "cannot compensate a trace that is being followed\n  leave out --follow or --compensate",
        ));
    }
    if args.follow && common.async_tasks {
        return Err(Failure::usage(
            "--follow can't show async tasks, which are joined from the whole trace\n  leave one of the two out",
        ));
    }
    let range_field = common.filters.range.field();
    let default = [range_field.as_slice(), ReplayField::DEFAULT].concat();
    let fields = match &args.output_fields {
        Some(list) => ReplayField::parse_list(list, &default).map_err(Failure::usage)?,
        None => default,
    };
    Ok(Layout {
        fields,
        flat: args.flat,
        column_offset: usize::from(args.column_view) * usize::from(args.column_offset),
        thread_newline: args.task_newline,
        no_merge: args.no_merge,
        no_comment: args.no_comment,
        libname: args.libname,
        fold: args.fold,
    })
}
