//! Tracks which system call each thread is in, from the notes that the runtime's hooks write.

use super::pieces::ResumedCall;
use crate::supervisor::{Supervisor, Thread};
use fntrace_drain::{NotedCall, Ring};
use fntrace_process::blocking::ObservedCall;
use fntrace_process::{Registers, Syscall, Tid, page_size};
use std::time::{Duration, Instant};

/// The shortest time between two scans of one process's threads.
const WATCH_PERIOD: Duration = Duration::from_millis(1);

fn call_of(noted: NotedCall) -> Syscall {
    let [second, third, fourth] = noted.arguments;
    Syscall {
        number: (noted.number as i32).into(),
        arguments: [0, second, third, fourth, 0, 0],
    }
}

impl Thread {
    /// Reads the note of a call that the thread has begun since the last poll.
    pub(super) fn observe_call(&mut self, is_still_waiting: bool) {
        let (Some(ring), Some(space)) = (&self.ring, &self.space) else {
            return;
        };
        if ring.take_new_syscall() {
            let (noted, space) = (ring.syscall(), space.borrow());
            let memory = || is_still_waiting.then(|| space.memory.clone());
            self.blocking.observed =
                (noted.end != 0).then(|| ObservedCall::new(noted.end, call_of(noted), memory));
        }
    }

    /// Forgets a call that is over, or whose start a signal handler may delay indefinitely.
    pub(super) fn forget_call(&mut self) {
        self.blocking.observed = None;
        if let Some(ring) = &self.ring {
            ring.take_new_syscall();
            ring.close_syscall();
        }
    }
}

impl Supervisor<'_> {
    pub(crate) fn poll_blocking_calls(&mut self) {
        let now = Instant::now();
        for (&tid, thread) in &mut self.threads {
            thread.observe_call(true);
            let is_open = (thread.ring.as_ref()).is_none_or(|ring| ring.syscall().end != 0);
            if let Some(observed) = thread.blocking.observed.as_mut().filter(|_| is_open) {
                observed.look_for_progress(tid, now);
                // A thread that changes its signal mask takes pending signals too, with no stop.
                let call = observed.call;
                if call.waits_for_all()
                    && call.has_plain_size()
                    && now > observed.began + WATCH_PERIOD
                {
                    thread.watch_transfers();
                }
            }
            let is_waiting = thread.ring.as_ref().is_some_and(Ring::awaits_result_check);
            let resumed = thread.blocking.resumed.as_ref();
            if is_waiting || resumed.is_some_and(ResumedCall::must_end) {
                thread.interrupt();
                self.last_request = now;
            }
        }
    }

    /// Has the process's other threads stop after their transfers. A thread that we resume takes
    /// any signal that is pending for its process, even one that has woken another thread's call.
    pub(crate) fn watch_other_transfers(&mut self, tid: Tid, after_ignored_signal: bool) {
        let Some(pid) = self.threads.get(&tid).map(|thread| thread.pid) else {
            return;
        };
        let (last_pid, last_time) = self.transfers_watched;
        if last_pid == pid && last_time.elapsed() < WATCH_PERIOD && !after_ignored_signal {
            return;
        }
        self.transfers_watched = (pid, Instant::now());
        let siblings = self.threads.values().filter(|thread| thread.pid == pid);
        let others = siblings.filter(|thread| thread.tid != tid || after_ignored_signal);
        for ring in others.filter_map(|thread| thread.ring.as_ref()) {
            let call = call_of(ring.syscall());
            // Most reads are short anyway, and would be slowed for nothing.
            let is_long_read = call.number == libc::SYS_read && call.arguments[2] > page_size();
            if call.waits_for_all() || is_long_read && after_ignored_signal {
                ring.check_syscall_results(true);
            }
        }
    }

    /// If the thread waits for us in the hook after a system call, moves it back to the exit.
    pub(crate) fn rewind_to_syscall_exit(&mut self, tid: Tid, registers: &mut Registers) {
        let Some(thread) = self.threads.get(&tid) else {
            return;
        };
        let (Some(ring), Some(space)) = (&thread.ring, &thread.space) else {
            return;
        };
        let end = space.borrow().end_of_hooked_syscall(registers);
        let Some(end) = end.filter(|_| ring.awaits_result_check()) else {
            return;
        };
        let noted = ring.syscall();
        ring.end_result_check();
        ring.check_syscall_results(false);
        registers.set_pc(end);
        let mut others = self.threads.values().filter(|other| other.tid != tid);
        // The note may be of a call that a handler has made.
        if noted.end == end && others.any(|other| other.pid == thread.pid) {
            registers.set_syscall_number(Some(noted.number as libc::c_long));
        } else {
            ring.close_syscall();
        }
    }
}
