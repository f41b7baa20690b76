//! Reads settings from environment variables.

use std::env;
use std::path::PathBuf;

pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// A negative number counts as 0.
pub(super) fn number_in(variable: &str) -> Option<u64> {
    let number: i64 = env::var(variable).ok()?.trim().parse().ok()?;
    Some(number.try_into().unwrap_or(0))
}

/// The folder in which the user's programs keep their caches.
pub fn cache_home() -> Option<PathBuf> {
    let given = path_in("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    given.or_else(|| Some(path_in("HOME")?.join(".cache")))
}
