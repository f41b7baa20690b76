//! Paths and threads' names as text, for messages and the trace.

use fntrace_format::text;
use fntrace_process::Tid;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub(crate) fn os_text(name: impl AsRef<OsStr>) -> String {
    text(name.as_ref().as_bytes())
}

/// Empty if the thread is gone.
pub(crate) fn thread_name(tid: Tid) -> String {
    tid.name().map(os_text).unwrap_or_default()
}
