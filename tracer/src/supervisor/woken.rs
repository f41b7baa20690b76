//! Takes a thread whose system call ptrace alone has woken through the rest of that call.
//!
//! The thread is watched until the call has truly ended. After each piece it gets the registers that
//! the program would see, so a signal that the program does take finds nothing of ours.

use super::Supervisor;
use super::tasks::Task;
use crate::space::lend_finish_syscall;
use fntrace_libmcount::layout::Continuation;
use fntrace_process::Syscall;
use fntrace_process::blocking::SocketError;
use fntrace_process::blocking::restart::{self, INTERRUPTED};
use fntrace_process::blocking::{
    Caller, Observed, Partial, Piece, Timeout, may_progress_when_woken, remainder, shortened,
    timeout,
};
use fntrace_process::{Memory, RED_ZONE, Registers, SYSCALL_INSTRUCTION, Tid};
use std::io;
use std::mem::offset_of;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A call that keeps failing with `EINTR` while no signal comes has a reason of its own.
const MOST_IDLE_ROUNDS: u8 = 2;

/// A timeout, and the time from which it counts.
type Deadline = (Timeout, Instant);

/// A call that we have taken over.
pub(super) struct Resumed {
    stage: Stage,
    /// The thread as the program would find it, should the call end now.
    visible: Registers,
    /// Nothing while the call is made again as it was.
    piece: Option<Piece>,
    timeout: Option<Deadline>,
    /// How many signals had come when the piece began, and for how many pieces that has not changed.
    idle: (u64, u8),
    /// Whether the piece has raised a SIGPIPE that the whole call would not have.
    raises_sigpipe: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The thread has yet to enter the kernel.
    Prepared,
    Running,
    /// The piece has ended, and the thread has made no other call since.
    Returned,
}

impl Resumed {
    fn is_overdue(&self) -> bool {
        (self.timeout).is_some_and(|(timeout, since)| since.elapsed() >= timeout.length)
    }

    /// Whether the thread must be woken, since the call's time is up.
    pub(super) fn must_end(&self) -> bool {
        self.stage == Stage::Running && self.is_overdue()
    }
}

/// Where a thread's [`Continuation`] goes.
fn frame_of(registers: &Registers) -> u64 {
    let size = RED_ZONE + size_of::<Continuation>() as u64;
    registers.sp().wrapping_sub(size)
}

fn scratch_of(registers: &Registers) -> u64 {
    frame_of(registers).wrapping_add(offset_of!(Continuation, scratch) as u64)
}

impl Task {
    pub(super) fn memory(&self, tid: Tid) -> io::Result<Rc<Memory>> {
        match &self.space {
            Some(space) => Ok(space.borrow().shared_memory()),
            None => Memory::open(tid).map(Rc::new),
        }
    }

