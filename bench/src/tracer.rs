//! fntrace or uftrace, which take the same options.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::command::{Job, Outcome};

pub(crate) struct Tracer {
    pub(crate) name: &'static str,
    program: PathBuf,
    own_options: &'static str,
    trace: PathBuf,
}

impl Tracer {
    pub(crate) fn fntrace(program: PathBuf, folder: &Path) -> Self {
        Self {
            name: "fntrace",
            program,
            own_options: "",
            trace: folder.join("fntrace.data"),
        }
    }

    /// uftrace is spared the scheduler events that it would record by default.
    pub(crate) fn uftrace(folder: &Path) -> Self {
        Self {
            name: "uftrace",
            program: "uftrace".into(),
            own_options: "--no-event",
            trace: folder.join("uftrace.data"),
        }
    }

    /// Records the job. The previous trace is removed before the clock starts.
    pub(crate) fn record(&self, options: &str, job: &Job) -> Result<Outcome> {
        if self.trace.exists() {
            fs::remove_dir_all(&self.trace)?;
        }
        self.command("record")
            .words(self.own_options)
            .words(options)
            .around(job)
            .run()
    }

    /// Times a recording, and checks that the job prints the expected lines, in any order.
    pub(crate) fn time_recording(&self, options: &str, job: &Job, expected: &str) -> Result<f64> {
        let outcome = self.record(options, job)?;
        let [traced, untraced] = [&outcome.stdout, expected].map(|text| {
            let mut lines: Vec<_> = text.lines().collect();
            lines.sort_unstable();
            lines
        });
        if traced != untraced {
            return Err(format!("the program's output differs under {}", self.name).into());
        }
        Ok(outcome.seconds)
    }

    /// A command on the trace.
    pub(crate) fn command(&self, words: &str) -> Job {
        Job::new(&self.program)
            .words(words)
            .arg("--no-pager")
            .arg("-d")
            .arg(&self.trace)
    }

    /// The calls in the trace: of one function, or of all.
    pub(crate) fn calls(&self, function: Option<&str>) -> Result<u64> {
        let report = self.command("report -f call").run()?.stdout;
        let rows = report
            .lines()
            .filter_map(|line| line.trim().split_once("  "));
        let rows = rows.filter(|(_, name)| !name.starts_with("linux:schedule"));
        let chosen = rows.filter(|(_, name)| function.is_none_or(|function| function == *name));
        Ok(chosen
            .filter_map(|(calls, _)| calls.parse::<u64>().ok())
            .sum())
    }

    /// The size of the whole trace, names included.
    pub(crate) fn bytes(&self) -> Result<u64> {
        let usage = Job::new("du").arg("-sb").arg(&self.trace).run()?.stdout;
        Ok(usage.split('\t').next().unwrap_or_default().parse()?)
    }

    /// The share of functions that were patched, from fntrace's `info`.
    pub(crate) fn patched(&self) -> Result<String> {
        let info = self.command("info").run()?.stdout;
        let line = info.lines().find(|line| line.starts_with("# patched"));
        let words = line.unwrap_or_default().split(' ');
        let numbers: Vec<f64> = words.filter_map(|word| word.parse().ok()).collect();
        match numbers[..] {
            [patched, selected, ..] => Ok(format!(
                "{patched} of {selected} ({:.2}%)",
                100.0 * patched / selected
            )),
            _ => Err("`info` does not say how many functions were patched".into()),
        }
    }
}
