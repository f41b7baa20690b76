//! A progress bar for long jobs.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use fntrace_replay::View;

/// A job that is over by now shows nothing.
const FIRST_DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
const CELLS: u64 = 24;
const ERASE_LINE: &str = "\r\x1b[K";

/// Runs `job`, which reads the view once, and shows how far it has got if stderr is a terminal.
///
/// The job must not write to the terminal, or to a pipe that may end in a pager.
pub(crate) fn reading<T>(view: &View, what: &str, job: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return job();
    }
    let (before, total) = (view.bytes_read(), view.bytes_total());
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let show = move || {
            let mut wait = FIRST_DELAY;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                draw(&bar(what, view.bytes_read() - before, total));
                wait = INTERVAL;
            }
            if wait == INTERVAL {
                draw("");
            }
        };
        // Without a thread to be had, the job goes on without a bar.
        let _ = thread::Builder::new().spawn_scoped(scope, show);
        let _running = running;
        job()
    })
}

fn bar(what: &str, done: u64, total: u64) -> String {
    // The job is not over while this is called.
    let percent = (done.saturating_mul(100) / total.max(1)).min(99);
    let filled = "#".repeat((percent * CELLS / 100) as usize);
    format!("{what} [{filled:.<0$}] {percent:2}%", CELLS as usize)
}

fn draw(line: &str) {
    // A job in the background would write over whatever the user is typing.
    // SAFETY: neither call takes a pointer.
    if unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() } {
        // Wrapping is off for the line, so that a narrow terminal does not scroll. A bar that
        // can't be written is no reason to stop.
        let _ = io::stderr().write_all(format!("{ERASE_LINE}\x1b[?7l{line}\x1b[?7h").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::bar;

    #[test]
    fn the_bar_keeps_its_width_and_never_claims_the_end() {
        assert_eq!(bar("x", 0, 0), "x [........................]  0%");
        assert_eq!(bar("x", 5, 10), "x [############............] 50%");
        assert_eq!(bar("x", 12, 10), "x [#######################.] 99%");
    }
}
