//! Makes the rest of a woken system call as further calls, the *pieces*, and adds up their results.
//!
//! After each piece the thread gets the registers that the program would see, so a signal handler
//! that runs then finds nothing of ours.

use crate::address_space::{Region, write_finish_syscall};
use crate::supervisor::threads::Thread;
use fntrace_libmcount::layout::Continuation;
use fntrace_process::blocking::restart::{self, INTERRUPTED};
use fntrace_process::blocking::{
    Caller, ObservedCall, PartialCall, Piece, SocketError, Timeout, may_progress_when_woken,
    remainder, timeout,
};
use fntrace_process::{Memory, RED_ZONE, Registers, SYSCALL_INSTRUCTION, Syscall};
use std::io;
use std::mem::offset_of;
use std::time::Instant;

/// After this many `EINTR`s without a signal, the error is the call's own, and is passed on.
const MOST_IDLE_ROUNDS: u8 = 2;

/// A timeout, and the time from which it counts.
type Deadline = (Timeout, Instant);

/// A woken call that we take to its end.
pub(crate) struct ResumedCall {
    pub(super) stage: Stage,
    /// The registers that the program would see if the call ended now.
    pub(super) visible: Registers,
    /// `None` if the call is restarted unchanged.
    pub(super) piece: Option<Piece>,
    pub(super) timeout: Option<Deadline>,
    /// The count of all signals when the piece began, and how many pieces in a row have seen none.
    pub(super) idle: (u64, u8),
    /// Whether the piece has raised a SIGPIPE that the whole call would not have.
    pub(super) raises_sigpipe: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The thread has yet to enter the kernel.
    Prepared,
    Running,
    /// The piece has ended, and the thread has made no other call since.
    Returned,
}

impl ResumedCall {
    /// Marks a call whose error we have replaced, so that the error's SIGPIPE is dropped.
    pub(super) fn in_place_of_error(call: Syscall, visible: Registers) -> Self {
        Self {
            stage: Stage::Returned,
            raises_sigpipe: visible.syscall_result() == -libc::EPIPE as u64
                && call.may_raise_sigpipe(),
            visible,
            piece: None,
            timeout: None,
            idle: (0, 0),
        }
    }

    fn is_overdue(&self) -> bool {
        (self.timeout).is_some_and(|(timeout, since)| since.elapsed() >= timeout.length)
    }

    /// Whether the thread must be woken, since the call's time is up.
    pub(super) fn must_end(&self) -> bool {
        self.stage == Stage::Running && self.is_overdue()
    }
}

/// The place of a thread's [`Continuation`], on its stack below the red zone.
fn frame_of(registers: &Registers) -> u64 {
    let size = RED_ZONE + size_of::<Continuation>() as u64;
    registers.sp().wrapping_sub(size)
}

pub(super) fn scratch_of(registers: &Registers) -> u64 {
    frame_of(registers).wrapping_add(offset_of!(Continuation, scratch) as u64)
}

