//! The steps up to an attach: checking that it can be done, analysing, and stopping the process.

use crate::guardian::Guardian;
use crate::launch::shown;
use crate::space::{self, Installer, Space};
use fntrace_libmcount::syscalls::may_wait;
use fntrace_process::restrictions::{self, Restriction};
use fntrace_process::seccomp;
use fntrace_process::{Frozen, Memory, Tid, is_gone, ptrace_scope, stat_fields};
use fntrace_symbols::{Elf, ElfError};
use std::fs::File;
use std::time::{Duration, Instant};
use std::{io, thread};

/// How long to wait for a tracer that is dying, or a guardian that is at work.
const PATIENCE: Duration = Duration::from_secs(1);

/// Why a process can't be attached to. Each message has the way out on its second line.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Obstacle {
    #[error("there is no such process\n  find its id with pgrep or ps, run in this PID namespace")]
    Missing,
    #[error("it is a kernel thread, which has no code of its own\n  name a program's process")]
    KernelThread,
    #[error("it has ended, and is a zombie until its parent reaps it\n  name a running process")]
    Zombie,
    #[error("it is traced already, by {0} ({1})\n  end that debugger or tracer first")]
    Traced(libc::pid_t, String),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error(transparent)]
    Restricted(#[from] Restriction),
    #[error(
        "its seccomp filter might kill it for loading the runtime\n  \
         use sudo: with CAP_SYS_ADMIN the filter is set aside for those few system calls"
    )]
    Filtered,
    #[error("{0}\n  only x86-64 ELF programs can be traced")]
    Unsuitable(ElfError),
    #[error("{0}\n  the process was not touched; a sampling profiler such as perf works on it")]
    LeftAlone(String),
    #[error(
        "one of its threads does not stop\n  \
         it may be waiting for a disk or a vfork child; try again later"
    )]
    Unstoppable,
    #[error("{0}\n  the process runs on as it was; start it under fntrace instead")]
    Failed(io::Error),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::TimedOut => Self::Unstoppable,
            _ if is_gone(&error) => Self::Missing,
            _ => Self::Failed(error),
        }
    }
}

/// Gives the process that `id` or its thread names.
pub(crate) fn check(id: Tid) -> Result<Tid, Obstacle> {
    restrictions::check_proc()?;
    let pid = id.status().pid().ok_or(Obstacle::Missing)?;
    if is_kernel_thread(&pid.proc_text("stat")?) {
        return Err(Obstacle::KernelThread);
    }
    let tid = live_thread(pid)?;
    if pid.0 as u32 == std::process::id() {
        return Err(Obstacle::Forbidden(
            "it is fntrace itself\n  name another process",
        ));
    }
    // This takes the same permission as ptrace does.
    Memory::open(tid).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => Obstacle::Forbidden(what_forbids(tid)),
        _ => error.into(),
    })?;
    await_untraced(tid)?;
    if tid.has_shadow_stack() {
        return Err(Obstacle::Forbidden(
            "it has a CET shadow stack, which forbids return thunks\n  \
             start it without the glibc.cpu.hwcaps=SHSTK tunable",
        ));
    }
    Elf::open(&File::open(tid.proc_path("exe"))?).map_err(Obstacle::Unsuitable)?;
    if tid.has_own_seccomp_filter() && !seccomp::may_suspend() {
        return Err(Obstacle::Filtered);
    }
    // The process will make this call, and a filter that it shares with us may kill it for that.
    if !tid.has_own_seccomp_filter() && tid.status().agrees_with_ours(&["Seccomp"]) {
        restrictions::check_memfd()?;
    }
    Ok(pid)
}

fn is_kernel_thread(stat: &str) -> bool {
    const KERNEL_THREAD: u64 = 0x20_0000;
    let flags = stat_fields(stat).nth(6);
    flags
        .and_then(|flags| flags.parse::<u64>().ok())
        .is_some_and(|flags| flags & KERNEL_THREAD != 0)
}

/// The leader may have ended before the others.
pub(crate) fn live_thread(pid: Tid) -> Result<Tid, Obstacle> {
    let mut threads = pid.threads()?.into_iter();
    threads.find(|tid| !tid.has_ended()).ok_or(Obstacle::Zombie)
}

