//! Makes a stopped thread run system calls for us.

use crate::arch::remote::{self, MASK_RESTORED};
use crate::arch::{RED_ZONE, Registers, SYSCALL_INSTRUCTION};
use crate::memory::Memory;
use crate::seccomp::ThreadFilters;
use crate::syscall::Syscall;
use crate::tid::Tid;
use crate::wait::Change;
use libc::c_long;
use std::io;

/// Room on the thread's stack for a short string argument.
const SCRATCH: u64 = 32;

/// Borrows a stopped thread, and puts it back as it was when dropped. Should we die first, the
/// *trampoline* does that: the code in the process that each call runs through.
pub struct Remote {
    tid: Tid,
    memory: Memory,
    saved: Registers,
    signal_mask: u64,
    /// Where the trampoline is.
    code: u64,
    /// What the trampoline restores the thread from.
    frame: u64,
    /// What was at `code`, if we put it there.
    displaced: Option<Vec<u8>>,
    missed_sigstop: bool,
    /// Read at the first call.
    seccomp_filters: Option<ThreadFilters>,
    /// Whether we have set its seccomp filter aside.
    is_unfiltered: bool,
}

impl Remote {
    /// Whether a trampoline makes its second system call where the seccomp checks expect it.
    pub const fn is_trampoline(code: &[u8]) -> bool {
        let (up_to_call, _) = code.split_at(MASK_RESTORED);
        matches!(up_to_call.last_chunk(), Some(&SYSCALL_INSTRUCTION))
    }

    /// Writes the trampoline `code` just before `spare_end`, for a process that has none. The bytes
    /// there must be executable and not needed meanwhile. They are put back afterwards.
    pub fn with_temporary_code(
        tid: Tid,
        memory: &Memory,
        code: &[u8],
        spare_end: u64,
    ) -> io::Result<Self> {
        let mut remote = Self::new(tid, memory, spare_end - code.len() as u64)?;
        remote.displaced = Some(memory.read(remote.code, code.len())?);
        memory.write(remote.code, code)?;
        Ok(remote)
    }

    /// Borrows a thread of a process that has a trampoline at `code`.
    pub fn new(tid: Tid, memory: &Memory, code: u64) -> io::Result<Self> {
        let (saved, signal_mask) = (tid.registers()?, tid.signal_mask()?);
        let words = remote::frame(&as_resumed(saved), signal_mask);
        let frame = saved.sp().wrapping_sub(RED_ZONE + 8 * words.len() as u64);
        memory.write_words(frame, &words)?;
        Ok(Self {
            tid,
            memory: memory.clone(),
            saved,
            signal_mask,
            code,
            frame,
            displaced: None,
            missed_sigstop: false,
            seccomp_filters: None,
            is_unfiltered: false,
        })
    }

    /// The thread that makes the calls.
    pub fn tid(&self) -> Tid {
        self.tid
    }

    /// The memory of its process.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Whether the thread's seccomp filters let the call through, or can be set aside for it. The
    /// same must hold for the call by which the trampoline ends if we die.
    pub fn may_call(&mut self, number: c_long, arguments: &[u64]) -> bool {
        let filters = (self.seccomp_filters).get_or_insert_with(|| self.tid.seccomp_filters());
        let arguments = padded(arguments);
        let [.., fifth, sixth] = arguments;
        let restoring = [libc::SIG_SETMASK as u64, self.frame, 0, 8, fifth, sixth];
        let [first_end, second_end] =
            [SYSCALL_INSTRUCTION.len(), MASK_RESTORED].map(|offset| self.code + offset as u64);
        let is_allowed = filters.allows(number, arguments, first_end)
            && filters.allows(libc::SYS_rt_sigprocmask, restoring, second_end);
        if !is_allowed && !self.is_unfiltered {
            self.is_unfiltered = self.tid.suspend_seccomp().is_ok();
        }
        is_allowed || self.is_unfiltered
    }

    /// The error for a call that [`may_call`](Self::may_call) rules out.
    pub(crate) fn refusal(&self) -> io::Error {
        io::Error::other(match self.seccomp_filters {
            Some(ThreadFilters::Known(_)) => "its seccomp filter forbids mapping memory; use sudo",
            _ => "its seccomp filter might forbid mapping memory; use sudo",
        })
    }

    /// Puts a short string where the thread can pass it to the kernel.
    pub(crate) fn string(&self, text: &std::ffi::CStr) -> io::Result<u64> {
        debug_assert!(text.count_bytes() < SCRATCH as usize);
        let place = self.frame - SCRATCH;
        self.memory.write(place, text.to_bytes_with_nul())?;
        Ok(place)
    }

    /// Has the thread make a call with all signals blocked, and gives its result.
    pub fn syscall(&mut self, number: c_long, arguments: &[u64]) -> io::Result<u64> {
        if !self.may_call(number, arguments) {
            return Err(self.refusal());
        }
        let (mut registers, arguments) = (self.saved, padded(arguments));
        registers.prepare_syscall(Syscall { number, arguments }, self.code, self.frame);
        self.tid.set_registers(&registers)?;
        self.tid.set_signal_mask(u64::MAX)?;
        self.run_to_syscall_stop()?;
        self.run_to_syscall_stop()?;
        match self.tid.registers()?.syscall_result() as i64 {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32)),
            result => Ok(result as u64),
        }
    }

    fn run_to_syscall_stop(&mut self) -> io::Result<()> {
        loop {
            self.tid.resume_until_syscall(0)?;
            match self.tid.next_change()? {
                Change::Syscall => return Ok(()),
                Change::Paused | Change::Suspended => {}
                Change::Signal(libc::SIGSTOP) => self.missed_sigstop = true,
                // The change stays reported, for the caller to handle.
                _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            }
        }
    }

    /// Maps private, empty memory at `address`, or anywhere for 0.
    pub fn map(&mut self, address: u64, size: u64, protection: i32) -> io::Result<u64> {
        let mut flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        if address != 0 {
            flags |= libc::MAP_FIXED_NOREPLACE;
        }
        let arguments = [address, size, protection as u64, flags as u64, u64::MAX, 0];
        self.syscall(libc::SYS_mmap, &arguments)
    }
}

fn padded(arguments: &[u64]) -> [u64; 6] {
    std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0))
}

/// Does the kernel's part in restarting a system call, which the trampoline does not go through.
fn as_resumed(mut registers: Registers) -> Registers {
    let error = registers.syscall_result().wrapping_neg();
    match (registers.syscall_number(), error) {
        (Some(number), 512..=514) => registers.repeat_syscall(number),
        (Some(_), 516) => registers.repeat_syscall(libc::SYS_restart_syscall),
        _ => {}
    }
    registers
}

impl Drop for Remote {
    /// Each step fails only if the thread has been killed.
    fn drop(&mut self) {
        let _ = self.tid.set_signal_mask(self.signal_mask);
        let _ = self.tid.set_registers(&self.saved);
        if self.is_unfiltered {
            let _ = self.tid.follow_children();
        }
        if let Some(bytes) = &self.displaced {
            let _ = self.memory.write(self.code, bytes);
        }
        // One more stop takes the thread through the kernel's signal code, which restarts a system
        // call that it was in and reports a job control stop that we ran past.
        let _ = self.tid.interrupt();
        if self.missed_sigstop {
            self.tid.kill(libc::SIGSTOP);
        }
    }
}
