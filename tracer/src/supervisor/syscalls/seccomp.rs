//! Notes the seccomp filters that threads install, so that fntrace makes no forbidden call.

use crate::supervisor::Supervisor;
use fntrace_drain::{Clock, clock_enters_kernel};
use fntrace_process::seccomp::{Filter, Request};
use fntrace_process::{Registers, Tid};
use std::io;

impl Supervisor<'_> {
    fn threads_concerned(&self, tid: Tid, request: &Request) -> Vec<Tid> {
        let pid = self.threads.get(&tid).map(|thread| thread.pid);
        self.tids_where(|thread| {
            thread.tid == tid || request.is_for_all_threads && Some(thread.pid) == pid
        })
    }

    /// Runs at the entry of any system call. A new filter counts as installed until the exit.
    pub(super) fn on_seccomp_entry(&mut self, tid: Tid, registers: &Registers) -> io::Result<()> {
        let request = registers.syscall().and_then(Request::of);
        let (Some(request), Some(thread)) = (request, self.threads.get(&tid)) else {
            return Ok(());
        };
        let tids = self.threads_concerned(tid, &request);
        tids.iter().for_each(|&other| self.forbid_naps(other));
        match (request.program, &thread.space) {
            (Some(program), _) => {
                // If this fails, the call fails too, or the count of filters shows an unknown one.
                if let Ok(filter) =
                    (thread.memory()).and_then(|memory| Filter::read(&memory, program))
                {
                    tid.expect_filter(filter, &tids);
                }
                Ok(())
            }
            // The exact clock reads the counter inside the vDSO, where we could not emulate that.
            (None, Some(space))
                if self.drain.clock() == Clock::Monotonic && !clock_enters_kernel() =>
            {
                let cause = "strict seccomp mode forbids reading the exact clock";
                space.borrow().estimate_time(cause, self.drain)
            }
            (None, _) => Ok(()),
        }
    }

    /// Runs at the exit of any system call.
    pub(super) fn on_seccomp_exit(&mut self, tid: Tid, registers: &Registers) {
        let Some(request) = registers.syscall().and_then(Request::of) else {
            return;
        };
        for other in self.threads_concerned(tid, &request) {
            other.confirm_filters();
            self.set_spin_limits(other);
        }
    }
}
