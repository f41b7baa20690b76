//! A program in `samples/`, whose header says how to build it and what its trace holds (see `samples/README.md`).

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Need, Scratch, check_compilers, expectations, skipped};

/// A sample, with any changes that a test makes to its header.
#[must_use]
pub struct Sample {
    source: PathBuf,
    header: HashMap<String, Vec<String>>,
    compiler: Option<String>,
}

impl Sample {
    /// Reads the sample at this path under `samples/`.
    pub fn named(path: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .with_file_name("samples")
            .join(path);
        let mut header = HashMap::<_, Vec<_>>::new();
        let text = fs::read_to_string(&source)
            .unwrap_or_else(|error| panic!("cannot read {path}: {error}"));
        let comments = text
            .lines()
            .map_while(|line| line.strip_prefix("// ").or(line.strip_prefix("(* ")));
        for (key, value) in comments.filter_map(|line| line.trim_end_matches("*)").split_once(':'))
        {
            header
                .entry(key.to_owned())
                .or_default()
                .push(value.trim().to_owned());
        }
        Self {
            source,
            header,
            compiler: None,
        }
    }

    /// Builds with this command in place of the first word of each `build` line.
    pub fn built_by(mut self, compiler: &str) -> Self {
        self.compiler = Some(compiler.to_owned());
        self
    }

    /// Replaces the header's lines that have this line's key: `with("flags: --force")`.
    pub fn with(mut self, line: &str) -> Self {
        let (key, value) = line.split_once(':').expect("a header line");
        self.header.insert(key.to_owned(), vec![value.to_owned()]);
        self
    }

    /// The source file.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// `FILE:LINE` of the one line of the source that holds this text, without the file's folder.
    #[track_caller]
    pub fn line_with(&self, text: &str) -> String {
        let source = fs::read_to_string(&self.source).unwrap();
        let found = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.contains(text));
        let [(number, _)] = Vec::from_iter(found)[..] else {
            panic!("not exactly one line has {text:?}");
        };
        format!("{}:{number}", self.source.file_name().unwrap().display())
    }

    /// The built program, relative to its scratch folder.
    pub fn program(&self) -> String {
        format!("./{}", self.source.file_stem().unwrap().display())
    }

    fn value(&self, key: &str) -> Option<String> {
        self.header.get(key).map(|lines| lines.join(" "))
    }

    /// Builds the program in a new scratch folder.
    #[track_caller]
    pub fn build(&self) -> Scratch {
        let scratch = Scratch::empty();
        self.build_in(&scratch, &self.source);
        scratch
    }

    /// Builds the program in a new scratch folder, and records it there with these options.
    #[track_caller]
    pub fn recorded(&self, options: &str) -> Scratch {
        let scratch = self.build();
        let record = scratch.fntrace("record").words(options);
        record.arg(self.program()).stdout();
        scratch
    }

    /// Builds the program in a new scratch folder, and checks it there with [`Self::check_in`].
    #[track_caller]
    pub fn checked(&self) -> Scratch {
        let scratch = self.build();
        self.check_in(&scratch);
        scratch
    }

    /// Copies the source into a new scratch folder.
    pub fn copied(&self) -> Scratch {
        let scratch = Scratch::empty();
        let name = self.source.file_name().unwrap().to_str().unwrap();
        fs::copy(&self.source, scratch.path(name)).unwrap();
        scratch
    }

    /// Builds the program in a folder that holds other things too.
    #[track_caller]
    pub fn add_to(&self, scratch: &Scratch) {
        self.build_in(scratch, &self.source);
    }

    /// Builds the program in this folder, from `source` or a copy of it.
    #[track_caller]
    pub fn build_in(&self, scratch: &Scratch, source: &Path) {
        for line in &self.header["build"] {
            let (usual, arguments) = line.split_once(' ').expect("a command");
            let line = format!("{} {arguments}", self.compiler.as_deref().unwrap_or(usual))
                .replace("{src}", "\"$SOURCE\"")
                .replace("{out}", &self.program())
                .replace("{dir}", scratch.path("").to_str().unwrap());
            scratch.shell(&line).env("SOURCE", source).stdout();
        }
        if env::var_os("FNTRACE_COMPILERS").is_some() {
            check_compilers(&scratch.path(&self.program()));
        }
    }

    /// Builds the program, and checks it with [`Self::check_in`]. Skips the test if its compiler is missing.
    #[track_caller]
    pub fn check(&self) {
        let optional = self
            .compiler
            .as_deref()
            .filter(|compiler| !compiler.contains("rustc"));
        if !skipped(optional.map(Need::Compiler).as_slice()) {
            self.check_in(&self.build());
        }
    }

    /// Traces the built program with the default and the smallest ring, and checks all that the header says.
    /// Leaves the last trace in the folder, and gives what `record` then wrote on stderr.
    #[track_caller]
    pub fn check_in(&self, scratch: &Scratch) -> String {
        let status = self
            .value("exit")
            .map_or(0, |status| status.trim().parse().expect("an exit status"));
        let untraced = scratch
            .command(self.program())
            .finish()
            .expect_status(status);
        let flags = self.value("flags").unwrap_or("-P .".to_owned());
        let rounds = env::var("FNTRACE_ROUNDS")
            .map_or(1, |rounds| rounds.parse().expect("a number of rounds"));
        let mut stderr = String::new();
        for ring in ["", "-b 16k"].repeat(rounds) {
            let record = scratch
                .fntrace("record")
                .words(ring)
                .words(&flags)
                .arg(self.program());
            let traced = record.finish().expect_same_as(&untraced);
            let faults = self.faults(scratch);
            assert!(
                faults.is_empty(),
                "the trace is wrong:\n  {}\n{traced}",
                faults.join("\n  ")
            );
            stderr = traced.stderr;
        }
        stderr
    }

    fn faults(&self, scratch: &Scratch) -> Vec<String> {
        let list = |key| self.value(key).unwrap_or_default();
        let counts = scratch.counts("");
        let tree = scratch.replay(&list("replay"));
        let mut faults = expectations::numbers("calls", &list("calls"), |name| counts.of(name));
        faults.extend(expectations::nesting(&list("inside"), &tree));
        for mark in ["unwound", "suspended", "resumed", "estimated"] {
            let marked = |name: &str| {
                tree.frames_of(name)
                    .filter(|frame| frame.is_marked(mark))
                    .count() as u64
            };
            faults.extend(expectations::numbers(mark, &list(mark), marked));
        }
        match self.value("replay") {
            Some(options) => faults.extend(expectations::agreement(
                &scratch.counts(&options),
                &tree.counts(),
            )),
            None => faults.extend(expectations::agreement(&counts, &tree.counts())),
        }
        faults
    }
}

/// Declares one test for each sample: `name: "path" .built_by("gcc -static");`, with any of [`Sample`]'s modifiers.
#[macro_export]
macro_rules! samples {
    ($($test:ident: $path:literal $(.$modifier:ident($value:expr))*;)+) => {$(
        #[test]
        fn $test() {
            $crate::Sample::named($path)$(.$modifier($value))*.check();
        }
    )+};
}