    fn caller<'a>(&self, tid: Tid, memory: &'a Memory) -> Caller<'a> {
        Caller {
            tid,
            pid: self.pid,
            memory,
            trampoline: self
                .space
                .as_ref()
                .map(|it| it.borrow().region.trampoline()),
        }
    }

    /// What was seen of the call that the thread is in, and not of an earlier one.
    fn observed(&self, registers: &Registers) -> Option<&Observed> {
        let is_restart = registers.syscall_number() == Some(libc::SYS_restart_syscall);
        self.observed.as_ref().filter(|it| {
            it.end == registers.pc()
                && (is_restart || it.call.number as u64 == registers.0.orig_rax)
        })
    }

    /// Decides what a woken call needs. Gives nothing if the kernel does all that.
    fn take_over_call(
        &mut self,
        tid: Tid,
        call: Syscall,
        visible: Registers,
        earlier: Option<&Resumed>,
    ) -> io::Result<Option<(Option<Piece>, Option<Deadline>)>> {
        let result = visible.syscall_result();
        let is_partial = call.may_be_partial(result);
        let memory = self.memory(tid).ok().filter(|memory| {
            // Calls through `int 0x80` have other numbers.
            let instruction = memory.read(visible.pc().wrapping_sub(2), 2);
            instruction.is_ok_and(|bytes| bytes == SYSCALL_INSTRUCTION)
        });
        let Some(memory) = memory else {
            return Ok((result == INTERRUPTED).then_some((None, None)));
        };
        if self.observed(&visible).is_some()
            && let Some(observed) = &mut self.observed
        {
            observed.correct_countdown(tid, call, result as i64, &memory)?;
        }
        let (caller, observed) = (self.caller(tid, &memory), self.observed(&visible));
        let saved = observed.and_then(|observed| observed.saved.as_ref());
        let is_saved_sleep = saved.is_some() && call.descriptor().is_none();
        let progressed = observed.map(|it| it.last_progress(tid));
        let partial = Partial {
            call,
            done: result,
            is_continued: earlier.is_some_and(|it| it.piece.is_some()),
            saved: saved.map(|saved| &saved.1[..]),
            scratch: scratch_of(&visible),
            end: self
                .space
                .as_ref()
                .map_or(0, |space| space.borrow().finish_syscall())
                + SYSCALL_INSTRUCTION.len() as u64,
        };
        let piece = is_partial.then(|| remainder(&partial, &caller)).flatten();
        if is_partial && piece.is_none() {
            return Ok(None);
        }
        let timeout = earlier.and_then(|it| it.timeout).or_else(|| {
            let timeout = timeout(call, result as i64, &caller)?;
            let since = match timeout.is_per_wait && is_partial {
                true if may_progress_when_woken(call, result, &caller) => None,
                true => progressed,
                false => observed.map(|it| it.began),
            };
            Some((timeout, since.unwrap_or_else(Instant::now)))
        });
        let is_needed = is_partial || result == INTERRUPTED || timeout.is_some() || is_saved_sleep;
        Ok(is_needed.then_some((piece, timeout)))
    }

    /// Sets the thread up for a piece. The runtime's code completes it even if we are gone.
    fn prepare_piece(&self, tid: Tid, piece: &Piece, registers: &mut Registers) -> io::Result<()> {
        let original = registers.syscall().ok_or(io::ErrorKind::InvalidInput)?;
        let words = [
            &[piece.done, piece.is_counted.into()][..],
            &original.arguments,
            &[registers.0.eflags, registers.pc()],
            &piece.report(scratch_of(registers)),
            &piece.scratch,
        ];
        let frame = frame_of(registers);
        let memory = self.memory(tid)?;
        memory.write_words(frame, &words.concat())?;
        let code = match &self.space {
            Some(space) => space.borrow().finish_syscall(),
            None => lend_finish_syscall(tid, &memory)?,
        };
        registers.prepare_syscall(piece.call, code, frame);
        Ok(())
    }

    /// Lets the result that the thread has stand, whatever else wakes it on its way out.
    fn settle_call(&mut self, registers: &mut Registers) {
        if !restart::is_pending(registers.syscall_result()) {
            registers.set_syscall_number(None);
        }
        self.forget_call();
    }

    /// Gives the thread the program's view of a piece that has just ended.
    fn conclude_piece(&mut self, tid: Tid, signals: u64, result: u64) -> io::Result<()> {
        let Some(mut resumed) = self.resumed.take() else {
            return Ok(());
        };
        let (mut registers, before) = (resumed.visible, resumed.visible.syscall_result());
        let call = registers.syscall().ok_or(io::ErrorKind::InvalidInput)?;
        let was_woken = result == INTERRUPTED || restart::is_pending(result);
        let has_failed = (result as i64) < 0 && !was_woken;
        let mut has_progressed = result as i64 > 0;
        registers.set_syscall_result(result);
        if let Some(piece) = &resumed.piece {
            let memory = self.memory(tid)?;
            registers.set_syscall_result(piece.conclude(
                result as i64,
                scratch_of(&registers),
                &memory,
            )?);
            // A peek sees the same bytes again.
            has_progressed &= registers.syscall_result() != before || !piece.is_counted;
            let socket = call.descriptor().filter(|_| has_failed && piece.done > 0);
            if let Some(fd) = socket.filter(|&fd| self.caller(tid, &memory).is_socket(fd)) {
                resumed.raises_sigpipe =
                    result == -libc::EPIPE as u64 && piece.call.may_raise_sigpipe();
                self.owed = SocketError::new(tid, fd, result.wrapping_neg() as i32);
            }
        }
        let saved = self
            .observed
            .as_ref()
            .and_then(|observed| observed.saved.as_ref());
        if let Some((address, bytes)) = saved.filter(|_| result == 0 && call.descriptor().is_none())
        {
            // A sleep writes down the time that is left when it is woken, but not when it runs out.
            self.memory(tid)?.write(*address, bytes)?;
        }
        if let Some((timeout, _)) = resumed.timeout
            && (call.number, result) == (libc::SYS_connect, -libc::EALREADY as u64)
        {
            // Its own time has run out, and to the kernel it was a second attempt.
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
            self.settle_call(&mut registers);
        } else if has_failed || is_last && !was_woken || resumed.idle.1 > MOST_IDLE_ROUNDS {
            self.settle_call(&mut registers);
        } else if was_woken || has_progressed && call.may_be_partial(registers.syscall_result()) {
            // Another thread may take the signal that woke this one, which would then not stop again.
            tid.interrupt()?;
        } else {
            self.ring.iter().for_each(|ring| ring.close_syscall());
        }
        resumed.stage = Stage::Returned;
        self.resumed = Some(resumed);
        tid.set_registers(&registers)
    }
}

