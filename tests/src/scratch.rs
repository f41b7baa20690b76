//! The folder in which a test builds and runs things.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::{Output, Run, binary};

/// A temporary folder, and the working directory of the commands made from it.
pub struct Scratch(TempDir);

impl Scratch {
    /// Makes an empty folder.
    pub fn empty() -> Self {
        Self(TempDir::with_prefix("fntrace-test-").expect("a temporary folder"))
    }

    /// Makes a folder with one file in it.
    pub fn with_file(name: &str, contents: &str) -> Self {
        let scratch = Self::empty();
        scratch.write(name, contents);
        scratch
    }

    /// Makes a folder in which `v1` links to the committed traces.
    pub fn with_committed_traces() -> Self {
        let scratch = Self::empty();
        let traces = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/v1");
        std::os::unix::fs::symlink(traces, scratch.path("v1")).unwrap();
        scratch
    }

    /// The full path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name).components().collect()
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Reads a file.
    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// Reads a file of text.
    #[track_caller]
    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The files of the trace in `fntrace.data`.
    pub fn trace_files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self
            .shell("find fntrace.data -type f")
            .stdout()
            .lines()
            .map(|f| self.path(f))
            .collect();
        files.sort();
        files
    }

    /// The bytes in those files.
    pub fn trace_size(&self) -> u64 {
        let files = self.trace_files().into_iter();
        files.map(|file| file.metadata().unwrap().len()).sum()
    }

    /// A command, as yet without arguments.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        Run::new(program.as_ref(), self.0.path())
    }

    /// `fntrace` with these words as its arguments.
    pub fn fntrace(&self, words: &str) -> Run {
        self.command(binary()).words(words)
    }

    /// Runs `fntrace` with these words to its end, whatever its status.
    #[track_caller]
    pub fn run(&self, words: &str) -> Output {
        self.fntrace(words).finish()
    }

    /// Runs `fntrace record` with these words, which must succeed.
    #[track_caller]
    pub fn record(&self, words: &str) {
        self.fntrace("record").words(words).stdout();
    }

    /// Runs a [`shell`](Self::shell) script, which must succeed.
    #[track_caller]
    pub fn run_script(&self, script: &str) {
        self.shell(script).stdout();
    }

    /// A bash script, in which `$FNTRACE` is the binary under test.
    pub fn shell(&self, script: &str) -> Run {
        self.command("bash")
            .arg("-c")
            .arg(script)
            .env("FNTRACE", binary())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() && env::var_os("FNTRACE_KEEP").is_some() {
            self.0.disable_cleanup(true);
            eprintln!("kept {}", self.0.path().display());
        }
    }
}
