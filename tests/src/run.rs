//! Runs a command in a session of its own, under a time limit.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, geteuid, setsid};
use tempfile::NamedTempFile;

// A guard against hangs, far above what any run takes on a busy machine.
const LIMIT: Duration = Duration::from_secs(90);
const NOBODY: u32 = 65534;

/// Polls until `ready` gives a value; gives `None` at the time limit.
fn poll<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < LIMIT {
        if let Some(value) = ready() {
            return Some(value);
        }
        thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(20)),
        );
    }
    None
}

/// Waits for a condition, and fails the test with `complaint` if it never comes.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool, complaint: impl FnOnce() -> String) {
    assert!(
        poll(|| holds().then_some(())).is_some(),
        "gave up waiting: {}",
        complaint()
    );
}

/// A command that has not started yet.
#[must_use]
pub struct Run {
    command: Command,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Run {
    pub(crate) fn new(program: &OsStr, folder: &Path) -> Self {
        // Files, because a pipe that a daemon holds open would never reach its end.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let mut command = Command::new(program);
        command.current_dir(folder).stdin(Stdio::null());
        command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        for name in [
            "LD_LIBRARY_PATH",
            "RUST_BACKTRACE",
            "NO_COLOR",
            "PAGER",
            "MAKEFLAGS",
            "DEBUGINFOD_URLS",
        ] {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", folder.join(".cache"));
        let detach = || -> io::Result<()> {
            setsid()?;
            // A shell's background job inherits these as ignored.
            for keyboard in [
                Signal::SIGINT,
                Signal::SIGQUIT,
                Signal::SIGTSTP,
                Signal::SIGHUP,
            ] {
                // SAFETY: the default action runs no code of ours.
                unsafe { signal::signal(keyboard, SigHandler::SigDfl) }?;
            }
            Ok(())
        };
        // SAFETY: the closure makes only async-signal-safe system calls.
        unsafe { command.pre_exec(detach) };
        Self {
            command,
            stdout,
            stderr,
        }
    }

    /// Adds each of the words as an argument.
    pub fn words(mut self, words: &str) -> Self {
        self.command.args(words.split_whitespace());
        self
    }

    /// Adds one argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives up root, if the tests run as root.
    pub fn unprivileged(mut self) -> Self {
        if geteuid().is_root() {
            self.command.uid(NOBODY).gid(NOBODY);
        }
        self
    }

    /// Makes stdin a pipe, for [`Running::send`].
    pub fn with_input(mut self) -> Self {
        self.command.stdin(Stdio::piped());
        self
    }

    pub(crate) fn on_terminal(mut self, terminal: OwnedFd) -> Self {
        let copy = || terminal.try_clone().unwrap();
        self.command.stdin(copy()).stdout(copy()).stderr(copy());
        let control = || {
            // SAFETY: TIOCSCTTY takes an integer and touches no memory.
            nix::Error::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) })?;
            Ok(())
        };
        // SAFETY: the closure makes one async-signal-safe system call.
        unsafe { self.command.pre_exec(control) };
        self
    }

    /// Starts the command.
    pub fn start(mut self) -> Running {
        let words = [self.command.get_program()]
            .into_iter()
            .chain(self.command.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let child = self
            .command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        Running {
            line,
            child,
            stdout: self.stdout,
            stderr: self.stderr,
        }
    }

    /// Starts the command [with input](Self::with_input), and waits until it prints `ready`.
    #[track_caller]
    pub fn start_ready(self) -> Running {
        let running = self.with_input().start();
        running.await_output("ready");
        running
    }

    /// Runs the command to its end.
    #[track_caller]
    pub fn finish(self) -> Output {
        self.start().finish()
    }

    /// Runs the command, which must succeed, and gives its stdout.
    #[track_caller]
    pub fn stdout(self) -> String {
        self.finish().expect_status(0).stdout
    }
}

