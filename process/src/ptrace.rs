//! ptrace requests, with raw signal numbers: nix has no real-time signals.

use crate::arch::{GET_REGISTERS, Registers, SET_REGISTERS};
use crate::resume_log::note_resume;
use crate::tid::Tid;
use libc::{c_int, c_uint, c_void};
use nix::errno::Errno;
use std::mem::MaybeUninit;
use std::{io, ptr};

/// There is no `PTRACE_O_EXITKILL`: the program outlives us.
const OPTIONS: c_int = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT;

/// Whether the error only says that the thread has been killed, which is reported anyway.
pub fn is_gone(error: &io::Error) -> bool {
    let kinds = [io::ErrorKind::UnexpectedEof, io::ErrorKind::WriteZero];
    error.raw_os_error() == Some(libc::ESRCH) || kinds.contains(&error.kind())
}

impl Tid {
    /// # Safety
    /// `address` and `data` must be what `request` expects.
    unsafe fn request(self, request: c_uint, address: usize, data: *mut c_void) -> io::Result<()> {
        // SAFETY: the caller answers for the arguments.
        let result = unsafe { libc::syscall(libc::SYS_ptrace, request, self.0, address, data) };
        Ok(Errno::result(result).map(drop)?)
    }

    fn command(self, request: Command, number: c_int) -> io::Result<()> {
        if let Command::Continue | Command::Syscall | Command::Detach = request {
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

    /// Makes the calling thread its tracer, and the tracer of all that it starts.
    pub fn seize(self) -> io::Result<()> {
        self.command(Command::Seize, OPTIONS)
    }

    /// Seizes the thread but not what it starts, until [`Tid::follow_children`].
    pub(crate) fn seize_alone(self) -> io::Result<()> {
        self.command(Command::Seize, 0)
    }

    /// Traces all that the stopped thread starts from now on.
    pub fn follow_children(self) -> io::Result<()> {
        self.command(Command::SetOptions, OPTIONS)
    }

    /// Sets the thread's seccomp filter aside until [`Tid::follow_children`]. It takes CAP_SYS_ADMIN.
    pub(crate) fn suspend_seccomp(self) -> io::Result<()> {
        let options = OPTIONS | libc::PTRACE_O_SUSPEND_SECCOMP;
        self.command(Command::SetOptions, options)
    }

    /// Lets a stopped thread go for good, with a signal or 0.
    pub fn detach(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Detach, signal)
    }

    /// Lets a stopped thread go on, with a signal or 0.
    pub fn resume(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Continue, signal)
    }

    /// Like [`Tid::resume`], with a stop at the next entry or exit of a system call.
    pub fn resume_until_syscall(self, signal: c_int) -> io::Result<()> {
        self.command(Command::Syscall, signal)
    }

    /// Leaves a suspended thread so until it is sent SIGCONT.
    pub fn listen(self) -> io::Result<()> {
        self.command(Command::Listen, 0)
    }

    /// Asks the thread to stop. Any stop uses the request up.
    pub fn interrupt(self) -> io::Result<()> {
        self.command(Command::Interrupt, 0)
    }

    /// The registers of the stopped thread.
    pub fn registers(self) -> io::Result<Registers> {
        // SAFETY: this request fills a `Registers`.
        unsafe { self.fetch(GET_REGISTERS, 0) }
    }

    /// Sets the registers of the stopped thread.
    pub fn set_registers(self, registers: &Registers) -> io::Result<()> {
        let data = ptr::from_ref(registers).cast_mut().cast();
        // SAFETY: this request reads a `Registers`.
        unsafe { self.request(SET_REGISTERS, 0, data) }
    }

    /// Changes nothing but [`Registers::reserved_register`].
    pub fn set_reserved_register(self, address: u64) -> io::Result<()> {
        let mut registers = self.registers()?;
        registers.set_reserved_register(address);
        self.set_registers(&registers)
    }

    /// The signals that the stopped thread blocks.
    pub fn signal_mask(self) -> io::Result<u64> {
        // SAFETY: this request fills as many bytes as it is told.
        unsafe { self.fetch(libc::PTRACE_GETSIGMASK as c_uint, 8) }
    }

    /// Has the stopped thread block these signals.
    pub fn set_signal_mask(self, mut mask: u64) -> io::Result<()> {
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

    /// The `si_code` of the signal that the thread is about to take.
    pub fn signal_code(self) -> io::Result<c_int> {
        Ok(self.signal_info()?[1] as c_int)
    }

    /// Changes the address in the `siginfo_t` of a fault, if it is `old`.
    pub fn replace_fault_address(self, old: u64, new: u64) -> io::Result<()> {
        let mut info = self.signal_info()?;
        if info[2] != old {
            return Ok(());
        }
        info[2] = new;
        // SAFETY: this request reads a `siginfo_t`.
        unsafe { self.request(libc::PTRACE_SETSIGINFO as c_uint, 0, (&raw mut info).cast()) }
    }

    /// The new thread after a clone, or the thread's former id after an exec.
    pub fn other_thread(self) -> io::Result<Tid> {
        // SAFETY: this request fills an unsigned long.
        let message: u64 = unsafe { self.fetch(libc::PTRACE_GETEVENTMSG as c_uint, 0)? };
        Ok(Tid(message as libc::pid_t))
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
