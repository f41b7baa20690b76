//! A debuginfod client, as debuginfod-client-config(7) describes one. It shares elfutils' cache.

mod cache;
mod curl;
mod environment;
mod headers;
mod url;

use std::env;
use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::debug_file::{DebugFile, Identity, hex, open};
use crate::Elf;
use crate::elf::map_file;
use cache::Cache;
use curl::{Failure, Limits};
pub use environment::cache_home;
use environment::number_in;
use url::Url;

/// A download that takes longer is mentioned.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Servers {
    /// Each with whether it is still worth asking.
    urls: Vec<(Url, AtomicBool)>,
    cache: Option<Cache>,
    limits: Limits,
    retries: u64,
    /// Read before the first download, and only once: the file may be a pipe.
    headers: OnceLock<Vec<String>>,
    /// Is told of a download that keeps the user waiting.
    announce: Option<fn(String)>,
    shows_progress: bool,
    is_verbose: bool,
}

impl Servers {
    pub(super) fn from_environment(announce: fn(String)) -> Servers {
        let limit =
            |name, default| Some(number_in(name).unwrap_or(default)).filter(|&limit| limit > 0);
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

    pub(super) fn go_offline(&self) {
        for (_, is_up) in &self.urls {
            is_up.store(false, Relaxed);
        }
    }

    fn print(&self, message: String) {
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
    ) -> Option<DebugFile> {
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
            if let Some(Ok(elf)) = open(&path).map(|file| Identity::BuildId(id).check(file)) {
                cache.note_use(id);
                return Some(DebugFile { elf, path });
            }
        }
        let mut all_said_no = true;
        for (server, is_up) in &self.urls {
            if !is_up.load(Relaxed) {
                all_said_no = false;
                continue;
            }
            self.headers.get_or_init(|| headers::read(&refuse));
            let url = server.with_suffix(&format!("/buildid/{}/debuginfo", hex(id)));
            let failure = match self.fetch_with_retries(&url, id, owner) {
                Ok(found) => return Some(found),
                Err(Failure::NotFound) => continue,
                Err(failure) => failure,
            };
            match failure {
                Failure::Interrupted => self.go_offline(),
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

    fn fetch_with_retries(&self, url: &Url, id: &[u8], owner: &Path) -> Result<DebugFile, Failure> {
        let mut retries = self.retries;
        loop {
            let outcome = self.fetch_from(url, id, owner);
            if self.is_verbose {
                self.print(match &outcome {
                    Ok(found) => format!("{url}: saved as {}", found.path.display()),
                    Err(failure) => format!("{url}: {failure}"),
                });
            }
            match outcome {
                Err(failure) if failure.is_transient() && retries > 0 => retries -= 1,
                outcome => return outcome,
            }
        }
    }

    fn fetch_from(&self, url: &Url, id: &[u8], owner: &Path) -> Result<DebugFile, Failure> {
        let headers = self.headers.get().map(Vec::as_slice).unwrap_or_default();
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
        let elf = Identity::BuildId(id).check(map_file(&file).and_then(Elf::of_sections));
        let elf = elf.map_err(Failure::WrongFile)?;
        // The mapping serves this run even if the file can't be kept.
        let kept = (self.cache.as_ref()).and_then(|cache| cache.keep(id, &file).ok());
        let path = kept.unwrap_or_else(|| owner.to_owned());
        Ok(DebugFile { elf, path })
    }

    /// Announces a slow download once. With `DEBUGINFOD_PROGRESS` it goes on until the download is `done`.
    fn report_progress(&self, file: &File, url: &Url, owner: &Path, done: &mpsc::Receiver<()>) {
        let goes_on = || done.recv_timeout(ANNOUNCE_AFTER) == Err(RecvTimeoutError::Timeout);
        let owner = owner.display();
        if self.shows_progress || goes_on() {
            self.print(format!("fetching debug info for {owner} from {url}"));
        }
        while self.shows_progress && goes_on() {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            self.print(format!("fetching debug info for {owner}: {size} bytes"));
        }
    }
}
