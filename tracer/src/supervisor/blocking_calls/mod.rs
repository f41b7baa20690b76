//! Hides our stops, and ignored signals, from a thread that is blocked in a system call.
//!
//! Under ptrace both wake the call, which would have gone on waiting untraced. We restart it, or
//! make the rest of it in *pieces*, and watch the thread until the call has really ended.
//! `fntrace_process::blocking` knows what each call needs.

mod pieces;
mod tracking;

use super::signals::CRASHES;
use super::threads::Thread;
use fntrace_process::blocking::restart::{self, INTERRUPTED};
use fntrace_process::blocking::{ObservedCall, SocketError, shortened};
use fntrace_process::{Registers, Syscall, signal_bit};
use pieces::{ResumedCall, Stage, scratch_of};
use std::io;
use std::time::Duration;

/// What we know of a thread's blocking call.
#[derive(Default)]
pub(super) struct BlockingState {
    pub(super) observed: Option<ObservedCall>,
    pub(super) resumed: Option<ResumedCall>,
    pub(super) socket_error: Option<SocketError>,
}

impl BlockingState {
    fn stage(&self) -> Option<Stage> {
        self.resumed.as_ref().map(|resumed| resumed.stage)
    }
}

impl Thread {
    /// Sets a woken call up to go on, at a stop that would not have happened untraced. `signals`
    /// counts all signals so far.
    pub(super) fn resume_call(
        &mut self,
        signals: u64,
        registers: &mut Registers,
    ) -> io::Result<()> {
        if self.blocking.stage() == Some(Stage::Prepared) {
            return Ok(());
        }
        self.observe_call(false);
        let result = registers.syscall_result();
        let is_cut = |call: &Syscall| {
            result == INTERRUPTED || restart::is_pending(result) || call.may_be_partial(result)
        };
        let Some(call) = registers.syscall().filter(is_cut) else {
            return Ok(());
        };
        let (visible, earlier) = (*registers, self.blocking.resumed.take());
        let Some((piece, timeout)) = self.take_over_call(call, visible, earlier.as_ref())? else {
            if !restart::is_pending(result) {
                self.keep_result(registers);
            }
            return Ok(());
        };
        match &piece {
            Some(piece) => self.prepare_piece(piece, registers)?,
            None if restart::restart(registers) || restart::is_pending(result) => {}
            None => return Ok(()),
        }
        if piece.is_some() {
            // More signals tend to follow the first.
            self.watch_transfers();
        }
        self.blocking.resumed = Some(ResumedCall {
            stage: Stage::Prepared,
            visible,
            piece,
            timeout,
            idle: (signals, earlier.map_or(0, |earlier| earlier.idle.1)),
            raises_sigpipe: false,
        });
        Ok(())
    }

    /// The program's own registers, if the thread is making the rest of a woken call.
    pub(super) fn call_being_resumed(&self) -> Option<Registers> {
        let resumed = self.blocking.resumed.as_ref()?;
        (resumed.stage != Stage::Returned).then_some(resumed.visible)
    }

    /// Lets the call end at a signal or a job control stop, as it would untraced.
    pub(super) fn end_call(&mut self, registers: &mut Registers) {
        let resumed = self.blocking.resumed.take();
        if let Some(resumed) = resumed.filter(|resumed| resumed.stage == Stage::Prepared) {
            *registers = resumed.visible;
        }
        self.keep_result(registers);
    }

