//! Follows the calls by which threads put themselves under seccomp.

use super::Supervisor;
use fntrace_drain::Clock;
use fntrace_drain::clock_enters_kernel;
use fntrace_process::seccomp::{Filter, Request};
use fntrace_process::{Registers, Tid};
use std::io;

impl Supervisor<'_> {
    fn threads_concerned(&self, tid: Tid, request: &Request) -> Vec<Tid> {
        let pid = self.tasks.get(&tid).map(|task| task.pid);
        let is_concerned = |&(&other, task): &(&Tid, &super::Task)| {
            other == tid || request.is_for_all_threads && Some(task.pid) == pid
        };
        let concerned = self.tasks.iter().filter(is_concerned);
        concerned.map(|(&other, _)| other).collect()
    }

    /// For a thread at the entry of any system call. Until its exit, the new filter counts as installed.
    pub(super) fn before_confining(&mut self, tid: Tid, registers: &Registers) -> io::Result<()> {
        let (Some(request), Some(task)) = (
            registers.syscall().and_then(Request::of),
            self.tasks.get(&tid),
        ) else {
            return Ok(());
        };
        let threads = self.threads_concerned(tid, &request);
        threads.iter().for_each(|&thread| self.forbid_naps(thread));
        match (request.program, &task.space) {
            (Some(program), _) => {
                // The kernel can't read it either, or else the count of filters will give it away.
                if let Ok(filter) = (task.memory(tid)).and_then(|it| Filter::read(&it, program)) {
                    tid.expect_filter(filter, &threads);
                }
                Ok(())
            }
            // The exact clock reads the TSC inside the vDSO, where we could not stand in for that.
            (None, Some(space))
                if self.drain.clock() == Clock::Monotonic && !clock_enters_kernel() =>
            {
                let cause = "strict seccomp mode forbids reading the exact clock";
                space.borrow().estimate_time(cause, self.drain)
            }
            (None, _) => Ok(()),
        }
    }

    /// For a thread at the exit of any system call.
    pub(super) fn after_confining(&mut self, tid: Tid, registers: &Registers) {
        let Some(request) = registers.syscall().and_then(Request::of) else {
            return;
        };
        for thread in self.threads_concerned(tid, &request) {
            thread.settle_filters();
            self.set_patience(thread);
        }
    }
}
