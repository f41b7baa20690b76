//! Why an attach is refused or fails.

use fntrace_process::is_gone;
use fntrace_process::restrictions::Restriction;
use fntrace_symbols::ElfError;
use std::io;

/// Why a process can't be attached to. Each message has the way out on its second line.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum AttachError {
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

impl From<io::Error> for AttachError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::TimedOut => Self::Unstoppable,
            _ if is_gone(&error) => Self::Missing,
            _ => Self::Failed(error),
        }
    }
}
