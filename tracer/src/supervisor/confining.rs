//! Follows the calls by which threads put themselves under seccomp.

use super::Supervisor;
use crate::clock::Clock;
use crate::estimate::clock_enters_kernel;
use crate::process::{Filter, Memory, Registers, Tid};
use std::io;

/// What a call of `prctl` or `seccomp` asks for.
struct Request {
    /// The address of its `struct sock_fprog`, or nothing for strict mode.
    program: Option<u64>,
    is_for_all_threads: bool,
}

impl Request {
    /// The arguments are still in their registers when the call is over.
    fn of(registers: &Registers) -> Option<Self> {
        const PR_SET_SECCOMP: u32 = libc::PR_SET_SECCOMP as u32;
        let (is_strict, flags) = match (registers.orig_rax as libc::c_long, registers.rdi as u32) {
            (libc::SYS_prctl, PR_SET_SECCOMP) => {
                (registers.rsi == u64::from(libc::SECCOMP_MODE_STRICT), 0)
            }
            // libseccomp looks for the call with arguments that make it fail.
            (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_STRICT)
                if (registers.rsi as u32, registers.rdx) == (0, 0) =>
            {
                (true, 0)
            }
            (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER) => (false, registers.rsi),
            _ => return None,
        };
        Some(Self {
            program: (!is_strict).then_some(registers.rdx),
            is_for_all_threads: flags & libc::SECCOMP_FILTER_FLAG_TSYNC != 0,
        })
    }
}

fn read_filter(memory: &Memory, program: u64) -> io::Result<Filter> {
    let length = usize::from(memory.read_word(program)? as u16);
    let bytes = memory.read(memory.read_word(program.wrapping_add(8))?, 8 * length)?;
    Ok(bytes.as_chunks().0.into())
}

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
        let (Some(request), Some(task)) = (Request::of(registers), self.tasks.get(&tid)) else {
            return Ok(());
        };
        let threads = self.threads_concerned(tid, &request);
        threads.iter().for_each(|&thread| self.forbid_naps(thread));
        match (request.program, &task.space) {
            (Some(program), _) => {
                // The kernel can't read it either, or else the count of filters will give it away.
                if let Ok(filter) = (task.memory(tid)).and_then(|it| read_filter(&it, program)) {
                    tid.expect_filter(filter, &threads);
                }
                Ok(())
            }
            // The exact clock reads the TSC inside the vDSO, where we could not stand in for that.
            (None, Some(space))
                if self.session.clock == Clock::Monotonic && !clock_enters_kernel() =>
            {
                let cause = "strict seccomp mode forbids reading the exact clock";
                space.borrow().estimate_time(cause, &mut self.session)
            }
            (None, _) => Ok(()),
        }
    }

    /// For a thread at the exit of any system call.
    pub(super) fn after_confining(&mut self, tid: Tid, registers: &Registers) {
        let Some(request) = Request::of(registers) else {
            return;
        };
        for thread in self.threads_concerned(tid, &request) {
            thread.settle_filters();
            self.set_patience(thread);
        }
    }
}
