//! Starts the recording of a launched program.

use super::Supervisor;
use super::detach::privileged_notice;
use crate::error::Error;
use crate::launch;
use crate::os_text::thread_name;
use crate::own_signals::OwnSignals;
use fntrace_format::Draft;
use fntrace_process::restrictions::{check_code_writes, check_memfd};
use fntrace_process::{Change, Tid};

impl Supervisor<'_> {
    /// Patches a program that has stopped in exec, publishes the trace and lets the program run. On
    /// an error, the program is killed before its first instruction.
    pub(crate) fn launch(
        &mut self,
        path: &str,
        draft: Draft,
        signals: &OwnSignals,
    ) -> Result<(), Error> {
        let program = self.job.program;
        self.add_thread(program, program, None, thread_name(program));
        let ready = (self.load_runtime(program, path))
            .and_then(|()| fail_if_interrupted(path, signals))
            .and_then(|()| Ok(draft.publish()?));
        ready.inspect_err(|_| launch::abandon(program))?;
        if self.forced_detaches.is_empty() {
            // It fails only for a program that has been killed.
            let _ = self.release(program, Change::Executed);
        }
        self.run_planned_detaches();
        Ok(())
    }

    /// Runs a program that would lose its privileges under ptrace, and records only that.
    pub(crate) fn launch_privileged(
        &mut self,
        child: launch::Child,
        path: &str,
        draft: Draft,
        signals: &OwnSignals,
    ) -> Result<(), Error> {
        let program = child.pid;
        let name = path.rsplit('/').next().unwrap_or(path);
        self.add_thread(program, program, None, name.into());
        self.lose_thread(program);
        self.drain.explain_missing_calls(privileged_notice(path));
        fail_if_interrupted(path, signals)?;
        child.exec_untraced()?;
        // The program runs now, and its exit status matters more than a trace without calls.
        if let Err(error) = draft.publish() {
            (self.say)(error.to_string());
        }
        Ok(())
    }

    fn load_runtime(&mut self, tid: Tid, path: &str) -> Result<(), Error> {
        let failed = |cause: &str| Error::NoRuntime {
            program: path.into(),
            cause: cause.into(),
        };
        (self.on_exec(tid)).map_err(|error| failed(&error.to_string()))?;
        let thread = self.threads.get(&tid);
        let Some(thread) = thread.filter(|thread| thread.ring.is_none()) else {
            return Ok(());
        };
        (check_code_writes(tid).and_then(|()| check_memfd())).map_err(|cause| {
            let program = path.into();
            Error::Restricted { program, cause }
        })?;
        if let Ok(Some(Change::Exiting | Change::Ended(_) | Change::Signal(libc::SIGSYS))) =
            tid.change()
        {
            return Err(failed("it was killed meanwhile"));
        }
        // Without a failure, the program is untraced on purpose, and only its children are traced.
        (thread.failure.as_deref()).map_or(Ok(()), |cause| Err(failed(cause)))
    }
}

fn fail_if_interrupted(path: &str, signals: &OwnSignals) -> Result<(), Error> {
    signals.interruption().map_or(Ok(()), |signal| {
        let program = path.into();
        Err(Error::Interrupted { program, signal })
    })
}
