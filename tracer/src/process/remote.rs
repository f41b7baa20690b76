//! Makes a stopped thread run system calls for us.

use super::seccomp::Confinement;
use super::{Change, Memory, RED_ZONE, Registers, SYSCALL, Tid};
use fntrace_libmcount::{DIRECTORY, IMAGE};
use libc::c_long;
use std::io;

/// How far into `remote_call` its second system call ends.
const MASK_RESTORED: u64 = 25;
const _: () = {
    let end = DIRECTORY.remote_call.start as usize + MASK_RESTORED as usize;
    assert!(IMAGE[end - 2] == 0x0f && IMAGE[end - 1] == 0x05);
};
/// Room on the thread's stack for a short string argument.
const SCRATCH: u64 = 32;

/// Borrows a stopped thread, and puts it back as it was when dropped. Should we die first, the
/// runtime's `remote_call` does that.
pub(crate) struct Remote<'a> {
    tid: Tid,
    memory: &'a Memory,
    saved: Registers,
    signal_mask: u64,
    /// Where `remote_call` is.
    code: u64,
    /// What `remote_call` restores the thread from.
    frame: u64,
    /// What was at `code`, if we put it there.
    displaced: Option<Vec<u8>>,
    missed_sigstop: bool,
    /// Read at the first call.
    confinement: Option<Confinement>,
    /// Whether we have set its seccomp filter aside.
    is_unfiltered: bool,
}

impl<'a> Remote<'a> {
    /// For a thread whose address space has the runtime at `region`.
    pub(crate) fn with_runtime(tid: Tid, memory: &'a Memory, region: u64) -> io::Result<Self> {
        Self::new(tid, memory, region + u64::from(DIRECTORY.remote_call.start))
    }

    /// For a thread that has no runtime yet. The bytes before `spare_end` are executable, and are
    /// not needed meanwhile.
    pub(crate) fn borrowing(tid: Tid, memory: &'a Memory, spare_end: u64) -> io::Result<Self> {
        let span = DIRECTORY.remote_call;
        let code = &IMAGE[span.start as usize..span.end as usize];
        let mut remote = Self::new(tid, memory, spare_end - code.len() as u64)?;
        remote.displaced = Some(memory.read(remote.code, code.len())?);
        memory.write(remote.code, code)?;
        Ok(remote)
    }

    fn new(tid: Tid, memory: &'a Memory, code: u64) -> io::Result<Self> {
        let (saved, signal_mask) = (tid.registers()?, tid.signal_mask()?);
        let Registers {
            rax,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            rcx,
            r11,
            eflags,
            rip,
            ..
        } = as_resumed(saved);
        let words = [
            signal_mask,
            rax,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            rcx,
            r11,
            eflags,
            rip,
        ];
        let frame = saved
            .rsp
            .wrapping_sub(RED_ZONE + size_of_val(&words) as u64);
        memory.write_words(frame, &words)?;
        Ok(Self {
            tid,
            memory,
            saved,
            signal_mask,
            code,
            frame,
            displaced: None,
            missed_sigstop: false,
            confinement: None,
            is_unfiltered: false,
        })
    }

    /// Whether the thread's seccomp filters let the call through, or can be set aside for it. So must
    /// they the call by which `remote_call` ends if we die.
    pub(crate) fn may_call(&mut self, number: c_long, arguments: &[u64]) -> bool {
        let confinement = (self.confinement).get_or_insert_with(|| self.tid.confinement());
        let arguments = padded(arguments);
        let [.., fifth, sixth] = arguments;
        let restoring = [libc::SIG_SETMASK as u64, self.frame, 0, 8, fifth, sixth];
        let is_allowed = confinement.allows(number, arguments, self.code + SYSCALL.len() as u64)
            && confinement.allows(
                libc::SYS_rt_sigprocmask,
                restoring,
                self.code + MASK_RESTORED,
            );
        if !is_allowed && !self.is_unfiltered {
            self.is_unfiltered = self.tid.suspend_seccomp().is_ok();
        }
        is_allowed || self.is_unfiltered
    }

    /// The error for a call that [`may_call`](Self::may_call) rules out.
    pub(crate) fn refusal(&self) -> io::Error {
        io::Error::other(match self.confinement {
            Some(Confinement::Known(_)) => "its seccomp filter forbids mapping memory; use sudo",
            _ => "its seccomp filter might forbid mapping memory; use sudo",
        })
    }

    /// Puts a short string where the thread can pass it to the kernel.
    pub(crate) fn string(&self, text: &std::ffi::CStr) -> io::Result<u64> {
        debug_assert!(text.count_bytes() < SCRATCH as usize);
        self.memory
            .write(self.frame - SCRATCH, text.to_bytes_with_nul())?;
        Ok(self.frame - SCRATCH)
    }

    pub(crate) fn syscall(&mut self, number: c_long, arguments: &[u64]) -> io::Result<u64> {
        if !self.may_call(number, arguments) {
            return Err(self.refusal());
        }
        let [rdi, rsi, rdx, r10, r8, r9] = padded(arguments);
        let mut registers = Registers {
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..self.saved
        };
        (registers.rip, registers.rsp) = (self.code, self.frame);
        // With no system call in progress, the kernel won't try to restart one.
        (registers.rax, registers.orig_rax) = (number as u64, u64::MAX);
        self.tid.set_registers(&registers)?;
        self.tid.set_signal_mask(u64::MAX)?;
        self.run_to_syscall_stop()?;
        self.run_to_syscall_stop()?;
        match self.tid.registers()?.rax as i64 {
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
                // Whatever it is stays reported, for the supervisor.
                _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            }
        }
    }

    /// Maps private, empty memory at `address`, or anywhere for 0.
    pub(crate) fn map(&mut self, address: u64, size: u64, protection: i32) -> io::Result<u64> {
        let place = if address == 0 {
            0
        } else {
            libc::MAP_FIXED_NOREPLACE
        };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | place;
        self.syscall(
            libc::SYS_mmap,
            &[address, size, protection as u64, flags as u64, u64::MAX, 0],
        )
    }
}

fn padded(arguments: &[u64]) -> [u64; 6] {
    std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0))
}

/// Does the kernel's part in restarting a system call, which `remote_call` does not go through.
fn as_resumed(mut registers: Registers) -> Registers {
    registers.rax = match (registers.orig_rax as i64, registers.rax.wrapping_neg()) {
        (0.., 512..=514) => registers.orig_rax,
        (0.., 516) => libc::SYS_restart_syscall as u64,
        _ => return registers,
    };
    registers.rip -= SYSCALL.len() as u64;
    registers
}

impl Drop for Remote<'_> {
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
