//! Runs and times one command.

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Result;

const LIMIT_SECONDS: &str = "600";

/// A command line.
#[derive(Clone)]
pub(crate) struct Job(Vec<OsString>);

pub(crate) struct Outcome {
    pub(crate) seconds: f64,
    pub(crate) stdout: String,
}

impl Job {
    pub(crate) fn new(program: impl AsRef<OsStr>) -> Self {
        Self(Vec::new()).arg(program)
    }

    pub(crate) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.push(argument.as_ref().to_owned());
        self
    }

    pub(crate) fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    /// Appends another command line, for this command to run.
    pub(crate) fn around(self, inner: &Self) -> Self {
        inner.0.iter().fold(self, Self::arg)
    }

    /// The program and its arguments.
    pub(crate) fn line(&self) -> &[OsString] {
        &self.0
    }

    /// Runs the command, which must succeed.
    pub(crate) fn run(&self) -> Result<Outcome> {
        self.run_into(Stdio::piped())
    }

    /// Times the command with its output thrown away.
    pub(crate) fn time(&self) -> Result<f64> {
        Ok(self.run_into(Stdio::null())?.seconds)
    }

    fn run_into(&self, stdout: Stdio) -> Result<Outcome> {
        let start = Instant::now();
        let output = Command::new("timeout")
            .args(["-sKILL", LIMIT_SECONDS])
            .args(&self.0)
            .stdout(stdout)
            .output()?;
        let seconds = start.elapsed().as_secs_f64();
        if !output.status.success() {
            let (line, said) = (
                self.0.join(OsStr::new(" ")),
                String::from_utf8_lossy(&output.stderr),
            );
            let last_words = said
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or_default();
            return Err(format!(
                "`{}` failed ({}): {last_words}",
                line.display(),
                output.status
            )
            .into());
        }
        Ok(Outcome {
            seconds,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        })
    }
}
