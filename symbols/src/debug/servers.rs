//! A debuginfod client. It obeys the variables of elfutils' client, and shares its cache.
//!
//! The transfer is left to `curl`, which knows the machine's certificates and proxies.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::proof::{Found, Proof, hex, open};

/// How long the cache remembers that no server has a file.
const MISS_LIFETIME: Duration = Duration::from_secs(600);
/// A download that takes longer is mentioned.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Servers {
    /// Each with whether it is still worth asking.
    urls: Vec<(String, AtomicBool)>,
    cache: Option<PathBuf>,
    /// In seconds: for connecting or making no progress, and for a whole download.
    timeout: u64,
    max_time: u64,
    max_size: u64,
    /// Is told of a download that keeps the user waiting.
    announce: Option<fn(String)>,
}

enum Failure {
    NotThere,
    /// This file can't be had, but others may.
    File(String),
    Server(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::File(format!(
            "it cannot be saved: {error}\n  set DEBUGINFOD_CACHE_PATH to a folder with room"
        ))
    }
}

fn path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
}

/// The folder in which the user's programs keep their caches.
pub fn cache_home() -> Option<PathBuf> {
    let given = path("XDG_CACHE_HOME").filter(|it| it.is_absolute());
    given.or_else(|| Some(path("HOME")?.join(".cache")))
}

impl Servers {
    pub(super) fn from_environment(announce: fn(String)) -> Servers {
        // As in elfutils, 0 means no limit.
        let limit = |name, default| match env::var(name).ok().and_then(|it| it.parse().ok()) {
            Some(0) => None,
            given => Some(given.unwrap_or(default)),
        };
        let seconds = |name, default| limit(name, default).unwrap_or(u64::MAX).min(1_000_000);
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        Servers {
            urls: (urls.split_whitespace())
                // These are elfutils' settings for signatures, not servers.
                .filter(|word| !word.starts_with("ima:"))
                .map(|url| (url.trim_end_matches('/').to_owned(), true.into()))
                .collect(),
            cache: path("DEBUGINFOD_CACHE_PATH")
                .or_else(|| Some(cache_home()?.join("debuginfod_client"))),
            timeout: seconds("DEBUGINFOD_TIMEOUT", 20),
            max_time: seconds("DEBUGINFOD_MAXTIME", 600),
            max_size: limit("DEBUGINFOD_MAXSIZE", 4 << 30).unwrap_or(u64::MAX),
            announce: Some(announce),
        }
    }

    pub(super) fn hang_up(&self) {
        self.urls
            .iter()
            .for_each(|(_, is_up)| is_up.store(false, Relaxed));
    }

