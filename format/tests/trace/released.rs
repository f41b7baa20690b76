//! The committed traces of version 1 are undamaged, and between them hold every kind that is documented.

use std::fs;
use std::path::{Path, PathBuf};

use fntrace_format::{Nanos, Sink, SiteId, Trace};

use crate::by_the_book::{self, Contents, Kinds};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The first headings of the tables that list kinds.
const TABLES: &str = "Key Tag Op Ending Reason Note Action Interface Type role";

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

fn traces() -> Vec<PathBuf> {
    let all = entries(&Path::new(ROOT).join("tests/traces/v1"));
    all.filter(|path| path.is_dir()).collect()
}

fn contents() -> Contents {
    let mut contents = Contents::default();
    for file in traces().iter().flat_map(|trace| entries(trace)) {
        by_the_book::read(&file, &mut contents);
    }
    contents
}

/// The first word of each thing that a row's first cell lists.
fn names(row: &str) -> impl Iterator<Item = &str> {
    let things = row.split('|').nth(1).unwrap().split("`, `");
    things.map(|thing| {
        let mut words = thing.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.find(|word| !word.is_empty()).unwrap()
    })
}

fn documented() -> Kinds {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/internals/trace-format.md")).unwrap();
    let mut kinds = Kinds::new();
    let paragraphs = page.split("\n\n");
    for table in paragraphs.filter(|paragraph| paragraph.starts_with('|')) {
        let heading = names(table).next().unwrap();
        if TABLES.split(' ').any(|name| name == heading) {
            let rows = table.lines().skip(2);
            let rows = rows.filter(|row| !row.contains("reserved"));
            kinds.extend(rows.flat_map(names).map(|name| format!("{heading} {name}")));
        }
    }
    kinds
}

struct Calls(u64);

impl Sink<Nanos> for Calls {
    fn enter(&mut self, _: SiteId, _: Nanos) {
        self.0 += 1;
    }
}

#[test]
fn version_1_opens_whole() {
    for path in traces() {
        let (trace, mut calls) = (Trace::open(&path).unwrap(), Calls(0));
        for thread in trace.threads() {
            let mut events = trace.events(thread);
            while events.feed(&mut calls, 4096) {}
        }
        assert!(calls.0 > 0, "{path:?}");
        assert!(trace.is_complete() && trace.damage().is_empty(), "{path:?}");
    }
}

#[test]
fn the_traces_hold_the_documented_kinds_and_no_others() {
    let (documented, found) = (documented(), contents().kinds);
    let (missing, undocumented) = (&documented - &found, &found - &documented);
    assert!(missing.is_empty(), "no trace has {missing:?}");
    assert!(undocumented.is_empty(), "the page lacks {undocumented:?}");
}

#[test]
fn the_traces_name_no_machine_and_none_of_its_own_folders() {
    const NEUTRAL: [&str; 6] = [
        "/srv/",
        "/usr/",
        "/lib/",
        "/lib64/",
        "/rustc/",
        "/rust/deps/",
    ];
    let lines = contents().lines;
    let words = lines.split(['"', ' ', '(', '=']);
    let paths = words.filter(|word| word.starts_with('/') && word.len() > 1);
    let telling = paths.filter(|path| !NEUTRAL.iter().any(|prefix| path.starts_with(prefix)));
    assert_eq!(Vec::from_iter(telling), [""; 0]);
    let hosts = lines.matches(r#""hostname":"example""#);
    assert_eq!(hosts.count(), traces().len());
}
