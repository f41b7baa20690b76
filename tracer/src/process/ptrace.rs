//! ptrace and wait, with raw signal numbers: nix has no real-time signals.

use super::resumes::note_resume;
use fntrace_format::Status;
use libc::{c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};
use std::{fmt, io, ptr, thread};

pub(crate) type Registers = libc::user_regs_struct;

/// There is no `PTRACE_O_EXITKILL`: the program outlives us.
const OPTIONS: c_int = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT;

/// A thread, as our PID namespace numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tid(pub(crate) libc::pid_t);

/// What a traced thread has to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Ended(Status),
    /// It is about to take this signal.
    Signal(c_int),
    /// Job control has stopped it.
    Suspended,
    /// It is new, was interrupted, or was continued by job control.
    Paused,
    Syscall,
    /// It has made a thread or a process.
    Cloned,
    Executed,
    Exiting,
}

impl Change {
    /// The signal that the thread is about to take, or 0.
    pub(crate) fn signal(self) -> c_int {
        match self {
            Self::Signal(signal) => signal,
            _ => 0,
        }
    }
}

/// Whether the error only says that the thread has been killed, which is reported anyway.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    let kinds = [io::ErrorKind::UnexpectedEof, io::ErrorKind::WriteZero];
    error.raw_os_error() == Some(libc::ESRCH) || kinds.contains(&error.kind())
}

impl fmt::Display for Tid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Tid {
    /// # Safety
    /// `address` and `data` must be what `request` expects.
    unsafe fn request(self, request: c_uint, address: usize, data: *mut c_void) -> io::Result<()> {
        // SAFETY: the caller answers for the arguments.
        let result = unsafe { libc::syscall(libc::SYS_ptrace, request, self.0, address, data) };
        if result < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }

    fn command(self, request: Command, number: c_int) -> io::Result<()> {
        if matches!(
            request,
            Command::Continue | Command::Syscall | Command::Detach
        ) {
            note_resume(self);
        }
        // SAFETY: each of these requests takes a number for its data.
        unsafe { self.request(request as c_uint, 0, number as usize as *mut c_void) }
    }

