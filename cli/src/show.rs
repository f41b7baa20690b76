//! `replay` and `info`, and what all commands that read a trace share.

use std::fs::File;
use std::path::Path;

use fntrace_format::Trace;
use fntrace_replay::{Layout, Options, ReplayField, View};
use fntrace_symbols::{Elf, hex};

use crate::message::{Failure, say};
use crate::options::{Common, InfoArgs, ReplayArgs};
use crate::{overhead, terminal};

/// How many functions with estimated times to name.
const MAX_NAMED: usize = 5;

pub(crate) fn replay(common: &Common, args: &ReplayArgs) -> Result<(), Failure> {
    let layout = layout(common, args)?;
    if args.follow {
        return crate::follow::follow(common, &layout, &view_options(common));
    }
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        terminal::print(!common.no_pager, |out| {
            fntrace_replay::replay(&view, &layout, out)
        })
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
    let default = [
        common.filters.range.field().as_slice(),
        ReplayField::DEFAULT,
    ]
    .concat();
    let fields = match &args.output_fields {
        Some(list) => ReplayField::parse_list(list, &default).map_err(Failure::usage)?,
        None => default,
    };
    Ok(Layout {
        fields,
        flat: args.flat,
        column_offset: usize::from(args.column_view) * usize::from(args.column_offset),
        task_newline: args.task_newline,
        no_merge: args.no_merge,
        no_comment: args.no_comment,
        libname: args.libname,
        fold: args.fold,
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
    if let Some(program) = &args.program {
        return symbols(common, program, None);
    }
    with_trace(common, |trace| {
        let metadata = trace.metadata();
        if args.symbols {
            let program = metadata.session.as_ref().map_or("", |it| &it.executable);
            let module = metadata.modules.values().find(|it| it.path == program);
            let build_id = module.and_then(|module| module.build_id.as_deref());
            return symbols(common, program.as_ref(), build_id);
        }
        terminal::print(!common.no_pager, |out| {
            if args.unpatched {
                fntrace_replay::unpatched(metadata, common.demangle.into(), out)
            } else if args.task {
                fntrace_replay::task_list(trace, out)
            } else {
                fntrace_replay::info(metadata, out)
            }
        })
    })
}

/// A trace names only the functions that were called, so the others come from the program's file.
fn symbols(common: &Common, path: &Path, build_id: Option<&str>) -> Result<(), Failure> {
    let failure = |cause: String| {
        let remedy = "name the program that was recorded: fntrace info --symbols PROGRAM";
        let path = path.display();
        Failure::new(
            format!("cannot list the symbols of {path}: {cause}\n  {remedy}"),
            1,
        )
    };
    // Opening a FIFO would hang.
    if path.exists() && !path.is_file() {
        return Err(failure("it is not a file".into()));
    }
    let file = File::open(path).map_err(|error| failure(error.to_string()))?;
    let elf = Elf::open(&file).map_err(|error| failure(error.to_string()))?;
    if build_id.is_some_and(|id| elf.build_id().map(hex).as_deref() != Some(id)) {
        return Err(failure("it has been rebuilt since it was recorded".into()));
    }
    let elf = elf.located(path, &common.debug_files.search());
    let module = path.file_name().unwrap_or_default().to_string_lossy();
    terminal::print(!common.no_pager, |out| {
        fntrace_replay::symbol_list(&elf, &module, common.demangle.into(), out)
    })
}

pub(crate) fn view_options(common: &Common) -> Options {
    Options {
        rules: common.filters.rules_for_viewing(),
        tids: common.filters.tids.clone(),
        range: common.filters.range,
        demangle: common.demangle.into(),
        color: terminal::wants_color(common.color),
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

/// Opens the trace that `-d` names, and after `show` says which options selected nothing of it.
pub(crate) fn with_trace(
    common: &Common,
    show: impl FnOnce(&Trace) -> Result<(), Failure>,
) -> Result<(), Failure> {
    with_trace_in(common, &common.data, |trace| {
        show(trace)?;
        fntrace_replay::unmatched(trace, &typed_options(common))
            .iter()
            .for_each(say);
        Ok(())
    })
}

/// For `record`, which shows nothing. The exit status matters more, so nothing here fails.
pub(crate) fn say_unmatched_in_recording(common: &Common) {
    let filters = &common.filters;
    if !filters.tids.is_empty() || filters.range.field().is_some() {
        say(
            "warning: --tid and -r have no effect on record\n  give them to the command that shows the trace",
        );
    }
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
    let mut trace = Trace::open(dir).map_err(|error| Failure::new(error, 1))?;
    overhead::check(common, dir, &trace)?;
    let mut lacking = complete(common, &mut trace);
    lacking.extend(overhead::caveats(common, &trace));
    let shown = match common.async_tasks {
        true => crate::tasks::as_threads(&mut trace).and_then(|(tasks, doubts)| {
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

pub(crate) fn say_what_lacks(dir: &Path, trace: &Trace, lacking: &[String]) {
    lacking.iter().for_each(say);
    for damage in trace.damage() {
        say(format!("warning: {} {damage}", dir.display()));
    }
}