    fn download(&self, url: &str, file: &mut NamedTempFile) -> Result<(), Failure> {
        let mut curl = Command::new("curl");
        curl.args([
            "--disable",
            "--silent",
            "--show-error",
            "--fail",
            "--globoff",
            "--location",
        ])
        .args([
            "--proto",
            "=http,https,file",
            "--proto-redir",
            "=http,https",
        ])
        .args(["--max-redirs", "5", "--speed-limit", "1000"])
        .args(["--speed-time", &self.timeout.to_string()])
        .args(["--connect-timeout", &self.timeout.to_string()])
        .args(["--max-time", &self.max_time.to_string()])
        .args(["--url", url])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
        // The recorder blocks signals, and Ctrl-C must still end a download.
        // SAFETY: the call is async-signal-safe, and zeroes are the empty set.
        unsafe {
            curl.pre_exec(|| {
                libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
                Ok(())
            })
        };
        let mut curl = curl.spawn().map_err(|error| {
            Failure::Server(format!(
                "curl cannot be run: {error}\n  install curl, or unset DEBUGINFOD_URLS"
            ))
        })?;
        // The size that a server announces binds nobody, so the bytes are counted.
        let copied = curl.stdout.take().map_or(Ok(0), |body| {
            io::copy(&mut body.take(self.max_size.saturating_add(1)), file)
        });
        if !copied.as_ref().is_ok_and(|&size| size <= self.max_size) {
            let _ = curl.kill();
        }
        let output = curl.wait_with_output()?;
        if copied? > self.max_size {
            return Err(Failure::File(format!(
                "it is larger than {} bytes\n  raise DEBUGINFOD_MAXSIZE",
                self.max_size
            )));
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said
            .lines()
            .next()
            .unwrap_or("the download was interrupted");
        const HTTP_ERROR: i32 = 22;
        const NO_SUCH_FILE: i32 = 37;
        match output.status.code() {
            Some(0) => Ok(()),
            Some(HTTP_ERROR) if said.contains("error: 404") => Err(Failure::NotThere),
            Some(NO_SUCH_FILE) => Err(Failure::NotThere),
            _ => Err(Failure::Server(format!(
                "{said}\n  check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT or DEBUGINFOD_MAXTIME"
            ))),
        }
    }

    /// The debug file with this build id, from the cache or a server. `refuse` gets a URL and its fault.
    pub(super) fn fetch(
        &self,
        id: &[u8],
        owner: &Path,
        refuse: impl Fn(&str, &str),
    ) -> Option<Found> {
        if self.urls.is_empty() || id.is_empty() {
            return None;
        }
        let cached = self
            .cache
            .as_ref()
            .map(|cache| cache.join(hex(id)).join("debuginfo"));
        if let Some(path) = &cached {
            if is_recent_miss(path) {
                return None;
            }
            // A damaged copy is replaced.
            if let Some(Ok(elf)) = open(path)
                && elf.build_id() == Some(id)
            {
                return Some(Found {
                    elf,
                    path: path.clone(),
                });
            }
        }
        let mut all_said_no = true;
        for (server, is_up) in &self.urls {
            if !is_up.load(Relaxed) {
                all_said_no = false;
                continue;
            }
            let url = format!("{server}/buildid/{}/debuginfo", hex(id));
            let fault = match self.fetch_from(&url, id, cached.as_deref(), owner) {
                Ok(found) => return Some(found),
                Err(Failure::NotThere) => continue,
                Err(Failure::File(fault)) => fault,
                Err(Failure::Server(fault)) => {
                    is_up.store(false, Relaxed);
                    fault
                }
            };
            all_said_no = false;
            refuse(&without_password(&url), &fault);
        }
        if let Some(path) = cached.filter(|_| all_said_no) {
            // Without the note we merely ask again.
            let _ = file_beside(&path).map(|empty| empty.persist(&path));
        }
        None
    }

    fn fetch_from(
        &self,
        url: &str,
        id: &[u8],
        cached: Option<&Path>,
        owner: &Path,
    ) -> Result<Found, Failure> {
        let in_cache = cached.and_then(|path| file_beside(path).ok());
        let cached = cached.filter(|_| in_cache.is_some());
        let mut file = in_cache.map_or_else(NamedTempFile::new, Ok)?;
        thread::scope(|scope| {
            let (_busy, done) = mpsc::channel::<()>();
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                if let (Some(say), Err(RecvTimeoutError::Timeout)) =
                    (self.announce, done.recv_timeout(PATIENCE))
                {
                    say(format!(
                        "fetching debug info for {} from {}",
                        owner.display(),
                        without_password(url)
                    ));
                }
            });
            self.download(url, &mut file)
        })?;
        let elf = open(file.path()).ok_or(Failure::NotThere)?;
        let elf = Proof::BuildId(id).check(elf).map_err(Failure::File)?;
        let path = cached.unwrap_or(file.path()).to_owned();
        if cached.is_some() {
            // The mapping serves this run even if the file can't be kept.
            let _ = file.persist(&path);
        }
        Ok(Found { elf, path })
    }
}

/// Others see a cached file only once it is whole and checked.
fn file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    NamedTempFile::new_in(folder)
}

fn is_recent_miss(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|about| {
        let age = about.modified().ok().and_then(|time| time.elapsed().ok());
        about.len() == 0 && age.is_some_and(|age| age < MISS_LIFETIME)
    })
}

/// Messages are kept in the trace, and traces get passed on.
fn without_password(url: &str) -> String {
    let start = url.find("://").map_or(0, |at| at + 3);
    let host = url[start..].split('/').next().unwrap_or_default();
    let secret = host.rfind('@').map_or(0, |at| at + 1);
    format!("{}{}", &url[..start], &url[start + secret..])
}
