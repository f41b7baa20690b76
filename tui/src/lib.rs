//! The terminal browser: [`browse`] shows a trace until the user quits.
//!
//! - `state` has the state of each view: its cursor, its folds and its rows.
//! - `app` joins the views, turns keys into changes, and lists the `jobs` that take too long to wait for.
//! - `draw` turns an `app` into a screen.
//! - `terminal` runs the event loop and the jobs, and alone touches the terminal.
//!
//! Reading the trace is left to `fntrace-replay`, whose call tree and index are shown here. So the
//! browser can't disagree with the other views, and every filter applies.
//!
//! The caller opens the trace, and has asked [`check_terminal`] before doing anything costly. It owes
//! the user `Trace::damage` afterwards. The signals that end a process still do, once the terminal
//! is restored. This crate is internal to fntrace.

#![forbid(unsafe_code)]

mod app;
mod draw;
mod jobs;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;

use std::env;
use std::io::{self, IsTerminal};

use fntrace_format::Trace;
use fntrace_replay::View;

/// Why a trace could not be browsed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A standard stream is a file or a pipe.
    #[error(
        "cannot start the browser: its {0} is not a terminal\n  \
         for text, use `fntrace graph`, `fntrace report` or `fntrace replay`"
    )]
    NoTerminal(&'static str),
    /// The terminal can't move its cursor.
    #[error(
        "cannot start the browser: TERM is 'dumb'\n  \
         use another terminal, or `fntrace graph`, `fntrace report` or `fntrace replay`"
    )]
    DumbTerminal,
    /// The terminal failed, or a thread could not be started.
    #[error("cannot go on browsing: {0}\n  if the screen is garbled, run `reset`")]
    Io(#[from] io::Error),
}

/// Whether there is a terminal to browse on. Keys come from `/dev/tty` if the input is something else.
pub fn check_terminal() -> Result<(), Error> {
    if !io::stdout().is_terminal() {
        Err(Error::NoTerminal("output"))
    } else if !io::stdin().is_terminal() && std::fs::File::open("/dev/tty").is_err() {
        Err(Error::NoTerminal("input"))
    } else if env::var_os("TERM").is_some_and(|term| term == "dumb") {
        Err(Error::DumbTerminal)
    } else {
        Ok(())
    }
}

/// Shows a view of `trace`. `notes` are warnings, which the screen would hide if they were printed.
pub fn browse<'t>(trace: &'t Trace, view: View<'t>, notes: &'t [String]) -> Result<(), Error> {
    Ok(terminal::run(trace, view, notes)?)
}
