//! One download. The transfer is left to `curl`, which knows the machine's certificates and proxies.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use super::url::Url;

const MOST_REDIRECTS: usize = 10;
/// What a server must send within `DEBUGINFOD_TIMEOUT`.
const LEAST_BYTES: u64 = 100 << 10;
/// curl refuses times whose milliseconds don't fit in 32 bits.
const MOST_SECONDS: u64 = 1_000_000;

/// In seconds and bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Limits {
    pub(super) timeout: Option<u64>,
    pub(super) max_time: Option<u64>,
    pub(super) max_size: Option<u64>,
}

/// Why a server has not given us a file. The caller names the URL.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the server does not have it")]
    NotFound,
    #[error("{}", explain_status(*.0))]
    Status(u16),
    #[error("the server sent less than 100 KiB in {0} s\n  raise DEBUGINFOD_TIMEOUT")]
    Timeout(u64),
    #[error("the download took more than {0} s\n  raise DEBUGINFOD_MAXTIME")]
    TooSlow(u64),
    #[error("it is larger than {0} bytes\n  raise DEBUGINFOD_MAXSIZE")]
    TooLarge(u64),
    #[error("the server redirects without end\n  check DEBUGINFOD_URLS")]
    EndlessRedirects,
    #[error("{0}\n  check DEBUGINFOD_URLS, that the server is running, and any proxy variables")]
    Unreachable(String),
    #[error("{0}\n  if you trust the server, name its certificate authority in CURL_CA_BUNDLE")]
    Untrusted(String),
    #[error("{0}\n  the transfer failed; try again, or check DEBUGINFOD_URLS")]
    Broken(String),
    #[error("{0}")]
    WrongFile(String),
    #[error("the download was interrupted")]
    Interrupted,
    #[error("curl cannot be run: {0}\n  install curl, or unset DEBUGINFOD_URLS")]
    NoCurl(io::Error),
    #[error("it cannot be saved: {0}\n  set DEBUGINFOD_CACHE_PATH to a folder with room")]
    Unsaved(#[from] io::Error),
}

impl Failure {
    /// Whether asking again may help.
    pub(super) fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Status(408 | 429 | 500..) | Self::Unreachable(_) | Self::Broken(_)
        )
    }

    /// Whether the server may still give us other files.
    pub(super) fn is_about_one_file(&self) -> bool {
        matches!(
            self,
            Self::Status(403 | 406 | 413)
                | Self::TooSlow(_)
                | Self::TooLarge(_)
                | Self::WrongFile(_)
                | Self::Unsaved(_)
        )
    }
}

fn explain_status(status: u16) -> String {
    let (cause, remedy) = match status {
        401 => (
            "the server wants credentials, or other ones",
            "put a valid Authorization header in the file that DEBUGINFOD_HEADERS_FILE names",
        ),
        403 => (
            "the server denies access",
            "check that the credentials in DEBUGINFOD_HEADERS_FILE allow this download",
        ),
        406 | 413 => (
            "the server finds the file too large",
            "if DEBUGINFOD_MAXSIZE is set, raise it; otherwise the limit is the server's own",
        ),
        407 => (
            "the proxy wants credentials",
            "put them into the URL in http_proxy or https_proxy",
        ),
        408 | 429 | 503 => ("the server is busy", "try again later"),
        500.. => ("the server has failed", "try again later"),
        _ => (
            "the server does not answer as debuginfod does",
            "check DEBUGINFOD_URLS",
        ),
    };
    format!("{cause} (HTTP {status})\n  {remedy}")
}

/// Puts what is at `url` into `file`.
pub(super) fn download(
    url: &Url,
    headers: &[String],
    limits: Limits,
    mut file: &File,
) -> Result<(), Failure> {
    let mut request = Request {
        url: url.clone(),
        headers,
        protocols: "=http,https,file",
        limits,
        start: Instant::now(),
    };
    // curl's own `--location` would send every header but two to wherever a redirect leads.
    for _ in 0..=MOST_REDIRECTS {
        let Some(target) = request.send(file)? else {
            return Ok(());
        };
        request.url = url.redirected_to(&target);
        request.protocols = "=http,https";
        if !url.may_share_secrets_with(&request.url) {
            request.headers = &[];
        }
        file.set_len(0)?;
        file.rewind()?;
    }
    Err(Failure::EndlessRedirects)
}

