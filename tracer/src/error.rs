//! Why a recording could not begin. Each message has the way out on its second line.

use crate::FAILURE_STATUS;
use crate::attach::AttachError;
use fntrace_format::CreateError;
use fntrace_process::restrictions::Restriction;
use fntrace_process::{Tid, ptrace_scope};
use fntrace_symbols::ElfError;
use std::io;

/// Why a recording could not begin. The program has not run.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("cannot find {program} in PATH\n  {}", where_else(program, *is_here))]
    NotInPath { program: String, is_here: bool },
    #[error(
        "cannot find {program}: there is no such file\n  check the path, or build the program first"
    )]
    Missing { program: String },
    #[error(
        "cannot run {program}: it is a directory or a device, not a file\n  name the program itself"
    )]
    NotAFile { program: String },
    #[error(
        "cannot run {program}: it is not executable\n  run chmod +x on it, or move it off a noexec file system"
    )]
    NotExecutable { program: String },
    #[error("cannot trace {program}: {cause}\n  {}", what_suits(cause))]
    Unsuitable { program: String, cause: ElfError },
    #[error(
        "cannot run {program}: its interpreter {interpreter:?} does not exist\n  {}",
        what_interprets(interpreter)
    )]
    NoInterpreter {
        program: String,
        interpreter: String,
    },
    #[error("cannot run {program}: {cause}\n  check that it runs without fntrace")]
    CannotRun { program: String, cause: io::Error },
    #[error(
        "cannot trace {program}: ptrace is not permitted: {cause}\n  {}",
        what_permits()
    )]
    Forbidden { program: String, cause: io::Error },
    #[error("cannot trace {program}: {cause}")]
    Restricted { program: String, cause: Restriction },
    #[error(
        "cannot load the runtime into {program}: {cause}\n  \
         check ulimit -v, -n and -f, and any seccomp filter or security module that confines fntrace"
    )]
    NoRuntime { program: String, cause: String },
    #[error(
        "signal {signal} came before {program} had started\n  nothing was recorded or replaced"
    )]
    Interrupted { program: String, signal: i32 },
    #[error("cannot attach to {pid}: {cause}")]
    Attach {
        pid: libc::pid_t,
        cause: AttachError,
    },
    #[error(transparent)]
    Trace(#[from] CreateError),
    #[error(
        "cannot start recording: {0}\n  raise the limit on threads or memory (ulimit -u, ulimit -v)"
    )]
    Resources(io::Error),
}

impl Error {
    /// The status that a shell, `env` or `timeout` would exit with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::NotInPath { .. } | Self::Missing { .. } => 127,
            Self::Interrupted { signal, .. } => 128 + *signal as u8,
            Self::Forbidden { .. }
            | Self::Restricted { .. }
            | Self::NoRuntime { .. }
            | Self::Attach { .. }
            | Self::Trace(_)
            | Self::Resources(_) => FAILURE_STATUS,
            _ => 126,
        }
    }
}

fn where_else(program: &str, is_here: bool) -> String {
    if is_here {
        format!("to trace the one in this directory, write ./{program}")
    } else {
        "give the program's path, or see fntrace --help for the commands".into()
    }
}

fn what_suits(cause: &ElfError) -> &'static str {
    match cause {
        ElfError::Io(_) => {
            "fntrace must read the program to find its functions: run chmod +r on it"
        }
        ElfError::NotElf => "if it is a script, give it a #! line, or name its interpreter first",
        ElfError::ThirtyTwoBit | ElfError::OtherMachine(_) => "build it for x86-64",
        ElfError::Corrupt(_) => "build it or copy it again",
        ElfError::NotLoadable(_) => {
            "trace a program that uses it; -P .@NAME selects a library's functions"
        }
    }
}

fn what_interprets(interpreter: &str) -> &'static str {
    if interpreter.ends_with('\r') {
        "the script has Windows line endings: convert them"
    } else {
        "install it, or correct the path"
    }
}

fn what_permits() -> &'static str {
    if Tid::ours().status().tracer().is_some() {
        "fntrace is itself being traced, children and all: run it outside the debugger or tracer"
    } else if ptrace_scope() == Some(3) {
        "it is switched off until the next boot, for root too (kernel.yama.ptrace_scope = 3): \
         boot with a lower value of that Yama setting"
    } else if ptrace_scope() == Some(2) {
        "Yama allows it only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope = 2): \
         use sudo, or lower that with sysctl"
    } else {
        "in a container, add --cap-add SYS_PTRACE or a seccomp profile that allows ptrace"
    }
}
