//! The `fntrace` command: its options, its messages, and the terminal.
//!
//! `invocation` has `options` read the command line, and runs one of the `commands`. A command that
//! shows a trace opens it through `view`, and writes through `output`.
//!
//! Recording is left to `fntrace-tracer`, and the views' content to `fntrace-replay` and `fntrace-tui`.

mod cargo;
mod commands;
mod help;
mod invocation;
mod message;
mod options;
mod output;
mod temporary;
mod view;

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
    if let Some(status) = cargo::run_if_caller(&line) {
        return status;
    }
    match Invocation::parse(line.into_iter().skip(1).collect(), false)? {
        Continue(invocation) => invocation.run(),
        Break(status) => Ok(status),
    }
}
