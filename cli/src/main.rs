//! The `fntrace` command: its options, its messages, and the terminal.
//!
//! Recording is left to `fntrace-tracer`, and the views to `fntrace-replay`.

mod arguments;
mod debug_files;
mod dump;
mod filters;
mod follow;
mod graph;
mod heap;
mod live;
mod message;
mod opt_file;
mod options;
mod output_file;
mod overhead;
mod progress;
mod record;
mod report;
mod show;
mod size;
mod tasks;
mod terminal;
mod tui;
mod uftrace;
mod weights;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::message::Failure;
use crate::options::{Cli, Command, RecordFirst};

fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(Failure::report))
}

/// Returns the exit status.
fn run() -> Result<u8, Failure> {
    let lines = arguments::arrange(Cli::command(), std::env::args_os().skip(1))?;
    let Cli {
        mut common,
        command,
    } = match Cli::try_parse_from(lines.main) {
        Ok(cli) => cli,
        Err(error) => return message::usage(&error),
    };
    if matches!(command, Command::Tui(_)) {
        tui::check()?;
    }
    let status = match lines.recording.map(RecordFirst::try_parse_from) {
        Some(Ok(RecordFirst { args })) => live::record_first(&mut common, args)?,
        Some(Err(error)) => return message::usage(&error),
        None => 0,
    };
    match command {
        Command::Record(args) => return record::command(&common, args),
        Command::Live(args) => return live::command(common, args),
        Command::Replay(args) => show::replay(&common, &args)?,
        Command::Report(args) => report::command(&common, &args)?,
        Command::Graph(args) => graph::command(&common, &args)?,
        Command::Tui(args) => tui::command(&common, &args)?,
        Command::Info(args) => show::info(&common, &args)?,
        Command::Dump(args) => dump::command(&common, &args)?,
    }
    Ok(status)
}
