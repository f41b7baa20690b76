//! Standing between the shell and the program, as `time` does.

use crate::own_signals::{OwnSignal, OwnSignals};
use crate::process::Tid;
use fntrace_format::Status;
use libc::c_int;
use std::time::{Duration, Instant};

/// A signal sent to our whole process group reaches the program within this time.
const SAME_SIGNAL: Duration = Duration::from_millis(100);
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
    /// Signals that were sent to us, and that the program may have had too.
    to_forward: Vec<(c_int, Instant)>,
    last_delivered: Option<(c_int, Instant)>,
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
            to_forward: Vec::new(),
            last_delivered: None,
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
        self.to_forward.retain(|&(pending, _)| pending != signal);
        self.last_delivered = Some((signal, Instant::now()));
    }

    pub(super) fn program_is_suspended(&mut self, is_suspended: bool) {
        self.is_suspended = is_suspended;
    }

    pub(super) fn receive(&mut self, own: OwnSignal) {
        match own {
            OwnSignal::None | OwnSignal::Snapshot => {}
            // An attached process would soon wait for us.
            OwnSignal::Suspend => self.told_to_suspend = !self.is_foreign,
            OwnSignal::End {
                signal,
                is_from_terminal,
                ..
            } => {
                self.told_to_end = Some(Instant::now());
                let has_had = self
                    .last_delivered
                    .is_some_and(|(last, when)| last == signal && when.elapsed() < SAME_SIGNAL);
                if !is_from_terminal && !has_had {
                    self.to_forward.push((signal, Instant::now()));
                }
            }
        }
    }

    /// Acts on what time has decided. Call it only when no thread waits for us.
    pub(super) fn tend(&mut self, signals: &OwnSignals) -> Next {
        let is_over = self
            .duration
            .take_if(|it| self.began.elapsed() >= *it)
            .is_some();
        if is_over || (self.is_foreign && self.told_to_end.is_some()) {
            return Next::Leave;
        }
        // The program goes first, since its handler may have a terminal to restore.
        if self.told_to_suspend && (self.is_suspended || self.ended.is_some()) {
            self.told_to_suspend = false;
            signals.suspend();
        }
        let Some((_, ended)) = self.ended else {
            for (signal, _) in self
                .to_forward
                .extract_if(.., |(_, when)| when.elapsed() >= SAME_SIGNAL)
            {
                self.program.kill(signal);
            }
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
