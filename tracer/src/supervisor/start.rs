//! The step from a process that can still be left as it was to a recording that has begun.

use super::Supervisor;
use super::departures::privileged_notice;
use crate::error::Error;
use crate::launch;
use crate::own_signals::OwnSignals;
use fntrace_format::Draft;
use fntrace_process::restrictions::{check_code_writes, check_memfd};
use fntrace_process::{Change, Frozen, Tid};

impl Supervisor<'_> {
    /// Patches a program that has stopped in exec, publishes the trace and lets the program run.
    /// After an error it has been ended before its first instruction.
    pub(crate) fn launch(
        &mut self,
        shown: &str,
        draft: Draft,
        signals: &OwnSignals,
    ) -> Result<(), Error> {
        let program = self.job.program;
        self.add_task(
            program,
            program,
            None,
            program.name().map(launch::shown).unwrap_or_default(),
        );
        let ready = (self.load_runtime(program, shown))
            .and_then(|()| heed_interruption(shown, signals))
            .and_then(|()| Ok(draft.publish()?));
        ready.inspect_err(|_| launch::abandon(program))?;
        if self.departures.is_empty() {
            // It fails only for a program that has been killed.
            let _ = self.release(program, Change::Executed);
        }
        self.depart();
        Ok(())
    }

    /// Runs a program that would lose its privileges under ptrace, and records only that.
    pub(crate) fn launch_privileged(
        &mut self,
        child: launch::Child,
        shown: &str,
        draft: Draft,
        signals: &OwnSignals,
    ) -> Result<(), Error> {
        let program = child.pid;
        let name = shown.rsplit('/').next().unwrap_or(shown);
        self.add_task(program, program, None, name.into());
        self.lose_task(program);
        self.drain.notice(privileged_notice(shown));
        heed_interruption(shown, signals)?;
        child.exec_untraced()?;
        // The program runs, and its status counts for more than a trace without calls.
        if let Err(error) = draft.publish() {
            (self.say)(error.to_string());
        }
        Ok(())
    }

    fn load_runtime(&mut self, tid: Tid, shown: &str) -> Result<(), Error> {
        let failed = |cause: &str| Error::NoRuntime {
            program: shown.into(),
            cause: cause.into(),
        };
        (self.on_exec(tid)).map_err(|error| failed(&error.to_string()))?;
        let Some(task) = self.tasks.get(&tid).filter(|task| task.ring.is_none()) else {
            return Ok(());
        };
        (check_code_writes(tid).and_then(|()| check_memfd())).map_err(|cause| {
            let program = shown.into();
            Error::Restricted { program, cause }
        })?;
        if let Ok(Some(Change::Exiting | Change::Ended(_) | Change::Signal(libc::SIGSYS))) =
            tid.change()
        {
            return Err(failed("it was killed meanwhile"));
        }
        // Otherwise it is left alone on purpose, and followed for its children's sake.
        (task.failure.as_deref()).map_or(Ok(()), |cause| Err(failed(cause)))
    }

    /// Patches a running process and publishes the trace. After an error the process has been let
    /// go, as it was.
    pub(crate) fn attach(&mut self, frozen: Frozen, draft: Draft) -> Result<(), Error> {
        let pid = self.job.program;
        let taken = self.take_over(pid, &frozen.into_stops());
        let taken = taken.map_err(|error| Error::Attach {
            pid: pid.0,
            cause: error.into(),
        });
        (taken.and_then(|()| Ok(draft.publish()?))).inspect_err(|_| self.detach())
    }
}

fn heed_interruption(shown: &str, signals: &OwnSignals) -> Result<(), Error> {
    signals.interruption().map_or(Ok(()), |signal| {
        let program = shown.into();
        Err(Error::Interrupted { program, signal })
    })
}
