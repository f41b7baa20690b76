//! Signals, handled on a thread of their own: after a hang-up, reading keys never returns.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Scope;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::{emulate_default_handler, raise};

use super::screen;

static IS_CHILD_RUNNING: AtomicBool = AtomicBool::new(false);
static WANTS_SUSPEND: AtomicBool = AtomicBool::new(false);

/// Dropping it ends the thread.
pub(super) struct Listener(Handle);

impl Listener {
    pub(super) fn start<'scope>(scope: &'scope Scope<'scope, '_>) -> io::Result<Self> {
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
        let handle = signals.handle();
        scope.spawn(move || signals.forever().for_each(handle_signal));
        Ok(Self(handle))
    }

    /// Whether SIGTSTP came since the last time of asking.
    pub(super) fn wants_suspend(&self) -> bool {
        WANTS_SUSPEND.swap(false, Ordering::SeqCst)
    }

    /// While `work` has the terminal, Ctrl-C is meant for it, and Ctrl-Z for both.
    pub(super) fn run_child<T>(&self, work: impl FnOnce() -> T) -> T {
        screen::restore();
        IS_CHILD_RUNNING.store(true, Ordering::SeqCst);
        let result = work();
        IS_CHILD_RUNNING.store(false, Ordering::SeqCst);
        result
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Returns once the process is continued.
pub(super) fn suspend() {
    screen::restore();
    // It can fail only for a number that is no signal.
    let _ = raise(SIGSTOP);
}

fn handle_signal(signal: i32) {
    match (signal, IS_CHILD_RUNNING.load(Ordering::SeqCst)) {
        (SIGINT | SIGQUIT, true) => {}
        (SIGTSTP, true) => suspend(),
        (SIGTSTP, false) => WANTS_SUSPEND.store(true, Ordering::SeqCst),
        _ => {
            // Held to the end, so that the other thread neither draws nor quits in between.
            let _lock = io::stdout().lock();
            screen::restore();
            let _ = emulate_default_handler(signal);
        }
    }
}
