//! The `fntrace` command: its options, its messages, and the terminal.
//!
//! Recording is left to `fntrace-tracer`, and the views to `fntrace-replay`.

mod arguments;
mod cargo;
mod cargo_options;
mod commands;
mod debug_files;
mod diversion;
mod dump;
mod dump_format;
mod filters;
mod follow;
mod foresight;
mod graph;
mod heap;
mod help;
mod info;
mod invocation;
mod live;
mod message;
mod opt_file;
mod options;
mod output;
mod output_file;
mod overhead;
mod progress;
mod record;
mod replay;
mod report;
mod scope;
mod show;
mod size;
mod table_format;
mod tasks;
mod temporary;
mod terminal;
mod tui;
mod uftrace;
mod weights;

use std::ops::ControlFlow::{Break, Continue};
use std::process::ExitCode;

use crate::invocation::Invocation;
use crate::message::Failure;

fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(Failure::report))
}

/// Returns the exit status.
fn run() -> Result<u8, Failure> {
    let line = Vec::from_iter(std::env::args_os());
    if let Some(status) = cargo::answer(&line) {
        return status;
    }
    match Invocation::parse(line.into_iter().skip(1).collect())? {
        Continue(invocation) => invocation.run(),
        Break(status) => Ok(status),
    }
}
