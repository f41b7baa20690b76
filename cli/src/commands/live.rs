//! The `live` command: records, into a temporary folder unless told otherwise, and replays that.

use std::io::{self, IsTerminal};

use clap::Args;
use fntrace_replay::{Format, Frame, View, Visitor};

use super::record::{self, RecordArgs};
use super::replay::{self, ReplayArgs};
use super::report::{self, ReportArgs};
use super::{follow, preflight};
use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::LAYOUT;
use crate::output;
use crate::temporary::Temporary;
use crate::view::open::with_trace;
use crate::view::options::view_options;

/// Nobody reads a replay of more calls than this.
const MANY_CALLS: usize = 100_000;

#[derive(Args)]
pub(crate) struct LiveArgs {
    #[command(flatten)]
    replay: ReplayArgs,
    /// Print a report before the calls
    // In the help it stands beside `--follow`.
    #[arg(long, conflicts_with = "follow", display_order = 2, add = LAYOUT)]
    report: bool,
    #[command(flatten)]
    pub(crate) record: RecordArgs,
}

impl LiveArgs {
    pub(crate) fn check(&self, common: &Common) -> Result<(), Failure> {
        if self.record.flight.is_some() && (is_temporary(common) || self.replay.follow) {
            return Err(Failure::usage(
                "--flight writes snapshots to keep, and nothing before them\n  use it with `fntrace record`",
            ));
        }
        if !is_temporary(common) {
            preflight::check_output(common)?;
        }
        replay::layout(common, &self.replay)?;
        self.record.check(common)
    }
}

fn is_temporary(common: &Common) -> bool {
    !common.record && !common.is_data_named
}

/// Returns the program's exit status.
pub(crate) fn command(mut common: Common, mut args: LiveArgs) -> Result<u8, Failure> {
    if args.record.list_instead(&common)? {
        return Ok(0);
    }
    let layout = replay::layout(&common, &args.replay)?;
    let folder = is_temporary(&common).then(temporary_folder).transpose()?;
    if let Some(folder) = &folder {
        common.data = folder.path().join("trace");
        common.is_data_temporary = true;
        args.record.no_srcline = true;
    }
    if args.replay.follow {
        let options = fntrace_replay::Options {
            rules: common.filters.rules.colors_only(),
            ..view_options(&common)
        };
        let mut followed = Ok(());
        let follow = || followed = follow::follow(&common, &layout, &options);
        let recorded = record::run(&common, args.record, follow)?;
        return (followed.map(|()| recorded.exit_code)).map_err(Failure::of_recording);
    }
    let status = record_first(&mut common, args.record)?;
    let table = report::Table::new(&ReportArgs::default())?;
    with_trace(&common, |trace| {
        // The trace holds its files open, so remove them now: then not even SIGKILL leaves them behind.
        drop(folder);
        let view = View::new(trace, view_options(&common));
        let hint = (!layout.fold && is_very_long(&view)).then(|| {
            format!("this replay has over {MANY_CALLS} calls; `fntrace profile` shows on one screen where the time went")
        });
        hint.iter().for_each(say);
        let is_paged =
            !common.no_pager && common.output_file().is_none() && io::stdout().is_terminal();
        output::print(&common, |out| {
            // The pager's first page pushes the message off the screen.
            if let Some(hint) = hint.filter(|_| is_paged) {
                writeln!(out, "# {hint}")?;
            }
            if args.report {
                out.write_all(b"#\n# fntrace report\n#\n")?;
                table.read(&view).write(Format::Text, out)?;
                out.write_all(b"\n#\n# fntrace replay\n#\n")?;
            }
            fntrace_replay::replay(&view, &layout, out)
        })
    })?;
    Ok(status)
}

/// Reads no more of the trace than it takes to tell.
fn is_very_long(view: &View) -> bool {
    struct Counter(usize);
    impl Visitor for Counter {
        fn open(&mut self, _: &Frame, _: usize) {
            self.0 += 1;
        }
    }
    let mut count = 0;
    view.threads().any(|thread| {
        let mut walk = view.walk(thread, Counter(count));
        while walk.visitor().0 <= MANY_CALLS && walk.advance() {}
        count = walk.visitor().0;
        count > MANY_CALLS
    })
}

/// Records a trace that is about to be shown. Returns the program's exit status.
pub(crate) fn record_first(common: &mut Common, args: RecordArgs) -> Result<u8, Failure> {
    let recorded = record::run(common, args, || {})?;
    common.filters.were_recorded = true;
    Ok(recorded.exit_code)
}

fn temporary_folder() -> Result<Temporary, Failure> {
    Temporary::folder().map_err(|error| {
        let remedy = "set TMPDIR to a folder that you can write to";
        let message = format!("cannot make a folder for the trace: {error}\n  {remedy}");
        Failure::new(message).of_recording()
    })
}
