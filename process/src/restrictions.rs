//! Ways in which a system is set up that keep fntrace from tracing any program.

use crate::memory::Memory;
use crate::memory::maps::Maps;
use crate::status::ProcStatus;
use crate::tid::Tid;
use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::{fs, io};

/// What the system withholds. Each message has the way out on its second line.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Restriction {
    #[error("/proc is not mounted\n  mount it: mount -t proc proc /proc")]
    NoProc,
    #[error(
        "/proc belongs to another PID namespace, where the same ids name other processes\n  \
         mount this namespace's own, as unshare --mount-proc does, or enter its mounts too with nsenter -m"
    )]
    ForeignProc,
    #[error(
        "the kernel forbids writes to a program's code through /proc/PID/mem \
         (proc_mem.force_override=never, or CONFIG_PROC_MEM_NO_FORCE)\n  \
         boot with proc_mem.force_override=ptrace"
    )]
    CodeIsSealed,
    #[error("memfd_create is denied, and the trace buffers need it: {0}\n  {remedy}", remedy = what_allows_memfd())]
    NoMemfd(io::Error),
}

/// Refuses a /proc in which the ids that we know mean nothing, or other processes.
pub fn check_proc() -> Result<(), Restriction> {
    let Ok(status) = fs::read("/proc/self/status") else {
        // The link is there but leads nowhere if that namespace can't see us.
        return Err(match fs::symlink_metadata("/proc/self") {
            Ok(_) => Restriction::ForeignProc,
            Err(_) => Restriction::NoProc,
        });
    };
    let status = ProcStatus(String::from_utf8_lossy(&status).into());
    // This has our id in each namespace, from that of /proc down to our own.
    let ids = status.get("NStgid").or(status.get("Tgid"));
    match ids.unwrap_or_default().parse() == Ok(std::process::id()) {
        true => Ok(()),
        false => Err(Restriction::ForeignProc),
    }
}

/// Tries a write to the code of a process that we have stopped, with a byte that is there already.
pub fn check_code_writes(tid: Tid) -> Result<(), Restriction> {
    let refusal = || {
        let (memory, maps) = (Memory::open(tid).ok()?, Maps::read(tid).ok()?);
        let code = maps.named("[vdso]").or(maps.code_areas().next())?;
        let last = code.range.end - 1;
        let byte = memory.read(last, 1).ok()?;
        memory.write(last, &byte).err()?.raw_os_error()
    };
    match refusal() {
        Some(libc::EIO) => Err(Restriction::CodeIsSealed),
        _ => Ok(()),
    }
}

/// Tries `memfd_create` in a child process, since a seccomp filter may kill for it.
pub fn check_memfd() -> Result<(), Restriction> {
    // SAFETY: the child makes only system calls, and ends in `_exit`.
    let ended = unsafe { fork() }.and_then(|side| match side {
        ForkResult::Parent { child } => waitpid(child, None),
        ForkResult::Child => {
            // Being killed must leave no core file.
            let _ = prctl::set_dumpable(false);
            let error = memfd_create(c"fntrace", MFdFlags::MFD_CLOEXEC).err();
            // SAFETY: it ends the process without running anything of the parent's.
            unsafe { libc::_exit(error.map_or(0, |errno| errno as i32)) }
        }
    });
    let cause = match ended {
        Ok(WaitStatus::Exited(_, errno @ 1..)) => match Errno::from_raw(errno) {
            Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM => return Ok(()),
            denial => denial.into(),
        },
        Ok(WaitStatus::Signaled(..)) => io::Error::other("a seccomp filter kills for it"),
        _ => return Ok(()),
    };
    Err(Restriction::NoMemfd(cause))
}

fn what_allows_memfd() -> &'static str {
    let setting = fs::read_to_string("/proc/sys/vm/memfd_noexec").unwrap_or_default();
    if Tid::ours().status().get("Seccomp") != Some("0") {
        "allow it in the seccomp profile of the container or service that fntrace runs in"
    } else if setting.trim() == "2" {
        "vm.memfd_noexec is 2: lower it with sysctl"
    } else {
        "use a kernel with CONFIG_MEMFD_CREATE, and a security policy that allows the call"
    }
}

/// Under `ulimit -v`, keeps our own address space small, or says that it can't be small enough.
pub fn fit_address_space() -> io::Result<()> {
    const LEAST: u64 = 64 << 20;
    let (soft, hard) = getrlimit(Resource::RLIMIT_AS)?;
    if hard < LEAST {
        let cause = format!("fntrace itself needs {} MiB of address space", LEAST >> 20);
        return Err(io::Error::other(cause));
    }
    if soft != RLIM_INFINITY {
        // SAFETY: it takes no pointer. Otherwise malloc reserves 64 MiB for each of our threads.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    Ok(())
}
