use std::fs;

use fastrand::Rng;
use fntrace_format::{Damage, End, OpenError, Record, Session, Trace, TraceWriter};
use tempfile::{TempDir, tempdir};

use crate::model::{Event, THREAD, certain_calls, one_to_one, random_events, read, write};

const PER_CHUNK: usize = 25;

fn sample(seed: u64) -> (TempDir, Vec<Event>) {
    let dir = tempdir().unwrap();
    let mut events = random_events(&mut Rng::with_seed(seed), 150, 1);
    events.retain(|event| !matches!(event, Event::Gap(_)));
    write(dir.path(), events.chunks(PER_CHUNK), one_to_one);
    (dir, events)
}

fn damage(dir: &TempDir) -> Vec<Damage> {
    Trace::open(dir).unwrap().damage()
}

#[test]
fn a_cut_at_any_byte_leaves_the_whole_chunks_and_a_warning() {
    let (dir, events) = sample(1);
    for name in ["events.0", "meta"] {
        let path = dir.path().join(name);
        let bytes = fs::read(&path).unwrap();
        let mut before = 0;
        for len in 0..bytes.len() {
            fs::write(&path, &bytes[..len]).unwrap();
            let trace = Trace::open(&dir).unwrap();
            let found = read(trace.events(THREAD));
            assert!(
                events.starts_with(&found) && found.len() >= before,
                "{name} at {len}"
            );
            assert_eq!(trace.damage(), [Damage::Cut], "{name} at {len}");
            before = found.len();
        }
        assert!(before + PER_CHUNK >= events.len());
        fs::write(&path, &bytes).unwrap();
    }
}

#[test]
fn a_flipped_byte_costs_one_chunk_and_falsifies_nothing() {
    for seed in 0..3 {
        let (dir, events) = sample(seed);
        let truth = certain_calls(&events);
        let path = dir.path().join("events.0");
        let bytes = fs::read(&path).unwrap();
        let file_header = 12;
        for at in file_header..bytes.len() {
            let case = format!("seed {seed}, byte {at}");
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x10;
            fs::write(&path, flipped).unwrap();
            let trace = Trace::open(&dir).unwrap();
            let found = read(trace.events(THREAD));
            let kept = certain_calls(&found);
            assert!(kept.iter().all(|call| truth.contains(call)), "{case}");
            assert!(kept.len() + PER_CHUNK >= truth.len(), "{case}");
            if found.iter().any(|event| matches!(event, Event::Gap(_))) {
                assert_eq!(trace.damage(), [Damage::ChunksLost(1)], "{case}");
            } else {
                // With the head of the last chunk gone, nothing tells it from a cut.
                assert!(events.starts_with(&found), "{case}");
                assert_eq!(trace.damage(), [Damage::Cut], "{case}");
            }
        }
    }
}

#[test]
fn any_file_may_be_missing_and_events_files_are_read_in_order() {
    let (dir, events) = sample(2);
    let path = |name: &str| dir.path().join(name);
    let bytes = fs::read(path("events.0")).unwrap();
    let is_sync = |word: &[u8]| word == &bytes[12..16];
    let last_frame = bytes.windows(4).rposition(is_sync).unwrap();
    fs::remove_file(path("events.0")).unwrap();
    assert_eq!(damage(&dir), [Damage::Cut]);

    fs::write(path("events.9"), &bytes[..last_frame]).unwrap();
    let rest = [&bytes[..12], &bytes[last_frame..]].concat();
    fs::write(path("events.10"), rest).unwrap();
    assert_eq!(damage(&dir), []);

    fs::remove_file(path("meta")).unwrap();
    let trace = Trace::open(&dir).unwrap();
    assert_eq!(read(trace.events(THREAD)), events);
    assert!(trace.damage().contains(&Damage::RecordsLost));
}

#[test]
fn a_trace_with_a_writer_is_not_taken_for_a_cut_one() {
    let dir = tempdir().unwrap();
    let writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
    assert_eq!(damage(&dir), [Damage::StillRecording]);
    drop(writer);
    assert_eq!(damage(&dir), [Damage::Cut]);
}

#[test]
fn a_newer_version_is_refused_by_number() {
    let (dir, _) = sample(3);
    let path = dir.path().join("meta");
    let mut bytes = fs::read(&path).unwrap();
    bytes[8] = 7;
    fs::write(&path, bytes).unwrap();
    assert!(matches!(
        Trace::open(&dir),
        Err(OpenError::NewerVersion { version: 7, .. })
    ));
}

/// Appends a second frame of records.
fn add_line(dir: &TempDir, line: &str) {
    let packed = zstd::encode_all(line.as_bytes(), 0).unwrap();
    let body = [&[1, line.len() as u8, packed.len() as u8], &packed[..]].concat();
    let mut frame = vec![0xf7, 0x46, 0x52, 0x9d, 1, 2];
    frame.extend((body.len() as u32).to_le_bytes());
    frame.extend(crc32fast::hash(&body).to_le_bytes());
    let head = [1, 0];
    frame.extend(crc32fast::hash(&[&frame, &head[..]].concat()).to_le_bytes());
    let meta = dir.path().join("meta");
    let bytes = [fs::read(&meta).unwrap(), frame, head.into(), body];
    fs::write(meta, bytes.concat()).unwrap();
}

#[test]
fn a_later_record_and_a_malformed_one_have_their_own_warnings() {
    for (line, expected) in [
        (r#"{"notice":"sound"}"#, None),
        (r#"{"gpu":{}}"#, Some(Damage::Later(Some("3.1".into())))),
        (r#"{"site":{}}"#, Some(Damage::RecordsLost)),
    ] {
        let dir = tempdir().unwrap();
        let mut writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
        writer.describe(&Record::Session(Session {
            version: "3.1".into(),
            ..Session::default()
        }));
        writer.describe(&Record::End(End::default()));
        writer.finish().unwrap();
        add_line(&dir, line);
        assert_eq!(damage(&dir), Vec::from_iter(expected));
    }
}

#[test]
fn other_things_are_not_traces() {
    let dir = tempdir().unwrap();
    let meta = dir.path().join("meta");
    assert!(matches!(Trace::open(&meta), Err(OpenError::Missing(_))));
    assert!(matches!(Trace::open(&dir), Err(OpenError::NotATrace(_))));
    fs::write(&meta, "someone else's metadata").unwrap();
    assert!(matches!(Trace::open(&dir), Err(OpenError::NotATrace(_))));
    assert!(matches!(Trace::open(&meta), Err(OpenError::NotATrace(_))));
}
