//! Starts the program with the signals and descriptors that we inherited, stopped at its exec.

mod checks;

pub(crate) use checks::{check, find};

use crate::error::Error;
use crate::os_text::os_text;
use crate::own_signals::OwnSignals;
use fntrace_process::{Change, Tid};
use nix::unistd::{ForkResult, chdir, fork};
use std::ffi::{CString, OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// One bit for each standard descriptor that was closed when we started.
static CLOSED: AtomicU8 = AtomicU8::new(0);

/// Rust opens /dev/null in their place before `main`, so this must be read before that.
#[used]
// SAFETY: the section holds pointers to functions like this one, which the loader calls.
#[unsafe(link_section = ".init_array")]
static READ_CLOSED: extern "C" fn() = {
    extern "C" fn read() {
        // SAFETY: it takes no pointer, and only asks.
        let closed = (0..3).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0);
        CLOSED.store(closed.map(|fd| 1 << fd).sum(), Relaxed);
    }
    read
};

/// A child that waits to be told to exec the program. If this is dropped first, the child exits.
pub(crate) struct Child {
    pub(crate) pid: Tid,
    program: String,
    go: PipeWriter,
    /// Takes the error of an exec that has failed.
    failure: PipeReader,
}

impl Child {
    /// Runs the program up to its first instruction. The calling thread becomes its tracer.
    pub(crate) fn exec_traced(mut self) -> Result<Tid, Error> {
        if let Err(cause) = self.pid.seize() {
            abandon(self.pid);
            let program = self.program;
            return Err(Error::Forbidden { program, cause });
        }
        let started = self.go.write_all(&[1]).and_then(|()| run_to_exec(self.pid));
        let cause = match started {
            Ok(true) => return Ok(self.pid),
            Ok(false) => (self.error()).unwrap_or(io::Error::other("it was killed as it started")),
            Err(cause) => cause,
        };
        let program = self.program;
        Err(Error::CannotRun { program, cause })
    }

    pub(crate) fn exec_untraced(mut self) -> Result<(), Error> {
        let failed = self.go.write_all(&[1]).err().or_else(|| self.error());
        let program = self.program;
        failed.map_or(Ok(()), |cause| Err(Error::CannotRun { program, cause }))
    }

    /// Waits until the exec has failed, or the child is past it.
    fn error(&mut self) -> Option<io::Error> {
        let mut errno = [0; 4];
        self.failure.read_exact(&mut errno).ok()?;
        Some(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))
    }
}

pub(crate) fn start(
    path: &Path,
    command: &[OsString],
    folder: Option<&Path>,
    signals: &OwnSignals,
) -> Result<Child, Error> {
    let cannot_run = |cause| Error::CannotRun {
        program: os_text(path),
        cause,
    };
    let c_string =
        |text: &OsStr| CString::new(text.as_bytes()).map_err(|error| cannot_run(error.into()));
    let file = c_string(path.as_os_str())?;
    let folder = folder.map(Path::as_os_str).map(c_string).transpose()?;
    let arguments = command.iter().map(|word| c_string(word));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let pointers = arguments.iter().map(|word| word.as_ptr());
    let pointers = Vec::from_iter(pointers.chain([std::ptr::null()]));
    let (mut told, go) = io::pipe().map_err(cannot_run)?;
    let (failure, mut tell_failure) = io::pipe().map_err(cannot_run)?;

    // SAFETY: the child makes only async-signal-safe calls, and ends in exec or `_exit`.
    let child = match unsafe { fork() }.map_err(|error| cannot_run(error.into()))? {
        ForkResult::Parent { child } => Tid(child.as_raw()),
        ForkResult::Child => {
            drop(go);
            if told.read_exact(&mut [0]).is_ok() {
                signals.restore_for_program();
                for fd in (0..3).filter(|fd| CLOSED.load(Relaxed) >> fd & 1 == 1) {
                    // SAFETY: nothing uses the descriptor before exec.
                    unsafe { libc::close(fd) };
                }
                if folder.as_deref().is_none_or(|folder| chdir(folder).is_ok()) {
                    // SAFETY: these are a C string and a null-terminated list of them.
                    unsafe { libc::execv(file.as_ptr(), pointers.as_ptr()) };
                }
                let _ = tell_failure.write_all(&nix::errno::Errno::last_raw().to_ne_bytes());
            }
            // SAFETY: it ends the process without running anything of the parent's.
            unsafe { libc::_exit(127) }
        }
    };
    Ok(Child {
        pid: child,
        program: os_text(path),
        go,
        failure,
    })
}

/// Returns false if the child ended instead.
fn run_to_exec(child: Tid) -> io::Result<bool> {
    loop {
        match child.next_change()? {
            Change::Executed => return Ok(true),
            ended @ Change::Ended(_) => {
                child.acknowledge(ended);
                return Ok(false);
            }
            change => child.resume(change.signal())?,
        }
    }
}

/// Ends a child that has not run an instruction of the program.
pub(crate) fn abandon(child: Tid) {
    child.kill(libc::SIGKILL);
    while run_to_exec(child).unwrap_or(false) {}
}