impl Supervisor<'_> {
    /// For a thread at a stop that it would not have noticed untraced.
    pub(super) fn resume_call(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let signals = self.signals_seen;
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        if (task.resumed.as_ref()).is_some_and(|it| it.stage == Stage::Prepared) {
            return Ok(());
        }
        task.observe_call(false);
        let result = registers.syscall_result();
        let is_cut = |call: &Syscall| {
            result == INTERRUPTED || restart::is_pending(result) || call.may_be_partial(result)
        };
        let Some(call) = registers.syscall().filter(is_cut) else {
            return Ok(());
        };
        let (visible, earlier) = (*registers, task.resumed.take());
        let Some((piece, timeout)) = task.take_over_call(tid, call, visible, earlier.as_ref())?
        else {
            if !restart::is_pending(result) {
                task.settle_call(registers);
            }
            return Ok(());
        };
        match &piece {
            Some(piece) => task.prepare_piece(tid, piece, registers)?,
            None if restart::restart(registers) || restart::is_pending(result) => {}
            None => return Ok(()),
        }
        if piece.is_some() {
            // Where one signal has come, more will.
            task.ring.iter().for_each(|ring| ring.doubt_syscalls(true));
        }
        task.resumed = Some(Resumed {
            stage: Stage::Prepared,
            visible,
            piece,
            timeout,
            idle: (signals, earlier.map_or(0, |it| it.idle.1)),
            raises_sigpipe: false,
        });
        Ok(())
    }

    /// For a thread that takes a signal or is suspended, which ends a call untraced too.
    pub(super) fn end_call(&mut self, tid: Tid, registers: &mut Registers) {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return;
        };
        if let Some(resumed) = task.resumed.take().filter(|it| it.stage == Stage::Prepared) {
            *registers = resumed.visible;
        }
        task.settle_call(registers);
    }

    /// For a thread that is about to be let go, and has been set up for the rest of its call.
    ///
    /// The kernel would restart a piece after a handler, where the whole call would have returned.
    /// A program with such a handler must expect a short count anyway, so it gets that.
    ///
    /// Nobody will end a restarted call at its deadline, so it is given the time that is left. That
    /// leaves the thread in our code, where a debugger or the next attach is better off not finding it.
    pub(super) fn leave_call_to_thread(
        &mut self,
        tid: Tid,
        may_stay_in_runtime: bool,
    ) -> io::Result<()> {
        let Some(task) = self.tasks.get(&tid) else {
            return Ok(());
        };
        let resumed = (task.resumed.as_ref()).filter(|resumed| resumed.stage == Stage::Prepared);
        if let Some(resumed) =
            resumed.filter(|resumed| may_stay_in_runtime && resumed.piece.is_none())
            && let (Some((timeout, since)), Some(call)) =
                (resumed.timeout, resumed.visible.syscall())
            && let left = timeout.length.saturating_sub(since.elapsed())
            && let Some(piece) = shortened(call, left, scratch_of(&resumed.visible))
        {
            let mut registers = resumed.visible;
            task.prepare_piece(tid, &piece, &mut registers)?;
            return tid.set_registers(&registers);
        }
        let piece = resumed.and_then(|resumed| resumed.piece.as_ref());
        // The last two are the C library's own.
        let mut signals = (1..=libc::SIGRTMAX())
            .filter(|signal| !super::CRASHES.contains(signal) && ![32, 33].contains(signal));
        if piece.is_some_and(|piece| piece.may_wait) {
            let status = tid.status();
            if signals.any(|signal| status.catches(signal)) {
                let mut registers = tid.registers()?;
                self.end_call(tid, &mut registers);
                return tid.set_registers(&registers);
            }
        }
        Ok(())
    }

    /// Whether the thread has just begun a call that unblocks this signal. If the signal was pending,
    /// it ends that call untraced too, ignored or not.
    pub(super) fn has_just_unblocked(&mut self, tid: Tid, signal: libc::c_int) -> io::Result<bool> {
        const JUST: Duration = Duration::from_millis(20);
        let (registers, Some(task)) = (tid.registers()?, self.tasks.get_mut(&tid)) else {
            return Ok(false);
        };
        // The kernel shows the mask that the thread will have again after the call.
        if registers.syscall().is_none() || tid.signal_mask()? >> (signal - 1) & 1 == 0 {
            return Ok(false);
        }
        task.observe_call(false);
        let began = task.observed(&registers).map(|observed| observed.began);
        Ok(began.is_none_or(|began| began.elapsed() < JUST))
    }

    /// Whether a SIGPIPE that the thread is about to take comes only of our splitting its call.
    pub(super) fn takes_own_sigpipe(&mut self, tid: Tid) -> bool {
        let task = self.tasks.get_mut(&tid);
        let resumed = task.and_then(|task| task.resumed.as_mut());
        resumed.is_some_and(|it| std::mem::take(&mut it.raises_sigpipe))
    }

    /// Gives true if the call that the thread enters is a piece of ours.
    pub(super) fn enters_piece(&mut self, tid: Tid) -> bool {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return false;
        };
        task.resumed.take_if(|it| it.stage != Stage::Prepared);
        (task.resumed.as_mut()).is_some_and(|resumed| {
            resumed.stage = Stage::Running;
            true
        })
    }

    /// For a watched thread that leaves a system call.
    pub(super) fn leave_call(&mut self, tid: Tid, registers: &mut Registers) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        if (task.resumed.as_ref()).is_some_and(|it| it.stage == Stage::Running) {
            return task.conclude_piece(tid, self.signals_seen, registers.syscall_result());
        }
        let Some(call) = registers.syscall() else {
            return Ok(());
        };
        if let Some(owed) = task.owed.take() {
            let before = *registers;
            task.owed = owed.deliver(tid, &*task.memory(tid)?, registers)?;
            if registers.syscall_result() != before.syscall_result() {
                task.resumed = Some(Resumed::in_place_of_error(call, before));
                return tid.set_registers(registers);
            }
        }
        let may_be_cut = registers.syscall_result() == INTERRUPTED
            || call.waits_for_all()
                && call.may_be_partial(registers.syscall_result())
                && registers.syscall_result() != registers.0.rdx;
        // Without hooks, nothing else makes sure of a stop if another thread takes the signal.
        match task.ring.is_none() && may_be_cut {
            true => tid.interrupt(),
            false => Ok(()),
        }
    }
}

impl Resumed {
    /// For a call whose result is replaced, so that the SIGPIPE that goes with it is dropped.
    fn in_place_of_error(call: Syscall, visible: Registers) -> Self {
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
}