fn await_untraced(tid: Tid) -> Result<(), Obstacle> {
    let start = Instant::now();
    while let Some(tracer) = tid.status().tracer() {
        if start.elapsed() > PATIENCE {
            let pid = tracer.status().pid().unwrap_or(tracer);
            return Err(Obstacle::Traced(
                pid.0,
                pid.name().map(shown).unwrap_or_default(),
            ));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

fn what_forbids(tid: Tid) -> &'static str {
    let is_ours = tid.status().agrees_with_ours(&["Uid", "Gid"]);
    match ptrace_scope() {
        Some(3) => {
            "ptrace is switched off until the next boot (kernel.yama.ptrace_scope = 3)\n  \
                boot with a lower value of that Yama setting"
        }
        _ if !is_ours => {
            "it is another user's, and fntrace lacks CAP_SYS_PTRACE\n  \
                use sudo; in a container, add --cap-add SYS_PTRACE"
        }
        Some(2) => {
            "Yama allows ptrace only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope = 2)\n  use sudo"
        }
        Some(1) => {
            "Yama limits ptrace to child processes (kernel.yama.ptrace_scope = 1)\n  \
                run it under fntrace instead, or use sudo"
        }
        _ => {
            "it is not dumpable or holds more capabilities, and fntrace lacks CAP_SYS_PTRACE\n  \
                use sudo; in a container, add --cap-add SYS_PTRACE"
        }
    }
}

/// Does all that can be done while the process runs, and then stops it.
pub(crate) fn prepare(
    pid: Tid,
    guardian: Option<&Guardian>,
    installer: &mut Installer,
) -> Result<Frozen, Obstacle> {
    let tid = live_thread(pid)?;
    let (_, executable) = installer.executable(&tid.proc_path("exe"))?;
    let executable = executable.map_err(Obstacle::Unsuitable)?;
    if executable.plan.left_alone {
        let notice = executable.plan.notice.clone();
        return Err(Obstacle::LeftAlone(notice.unwrap_or_default()));
    }
    Space::study(tid, &executable, installer)?;
    if guardian.is_some_and(|guardian| !guardian.is_alive()) {
        return Err(Obstacle::Failed(io::Error::other("fntrace was killed")));
    }
    repair(pid)?;
    let frozen = freeze(pid)?;
    if let Some(&tid) = frozen.threads().first() {
        restrictions::check_code_writes(tid)?;
    }
    Ok(frozen)
}

/// Stops a process. A guardian may be about to do the same, and is let finish.
fn freeze(pid: Tid) -> Result<Frozen, Obstacle> {
    let is_refusal = |error: &io::Error| {
        matches!(
            error.raw_os_error(),
            Some(libc::EPERM | libc::EACCES | libc::ENOSYS)
        )
    };
    match Frozen::stop(pid, may_wait) {
        Err(error) if is_refusal(&error) => {
            await_untraced(live_thread(pid)?)?;
            Frozen::stop(pid, may_wait).map_err(|error| match is_refusal(&error) {
                true => Obstacle::Forbidden(
                    "the ptrace system call is denied\n  \
                     in a container, add --cap-add SYS_PTRACE or a seccomp profile that allows ptrace",
                ),
                false => error.into(),
            })
        }
        frozen => Ok(frozen?),
    }
}

/// Takes out the patches that a killed tracer has left, if there are any.
fn repair(pid: Tid) -> Result<(), Obstacle> {
    if space::has_leftovers(live_thread(pid)?)? {
        space::withdraw_leftovers(&freeze(pid)?.threads())?;
    }
    Ok(())
}

/// Restores the code of a process whose tracer has died, or says why that can't be done.
pub(crate) fn clean_up(pid: Tid, say: &dyn Fn(String)) {
    if let Err(cause) = repair(pid)
        && !pid.has_ended()
    {
        say(format!(
            "process {pid} runs on with patches in its code: {cause}"
        ));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernel_threads_are_told_by_their_flags() {
        assert!(super::is_kernel_thread(
            "2 (kthreadd) S 0 0 0 0 -1 2129984 0 0"
        ));
        assert!(!super::is_kernel_thread(
            "7 (a) b 2129984) S 1 7 7 0 -1 4194560 0 0"
        ));
    }
}
