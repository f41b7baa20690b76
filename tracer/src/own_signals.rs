//! Signals sent to fntrace itself. They are blocked for the whole recording, and waited for.

use crate::process::Tid;
use libc::c_int;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, raise, signal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

/// These would end us, and are meant for the program.
const ENDING: [Signal; 4] = [
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGHUP,
];
/// These would stop us before the program has had them.
const SUSPENDING: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, so how we inherited it must be read before that.
#[used]
// SAFETY: the section holds pointers to functions like this one, which the loader calls.
#[unsafe(link_section = ".init_array")]
static READ_SIGPIPE: extern "C" fn() = {
    extern "C" fn read() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    read
};

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(which: Signal, is_ignored: bool) {
    let handler = if is_ignored {
        SigHandler::SigIgn
    } else {
        SigHandler::SigDfl
    };
    // SAFETY: neither is a function. It fails only for signals that can't be caught.
    let _ = unsafe { signal(which, handler) };
}

pub(crate) enum OwnSignal {
    /// A traced thread has changed, or nothing happened.
    None,
    /// `is_from_terminal` means that the program has been sent it as well.
    End {
        signal: c_int,
        is_from_terminal: bool,
        sender: Tid,
    },
    Suspend,
    Snapshot,
}

/// Blocks the signals in this thread and those that it starts, until dropped.
pub(crate) struct OwnSignals {
    awaited: SigSet,
    inherited_mask: SigSet,
    sigchld_was_ignored: bool,
}

impl OwnSignals {
    /// With `is_attaching` no program shares our signals, so we heed even the ignored SIGINT of a
    /// script's background job.
    pub(crate) fn block(is_attaching: bool, takes_snapshots: bool) -> io::Result<Self> {
        // One that we were told to ignore, as by nohup, stays ignored.
        let heeded = ENDING
            .into_iter()
            .chain(SUSPENDING)
            .filter(|&it| !is_ignored(it as c_int) || (is_attaching && it == Signal::SIGINT));
        // SIGXFSZ is how a full quota would end us.
        let awaited: SigSet = heeded
            .chain([Signal::SIGCHLD, Signal::SIGXFSZ])
            .chain(takes_snapshots.then_some(Signal::SIGUSR1))
            .collect();
        let inherited_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let sigchld_was_ignored = is_ignored(libc::SIGCHLD);
        set_ignored(Signal::SIGCHLD, false);
        Ok(Self {
            awaited,
            inherited_mask,
            sigchld_was_ignored,
        })
    }

    /// Gives a fork child the signals as we inherited them. It is async-signal-safe.
    pub(crate) fn restore_for_program(&self) {
        set_ignored(Signal::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Relaxed));
        set_ignored(Signal::SIGCHLD, self.sigchld_was_ignored);
        let _ = self.inherited_mask.thread_set_mask();
    }

    /// Gives nothing if the time runs out.
    pub(crate) fn wait(&self, timeout: Duration) -> Option<OwnSignal> {
        let timeout = nix::sys::time::TimeSpec::from_duration(timeout);
        // SAFETY: zeroes are a valid `siginfo_t`, and all three pointers are to live values.
        let (signal, code, sender) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (
                libc::sigtimedwait(self.awaited.as_ref(), &mut info, timeout.as_ref()),
                info.si_code,
                Tid(info.si_pid()),
            )
        };
        let known = Signal::try_from(signal).ok()?;
        Some(if ENDING.contains(&known) {
            OwnSignal::End {
                signal,
                is_from_terminal: code == libc::SI_KERNEL,
                sender,
            }
        } else if SUSPENDING.contains(&known) {
            OwnSignal::Suspend
        } else if known == Signal::SIGUSR1 {
            OwnSignal::Snapshot
        } else {
            OwnSignal::None
        })
    }

    /// Stops fntrace until it is continued, so that the shell sees its job stop.
    pub(crate) fn suspend(&self) {
        let stop = SigSet::from(Signal::SIGTSTP);
        // These fail only for an invalid signal.
        let _ = raise(Signal::SIGTSTP);
        let _ = stop.thread_unblock();
        let _ = stop.thread_block();
    }
}

impl Drop for OwnSignals {
    fn drop(&mut self) {
        // What is still pending was meant for the program.
        while self.wait(Duration::ZERO).is_some() {}
        let _ = self.inherited_mask.thread_set_mask();
    }
}
