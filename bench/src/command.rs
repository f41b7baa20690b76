//! Runs and times one command.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Instant;

use crate::Result;

const LIMIT_SECONDS: &str = "600";

/// A command line.
#[derive(Clone)]
pub(crate) struct Job(Vec<OsString>);

pub(crate) struct Outcome {
    pub(crate) seconds: f64,
    /// Of the command and all that it has waited for.
    pub(crate) cpu_seconds: f64,
    /// The most memory that one of those processes had resident.
    pub(crate) peak_bytes: u64,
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

    /// Runs the command with its output thrown away.
    pub(crate) fn run_silently(&self) -> Result<Outcome> {
        self.run_into(Stdio::null())
    }

    pub(crate) fn time(&self) -> Result<f64> {
        Ok(self.run_silently()?.seconds)
    }

    fn run_into(&self, stdout: Stdio) -> Result<Outcome> {
        let start = Instant::now();
        let mut child = Command::new("timeout")
            .args(["-sKILL", LIMIT_SECONDS])
            .args(&self.0)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(Stdio::piped())
            .spawn()?;
        let (stdout, said) = thread::scope(|scope| {
            let said = scope.spawn(|| read_all(child.stderr.take()));
            (read_all(child.stdout.take()), said.join())
        });
        let (status, usage) = wait(child)?;
        let seconds = start.elapsed().as_secs_f64();
        if !status.success() {
            let (line, said) = (self.0.join(OsStr::new(" ")), said.unwrap_or_default());
            let last_words = said.lines().rfind(|line| !line.trim().is_empty());
            let (line, last_words) = (line.display(), last_words.unwrap_or_default());
            return Err(format!("`{line}` failed ({status}): {last_words}").into());
        }
        let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Outcome {
            seconds,
            cpu_seconds: in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
            peak_bytes: 1024 * usage.ru_maxrss as u64,
            stdout,
        })
    }
}

fn read_all(pipe: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    // What a broken pipe has lost shows as wrong output.
    let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

fn wait(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    // SAFETY: the struct holds only numbers.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    // SAFETY: both pointers are to locals of the right types.
    match unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok((ExitStatus::from_raw(status), usage)),
    }
}
