//! Checks that a process can be attached to, and finds out why not.

use super::error::AttachError;
use crate::os_text::thread_name;
use fntrace_process::{Memory, Tid, ptrace_scope, restrictions, seccomp, stat_fields};
use fntrace_symbols::Elf;
use std::fs::File;
use std::time::{Duration, Instant};
use std::{io, thread};

/// How long to wait for a tracer that is dying, or a guardian that is at work.
const TRACER_WAIT: Duration = Duration::from_secs(1);

/// Returns the process that `id` is, or is a thread of.
pub(crate) fn check(id: Tid) -> Result<Tid, AttachError> {
    restrictions::check_proc()?;
    let pid = id.status().pid().ok_or(AttachError::Missing)?;
    if is_kernel_thread(&pid.proc_text("stat")?) {
        return Err(AttachError::KernelThread);
    }
    let tid = live_thread(pid)?;
    if pid.0 as u32 == std::process::id() {
        return Err(AttachError::Forbidden(
            "it is fntrace itself\n  name another process",
        ));
    }
    // This takes the same permission as ptrace does.
    Memory::open(tid).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => AttachError::Forbidden(what_forbids(tid)),
        _ => error.into(),
    })?;
    await_untraced(tid)?;
    if tid.has_shadow_stack() {
        return Err(AttachError::Forbidden(
            "it has a CET shadow stack, which forbids return thunks\n  \
             start it without the glibc.cpu.hwcaps=SHSTK tunable",
        ));
    }
    Elf::open(&File::open(tid.proc_path("exe"))?).map_err(AttachError::Unsuitable)?;
    if tid.has_own_seccomp_filter() && !seccomp::may_suspend() {
        return Err(AttachError::Filtered);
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
    let flags = flags.and_then(|flags| flags.parse::<u64>().ok());
    flags.is_some_and(|flags| flags & KERNEL_THREAD != 0)
}

/// Any thread of the process that is alive. The leader may have ended before the others.
pub(crate) fn live_thread(pid: Tid) -> Result<Tid, AttachError> {
    let live = pid.threads()?.into_iter().find(|tid| !tid.has_ended());
    live.ok_or(AttachError::Zombie)
}

pub(super) fn await_untraced(tid: Tid) -> Result<(), AttachError> {
    let start = Instant::now();
    while let Some(tracer) = tid.status().tracer() {
        if start.elapsed() > TRACER_WAIT {
            let pid = tracer.status().pid().unwrap_or(tracer);
            return Err(AttachError::Traced(pid.0, thread_name(pid)));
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
