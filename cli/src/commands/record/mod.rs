//! The `record` command: its options, and the recording that they make.

mod async_tasks;
mod library_hint;
mod outcome;
mod patch_rules;
mod probes;
mod samples;
mod signals;
mod values;
mod waits;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use fntrace_filter::{Rule, Switch};
use fntrace_format::{Keep, Nanos, Status, ThreadId, Trace};
use fntrace_tracer::{
    Clock, FAILURE_STATUS, Features, Libcalls, Lines, Recording, Selection, Target,
};

use crate::message::{Failure, say};
use crate::options::table::{HOW_TO_RECORD, WHAT_TO_TRACE, WHEN_TO_RECORD};
use crate::options::{Common, size};
use outcome::{explain, say_unmatched_filters, show_crash};
use patch_rules::PatchRules;

#[derive(Args)]
pub(crate) struct RecordArgs {
    #[command(flatten)]
    rules: PatchRules,
    /// Trace the libraries too, but for the C and C++ runtimes. -P and -U then apply to them
    #[arg(long, conflicts_with = "force", add = WHAT_TO_TRACE.in_short_help())]
    libs: bool,
    /// Record the library calls of libraries too; implies --force
    #[arg(short = 'l', long, add = WHAT_TO_TRACE)]
    nest_libcall: bool,
    /// Without instrumentation or -P, record library calls alone instead of acting as `-P .`
    #[arg(long, add = WHAT_TO_TRACE)]
    force: bool,
    /// Stop tracing functions that prove tiny and hot; their later time counts for their callers
    #[arg(long, conflicts_with = "estimate_return", add = WHAT_TO_TRACE)]
    auto_unpatch: bool,
    /// Record every allocation and free, for `report --allocs` and `report --leaks`
    #[arg(long, conflicts_with = "estimate_return", add = WHAT_TO_TRACE.in_short_help())]
    allocs: bool,
    #[command(flatten)]
    samples: samples::SampleArgs,
    #[command(flatten)]
    probes: probes::ProbeArgs,
    #[command(flatten)]
    waits: waits::WaitArgs,
    #[command(flatten)]
    values: values::ValueArgs,
    /// Attach to this running process instead of starting a program
    #[arg(short, long, conflicts_with = "command", value_parser = clap::value_parser!(i32).range(1..))]
    #[arg(add = WHEN_TO_RECORD.in_short_help())]
    pid: Option<i32>,
    /// Stop recording once the patched program has run this long, such as 5s, and let it run on
    /// untraced
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit, add = WHEN_TO_RECORD)]
    duration: Option<Nanos>,
    /// Act when the program gets this signal: trace_on, trace_off or finish
    #[arg(long, value_name = "SIGNAL@ACTION", value_delimiter = ';', value_parser = signals::parse)]
    #[arg(add = WHEN_TO_RECORD)]
    signal: Vec<(i32, Switch)>,
    /// Keep only the latest SIZE of events, in memory; write them at the end, after a crash, on
    /// SIGUSR1 and on -T FUNC@snapshot=TIME
    #[arg(long, value_name = "SIZE", value_parser = size::parse_limit, add = HOW_TO_RECORD)]
    pub(crate) flight: Option<u64>,
    /// Keep only the latest SIZE of events on disk
    #[arg(long, value_name = "SIZE", value_parser = size::parse_limit, conflicts_with = "flight")]
    #[arg(add = HOW_TO_RECORD)]
    max_size: Option<u64>,
    /// Each thread's buffer, from 16k to 1g; a thread waits while it is full
    #[arg(short, long, value_name = "SIZE", default_value = "4m", value_parser = size::parse_ring)]
    #[arg(add = HOW_TO_RECORD)]
    buffer: u64,
    /// What to read the time from; auto means tsc where the kernel trusts it
    #[arg(long, value_name = "CLOCK", default_value = "auto", add = HOW_TO_RECORD)]
    clock: ClockChoice,
    /// Leave return addresses alone, and estimate when each function returns
    #[arg(short, long, add = HOW_TO_RECORD)]
    estimate_return: bool,
    /// Don't put source lines in the trace; views then need the program's files for them
    #[arg(long, add = HOW_TO_RECORD)]
    pub(crate) no_srcline: bool,
    /// Neither use nor keep the patch plans of large programs and libraries
    #[arg(long, add = HOW_TO_RECORD)]
    no_cache: bool,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "pid")]
    #[arg(trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
    /// The program's working folder, if it is not ours.
    #[arg(skip)]
    pub(crate) folder: Option<PathBuf>,
    /// Whether a profile follows, which tells of overhead and of untraced code itself.
    #[arg(skip)]
    is_for_profile: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClockChoice {
    Auto,
    Tsc,
    Mono,
}

/// How a recorded program ended.
pub(crate) struct Recorded {
    pub(crate) exit_code: u8,
    /// The thread that it died in, if it crashed.
    crashed: Option<ThreadId>,
}

impl RecordArgs {
    /// Lists the probes, if that is asked for in place of a recording, and says whether it was.
    pub(crate) fn list_instead(&self, common: &Common) -> Result<bool, Failure> {
        if self.probes.list_event {
            probes::list(common, &self.target())?;
        }
        Ok(self.probes.list_event)
    }

    /// For `record` and `live`, which may list probes instead.
    pub(crate) fn check(&self, common: &Common) -> Result<(), Failure> {
        match self.probes.list_event {
            true => Ok(()),
            false => recording(common, self).map(drop),
        }
    }

