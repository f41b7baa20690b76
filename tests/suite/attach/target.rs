//! A process to attach to, and what /proc shows of it.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use fntrace_tests::{Run, Running, Scratch, wait_until};
use nix::unistd::Pid;

pub(super) struct Target {
    pub(super) running: Running,
    pub(super) pid: Pid,
    /// A thread that is alive.
    thread: Pid,
    /// The code of its files, by address, before the first attach.
    code: Vec<(Range<u64>, Vec<u8>)>,
}

fn read(pid: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

pub(super) fn status(pid: Pid, key: &str) -> String {
    let status = read(pid, "status");
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    value.unwrap_or_default().trim().into()
}

fn threads(pid: Pid) -> Vec<Pid> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| Some(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)))
        .collect()
}

pub(super) fn children(pid: Pid) -> Vec<Pid> {
    let lists = threads(pid)
        .into_iter()
        .map(|tid| read(pid, &format!("task/{tid}/children")));
    let lists: String = lists.collect();
    lists
        .split_whitespace()
        .map(|id| Pid::from_raw(id.parse().unwrap()))
        .collect()
}

impl Target {
    /// Starts a sample that says when it is ready, and ends with its stdin.
    pub(super) fn start(run: Run) -> Self {
        let running = run.start_ready();
        let mut this = Self {
            pid: running.pid(),
            thread: running.pid(),
            running,
            code: Vec::new(),
        };
        this.look_through(this.pid);
        this
    }

    /// Makes the started command's only child the target.
    pub(super) fn descend(&mut self) {
        self.pid = children(self.pid)[0];
        self.look_through(self.pid);
    }

    pub(super) fn look_through_another_thread(&mut self) {
        self.look_through(
            threads(self.pid)
                .into_iter()
                .find(|&tid| tid != self.pid)
                .unwrap(),
        );
    }

    fn look_through(&mut self, thread: Pid) {
        self.thread = thread;
        // The busy sample keeps loading and unloading this library.
        let code =
            self.executable_areas(|name| name.starts_with('/') && !name.contains("libresolv"));
        self.code = code
            .into_iter()
            .filter_map(|area| Some((area.clone(), self.bytes(&area)?)))
            .collect();
    }

    fn executable_areas(&self, wanted: impl Fn(&str) -> bool) -> Vec<Range<u64>> {
        let area = |line: &str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let (start, end) = fields[0].split_once('-')?;
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            (fields[1].contains('x') && wanted(fields.get(5).unwrap_or(&""))).then_some(start..end)
        };
        read(self.thread, "maps").lines().filter_map(area).collect()
    }

    fn bytes(&self, area: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (area.end - area.start) as usize];
        let memory = File::open(format!("/proc/{}/mem", self.thread)).ok()?;
        memory.read_exact_at(&mut bytes, area.start).ok()?;
        Some(bytes)
    }

    pub(super) fn status(&self, key: &str) -> String {
        status(self.pid, key)
    }

    pub(super) fn is_untouched(&self) -> bool {
        let is_same = |(area, code): &(_, Vec<u8>)| self.bytes(area).as_ref() == Some(code);
        !self.code.is_empty()
            && status(self.thread, "TracerPid") == "0"
            && self.code.iter().all(is_same)
    }

    #[track_caller]
    pub(super) fn assert_untouched(&self) {
        assert!(
            self.is_untouched(),
            "it is traced, dead or patched: {}\n{}",
            self.status("State"),
            self.running.await_output("")
        );
    }

    /// The KiB of generated code that are mapped, and of memory that no file backs.
    pub(super) fn memory(&self) -> (u64, u64) {
        let generated = self.executable_areas(str::is_empty).into_iter();
        let resident = ["RssAnon", "RssShmem"].map(|key| {
            self.status(key)
                .trim_end_matches(" kB")
                .parse::<u64>()
                .unwrap()
        });
        (
            generated.map(|area| (area.end - area.start) >> 10).sum(),
            resident.iter().sum(),
        )
    }

    pub(super) fn shared_mappings(&self) -> usize {
        read(self.thread, "maps").matches("memfd:fntrace").count()
    }

    pub(super) fn record(&self, scratch: &Scratch, options: &str) -> Run {
        scratch.fntrace(&format!("record -p {} {options}", self.pid))
    }

    /// Starts a recording, and waits until it has patched the process.
    #[track_caller]
    pub(super) fn attach(&self, scratch: &Scratch, options: &str) -> Running {
        let recording = self.record(scratch, options).start();
        recording.await_message("attached to");
        assert!(!self.is_untouched());
        recording
    }

    /// Records until the growing trace is as wanted.
    #[track_caller]
    pub(super) fn record_until(
        &self,
        scratch: &Scratch,
        options: &str,
        holds: impl FnMut() -> bool,
    ) {
        let recording = self.attach(scratch, options);
        wait_until(holds, || format!("too little is recorded with {options}"));
        recording.interrupt().expect_status(0);
    }

    /// Ends the process, which must succeed, and gives its stdout.
    #[track_caller]
    pub(super) fn finish(mut self) -> String {
        self.running.close_input();
        self.running.finish().expect_status(0).stdout
    }

    /// Waits until its first thread has ended.
    #[track_caller]
    pub(super) fn await_zombie(&self) {
        let is_zombie = || self.status("State").starts_with('Z');
        wait_until(is_zombie, || "it runs on".into());
    }
}
