//! The committed traces of version 1 are undamaged, and between them hold every kind of record and event.

use std::collections::BTreeSet;
use std::fs;

use fntrace_format::{Ending, Metadata, Nanos, PointKind, Reopened, Sink, SiteId, Stall, Trace};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/traces/v1");

#[derive(Default)]
struct Kinds(BTreeSet<String>);

impl Kinds {
    fn add_values(&mut self, of: &str, bytes: &[u8]) {
        let storage = if bytes.len() <= 64 { "words" } else { "bytes" };
        self.0.insert(format!("{of}-{storage}"));
    }

    fn add_records(&mut self, it: &Metadata) {
        let tasks = || it.tasks.values();
        let records = [
            ("session", it.session.is_some()),
            ("module", !it.modules.is_empty()),
            ("mapping", !it.mappings.is_empty()),
            (
                "sources",
                it.functions.values().any(|it| it.source.is_some()),
            ),
            ("site", !it.sites.is_empty()),
            ("generated_caller", !it.generated_callers.is_empty()),
            ("types", !it.types.is_empty()),
            ("futures", !it.futures.is_empty()),
            ("task_name", tasks().any(|it| it.task.name == "worker")),
            ("exec", !it.execs.is_empty()),
            ("task_end", tasks().any(|it| it.ended.is_some())),
            ("kernel_stack", !it.kernel_stacks.is_empty()),
            ("overhead", it.overhead.is_some()),
            ("auto_unpatched", !it.auto_unpatched.is_empty()),
            ("notice", !it.notices.is_empty()),
            ("dropped", it.dropped.is_some()),
        ];
        let present = records.into_iter().filter(|record| record.1);
        self.0.extend(present.map(|record| record.0.into()));
    }
}

impl Sink<Nanos> for Kinds {
    fn enter(&mut self, _: SiteId, _: Nanos) {
        self.0.insert("call".into());
    }
    fn reopen(&mut self, _: SiteId, _: Nanos, why: Reopened) {
        self.0.insert(format!("{why:?}"));
    }
    fn exit(&mut self, ending: Ending, _: Nanos) {
        self.0.insert(format!("{ending:?}"));
    }
    fn stall(&mut self, _: Nanos, _: Nanos, _: Stall) {
        self.0.insert("stall".into());
    }
    fn gap(&mut self, _: Nanos) {
        self.0.insert("gap".into());
    }
    fn enter_with(&mut self, _: SiteId, _: Nanos, arguments: &[u8]) {
        self.add_values("argument", arguments);
    }
    fn exit_with(&mut self, _: Ending, _: Nanos, result: &[u8]) {
        self.add_values("result", result);
    }
    fn point(&mut self, kind: PointKind, _: Nanos, _: &[u8]) {
        self.0.insert(format!("note-{}", 16 + kind.0));
    }
}

#[test]
fn version_1_opens_whole_and_has_every_kind() {
    let mut kinds = Kinds::default();
    let paths = fs::read_dir(VERSION_1)
        .unwrap()
        .map(|it| it.unwrap().path());
    for path in paths.filter(|path| path.is_dir()) {
        let trace = Trace::open(&path).unwrap();
        kinds.add_records(trace.metadata());
        for task in trace.tasks() {
            let mut events = trace.events(task);
            while events.feed(&mut kinds, 4096) {}
        }
        assert!(trace.is_complete() && trace.damage().is_empty(), "{path:?}");
    }
    let expected = "session module mapping sources site generated_caller types futures task_name exec \
        task_end kernel_stack overhead auto_unpatched notice dropped \
        call Inherited Resumed Found Earlier Returned Unwound Suspended Estimated TailCalled Replaced \
        argument-words argument-bytes result-words result-bytes \
        stall gap note-16 note-17 note-18 note-24 note-32 note-48";
    let missing = expected
        .split_whitespace()
        .filter(|&it| !kinds.0.contains(it));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}
