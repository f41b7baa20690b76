//! Keeps up with the system calls that threads are in, by what their hooks note.

use super::Supervisor;
use super::tasks::Task;
use fntrace_drain::NotedCall;
use fntrace_process::Syscall;
use fntrace_process::blocking::Observed;
use fntrace_process::{Registers, Tid, page_size};
use std::time::{Duration, Instant};

/// The least time between two looks at the other threads of one process.
const DOUBT_PERIOD: Duration = Duration::from_millis(1);

fn call_of(noted: NotedCall) -> Syscall {
    let [second, third, fourth] = noted.arguments;
    Syscall {
        number: (noted.number as i32).into(),
        arguments: [0, second, third, fourth, 0, 0],
    }
}

impl Task {
    /// Takes note of a call that the thread has begun since we last looked.
    pub(super) fn observe_call(&mut self, is_still_waiting: bool) {
        let (Some(ring), Some(space)) = (&self.ring, &self.space) else {
            return;
        };
        if ring.take_new_syscall() {
            let (noted, space) = (ring.syscall(), space.borrow());
            let memory = || is_still_waiting.then(|| space.shared_memory());
            self.observed =
                (noted.end != 0).then(|| Observed::new(noted.end, call_of(noted), memory));
        }
    }

    /// For a call that is over, or that a handler may keep from beginning for any length of time.
    pub(super) fn forget_call(&mut self) {
        self.observed = None;
        if let Some(ring) = &self.ring {
            ring.take_new_syscall();
            ring.close_syscall();
        }
    }
}

impl Supervisor<'_> {
    pub(super) fn tend_calls(&mut self) {
        let now = Instant::now();
        for (&tid, task) in &mut self.tasks {
            task.observe_call(true);
            let is_open = (task.ring.as_ref()).is_none_or(|ring| ring.syscall().end != 0);
            if let Some(observed) = task.observed.as_mut().filter(|_| is_open) {
                observed.look_for_progress(tid, now);
                // A thread that changes its signal mask takes waiting signals too, with no stop.
                let call = observed.call;
                if call.waits_for_all()
                    && call.has_plain_size()
                    && now > observed.began + DOUBT_PERIOD
                {
                    task.ring.iter().for_each(|ring| ring.doubt_syscalls(true));
                }
            }
            let is_waiting = task.ring.as_ref().is_some_and(|it| it.awaits_verdict());
            if is_waiting || task.resumed.as_ref().is_some_and(|it| it.must_end()) {
                task.is_interrupted = task.is_interrupted || tid.interrupt().is_ok();
                self.last_request = now;
            }
        }
    }

    /// A thread that goes on from a stop takes any signal that waits for its process, though that
    /// has woken another thread. So the others' transfers are to show us their results.
    pub(super) fn doubt_other_threads(&mut self, tid: Tid, after_ignored_signal: bool) {
        let Some(pid) = self.tasks.get(&tid).map(|task| task.pid) else {
            return;
        };
        let is_recent = self.doubted.0 == pid && self.doubted.1.elapsed() < DOUBT_PERIOD;
        if is_recent && !after_ignored_signal {
            return;
        }
        self.doubted = (pid, Instant::now());
        let is_concerned = |&(&other, task): &(&Tid, &Task)| {
            task.pid == pid && (other != tid || after_ignored_signal)
        };
        let others = self.tasks.iter().filter(is_concerned);
        for ring in others.filter_map(|(_, task)| task.ring.as_ref()) {
            let call = call_of(ring.syscall());
            // Most reads are short anyway, and would be slowed for nothing.
            let is_long_read = call.number == libc::SYS_read && call.arguments[2] > page_size();
            if call.waits_for_all() || is_long_read && after_ignored_signal {
                ring.doubt_syscalls(true);
            }
        }
    }

    /// If the thread waits behind a system call for us, puts it back on its way out of that call.
    pub(super) fn recall_waiting(&mut self, tid: Tid, registers: &mut Registers) {
        let Some(task) = self.tasks.get(&tid) else {
            return;
        };
        let (Some(ring), Some(space)) = (&task.ring, &task.space) else {
            return;
        };
        let end = space.borrow().end_of_hooked_syscall(registers);
        let Some(end) = end.filter(|_| ring.awaits_verdict()) else {
            return;
        };
        let noted = ring.syscall();
        ring.end_wait_for_verdict();
        ring.doubt_syscalls(false);
        registers.set_pc(end);
        let mut others = self.tasks.iter().filter(|it| *it.0 != tid);
        // The note may be of a call that a handler has made.
        if noted.end == end && others.any(|(_, other)| other.pid == task.pid) {
            registers.0.orig_rax = noted.number;
        } else {
            ring.close_syscall();
        }
    }
}
