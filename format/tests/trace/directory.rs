use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fntrace_format::{CreateError, Record, Trace, TraceWriter};
use tempfile::tempdir;

fn record(dir: &Path, label: &str) -> Result<(), CreateError> {
    let mut writer = TraceWriter::create(dir, fntrace_format::Keep::All)?;
    writer.describe(&Record::Notice(label.into()));
    writer.flush().unwrap();
    Ok(())
}

fn label(dir: &Path) -> String {
    Trace::open(dir).unwrap().metadata().notices.concat()
}

#[test]
fn a_trace_is_private() {
    let root = tempdir().unwrap();
    let dir = root.path().join("t");
    record(&dir, "").unwrap();
    let mode = |name| fs::metadata(dir.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode("."), mode("meta"), mode("events.0")],
        [0o700, 0o600, 0o600]
    );
}

#[test]
fn the_previous_trace_is_kept_as_old() {
    let root = tempdir().unwrap();
    for (name, label) in [
        ("t.data", "first"),
        ("t.data/", "second"),
        ("t.data/.", "third"),
    ] {
        record(&root.path().join(name), label).unwrap();
    }
    assert_eq!(label(&root.path().join("t.data")), "third");
    assert_eq!(label(&root.path().join("t.data.old")), "second");
}

#[test]
fn nothing_but_a_trace_is_replaced() {
    let root = tempdir().unwrap();
    let file = root.path().join("meta");
    fs::write(&file, "precious").unwrap();
    assert!(matches!(
        record(root.path(), ""),
        Err(CreateError::NotATrace(_))
    ));
    assert!(matches!(record(&file, ""), Err(CreateError::NotATrace(_))));
    assert_eq!(fs::read(&file).unwrap(), b"precious");
}

#[test]
fn a_file_that_was_put_into_a_trace_is_never_removed() {
    let root = tempdir().unwrap();
    let dir = root.path().join("t");
    record(&dir, "first").unwrap();
    fs::write(dir.join("notes"), "precious").unwrap();
    record(&dir, "second").unwrap();
    let old = root.path().join("t.old");
    fs::write(old.join("notes"), "older").unwrap();
    record(&dir, "third").unwrap();
    assert_eq!(fs::read(dir.join("notes")).unwrap(), b"precious");
    assert_eq!(fs::read(old.join("notes")).unwrap(), b"older");
    assert_eq!([label(&dir), label(&old)], ["third", "second"]);
}

#[test]
fn a_rotation_that_fails_at_its_last_step_is_taken_back() {
    let root = tempdir().unwrap();
    let (dir, old) = (root.path().join("t"), root.path().join("t.old"));
    record(&dir, "first").unwrap();
    record(&dir, "second").unwrap();
    // No file can be renamed over a folder.
    fs::remove_file(dir.join("events.0")).unwrap();
    fs::create_dir(dir.join("events.0")).unwrap();
    assert!(matches!(record(&dir, ""), Err(CreateError::Io { .. })));
    assert_eq!([label(&dir), label(&old)], ["second", "first"]);
    assert_eq!(fs::read_dir(&root).unwrap().count(), 2);
}

#[test]
fn a_draft_is_in_use_while_its_writer_lives_and_is_then_cleared_away() {
    let root = tempdir().unwrap();
    let dir = root.path().join("t");
    record(&dir, "first").unwrap();
    let (writer, draft) = TraceWriter::draft(&dir, fntrace_format::Keep::All).unwrap();
    assert!(matches!(record(&dir, ""), Err(CreateError::InUse(_))));
    // This is what a killed recorder leaves.
    std::mem::forget(draft);
    drop(writer);
    record(&dir, "second").unwrap();
    assert_eq!(label(&root.path().join("t.old")), "first");
    assert_eq!(fs::read_dir(&root).unwrap().count(), 2);
}

#[test]
fn a_trace_with_a_writer_is_not_replaced() {
    let dir = tempdir().unwrap();
    let _writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
    assert!(matches!(record(dir.path(), ""), Err(CreateError::InUse(_))));
}