    pub(crate) fn has_patches(&self) -> bool {
        self.rules.has_patch()
    }

    pub(crate) fn asks_for_library_calls(&self) -> bool {
        self.force || self.nest_libcall || self.libs
    }

    /// Switches on what `profile` records with, where the user has not chosen otherwise.
    pub(crate) fn add_profile_defaults(&mut self) {
        self.libs |= !self.has_patches() && !self.force;
        self.auto_unpatch |= !self.estimate_return;
        self.samples.sample.get_or_insert(None);
        self.is_for_profile = true;
    }

    fn target(&self) -> Target {
        (self.pid).map_or_else(|| Target::Command(self.command.clone()), Target::Process)
    }
}

/// Returns the program's exit status.
pub(crate) fn command(common: &Common, args: RecordArgs) -> Result<u8, Failure> {
    if args.list_instead(common)? {
        return Ok(0);
    }
    let recorded = run(common, args, || {})?;
    say_unmatched_filters(common);
    if let Some(thread) = recorded.crashed {
        show_crash(common, thread, recorded.exit_code);
    }
    // The user would otherwise learn only at the replay that there are no lines to be had.
    if common.srcline
        && let Ok(mut trace) = Trace::open(&common.data)
    {
        let lacking = common.debug_files.complete(&mut trace, true);
        lacking.iter().for_each(say);
    }
    Ok(recorded.exit_code)
}

/// Refuses all that can be refused without the program.
pub(crate) fn recording(common: &Common, args: &RecordArgs) -> Result<Recording, Failure> {
    if args.probes.list_event {
        return Err(Failure::usage(
            "--list-event records nothing to show\n  use it alone: fntrace --list-event PROGRAM",
        ));
    }
    let (filters, syntax) = (&common.filters.rules, common.filters.syntax);
    let takes_snapshot = |rule: &Rule| rule.actions().snapshot.is_some();
    if args.flight.is_none() && filters.functions.iter().any(takes_snapshot) {
        return Err(Failure::usage(
            "a snapshot= trigger needs a flight recording\n  add --flight SIZE, such as --flight 64m",
        ));
    }
    if common.async_tasks {
        async_tasks::check(&common.filters, &args.signal, args.estimate_return)?;
    }
    let mut selection = Selection::new(args.rules.parse(syntax).map_err(Failure::usage)?);
    selection.values = args.values.parse(common).map_err(Failure::usage)?;
    let probes = args.probes.parse(syntax)?;
    selection.min_size = filters.least_size();
    selection.force = args.force || args.nest_libcall;
    selection.libraries = args.libs;
    selection.uses_cache = !args.no_cache;
    selection.estimate_returns = args.estimate_return;
    selection.libcalls = match (filters.no_library_calls, args.nest_libcall) {
        (true, _) => Libcalls::Off,
        (_, true) => Libcalls::Nested,
        _ => Libcalls::Executable,
    };
    Ok(Recording {
        target: args.target(),
        folder: args.folder.clone(),
        duration: args.duration.map(|time| Duration::from_nanos(time.0)),
        directory: common.data.clone(),
        keep: (args.flight.map(Keep::InMemory))
            .or(args.max_size.map(Keep::OnDisk))
            .unwrap_or(Keep::All),
        selection,
        ring_size: args.buffer,
        clock: match args.clock {
            ClockChoice::Auto => Clock::best(),
            ClockChoice::Tsc => Clock::Counter,
            ClockChoice::Mono => Clock::Monotonic,
        },
        filters: fntrace_filter::Rules {
            signals: args.signal.clone(),
            ..filters.clone()
        },
        features: Features {
            allocations: args.allocs,
            async_tasks: common.async_tasks,
            auto_unpatch: args.auto_unpatch,
            probes: probes.into(),
            samples: args.samples.parse(),
            waits: args.waits.parse(common)?,
        },
        search: common.debug_files.search(),
        lines: match (common.srcline || filters.needs_sources(), args.no_srcline) {
            (true, _) => Lines::All,
            (_, true) => Lines::None,
            _ => Lines::Local,
        },
    })
}

/// `meanwhile` runs as soon as the trace exists.
pub(crate) fn run(
    common: &Common,
    args: RecordArgs,
    meanwhile: impl FnOnce(),
) -> Result<Recorded, Failure> {
    let mut recording = recording(common, &args)?;
    let outcome = recording.run(say, meanwhile);
    let outcome = outcome.map_err(|error| Failure::with_status(&error, error.exit_code()))?;
    explain(common, &recording, &outcome, args.is_for_profile);
    // The stack of a crash is not in a trace that is cut.
    let crashed = outcome.crashed.filter(|_| outcome.write_error.is_none());
    let exit_code = match outcome.status {
        _ if outcome.write_error.is_some() => FAILURE_STATUS,
        Some(Status::Exited(code)) => code as u8,
        Some(Status::Signalled(signal)) => 128 + signal as u8,
        None if args.pid.is_some() => 0,
        None => FAILURE_STATUS,
    };
    Ok(Recorded { exit_code, crashed })
}

/// Refuses a bare number: other options read it as nanoseconds, which nobody means for `--duration`.
fn parse_time_limit(text: &str) -> Result<Nanos, String> {
    let number = text.trim();
    match number.parse::<f64>() {
        Ok(_) => Err(format!("it has no unit\n  write {number}s for seconds")),
        Err(_) => fntrace_filter::parse_duration(text).map_err(|error| error.to_string()),
    }
}
