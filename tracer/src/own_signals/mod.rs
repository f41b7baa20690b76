//! Signals sent to fntrace itself. They are blocked for the whole recording, and waited for.

mod forwarding;
mod group_listener;
mod received;

pub(crate) use forwarding::Forwarding;

use fntrace_format::Nanos;
use group_listener::GroupListener;
use libc::c_int;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, raise, signal};
use received::{Received, Sent, take_signal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

/// The signals that ask to terminate. Like any that would kill us, they are meant for the program.
pub(crate) const ENDING: [c_int; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];
/// These don't end us, or must reach our own handlers.
const LEFT_ALONE: [Signal; 8] = [
    Signal::SIGKILL,
    Signal::SIGSTOP,
    Signal::SIGCONT,
    Signal::SIGURG,
    Signal::SIGWINCH,
    Signal::SIGPIPE,
    Signal::SIGSEGV,
    Signal::SIGBUS,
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
    let handler = match is_ignored {
        true => SigHandler::SigIgn,
        false => SigHandler::SigDfl,
    };
    // SAFETY: neither is a function. It fails only for signals that can't be caught.
    let _ = unsafe { signal(which, handler) };
}

pub(crate) enum OwnSignal {
    /// A traced thread has changed, or nothing happened.
    None,
    ForProgram(Received),
    Suspend,
    Snapshot,
}

fn has(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is a live value.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Blocks the signals in this thread and those that it starts, until dropped.
pub(crate) struct OwnSignals {
    awaited: SigSet,
    inherited_mask: SigSet,
    sigchld_was_ignored: bool,
    takes_snapshots: bool,
    listener: Option<GroupListener>,
}

impl OwnSignals {
    /// With `is_attaching` no program shares our signals, so we obey even the ignored SIGINT of a
    /// script's background job. Our process must have only one thread.
    pub(crate) fn block(is_attaching: bool, takes_snapshots: bool) -> io::Result<Self> {
        let is_needed = |signal| match signal {
            Signal::SIGCHLD => true,
            Signal::SIGINT => is_attaching,
            Signal::SIGUSR1 => takes_snapshots,
            _ => false,
        };
        let mut awaited = SigSet::all();
        for signal in Signal::iterator() {
            // One that we were told to ignore, as by nohup, stays ignored.
            if LEFT_ALONE.contains(&signal) || (is_ignored(signal as c_int) && !is_needed(signal)) {
                awaited.remove(signal);
            }
        }
        let mut this = Self {
            awaited,
            inherited_mask: awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
            sigchld_was_ignored: is_ignored(libc::SIGCHLD),
            takes_snapshots,
            listener: None,
        };
        set_ignored(Signal::SIGCHLD, false);
        this.listener = (!is_attaching).then(GroupListener::start).transpose()?;
        Ok(this)
    }

    /// Gives a fork child the signals as we inherited them. It is async-signal-safe.
    pub(crate) fn restore_for_program(&self) {
        set_ignored(Signal::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Relaxed));
        set_ignored(Signal::SIGCHLD, self.sigchld_was_ignored);
        let _ = self.inherited_mask.thread_set_mask();
    }

    /// Returns `None` if the time runs out.
    pub(crate) fn wait(&self, timeout: Duration) -> Option<OwnSignal> {
        let (sent, info) = take_signal(&self.awaited, timeout)?;
        Some(match Signal::try_from(sent.signal) {
            // SIGXFSZ and the kernel's SIGXCPU tell of our own limits.
            Ok(Signal::SIGCHLD | Signal::SIGXFSZ) => OwnSignal::None,
            Ok(Signal::SIGXCPU) if info.si_code == libc::SI_KERNEL => OwnSignal::None,
            Ok(Signal::SIGUSR1) if self.takes_snapshots => OwnSignal::Snapshot,
            Ok(signal) if SUSPENDING.contains(&signal) => OwnSignal::Suspend,
            _ => OwnSignal::ForProgram(Received {
                sent,
                // SAFETY: a signal with this code has that field.
                value: (info.si_code == libc::SI_QUEUE).then(|| unsafe { info.si_value() }),
            }),
        })
    }

    /// Whether we have been sent the signal, and have yet to take it.
    pub(crate) fn is_pending(&self, signal: c_int) -> bool {
        let mut pending = *SigSet::empty().as_ref();
        // SAFETY: the set is a live value.
        unsafe { libc::sigpending(&mut pending) };
        has(&pending, signal)
    }

    /// A pending signal that would end a new program before its first instruction.
    pub(crate) fn interruption(&self) -> Option<c_int> {
        let is_fatal = |&signal: &c_int| !has(self.inherited_mask.as_ref(), signal);
        (ENDING.into_iter().filter(is_fatal)).find(|&signal| self.is_pending(signal))
    }

    /// The signals that our whole process group has been sent since the last call.
    pub(crate) fn sent_to_group(&self, since: Nanos) -> Vec<Sent> {
        let listener = self.listener.as_ref();
        listener.map_or(Vec::new(), |listener| listener.ask(since))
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
