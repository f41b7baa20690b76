//! A command line that has been read whole, and the command that it goes to.

use std::ffi::OsString;
use std::ops::ControlFlow::{self, Break, Continue};

use clap::{CommandFactory, Parser};
use fntrace_replay::{Format, Measure};
use fntrace_tracer::Recording;

use crate::commands::record::{self, RecordArgs};
use crate::commands::{
    Cli, Command, RecordFirst, dump, graph, info, live, preflight, profile, replay, report, tui,
};
use crate::help;
use crate::message::Failure;
use crate::options::arrange::{Arranged, arrange};
use crate::options::command_line::CommandLine;
use crate::options::inlining::Unasked;
use crate::options::{Common, misplaced};
use crate::output::{self, format, redirect::StdoutToStderr};
use crate::view::async_tasks;

pub(crate) struct Invocation {
    common: Common,
    command: Command,
    /// What a viewing command with `--record` records first.
    first: Option<RecordArgs>,
}

impl Invocation {
    /// Breaks with an exit status if the line asks for help, which has then been printed.
    ///
    /// A line for Cargo names no program: that has yet to be built.
    pub(crate) fn parse(
        words: Vec<OsString>,
        is_for_cargo: bool,
    ) -> Result<ControlFlow<u8, Self>, Failure> {
        let line = CommandLine::split(Cli::command(), words, is_for_cargo)?;
        let Arranged { main, recording } = arrange(&line)?;
        let mut this = match Self::parse_values(&main, recording) {
            Ok(this) => this,
            Err(error) => return help::print_help_or_error(&error, &main).map(Break),
        };
        misplaced::check_actions(&line, &this.common.filters)?;
        this.common.is_data_named = line.has_typed("data");
        if let Command::Dump(args) = &mut this.command {
            args.is_sample_time_typed = line.has_typed("sample-time");
        }
        this.common.inlining.unasked = this.command.unasked_inlining(&this.common);
        if let (Command::Profile(_), Some(first)) = (&this.command, &mut this.first) {
            first.add_profile_defaults();
        }
        // The filters that the recorder applies must then apply to the inlined functions as well.
        if this.common.inlining.unasked == Unasked::WithSamples && line.has("sample") {
            this.common.inlining.unasked = Unasked::Always;
        }
        Ok(Continue(this))
    }

    fn parse_values(
        main: &[OsString],
        recording: Option<Vec<OsString>>,
    ) -> Result<Self, clap::Error> {
        let Cli { common, command } = Cli::try_parse_from(main)?;
        let first = recording.map(RecordFirst::try_parse_from).transpose()?;
        Ok(Self {
            common,
            command,
            first: first.map(|first| first.args),
        })
    }

    pub(crate) fn is_profile(&self) -> bool {
        matches!(self.command, Command::Profile(_))
    }

    /// The options of every command, and those of recording if this one records.
    pub(crate) fn parts(&mut self) -> (&mut Common, Option<&mut RecordArgs>) {
        let record = match &mut self.command {
            Command::Record(args) => Some(args),
            Command::Live(args) => Some(&mut args.record),
            Command::Completions { .. } | Command::Manpages { .. } => None,
            _ => self.first.as_mut(),
        };
        (&mut self.common, record)
    }

    /// Finds mistakes in the options before they cost a whole run, or a build.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        let records =
            self.first.is_some() || matches!(self.command, Command::Live(_) | Command::Record(_));
        match records {
            true => self.find_mistake().map_err(Failure::of_recording),
            false => self.find_mistake(),
        }
    }

    fn find_mistake(&self) -> Result<(), Failure> {
        let common = &self.common;
        async_tasks::check(common, self.command.measure())?;
        if common.no_event && self.command.measure() == Some(Measure::EVENTS) {
            return Err(Failure::usage(
                "cannot show the hits of probes: --no-event hides them\n  leave out --no-event",
            ));
        }
        match &self.command {
            Command::Tui(_) => tui::check()?,
            Command::Profile(args) => _ = args.format(common)?,
            Command::Record(args) => args.check(common)?,
            Command::Live(args) => args.check(common)?,
            Command::Replay(args) => _ = replay::layout(common, args)?,
            Command::Graph(args) => _ = args.fields()?,
            Command::Report(args) => _ = args.kind(common)?,
            Command::Dump(args) => args.check(common)?,
            Command::Info(args) => _ = format::of_table(args.format, common)?,
            Command::Completions { .. } | Command::Manpages { .. } => {}
        }
        if let Command::Live(_) | Command::Replay(_) | Command::Graph(_) = self.command {
            format::check_text(common)?;
        }
        match &self.first {
            Some(first) => self.preflight(&record::recording(common, first)?),
            None if matches!(self.command, Command::Live(_)) => output::check_writable(common),
            None => Ok(()),
        }
    }

    /// Refuses a view that would fail once this recording had been made.
    fn preflight(&self, recording: &Recording) -> Result<(), Failure> {
        let common = &self.common;
        preflight::check_output(common)?;
        if let Some(measure) = self.command.measure() {
            preflight::check_measure(measure, recording)?;
        }
        let mut shows_threads = true;
        match &self.command {
            Command::Info(args) => args.check_before(recording)?,
            Command::Report(args) => {
                shows_threads = !matches!(args.kind(common)?, report::Kind::Async(_));
                if let Some(other) = &args.diff {
                    preflight::in_temporary_pool(|| preflight::check_other_trace(common, other))?;
                }
            }
            _ => {}
        }
        if common.async_tasks && shows_threads {
            async_tasks::check_temporary_folder()?;
        }
        output::check_writable(common)
    }

    /// Whether stdout is to hold something for another program to read.
    fn prints_data(&self) -> Result<bool, Failure> {
        let is_for_programs = |given| Ok(format::of_table(given, &self.common)? != Format::Text);
        let is_data = match &self.command {
            Command::Report(args) => is_for_programs(args.format)?,
            Command::Info(args) => is_for_programs(args.format)?,
            Command::Profile(args) => args.format(&self.common)? != Format::Text,
            command => matches!(command, Command::Dump(_)),
        };
        Ok(is_data && output::is_stdout(&self.common))
    }

    /// Returns the exit status.
    pub(crate) fn run(self) -> Result<u8, Failure> {
        self.check()?;
        let prints_data = self.prints_data()?;
        let is_profile = self.is_profile();
        let mut common = self.common;
        let status = match self.first {
            Some(args) => {
                let _redirect = prints_data.then(StdoutToStderr::begin).transpose()?;
                match is_profile {
                    true => profile::record_first(&mut common, args)?,
                    false => live::record_first(&mut common, args)?,
                }
            }
            None => 0,
        };
        match self.command {
            Command::Record(args) => return record::command(&common, args),
            Command::Live(args) => return live::command(common, args),
            Command::Profile(args) => profile::command(&common, &args)?,
            Command::Replay(args) => replay::command(&common, &args)?,
            Command::Report(args) => report::command(&common, &args)?,
            Command::Graph(args) => graph::command(&common, &args)?,
            Command::Tui(args) => tui::command(&common, &args)?,
            Command::Info(args) => info::command(&common, &args)?,
            Command::Dump(args) => dump::command(&common, &args)?,
            Command::Completions { shell } => help::completions::command(shell)?,
            Command::Manpages { folder } => help::man_pages::command(&folder)?,
        }
        Ok(status)
    }
}
