//! The text of signals, dates and timestamps.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use fntrace_format::Nanos;
use nix::sys::signal::Signal;

/// Such as `SIGSEGV`.
pub(crate) fn signal_name(number: i32) -> String {
    let known = Signal::try_from(number).map(Signal::as_str);
    known.map_or_else(|_| format!("signal {number}"), String::from)
}

/// Such as `Segmentation fault`.
pub(crate) fn signal_meaning(number: i32) -> String {
    // SAFETY: `strsignal` takes any number. Its result is null or a C string that lasts until this
    // thread calls it again, and is copied before that.
    let meaning = unsafe {
        let text = libc::strsignal(number);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    };
    meaning.unwrap_or_else(|| "?".into())
}

/// Such as `Fri Dec 25 07:37:08 2026`, in local time.
pub(crate) fn date(unix_seconds: u64) -> String {
    let seconds = unix_seconds.try_into().unwrap_or(i64::MAX);
    let mut fields = MaybeUninit::uninit();
    let mut text = [0u8; 64];
    // SAFETY: `fields` is read only if `localtime_r` has filled it, and `strftime` is given the
    // true size of `text`.
    let len = unsafe {
        let fields = libc::localtime_r(&seconds, fields.as_mut_ptr());
        if fields.is_null() {
            return "?".into();
        }
        let layout = c"%a %b %e %T %Y";
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            layout.as_ptr(),
            fields,
        )
    };
    String::from_utf8_lossy(&text[..len]).into_owned()
}

/// Such as `12.345`.
pub(crate) fn seconds(time: Nanos, decimals: usize) -> String {
    let fraction = format!("{:09}", time.0 % 1_000_000_000);
    format!("{}.{fraction:.decimals$}", time.0 / 1_000_000_000)
}