/// A running command. Dropping it kills its process group.
pub struct Running {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

impl Running {
    /// The command's process, which also leads its group.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Writes to the command's stdin.
    pub fn send(&mut self, text: &str) {
        self.child
            .stdin
            .as_mut()
            .expect("started with input")
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// Ends the command's stdin.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Waits until stderr has the text.
    #[track_caller]
    pub fn await_message(&self, text: &str) {
        wait_until(
            || text_of(&self.stderr).contains(text),
            || format!("no {text:?} from {}", self.output(-1)),
        );
    }

    /// Waits until stdout has the text, and gives all of stdout.
    #[track_caller]
    pub fn await_output(&self, text: &str) -> String {
        wait_until(
            || text_of(&self.stdout).contains(text),
            || format!("no {text:?} from {}", self.output(-1)),
        );
        text_of(&self.stdout)
    }

    /// Waits for the end. A panic in the command fails the test.
    #[track_caller]
    pub fn finish(self) -> Output {
        // The leader stays a zombie until the drop, so that its number can't come to name another group.
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        let status = poll(|| match waitid(Id::Pid(self.pid()), peek).unwrap() {
            WaitStatus::Exited(_, code) => Some(code),
            WaitStatus::Signaled(_, signal, _) => Some(128 + signal as i32),
            _ => None,
        });
        let output = self.output(status.unwrap_or(-1));
        assert!(status.is_some(), "hung: {output}");
        assert!(!output.stderr.contains("panicked at"), "panicked: {output}");
        output
    }

    /// Sends SIGINT, and waits for the end.
    #[track_caller]
    pub fn interrupt(self) -> Output {
        signal::kill(self.pid(), Signal::SIGINT).unwrap();
        self.finish()
    }

    fn output(&self, status: i32) -> Output {
        Output {
            line: self.line.clone(),
            status,
            stdout: text_of(&self.stdout),
            stderr: text_of(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = signal::killpg(self.pid(), Signal::SIGKILL);
        _ = self.child.wait();
    }
}

/// What a command left.
pub struct Output {
    line: String,
    /// The exit status as a shell gives it: 128+N after signal N.
    pub status: i32,
    /// All of stdout.
    pub stdout: String,
    /// All of stderr.
    pub stderr: String,
}

impl Output {
    /// Checks the exit status.
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}: {self}");
        self
    }

    /// Checks that a traced run gave the untraced run's stdout and status.
    #[track_caller]
    pub fn expect_same_as(self, untraced: &Self) -> Self {
        let same = self.status == untraced.status && self.stdout == untraced.stdout;
        assert!(same, "the program noticed.\n{self}\n{untraced}");
        self
    }

    /// Checks that fntrace wrote a message, and that it holds each phrase, in any case.
    #[track_caller]
    pub fn expect_message(self, phrases: &[&str]) -> Self {
        let message = self
            .stderr
            .find("fntrace: ")
            .map(|start| self.stderr[start..].to_lowercase());
        let says = message.is_some_and(|text| {
            phrases
                .iter()
                .all(|phrase| text.contains(&phrase.to_lowercase()))
        });
        assert!(says, "expected a message with {phrases:?}: {self}");
        self
    }

    /// Checks for a failure with one message, which holds the phrases and goes on to give a way out.
    #[track_caller]
    pub fn expect_refusal(self, phrases: &[&str]) -> Self {
        let messages = self
            .stderr
            .lines()
            .filter(|line| line.starts_with("fntrace: "))
            .count();
        assert!(
            (1..128).contains(&self.status) && self.stdout.is_empty(),
            "expected a refusal: {self}"
        );
        assert!(
            messages == 1 && self.stderr.lines().count() > 1,
            "expected one message and a remedy: {self}"
        );
        self.expect_message(phrases)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|text| &text[..text.floor_char_boundary(3000)]);
        write!(
            f,
            "`{}` gave status {}\n-- stdout:\n{stdout}-- stderr:\n{stderr}",
            self.line, self.status
        )
    }
}
