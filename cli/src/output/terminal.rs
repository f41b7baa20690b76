//! Stdout as a terminal: whether it gets colour, and the pager.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::signal::{SigHandler, Signal, signal};

use crate::message::Failure;
use crate::options::Color;

/// For the signal handler: the pager's pid, and our end of its pipe until we close it.
static PAGER: AtomicI32 = AtomicI32::new(-1);
static PIPE: AtomicI32 = AtomicI32::new(-1);

pub(crate) fn wants_color(choice: Color, is_for_stdout: bool) -> bool {
    match choice {
        Color::Yes => true,
        Color::No => false,
        Color::Auto => {
            is_for_stdout
                && is_smart_terminal()
                && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        }
    }
}

fn is_smart_terminal() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Runs `write`, and waits for the pager if there is one. A reader that leaves early is no error.
pub(crate) fn print(
    may_page: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let is_paged = may_page && is_smart_terminal();
    let written = match is_paged.then(start_pager).flatten() {
        Some((mut pager, mut pipe)) => {
            let written = write(&mut pipe);
            PIPE.store(-1, Ordering::SeqCst);
            drop(pipe);
            pager.wait().and(written)
        }
        // `Stdout` would search every block for its last line and split it there.
        None => {
            let stdout = io::stdout().as_fd().try_clone_to_owned();
            stdout.and_then(|fd| write(&mut File::from(fd)))
        }
    };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format!(
            "cannot write the output: {error}\n  send it elsewhere, or shorten it with -t or -D"
        ))),
        _ => Ok(()),
    }
}

/// `None` if there is no pager to be had, and the text should go straight to the terminal.
fn start_pager() -> Option<(Child, ChildStdin)> {
    let line = env::var("PAGER").unwrap_or_else(|_| "less".into());
    // A shell would start even if the pager is missing, and the text would be lost.
    let needs_shell = line.contains(|c| "|&;<>()$`\\\"'*?~=".contains(c));
    let words = match needs_shell {
        true => vec!["sh", "-c", &line],
        false => line.split_whitespace().collect(),
    };
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    if env::var_os("LESS").is_none() {
        // Quit if it fits one screen, pass colours, don't wrap lines, and leave the text on screen.
        command.env("LESS", "FRSX");
    }
    let mut pager = command.args(arguments).stdin(Stdio::piped()).spawn().ok()?;
    let pipe = pager.stdin.take()?;
    PAGER.store(pager.id().cast_signed(), Ordering::SeqCst);
    PIPE.store(pipe.as_raw_fd(), Ordering::SeqCst);
    // SAFETY: the handler calls only functions that are async-signal-safe.
    let _ = unsafe { signal(Signal::SIGINT, SigHandler::Handler(leave_after_pager)) };
    Some((pager, pipe))
}

/// A pager survives Ctrl-C. If we went first, it and the shell would fight over the terminal.
extern "C" fn leave_after_pager(signal: libc::c_int) {
    // SAFETY: these calls are async-signal-safe, and the process ends without using the pipe again.
    unsafe {
        libc::close(PIPE.load(Ordering::SeqCst));
        libc::waitpid(PAGER.load(Ordering::SeqCst), std::ptr::null_mut(), 0);
        libc::_exit(128 + signal);
    }
}
