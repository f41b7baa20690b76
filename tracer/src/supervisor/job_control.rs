//! Decides when the recording ends or pauses: `--duration`, Ctrl-C, Ctrl-Z, and children that
//! outlive the program. To the shell, fntrace stands for the program, as `time` does.

use crate::own_signals::{ENDING, Forwarding, OwnSignal, OwnSignals};
use fntrace_format::Status;
use fntrace_process::Tid;
use std::time::{Duration, Instant};

/// After Ctrl-C, how long the program's children get to end before we detach from them.
const GRACE: Duration = Duration::from_millis(500);
/// How long children may outlive the program before the user is told why we wait.
const EXPLAIN_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Job {
    pub(super) program: Tid,
    /// Whether we have attached to the program. It is then no part of the shell's job.
    pub(super) is_attached: bool,
    /// How long to record, and since when we have.
    pub(super) duration: Option<Duration>,
    began: Instant,
    /// How and when the program ended. Its children may run on.
    ended: Option<(Status, Instant)>,
    pub(super) forwarding: Forwarding,
    told_to_end: Option<Instant>,
    told_to_suspend: bool,
    pub(super) is_suspended: bool,
    has_explained: bool,
}

/// What to do about the processes that are left.
pub(super) enum Next {
    Wait,
    ExplainAndWait,
    Detach,
}

impl Job {
    pub(crate) fn new(program: Tid, is_attached: bool, duration: Option<Duration>) -> Self {
        Self {
            program,
            is_attached,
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

    /// Keeps a time in which the program was stopped from counting for `--duration`.
    pub(super) fn exclude_time(&mut self, time: Duration) {
        self.began += time;
    }

    /// Whether the program's exit status is yet to come, traced or not.
    pub(super) fn awaits_program(&self) -> bool {
        !self.is_attached && self.ended.is_none()
    }

    pub(super) fn status(&self) -> Option<Status> {
        self.ended.map(|(status, _)| status)
    }

    pub(super) fn program_ended(&mut self, status: Status) {
        // If a Ctrl-Z is still pending, the program has ignored it.
        self.told_to_suspend = false;
        self.ended.get_or_insert((status, Instant::now()));
    }

    pub(super) fn receive(&mut self, own: OwnSignal, is_traced: impl Fn(Tid) -> bool) {
        match own {
            OwnSignal::None | OwnSignal::Snapshot => {}
            // We stay awake while attached, since the process would soon block waiting for us.
            OwnSignal::Suspend => self.told_to_suspend = !self.is_attached,
            OwnSignal::ForProgram(received) => {
                let sender = received.sent.sender;
                let is_from_traced = sender == self.program || is_traced(sender);
                if !is_from_traced && (self.is_attached || ENDING.contains(&received.sent.signal)) {
                    self.told_to_end = Some(Instant::now());
                }
                if self.awaits_program() {
                    self.forwarding.receive(received, is_from_traced);
                }
            }
        }
    }

    /// Acts on the deadlines that have passed. Call it only when no thread waits for us.
    pub(super) fn poll(&mut self, signals: &OwnSignals, is_idle: bool) -> Next {
        let has_passed = |duration: &mut Duration| self.began.elapsed() >= *duration;
        let is_over = self.duration.take_if(has_passed).is_some();
        if is_over || (self.is_attached && self.told_to_end.is_some()) {
            return Next::Detach;
        }
        // We suspend only after the program has, since its handler may have a terminal to restore.
        let is_stopped =
            || self.is_suspended || self.ended.is_some() || self.program.is_suspended();
        if self.told_to_suspend && is_stopped() {
            self.told_to_suspend = false;
            signals.suspend();
        }
        let Some((_, ended)) = self.ended else {
            self.forwarding.poll(self.program, signals, is_idle);
            return Next::Wait;
        };
        let grace_began = self.told_to_end.map(|told| told.max(ended));
        if grace_began.is_some_and(|began| began.elapsed() >= GRACE) {
            Next::Detach
        } else if ended.elapsed() >= EXPLAIN_AFTER
            && !std::mem::replace(&mut self.has_explained, true)
        {
            Next::ExplainAndWait
        } else {
            Next::Wait
        }
    }
}
