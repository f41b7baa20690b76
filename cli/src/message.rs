//! What fntrace says on stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use clap::error::ErrorKind;
use fntrace_replay::escape;

pub(crate) const USAGE_STATUS: u8 = 2;

/// The files that options were read from. The user does not see their options on the command line.
static OPTION_FILES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A reason to stop, and the exit status that goes with it.
pub(crate) struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// `message` gives the thing and the cause, then the way out on an indented line.
    pub(crate) fn new(message: impl Display) -> Self {
        Self::with_status(message, 1)
    }

    pub(crate) fn with_status(message: impl Display, status: u8) -> Self {
        let message = message.to_string();
        Self { message, status }
    }

    /// The command line is at fault.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::with_status(message, USAGE_STATUS)
    }

    /// In a command that records, status 1 would pass for the program's.
    pub(crate) fn of_recording(mut self) -> Self {
        if self.status == 1 {
            self.status = fntrace_tracer::FAILURE_STATUS;
        }
        self
    }

    /// Tells the user, and returns the exit status.
    pub(crate) fn report(mut self) -> u8 {
        if self.status == USAGE_STATUS
            && let Ok(files) = OPTION_FILES.lock()
            && !files.is_empty()
        {
            self.message += &format!("\n  options were also read from {}", files.join(", "));
        }
        say(self.message);
        self.status
    }
}

/// From now on, a complaint about the command line names this file too.
pub(crate) fn note_option_file(path: &Path) {
    let name = path.display().to_string();
    if let Ok(mut files) = OPTION_FILES.lock()
        && !files.contains(&name)
    {
        files.push(name);
    }
}

/// Prints a message. It may hold a path or a name, so control characters are spelt out.
pub(crate) fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.split('\n').map(escape).collect();
    // If stderr can't be written, there is nowhere left to complain.
    let _ = io::stderr().write_all(format!("fntrace: {}\n", lines.join("\n")).as_bytes());
}

/// Prints the help or the version if that is what clap has, or else words its error like ours.
pub(crate) fn usage(error: &clap::Error) -> Result<u8, Failure> {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        // The likely error is a closed pipe, which is no failure.
        let _ = error.print();
        return Ok(if error.use_stderr() { USAGE_STATUS } else { 0 });
    }
    let text = error.render().to_string();
    let text = text.strip_prefix("error: ").unwrap_or(&text);
    // A bad value comes with its own remedy.
    let has_remedy = error.kind() == ErrorKind::ValueValidation;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines = Vec::from_iter(lines.take_while(|line| !has_remedy || !line.starts_with("Usage:")));
    Err(Failure::usage(lines.join("\n  ")))
}