struct Request<'a> {
    url: Url,
    headers: &'a [String],
    protocols: &'static str,
    limits: Limits,
    /// Of the first request, if this one follows a redirect.
    start: Instant,
}

impl Request<'_> {
    /// Gives the target, if the answer is a redirect.
    fn send(&self, mut file: &File) -> Result<Option<String>, Failure> {
        let mut curl = spawn().map_err(Failure::NoCurl)?;
        // If curl has ended already, its status says why.
        let options = curl.stdin.take();
        let _ = options.map(|mut options| options.write_all(self.options().as_bytes()));
        // The size that a server announces binds nobody, so the bytes are counted.
        let max_size = self.limits.max_size.unwrap_or(u64::MAX);
        let copied = curl.stdout.take().map_or(Ok(0), |body| {
            io::copy(&mut body.take(max_size.saturating_add(1)), &mut file)
        });
        if !copied.as_ref().is_ok_and(|&size| size <= max_size) {
            let _ = curl.kill();
        }
        let output = curl.wait_with_output()?;
        if copied? > max_size {
            return Err(Failure::TooLarge(max_size));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let (message, summary) = stderr.rsplit_once('\n').unwrap_or((&stderr, ""));
        let message = message.lines().next().unwrap_or_default().to_owned();
        let (status, target) = summary.split_once(' ').unwrap_or_default();
        // The first number is curl's exit status. A `file:` URL has no HTTP status.
        Err(match (output.status.code(), status.parse().unwrap_or(0)) {
            (None, _) => Failure::Interrupted,
            (_, 404 | 410) | (Some(37), _) => Failure::NotFound,
            (_, 300..400) if !target.is_empty() => return Ok(Some(target.to_owned())),
            (_, status @ 201..) => Failure::Status(status),
            (Some(0), _) => return Ok(None),
            (Some(28), _) if let Some(failure) = self.exceeded_time_limit() => failure,
            (Some(1 | 3 | 5..=7 | 28), _) => Failure::Unreachable(message),
            (Some(60), _) => Failure::Untrusted(message),
            (Some(63), _) => Failure::TooLarge(max_size),
            _ => Failure::Broken(message),
        })
    }

    fn seconds_left(&self) -> Option<f64> {
        let allowed = self.limits.max_time?.min(MOST_SECONDS) as f64;
        Some(allowed - self.start.elapsed().as_secs_f64())
    }

    /// Which limit has ended the transfer, since curl has one status for both.
    fn exceeded_time_limit(&self) -> Option<Failure> {
        match self.seconds_left() {
            Some(..0.01) => self.limits.max_time.map(Failure::TooSlow),
            _ => self.limits.timeout.map(Failure::Timeout),
        }
    }

    /// A file of options for curl. Its command line, which every user can read, holds no secret.
    fn options(&self) -> String {
        let timeout = self.limits.timeout.unwrap_or(u64::MAX).min(MOST_SECONDS);
        let mut options = vec![
            ("url", self.url.with_login()),
            ("proto", self.protocols.into()),
            ("connect-timeout", timeout.to_string()),
            ("speed-time", timeout.to_string()),
            ("speed-limit", LEAST_BYTES.div_ceil(timeout).to_string()),
        ];
        if let Some(left) = self.seconds_left() {
            options.push(("max-time", left.ceil().max(1.0).to_string()));
        }
        if let Some(size) = self.limits.max_size {
            options.push(("max-filesize", size.to_string()));
            options.push(("header", format!("X-DEBUGINFOD-MAXSIZE: {size}")));
        }
        options.extend(self.headers.iter().map(|header| ("header", header.clone())));
        let line = |(name, value): &(&str, String)| {
            let value = value.replace('\\', r"\\").replace('"', r#"\""#);
            format!("{name} = \"{value}\"\n")
        };
        options.iter().map(line).collect()
    }
}

fn spawn() -> io::Result<Child> {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--fail"])
        .args(["--globoff", "--compressed", "--config", "-"])
        .args(["--write-out", r"%{stderr}\n%{http_code} %{redirect_url}"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // The recorder blocks signals, and Ctrl-C must still end a download, as must our own end.
    // SAFETY: both calls are async-signal-safe, and zeroes are the empty set.
    unsafe {
        curl.pre_exec(|| {
            libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    curl.spawn()
}
