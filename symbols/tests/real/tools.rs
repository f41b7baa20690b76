//! Builds the programs, and runs the tools that say what is in them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use fntrace_symbols::{Elf, LocatedElf, Search};
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

impl Folder {
    /// A folder with the sources of `programs` in `src`.
    pub(crate) fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        let root = env!("CARGO_MANIFEST_DIR");
        folder.run(&format!("cp -r '{root}/tests/real/programs' src"));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// Runs a script, which must succeed, and gives its stdout.
    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(self.path(""));
        bash.env("LC_ALL", "C").env_remove("DEBUGINFOD_URLS");
        let output = bash.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Feeds a tool one question a line, and gives its answers.
    #[track_caller]
    pub(crate) fn ask(&self, tool: &str, questions: impl Iterator<Item = String>) -> Vec<String> {
        let questions: Vec<_> = questions.map(|line| line + "\n").collect();
        fs::write(self.path("questions"), questions.concat()).unwrap();
        let output = self.run(&format!("{tool} <questions"));
        let answers: Vec<_> = output.lines().map(String::from).collect();
        assert_eq!(answers.len(), questions.len());
        answers
    }

    /// The address and name of each symbol that `nm` lists with one of these letters.
    pub(crate) fn nm(&self, options: &str, letters: &str) -> Vec<(u64, String)> {
        let symbol = |line: &str| {
            let [address, letter, name] = line.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let name = name.split('@').next()?.to_owned();
            letters.contains(letter).then(|| (number(address), name))
        };
        let output = self.run(&format!("nm --defined-only {options}"));
        output.lines().filter_map(symbol).collect()
    }

    /// The first such symbol whose name is as wanted.
    pub(crate) fn find_symbol(
        &self,
        file: &str,
        letters: &str,
        is_wanted: fn(&str) -> bool,
    ) -> (u64, String) {
        let mut symbols = self.nm(file, letters).into_iter();
        symbols.find(|(_, name)| is_wanted(name)).unwrap()
    }

    /// A library that g++ links with.
    pub(crate) fn system_library(&self, name: &str) -> String {
        let path = self.run(&format!("realpath $(g++ -print-file-name={name})"));
        path.trim().into()
    }

    pub(crate) fn rustc_driver(&self) -> String {
        let path = self.run("ls $(rustc --print sysroot)/lib/librustc_driver-*.so");
        path.trim().into()
    }

    /// Tells whether the test must be skipped because this fails. In CI it fails the test instead.
    pub(crate) fn lacks(&self, probe: &str) -> bool {
        let lacks = self.run(&format!("({probe}) >/dev/null 2>&1 || echo no")) == "no\n";
        assert!(
            !lacks || std::env::var_os("CI").is_none(),
            "`{probe}` fails, and CI skips no test"
        );
        if lacks {
            let test = std::thread::current();
            let line = format!(
                "SKIPPED {}: `{probe}` fails; tests/run installs it\n",
                test.name().unwrap()
            );
            // The test harness captures `eprintln!`, but not the stream itself.
            io::stderr().write_all(line.as_bytes()).unwrap();
        }
        lacks
    }
}

pub(crate) fn open(path: impl AsRef<Path>) -> LocatedElf {
    open_with(path.as_ref(), &Arc::default())
}

pub(crate) fn open_with(path: &Path, search: &Arc<Search>) -> LocatedElf {
    let elf = Elf::open(&File::open(path).unwrap()).unwrap();
    elf.located(path, search)
}

pub(crate) fn number(hex: &str) -> u64 {
    u64::from_str_radix(hex.trim_start_matches("0x"), 16).unwrap()
}
