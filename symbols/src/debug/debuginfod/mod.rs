//! A debuginfod client, as debuginfod-client-config(7) describes one. It shares elfutils' cache.

mod cache;
mod curl;
mod headers;
mod url;

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::proof::{Found, Proof, hex, open};
use crate::Elf;
use crate::elf::map_file;
use cache::Cache;
pub use cache::cache_home;
use curl::{Failure, Limits};
use url::Url;

/// A download that takes longer is mentioned.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Servers {
    /// Each with whether it is still worth asking.
    urls: Vec<(Url, AtomicBool)>,
    cache: Option<Cache>,
    limits: Limits,
    retries: u64,
    /// Read on first use, and only once: the file may be a pipe.
    headers: OnceLock<Vec<String>>,
    /// Is told of a download that keeps the user waiting.
    announce: Option<fn(String)>,
    shows_progress: bool,
    is_verbose: bool,
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// A negative number counts as 0.
fn number_in(variable: &str) -> Option<u64> {
    let number: i64 = env::var(variable).ok()?.trim().parse().ok()?;
    Some(number.try_into().unwrap_or(0))
}

impl Servers {
    pub(super) fn from_environment(announce: fn(String)) -> Servers {
        let limit = |name, default| Some(number_in(name).unwrap_or(default)).filter(|&n| n > 0);
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        Servers {
            urls: (urls.split_whitespace())
                // These are elfutils' settings for signatures, not servers.
                .filter(|word| !word.starts_with("ima:"))
                .map(|word| (Url::new(word.trim_end_matches('/')), true.into()))
                .collect(),
            cache: Cache::from_environment(),
            limits: Limits {
                timeout: limit("DEBUGINFOD_TIMEOUT", 90),
                max_time: limit("DEBUGINFOD_MAXTIME", 0),
                max_size: limit("DEBUGINFOD_MAXSIZE", 0),
            },
            retries: number_in("DEBUGINFOD_RETRY_LIMIT").unwrap_or(2),
            headers: OnceLock::new(),
            announce: Some(announce),
            shows_progress: env::var_os("DEBUGINFOD_PROGRESS").is_some(),
            is_verbose: env::var_os("DEBUGINFOD_VERBOSE").is_some(),
        }
    }

    pub(super) fn hang_up(&self) {
        self.urls
            .iter()
            .for_each(|(_, is_up)| is_up.store(false, Relaxed));
    }

    fn say(&self, message: String) {
        if let Some(announce) = self.announce {
            announce(message);
        }
    }

    /// The debug file with this build id, from the cache or a server. `refuse` gets a URL or a
    /// path, and its fault.
    pub(super) fn fetch(
        &self,
        id: &[u8],
        owner: &Path,
        refuse: impl Fn(&str, &str),
    ) -> Option<Found> {
        if self.urls.is_empty() || id.is_empty() {
            return None;
        }
        if let Some(cache) = &self.cache {
            cache.clean_if_due();
            if cache.has_recent_miss(id) {
                return None;
            }
            let path = cache.path(id);
            // A damaged copy is replaced.
            if let Some(Ok(elf)) = open(&path).map(|file| Proof::BuildId(id).check(file)) {
                cache.note_use(id);
                return Some(Found { elf, path });
            }
        }
        let mut all_said_no = true;
        for (server, is_up) in &self.urls {
            if !is_up.load(Relaxed) {
                all_said_no = false;
                continue;
            }
            let headers = self.headers.get_or_init(|| headers::read(&refuse));
            let url = server.with_suffix(&format!("/buildid/{}/debuginfo", hex(id)));
            let failure = match self.fetch_with_retries(&url, headers, id, owner) {
                Ok(found) => return Some(found),
                Err(Failure::NotFound) => continue,
                Err(failure) => failure,
            };
            match failure {
                Failure::Interrupted => self.hang_up(),
                _ => is_up.store(failure.is_about_one_file(), Relaxed),
            }
            all_said_no = false;
            refuse(&url.to_string(), &failure.to_string());
        }
        if let Some(cache) = self.cache.as_ref().filter(|_| all_said_no) {
            // Without the note we merely ask again.
            let _ = cache.note_miss(id);
        }
        None
    }

    fn fetch_with_retries(
        &self,
        url: &Url,
        headers: &[String],
        id: &[u8],
        owner: &Path,
    ) -> Result<Found, Failure> {
        let mut retries = self.retries;
        loop {
            let outcome = self.fetch_from(url, headers, id, owner);
            if self.is_verbose {
                self.say(match &outcome {
                    Ok(found) => format!("{url}: saved as {}", found.path.display()),
                    Err(failure) => format!("{url}: {failure}"),
                });
            }
            match outcome {
                Err(failure) if failure.may_pass() && retries > 0 => retries -= 1,
                outcome => return outcome,
            }
        }
    }

    fn fetch_from(
        &self,
        url: &Url,
        headers: &[String],
        id: &[u8],
        owner: &Path,
    ) -> Result<Found, Failure> {
        // The file has no name until it is whole and checked, so no signal can leave it behind.
        let in_cache = self.cache.as_ref().and_then(|cache| cache.new_file().ok());
        let file = in_cache.map_or_else(tempfile::tempfile, Ok)?;
        thread::scope(|scope| {
            let (_busy, done) = mpsc::channel();
            let file = &file;
            let report = move || self.report_progress(file, url, owner, &done);
            let _ = thread::Builder::new().spawn_scoped(scope, report);
            curl::download(url, headers, self.limits, file)
        })?;
        let elf = Proof::BuildId(id).check(map_file(&file).and_then(Elf::of_sections));
        let elf = elf.map_err(Failure::WrongFile)?;
        // The mapping serves this run even if the file can't be kept.
        let kept = (self.cache.as_ref()).and_then(|cache| cache.keep(id, &file).ok());
        let path = kept.unwrap_or_else(|| owner.to_owned());
        Ok(Found { elf, path })
    }

    /// Speaks once, or with `DEBUGINFOD_PROGRESS` until the download is `done`.
    fn report_progress(&self, file: &File, url: &Url, owner: &Path, done: &mpsc::Receiver<()>) {
        let goes_on = || done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
        let owner = owner.display();
        if self.shows_progress || goes_on() {
            self.say(format!("fetching debug info for {owner} from {url}"));
        }
        while self.shows_progress && goes_on() {
            let size = file.metadata().map_or(0, |about| about.len());
            self.say(format!("fetching debug info for {owner}: {size} bytes"));
        }
    }
}