impl Thread {
    fn caller<'a>(&self, memory: &'a Memory) -> Caller<'a> {
        Caller {
            tid: self.tid,
            pid: self.pid,
            memory,
            trampoline: self.region().as_ref().map(Region::trampoline),
            has_made_call: false.into(),
        }
    }

    /// What we observed of the thread's current call. `None` if that was of an earlier call.
    pub(super) fn observed(&self, registers: &Registers) -> Option<&ObservedCall> {
        let is_restart = registers.syscall_number() == Some(libc::SYS_restart_syscall);
        self.blocking.observed.as_ref().filter(|seen| {
            seen.end == registers.pc()
                && (is_restart || registers.syscall_number() == Some(seen.call.number))
        })
    }

    /// Works out a woken call's next piece and deadline. `None` if the kernel needs no help.
    pub(super) fn take_over_call(
        &mut self,
        call: Syscall,
        visible: Registers,
        earlier: Option<&ResumedCall>,
    ) -> io::Result<Option<(Option<Piece>, Option<Deadline>)>> {
        let result = visible.syscall_result();
        let is_partial = call.may_be_partial(result);
        let memory = self.memory().ok().filter(|memory| {
            // A call through the 32-bit entry has another number.
            let size = SYSCALL_INSTRUCTION.len();
            let instruction = memory.read(visible.pc().wrapping_sub(size as u64), size);
            instruction.is_ok_and(|bytes| bytes == SYSCALL_INSTRUCTION)
        });
        let Some(memory) = memory else {
            return Ok((result == INTERRUPTED).then_some((None, None)));
        };
        if self.observed(&visible).is_some()
            && let Some(observed) = &mut self.blocking.observed
        {
            observed.correct_countdown(self.tid, call, result as i64, &memory)?;
        }
        let (caller, observed) = (self.caller(&memory), self.observed(&visible));
        let saved = observed.and_then(|observed| observed.saved.as_ref());
        let is_saved_sleep = saved.is_some() && call.descriptor().is_none();
        let progressed = observed.map(|seen| seen.last_progress(self.tid));
        let finish_syscall = self.region().map_or(0, |region| region.finish_syscall());
        let partial = PartialCall {
            call,
            done: result,
            is_continued: earlier.is_some_and(|earlier| earlier.piece.is_some()),
            saved: saved.map(|saved| &saved.1[..]),
            scratch: scratch_of(&visible),
            end: finish_syscall + SYSCALL_INSTRUCTION.len() as u64,
        };
        let piece = is_partial.then(|| remainder(&partial, &caller)).flatten();
        if is_partial && piece.is_none() {
            return Ok(None);
        }
        let timeout = earlier.and_then(|earlier| earlier.timeout).or_else(|| {
            let timeout = timeout(call, result as i64, &caller)?;
            let since = match timeout.is_per_wait && is_partial {
                true if may_progress_when_woken(call, result, &caller) => None,
                true => progressed,
                false => observed.map(|seen| seen.began),
            };
            Some((timeout, since.unwrap_or_else(Instant::now)))
        });
        // Unless the call is taken over, the thread would be asked again at its further stop, for ever.
        let stops_again = caller.has_made_call.get();
        let is_needed = is_partial
            || result == INTERRUPTED
            || timeout.is_some()
            || is_saved_sleep
            || stops_again;
        Ok(is_needed.then_some((piece, timeout)))
    }

    /// Sets the thread up for a piece. The runtime's code completes it even if we are gone.
    pub(super) fn prepare_piece(&self, piece: &Piece, registers: &mut Registers) -> io::Result<()> {
        let original = registers.syscall().ok_or(io::ErrorKind::InvalidInput)?;
        let words = [
            &[piece.done, piece.is_counted.into()][..],
            &original.arguments,
            &[registers.flags(), registers.pc()],
            &piece.report(scratch_of(registers)),
            &piece.scratch,
        ];
        let frame = frame_of(registers);
        let memory = self.memory()?;
        memory.write_words(frame, &words.concat())?;
        let code = match self.region() {
            Some(region) => region.finish_syscall(),
            None => write_finish_syscall(self.tid, &memory)?,
        };
        registers.prepare_syscall(piece.call, code, frame);
        Ok(())
    }

    /// Makes the thread's result final, even if it is woken again before it leaves the kernel.
    pub(super) fn keep_result(&mut self, registers: &mut Registers) {
        if !restart::is_pending(registers.syscall_result()) {
            registers.set_syscall_number(None);
        }
        self.forget_call();
    }

    /// Sets the registers that the program would see after the piece that has just ended.
    pub(super) fn conclude_piece(&mut self, signals: u64, result: u64) -> io::Result<()> {
        let Some(mut resumed) = self.blocking.resumed.take() else {
            return Ok(());
        };
        let (mut registers, before) = (resumed.visible, resumed.visible.syscall_result());
        let call = registers.syscall().ok_or(io::ErrorKind::InvalidInput)?;
        let was_woken = result == INTERRUPTED || restart::is_pending(result);
        let has_failed = (result as i64) < 0 && !was_woken;
        let mut has_progressed = result as i64 > 0;
        registers.set_syscall_result(result);
        if let Some(piece) = &resumed.piece {
            let memory = self.memory()?;
            let total = piece.conclude(result as i64, scratch_of(&registers), &memory)?;
            registers.set_syscall_result(total);
            // A peek sees the same bytes again.
            has_progressed &= registers.syscall_result() != before || !piece.is_counted;
            let socket = call.descriptor().filter(|_| has_failed && piece.done > 0);
            if let Some(fd) = socket.filter(|&fd| self.caller(&memory).is_socket(fd)) {
                resumed.raises_sigpipe =
                    result == -libc::EPIPE as u64 && piece.call.may_raise_sigpipe();
                self.blocking.socket_error =
                    SocketError::new(self.tid, fd, result.wrapping_neg() as i32);
            }
        }
        let observed = self.blocking.observed.as_ref();
        let saved = observed.and_then(|observed| observed.saved.as_ref());
        if let Some((address, bytes)) = saved.filter(|_| result == 0 && call.descriptor().is_none())
        {
            // Undo the time left, which a sleep writes when woken but not when it runs out.
            self.memory()?.write(*address, bytes)?;
        }
        if let Some((timeout, _)) = resumed.timeout
            && (call.number, result) == (libc::SYS_connect, -libc::EALREADY as u64)
        {
            // The first attempt has timed out, and the kernel took our restart for a second one.
            registers.set_syscall_result(i64::from(timeout.result) as u64);
        }
        if let Some((timeout, since)) = &mut resumed.timeout
            && timeout.is_per_wait
            && has_progressed
        {
            *since = Instant::now();
        }
        let is_idle = result == INTERRUPTED && resumed.idle.0 == signals;
        resumed.idle.1 = if is_idle { resumed.idle.1 + 1 } else { 0 };
        let is_last = resumed.piece.as_ref().is_some_and(|piece| piece.is_last);

        if let Some((timeout, _)) = resumed.timeout.filter(|_| resumed.is_overdue()) {
            if was_woken && registers.syscall_result() == result {
                registers.set_syscall_result(i64::from(timeout.result) as u64);
            }
            self.keep_result(&mut registers);
        } else if has_failed || is_last && !was_woken || resumed.idle.1 > MOST_IDLE_ROUNDS {
            self.keep_result(&mut registers);
        } else if was_woken || has_progressed && call.may_be_partial(registers.syscall_result()) {
            // Another thread may take the signal that woke this one, which would then not stop again.
            self.tid.interrupt()?;
        } else {
            self.ring.iter().for_each(|ring| ring.close_syscall());
        }
        resumed.stage = Stage::Returned;
        self.blocking.resumed = Some(resumed);
        self.tid.set_registers(&registers)
    }
}
