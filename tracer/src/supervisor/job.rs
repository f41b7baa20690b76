//! Standing between the shell and the program, as `time` does.

use crate::forwarding::Forwarding;
use crate::own_signals::{ENDING, OwnSignal, OwnSignals};
use fntrace_format::Status;
use fntrace_process::Tid;
use libc::c_int;
use std::time::{Duration, Instant};

/// After Ctrl-C, how long the program's children get to end before we leave them.
const GRACE: Duration = Duration::from_millis(500);
/// How long children may outlive the program before the user is told why we wait.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Job {
    pub(super) program: Tid,
    /// Whether we have attached to the program. It is then no part of the shell's job.
    pub(super) is_foreign: bool,
    /// How long to record, and since when we have.
    duration: Option<Duration>,
    began: Instant,
    /// How and when the program ended. Its children may run on.
    ended: Option<(Status, Instant)>,
    forwarding: Forwarding,
    told_to_end: Option<Instant>,
    told_to_suspend: bool,
    is_suspended: bool,
    has_explained: bool,
}

/// What to do about the processes that are left.
#[derive(PartialEq, Eq)]
pub(super) enum Next {
    Wait,
    ExplainAndWait,
    Leave,
}

impl Job {
    pub(crate) fn new(program: Tid, is_foreign: bool, duration: Option<Duration>) -> Self {
        Self {
            program,
            is_foreign,
            duration,
            began: Instant::now(),
            ended: None,
            forwarding: Forwarding::default(),
            told_to_end: None,
            told_to_suspend: false,
            is_suspended: false,
            has_explained: false,
        }
    }

    pub(super) fn begin(&mut self) {
        self.began = Instant::now();
    }

    /// Leaves a time in which the program stood still out of the duration.
    pub(super) fn discount(&mut self, time: Duration) {
        self.began += time;
    }

    pub(super) fn has_time_limit(&self) -> bool {
        self.duration.is_some()
    }

    /// Whether the program's exit status is yet to come, traced or not.
    pub(super) fn awaits_program(&self) -> bool {
        !self.is_foreign && self.ended.is_none()
    }

    pub(super) fn status(&self) -> Option<Status> {
        self.ended.map(|(status, _)| status)
    }

    pub(super) fn program_ended(&mut self, status: Status) {
        // It has ignored that Ctrl-Z.
        self.told_to_suspend = false;
        self.ended.get_or_insert((status, Instant::now()));
    }

    pub(super) fn program_took(&mut self, signal: c_int) {
        self.forwarding.program_took(signal);
    }

    pub(super) fn program_is_suspended(&mut self, is_suspended: bool) {
        self.is_suspended = is_suspended;
    }

    pub(super) fn receive(&mut self, own: OwnSignal, is_traced: impl Fn(Tid) -> bool) {
        match own {
            OwnSignal::None | OwnSignal::Snapshot => {}
            // An attached process would soon wait for us.
            OwnSignal::Suspend => self.told_to_suspend = !self.is_foreign,
            OwnSignal::ForProgram(received) => {
                let sender = received.sent.sender;
                let is_from_traced = sender == self.program || is_traced(sender);
                if !is_from_traced && (self.is_foreign || ENDING.contains(&received.sent.signal)) {
                    self.told_to_end = Some(Instant::now());
                }
                if self.awaits_program() {
                    self.forwarding.receive(received, is_from_traced);
                }
            }
        }
    }

    /// Acts on what time has decided. Syscall it only when no thread waits for us.
    pub(super) fn tend(&mut self, signals: &OwnSignals, is_idle: bool) -> Next {
        let is_over = self
            .duration
            .take_if(|it| self.began.elapsed() >= *it)
            .is_some();
        if is_over || (self.is_foreign && self.told_to_end.is_some()) {
            return Next::Leave;
        }
        // The program goes first, since its handler may have a terminal to restore.
        let is_still = || self.is_suspended || self.ended.is_some() || self.program.is_suspended();
        if self.told_to_suspend && is_still() {
            self.told_to_suspend = false;
            signals.suspend();
        }
        let Some((_, ended)) = self.ended else {
            self.forwarding.tend(self.program, signals, is_idle);
            return Next::Wait;
        };
        if self
            .told_to_end
            .is_some_and(|told| told.max(ended).elapsed() >= GRACE)
        {
            Next::Leave
        } else if ended.elapsed() >= PATIENCE && !std::mem::replace(&mut self.has_explained, true) {
            Next::ExplainAndWait
        } else {
            Next::Wait
        }
    }
}
