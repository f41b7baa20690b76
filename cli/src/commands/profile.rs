//! `profile`: one screen that says where the time went. With a program, that is recorded first.

use clap::{Args, ValueEnum};
use fntrace_filter::Rules;
use fntrace_replay::{Format, Profile};

use super::record::{self, RecordArgs};
use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::OUTPUT;
use crate::output::format::{self, TableFormat};
use crate::output::{self, progress};
use crate::view::open::{add_located_frames, complete, open};
use crate::view::options::view_options;
use crate::view::warnings::{self, say_empty, say_what_lacks};

pub(super) const USAGE: &str = "\
fntrace profile [OPTIONS] PROGRAM [ARGS]...
       fntrace profile [OPTIONS] -p PID [--duration TIME]
       fntrace profile [OPTIONS]";

pub(super) const RECORDING: &str = "\
It records as `record --libs --auto-unpatch --sample` does, keeps the trace, and takes the other \
options of record too. Without a program or -p it shows the trace that is there.";

#[derive(Args)]
pub(crate) struct ProfileArgs {
    /// How to write it; json has every function, with times in nanoseconds. The default goes by the
    /// extension of -o's file, and is otherwise text
    #[arg(long, add = OUTPUT.in_short_help())]
    format: Option<ProfileFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProfileFormat {
    Text,
    Json,
}

impl ProfileArgs {
    /// Refuses a file whose name promises a format that a profile does not have.
    pub(crate) fn format(&self, common: &Common) -> Result<Format, Failure> {
        let given = self.format.map(|format| match format {
            ProfileFormat::Text => TableFormat::Text,
            ProfileFormat::Json => TableFormat::Json,
        });
        match format::of_table(given, common)? {
            Format::Csv => Err(Failure::usage(
                "cannot write a profile as CSV: it has several tables\n  \
                 name a .json or .txt file, or use `fntrace report` for the table of functions",
            )),
            format => Ok(format),
        }
    }
}

/// Records with no filter, which could not tell what is inlined or unpatched. The view applies them.
/// Returns the program's exit status.
pub(crate) fn record_first(common: &mut Common, args: RecordArgs) -> Result<u8, Failure> {
    let unfiltered = Rules {
        folders: common.filters.rules.folders.clone(),
        ..Rules::default()
    };
    let rules = std::mem::replace(&mut common.filters.rules, unfiltered);
    let recorded = record::run(common, args, || {})?;
    common.filters.rules = rules;
    Ok(recorded.exit_code)
}

pub(crate) fn command(common: &Common, args: &ProfileArgs) -> Result<(), Failure> {
    let format = args.format(common)?;
    let mut trace = open(&common.data)?;
    let mut lacking = complete(common, &mut trace);
    add_located_frames(common, &mut trace);
    let view = Profile::view(&trace, view_options(common));
    let profile = progress::reading(&view, "reading", || Profile::new(&view));
    let data = common.is_data_named.then(|| common.data.to_string_lossy());
    output::print(common, |out| match format {
        Format::Json => profile.write_json(out),
        _ => profile.write_text(data.as_deref(), out),
    })?;
    if profile.is_empty() {
        say_empty(None);
    } else if trace.metadata().sampling.is_none() {
        say(
            "the trace has no samples, so it shows no time inside a call\n  \
             record it with `fntrace profile PROGRAM`, or with --sample",
        );
    }
    lacking.extend(profile.debug_hint());
    lacking.extend(warnings::of_missing_calls(&trace));
    lacking.extend(warnings::merged(profile.heaviest()));
    lacking.extend(fntrace_replay::unmatched(&trace, view.options()));
    warnings::warn_of_estimates(&profile.estimated());
    say_what_lacks(&common.data, &trace, &lacking);
    Ok(())
}
