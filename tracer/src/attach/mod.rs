//! Prepares an attach: checks that it can be done, analyses the process, and stops it.

mod checks;
mod error;
mod guardian;

pub(crate) use checks::{check, live_thread};
pub use error::AttachError;
pub(crate) use guardian::Guardian;

use crate::address_space::{Installer, Space, has_leftovers, restore_leftovers};
use checks::await_untraced;
use fntrace_libmcount::syscalls::may_wait;
use fntrace_process::{Frozen, Tid, restrictions};
use std::io;

/// Does all that can be done while the process runs, and then stops it.
pub(crate) fn prepare(
    pid: Tid,
    guardian: Option<&Guardian>,
    installer: &mut Installer,
) -> Result<Frozen, AttachError> {
    let tid = live_thread(pid)?;
    let (_, executable) = installer.executable(&tid.proc_path("exe"))?;
    let executable = executable.map_err(AttachError::Unsuitable)?;
    if executable.plan.left_alone {
        let notice = executable.plan.notice.clone();
        return Err(AttachError::LeftAlone(notice.unwrap_or_default()));
    }
    Space::analyse_libraries(tid, &executable, installer)?;
    if guardian.is_some_and(|guardian| !guardian.is_alive()) {
        return Err(AttachError::Failed(io::Error::other("fntrace was killed")));
    }
    repair(pid)?;
    let frozen = freeze(pid)?;
    if let Some(&tid) = frozen.threads().first() {
        restrictions::check_code_writes(tid)?;
    }
    Ok(frozen)
}

/// Stops a process. If an earlier recording's guardian has stopped it, waits for that to finish.
fn freeze(pid: Tid) -> Result<Frozen, AttachError> {
    let refusals = [libc::EPERM, libc::EACCES, libc::ENOSYS].map(Some);
    let is_refusal = |error: &io::Error| refusals.contains(&error.raw_os_error());
    match Frozen::stop(pid, may_wait) {
        Err(error) if is_refusal(&error) => {
            await_untraced(live_thread(pid)?)?;
            Frozen::stop(pid, may_wait).map_err(|error| match is_refusal(&error) {
                true => AttachError::Forbidden(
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
fn repair(pid: Tid) -> Result<(), AttachError> {
    if has_leftovers(live_thread(pid)?)? {
        restore_leftovers(&freeze(pid)?.threads())?;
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
