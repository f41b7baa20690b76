//! The `fntrace` command: its options, its messages, and the terminal.
//!
//! Recording is left to `fntrace-tracer`, and the views to `fntrace-replay`.

mod command_word;
mod debug_files;
mod dump;
mod duration;
mod graph;
mod live;
mod message;
mod options;
mod progress;
mod record;
mod show;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::message::Failure;
use crate::options::{Cli, Command};

fn main() -> ExitCode {
    let arguments = command_word::put_first(&Cli::command(), std::env::args_os().collect());
    let outcome = match Cli::try_parse_from(arguments) {
        Ok(cli) => run(cli),
        Err(error) => message::usage(&error),
    };
    ExitCode::from(outcome.unwrap_or_else(Failure::report))
}

/// Returns the exit status.
fn run(Cli { common, command }: Cli) -> Result<u8, Failure> {
    match command {
        Command::Record(args) => return record::command(&common, args),
        Command::Live(args) => return live::command(common, args),
        Command::Replay(args) => show::replay(&common, &args)?,
        Command::Report(args) => show::report(&common, &args)?,
        Command::Graph(args) => graph::command(&common, &args)?,
        Command::Info(args) => show::info(&common, &args)?,
        Command::Dump(args) => dump::command(&common, &args)?,
    }
    Ok(0)
}
