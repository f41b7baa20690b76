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
    assert!(matches!(
        record(&dir, "third"),
        Err(CreateError::OldNotATrace(_))
    ));
    assert_eq!(
        fs::read(root.path().join("t.old/notes")).unwrap(),
        b"precious"
    );
    assert_eq!(label(&dir), "second");
}

#[test]
fn a_trace_with_a_writer_is_not_replaced() {
    let dir = tempdir().unwrap();
    let _writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
    assert!(matches!(record(dir.path(), ""), Err(CreateError::InUse(_))));
}
