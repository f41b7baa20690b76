//! Keeps a program's output out of a table or an export that goes to the same place.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nix::unistd::dup2_stdout;

use crate::message::Failure;

/// While it lives, stdout leads to stderr, also for a program that is started meanwhile.
pub(crate) struct StdoutToStderr(OwnedFd);

impl StdoutToStderr {
    pub(crate) fn begin() -> Result<Self, Failure> {
        let redirect = || {
            // It is closed on exec, so the program gets no further descriptor.
            let stdout = io::stdout().as_fd().try_clone_to_owned()?;
            dup2_stdout(io::stderr())?;
            Ok(Self(stdout))
        };
        redirect().map_err(|error: io::Error| {
            let remedy = "record first, and show the trace with a second command";
            let message =
                format!("cannot send the program's output to stderr: {error}\n  {remedy}");
            Failure::new(message).of_recording()
        })
    }
}

impl Drop for StdoutToStderr {
    fn drop(&mut self) {
        // It can't fail: both descriptors are open.
        let _ = dup2_stdout(&self.0);
    }
}