    /// Prepares a thread that [`Self::resume_call`] has set up to finish its call after a detach.
    ///
    /// The kernel would restart a piece after a signal handler, where the whole call would have
    /// returned. A program with such a handler must expect a short count anyway, so it gets one.
    ///
    /// Nobody will end a restarted call at its deadline, so its timeout becomes the time that is
    /// left. That keeps the thread in the runtime, which would confuse a debugger or the next
    /// attach, so it is done only with `may_stay_in_runtime`.
    pub(super) fn leave_call_to_thread(&mut self, may_stay_in_runtime: bool) -> io::Result<()> {
        let resumed = self.blocking.resumed.as_ref();
        let resumed = resumed.filter(|resumed| resumed.stage == Stage::Prepared);
        if let Some(resumed) = resumed.filter(|resumed| resumed.piece.is_none())
            && let Some((timeout, since)) = resumed.timeout.filter(|_| may_stay_in_runtime)
            && let Some(call) = resumed.visible.syscall()
            && let left = timeout.length.saturating_sub(since.elapsed())
            && let Some(piece) = shortened(call, left, scratch_of(&resumed.visible))
        {
            let mut registers = resumed.visible;
            self.prepare_piece(&piece, &mut registers)?;
            return self.tid.set_registers(&registers);
        }
        let piece = resumed.and_then(|resumed| resumed.piece.as_ref());
        // Signals 32 and 33 are the C library's own.
        let mut signals = (1..=libc::SIGRTMAX())
            .filter(|signal| !CRASHES.contains(signal) && ![32, 33].contains(signal));
        if piece.is_some_and(|piece| piece.may_wait) {
            let status = self.tid.status();
            if signals.any(|signal| status.catches(signal)) {
                let mut registers = self.tid.registers()?;
                self.end_call(&mut registers);
                return self.tid.set_registers(&registers);
            }
        }
        Ok(())
    }

    /// Whether the thread has just begun a call that unblocks this signal. If the signal was pending,
    /// it ends that call untraced too, ignored or not.
    pub(super) fn has_just_unblocked(&mut self, signal: libc::c_int) -> io::Result<bool> {
        const JUST: Duration = Duration::from_millis(20);
        let registers = self.tid.registers()?;
        // The kernel shows the mask that the thread will have again after the call.
        if registers.syscall().is_none() || self.tid.signal_mask()? & signal_bit(signal) == 0 {
            return Ok(false);
        }
        self.observe_call(false);
        let began = self.observed(&registers).map(|observed| observed.began);
        Ok(began.is_none_or(|began| began.elapsed() < JUST))
    }

    /// Whether the thread's SIGPIPE was raised only because we split its call.
    pub(super) fn takes_own_sigpipe(&mut self) -> bool {
        let resumed = self.blocking.resumed.as_mut();
        resumed.is_some_and(|resumed| std::mem::take(&mut resumed.raises_sigpipe))
    }

    /// Notes the entry of a system call, and returns whether that call is a piece.
    pub(super) fn enters_piece(&mut self) -> bool {
        let resumed = &mut self.blocking.resumed;
        resumed.take_if(|resumed| resumed.stage != Stage::Prepared);
        if let Some(resumed) = resumed {
            resumed.stage = Stage::Running;
        }
        resumed.is_some()
    }

    /// Handles the exit of a system call: it may be a piece, be due an error, or have been woken.
    pub(super) fn leave_call(&mut self, signals: u64, registers: &mut Registers) -> io::Result<()> {
        if self.blocking.stage() == Some(Stage::Running) {
            return self.conclude_piece(signals, registers.syscall_result());
        }
        let Some(call) = registers.syscall() else {
            return Ok(());
        };
        if let Some(error) = self.blocking.socket_error.take() {
            let before = *registers;
            self.blocking.socket_error = error.deliver(self.tid, &self.memory()?, registers)?;
            if registers.syscall_result() != before.syscall_result() {
                self.blocking.resumed = Some(ResumedCall::in_place_of_error(call, before));
                return self.tid.set_registers(registers);
            }
        }
        let result = registers.syscall_result();
        let may_be_cut = result == INTERRUPTED
            || call.waits_for_all() && call.may_be_partial(result) && result != call.arguments[2];
        // If another thread takes the signal, only this interrupt stops a thread that has no hooks.
        match self.ring.is_none() && may_be_cut {
            true => self.tid.interrupt(),
            false => Ok(()),
        }
    }
}