    /// # Safety
    /// `request` must fill exactly one `T`.
    unsafe fn fetch<T>(self, request: c_uint, address: usize) -> io::Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the caller says that the request writes a `T`, and it succeeded.
        unsafe {
            self.request(request, address, value.as_mut_ptr().cast())?;
            Ok(value.assume_init())
        }
    }

    pub(crate) fn seize(self) -> io::Result<()> {
        self.command(Command::Seize, OPTIONS)
    }

    /// Seizes the thread but not what it starts, until [`Tid::follow_children`].
    pub(crate) fn seize_alone(self) -> io::Result<()> {
        self.command(Command::Seize, 0)
    }

    pub(crate) fn follow_children(self) -> io::Result<()> {
        self.command(Command::SetOptions, OPTIONS)
    }

    /// Sets the thread's seccomp filter aside until [`Tid::follow_children`]. It takes CAP_SYS_ADMIN.
    pub(crate) fn suspend_seccomp(self) -> io::Result<()> {
        self.command(
            Command::SetOptions,
            OPTIONS | libc::PTRACE_O_SUSPEND_SECCOMP,
        )
    }

    /// Lets a stopped thread go for good, with a signal or 0.
    pub(crate) fn detach(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Detach, signal)
    }

    /// Lets a stopped thread go on, with a signal or 0.
    pub(crate) fn resume(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Continue, signal)
    }

    pub(crate) fn resume_until_syscall(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Syscall, signal)
    }

    /// Leaves a suspended thread so until it is sent SIGCONT.
    pub(crate) fn listen(self) -> io::Result<()> {
        self.command(Command::Listen, 0)
    }

    pub(crate) fn interrupt(self) -> io::Result<()> {
        self.command(Command::Interrupt, 0)
    }

    pub(crate) fn registers(self) -> io::Result<Registers> {
        // SAFETY: this request fills a `user_regs_struct`.
        unsafe { self.fetch(libc::PTRACE_GETREGS as c_uint, 0) }
    }

    pub(crate) fn set_registers(self, registers: &Registers) -> io::Result<()> {
        let data = ptr::from_ref(registers).cast_mut().cast();
        // SAFETY: this request reads a `user_regs_struct`.
        unsafe { self.request(libc::PTRACE_SETREGS as c_uint, 0, data) }
    }

    pub(crate) fn signal_mask(self) -> io::Result<u64> {
        // SAFETY: this request fills as many bytes as it is told.
        unsafe { self.fetch(libc::PTRACE_GETSIGMASK as c_uint, 8) }
    }

    pub(crate) fn set_signal_mask(self, mut mask: u64) -> io::Result<()> {
        // SAFETY: this request reads as many bytes as it is told.
        unsafe { self.request(libc::PTRACE_SETSIGMASK as c_uint, 8, (&raw mut mask).cast()) }
    }

    /// The address of the thread's `struct rseq`, or 0.
    pub(crate) fn rseq_area(self) -> u64 {
        const GET_RSEQ_CONFIGURATION: c_uint = 0x420f;
        // SAFETY: this request fills as many bytes as it is told. A kernel before 5.13 refuses it.
        let configuration = unsafe { self.fetch::<[u64; 3]>(GET_RSEQ_CONFIGURATION, 24) };
        configuration.map_or(0, |words| words[0])
    }

    /// The `siginfo_t` of the signal that the thread is about to take.
    fn signal_info(self) -> io::Result<[u64; 16]> {
        // SAFETY: this request fills a `siginfo_t`, which has that size.
        unsafe { self.fetch(libc::PTRACE_GETSIGINFO as c_uint, 0) }
    }

    pub(crate) fn signal_code(self) -> io::Result<c_int> {
        Ok(self.signal_info()?[1] as c_int)
    }

    /// Changes the address in the `siginfo_t` of a fault, if it is `old`.
    pub(crate) fn replace_fault_address(self, old: u64, new: u64) -> io::Result<()> {
        let mut info = self.signal_info()?;
        if info[2] != old {
            return Ok(());
        }
        info[2] = new;
        // SAFETY: this request reads a `siginfo_t`.
        unsafe { self.request(libc::PTRACE_SETSIGINFO as c_uint, 0, (&raw mut info).cast()) }
    }

    /// The new thread after a clone, or the thread's former id after an exec.
    pub(crate) fn other_thread(self) -> io::Result<Tid> {
        // SAFETY: this request fills an unsigned long.
        let message: u64 = unsafe { self.fetch(libc::PTRACE_GETEVENTMSG as c_uint, 0)? };
        Ok(Tid(message as libc::pid_t))
    }

    pub(crate) fn kill(self, signal: c_int) {
        // SAFETY: it takes no pointer. It fails only for a process that is gone.
        unsafe { libc::kill(self.0, signal) };
    }

    /// A change in any traced thread, if there is one.
    ///
    /// A change is reported until its thread is resumed or [`Tid::acknowledge`]d. A signal that
    /// had been acknowledged would be lost if we died before passing it on.
    pub(crate) fn any_change() -> io::Result<Option<(Tid, Change)>> {
        wait(libc::P_ALL, 0, libc::WNOWAIT | libc::WNOHANG)
    }

    /// A change in this thread, if there is one.
    pub(crate) fn change(self) -> io::Result<Option<Change>> {
        let change = wait(libc::P_PID, self.0, libc::WNOWAIT | libc::WNOHANG)?;
        Ok(change.map(|(_, change)| change))
    }

    /// Waits for a change in this thread. It must not block in the kernel, which does not report a
    /// dead leader while its other threads wait for us.
    pub(crate) fn next_change(self) -> io::Result<Change> {
        const PROMPT: Duration = Duration::from_micros(500);
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() > PROMPT;
            let has_ended = is_late && self.has_ended();
            match self.change()? {
                Some(change) => return Ok(change),
                None if has_ended => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
                None if is_late => thread::sleep(Duration::from_micros(50)),
                None => super::give_way(),
            }
        }
    }

    /// Stops a change from being reported again, and reaps a thread that has ended.
    pub(crate) fn acknowledge(self, change: Change) {
        let kind = if matches!(change, Change::Ended(_)) {
            libc::WEXITED
        } else {
            libc::WSTOPPED
        };
        // It fails only if the change has been overtaken by another.
        let _ = wait_for(libc::P_PID, self.0, kind | libc::WNOHANG);
    }
}

#[derive(Clone, Copy)]
enum Command {
    Continue = libc::PTRACE_CONT as isize,
    Syscall = libc::PTRACE_SYSCALL as isize,
    Seize = libc::PTRACE_SEIZE as isize,
    Interrupt = libc::PTRACE_INTERRUPT as isize,
    SetOptions = libc::PTRACE_SETOPTIONS as isize,
    Detach = libc::PTRACE_DETACH as isize,
    Listen = libc::PTRACE_LISTEN as isize,
}

fn wait(kind: libc::idtype_t, id: libc::pid_t, flags: c_int) -> io::Result<Option<(Tid, Change)>> {
    wait_for(kind, id, libc::WEXITED | flags)
}

fn wait_for(
    kind: libc::idtype_t,
    id: libc::pid_t,
    flags: c_int,
) -> io::Result<Option<(Tid, Change)>> {
    let flags = flags | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: zeroes are a valid `siginfo_t`, `waitid` writes at most one, and both fields are set
    // for every change of a child.
    let (tid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while libc::waitid(kind, id as libc::id_t, &mut info, flags) < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        (info.si_pid(), info.si_code, info.si_status())
    };
    Ok((tid != 0).then(|| (Tid(tid), decode(code, status))))
}

fn decode(code: c_int, status: c_int) -> Change {
    match (code, status >> 8, status & 0xff) {
        (libc::CLD_EXITED, ..) => Change::Ended(Status::Exited(status)),
        (libc::CLD_KILLED | libc::CLD_DUMPED, ..) => Change::Ended(Status::Signalled(status)),
        (_, 0, signal) if signal == libc::SIGTRAP | 0x80 => Change::Syscall,
        (_, 0, signal) => Change::Signal(signal),
        (_, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Change::Paused,
        (_, libc::PTRACE_EVENT_STOP, _) => Change::Suspended,
        (_, libc::PTRACE_EVENT_EXEC, _) => Change::Executed,
        (_, libc::PTRACE_EVENT_EXIT, _) => Change::Exiting,
        _ => Change::Cloned,
    }
}
