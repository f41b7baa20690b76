//! Passes on to the program the signals that were sent to fntrace, unless it was sent them too.

use super::received::{Received, Sent};
use super::{ENDING, OwnSignals};
use fntrace_drain::monotonic;
use fntrace_format::Nanos;
use fntrace_process::Tid;
use libc::c_int;
use nix::unistd::{Pid, getpgid, getpgrp};
use std::collections::HashSet;
use std::mem;
use std::time::{Duration, Instant};

/// The longest that a sender which goes from process to process, as `pkill`, `timeout` and systemd
/// do, is assumed to take. A signal to the group needs no such guess.
const SENDER_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Forwarding {
    /// Signals that were sent to us, and that the program may yet be sent too.
    waiting: Vec<(Received, Instant)>,
    /// Whether we have had a signal since the group listener was last asked.
    has_received: bool,
    /// Signals to the group, of which our own copies may still be pending.
    sent_to_group: Vec<Sent>,
    /// Signals that the program is known to have been sent, and has not been seen to take.
    expected: HashSet<c_int>,
    /// The last signal that the program took unexpectedly.
    taken: Option<(c_int, Instant)>,
    /// When `poll` last ran.
    polled: Nanos,
    /// A time by which we had dealt with every signal that was sent to us.
    idle: Nanos,
}

impl Forwarding {
    /// A traced process that signals us means its parent or its group, and not the program.
    pub(crate) fn receive(&mut self, received: Received, is_from_traced: bool) {
        self.has_received = true;
        if !is_from_traced {
            self.waiting.push((received, Instant::now()));
        }
    }

    /// The program is about to run a handler, or to die.
    pub(crate) fn program_took(&mut self, signal: c_int) {
        // Any other may well come from a timer of its own.
        if !ENDING.contains(&signal) || self.expected.remove(&signal) {
            return;
        }
        if !self.cancel(|sent| sent.signal == signal) {
            self.taken = Some((signal, Instant::now()));
        }
    }

    /// Sends the program what has waited long enough. `is_idle` says that we have just found no
    /// signal pending.
    pub(crate) fn poll(&mut self, program: Tid, signals: &OwnSignals, is_idle: bool) {
        let now = Instant::now();
        let is_due = |since: Instant| now - since >= SENDER_DELAY;
        let before = mem::replace(&mut self.polled, monotonic());
        if is_idle && self.waiting.is_empty() {
            self.idle = before;
        }
        if !mem::take(&mut self.has_received)
            && !self.waiting.iter().any(|(_, since)| is_due(*since))
        {
            return;
        }
        // A signal that the listener got long before we did was for it alone, or our children.
        let since = Nanos(self.idle.0.saturating_sub(SENDER_DELAY.as_nanos() as u64));
        self.sent_to_group.extend(signals.sent_to_group(since));
        if getpgid(Some(Pid::from_raw(program.0))) != Ok(getpgrp()) {
            self.sent_to_group.clear();
        }
        self.cancel_group_signals();
        self.sent_to_group
            .retain(|sent| signals.is_pending(sent.signal));
        if let Some((signal, _)) = self.taken.filter(|&(_, when)| !is_due(when))
            && self.cancel(|sent| sent.signal == signal)
        {
            self.taken = None;
        }
        for (received, _) in self.waiting.extract_if(.., |(_, since)| is_due(*since)) {
            self.expected.insert(received.sent.signal);
            received.pass_on(program);
        }
    }

    fn cancel_group_signals(&mut self) {
        for sent in mem::take(&mut self.sent_to_group) {
            let mut waiting = self.waiting.iter();
            match waiting.position(|(received, _)| received.sent == sent) {
                Some(index) if sent.is_queued() => _ = self.waiting.remove(index),
                // The kernel merges signals of one number, so this one may stand for several.
                Some(_) => {
                    self.cancel(|other| other == sent);
                    self.sent_to_group.push(sent);
                    if self.taken.take_if(|taken| taken.0 == sent.signal).is_none() {
                        self.expected.insert(sent.signal);
                    }
                }
                None => self.sent_to_group.push(sent),
            }
        }
    }

    /// Returns whether any such signal was waiting.
    fn cancel(&mut self, is_such: impl Fn(Sent) -> bool) -> bool {
        let before = self.waiting.len();
        (self.waiting).retain(|(received, _)| !is_such(received.sent));
        self.waiting.len() < before
    }
}
