//! Which folders hold the user's code, as Cargo's messages about a build tell.

use std::iter::once;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fntrace_format::text;
use serde::Deserialize;

/// A message about something that was compiled, or about a build script that has run.
#[derive(Deserialize)]
struct Message {
    package_id: String,
    manifest_path: Option<PathBuf>,
    out_dir: Option<PathBuf>,
}

/// The folder of sources that a line names, if any, and whether it is of a workspace's member or a
/// path dependency.
pub(super) fn folders_in(line: &[u8]) -> Vec<(String, bool)> {
    let Ok(message) = serde_json::from_slice::<Message>(line) else {
        return Vec::new();
    };
    // Before Cargo 1.77 the name and the version came first.
    let is_path = message.package_id.starts_with("path+") || message.package_id.contains(" (path+");
    // With `-Z build-std`, the standard library's crates are path dependencies too.
    let is_own = is_path && !message.package_id.contains("/lib/rustlib/");
    let package = message.manifest_path.as_deref().and_then(Path::parent);
    let Some(folder) = package.or(message.out_dir.as_deref()) else {
        return Vec::new();
    };
    // The compiler may have seen it with its symbolic links resolved.
    let spellings = once(folder.to_owned()).chain(folder.canonicalize());
    Vec::from_iter(spellings.map(|folder| (text(folder.as_os_str().as_bytes()), is_own)))
}
