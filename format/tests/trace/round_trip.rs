use std::cell::RefCell;
use std::fs;

use fastrand::Rng;
use fntrace_format::{
    ChunkEncoder, Ending, FileAddress, Function, FunctionId, ModuleId, Nanos, Record, Sink, Site,
    SiteId, Status, Thread, Ticks, Trace, TraceWriter,
};
use tempfile::tempdir;

use crate::model::{THREAD, add_payloads, certain_calls, one_to_one, random_events, read, write};

#[test]
fn events_come_back_as_they_went_in() {
    for seed in 0..100 {
        let (mut rng, dir) = (Rng::with_seed(seed), tempdir().unwrap());
        let mut events = random_events(&mut rng, 400, 0);
        add_payloads(&mut events, &mut rng);
        write(dir.path(), events.chunks(rng.usize(1..200)), one_to_one);
        let trace = Trace::open(&dir).unwrap();
        assert_eq!(read(trace.events(THREAD)), events, "seed {seed}");
        assert_eq!(trace.damage(), []);
    }
}

#[test]
fn ticks_are_converted_to_within_rounding() {
    let (mut rng, dir) = (Rng::with_seed(1), tempdir().unwrap());
    let events = random_events(&mut rng, 2000, 0);
    let convert = |ticks: u64| ticks * 5 / 13;
    let to_nanos = |ticks: Ticks| Nanos(convert(ticks.0));
    write(dir.path(), events.chunks(300), to_nanos);
    let found = read(Trace::open(&dir).unwrap().events(THREAD));
    assert_eq!(found.len(), events.len());
    for (found, written) in found.iter().zip(&events) {
        assert!(
            found.time().abs_diff(convert(written.time())) <= 1,
            "{found:?} {written:?}"
        );
    }
}

#[test]
fn parts_agree_with_the_whole_though_the_clock_wavers() {
    for seed in 0..100 {
        let (mut rng, dir) = (Rng::with_seed(seed), tempdir().unwrap());
        let events = random_events(&mut rng, 400, 0);
        let jitter = RefCell::new(rng.fork());
        let waver = |ticks: Ticks| Nanos(ticks.0 * 5 / 13 + jitter.borrow_mut().u64(..500));
        write(dir.path(), events.chunks(rng.usize(1..50)), waver);
        let trace = Trace::open(&dir).unwrap();
        let mut whole = certain_calls(&read(trace.events(THREAD)));
        let parts = trace.parts(THREAD, 60).into_iter();
        let mut pieced: Vec<_> = parts.flat_map(|part| certain_calls(&read(part))).collect();
        whole.sort_by_cached_key(|call| format!("{call:?}"));
        pieced.sort_by_cached_key(|call| format!("{call:?}"));
        assert_eq!(pieced, whole, "seed {seed}");
    }
}

#[test]
fn the_size_per_call_does_not_grow_with_depth() {
    let bytes_per_call = |depth: u64| {
        let (mut rng, dir) = (Rng::with_seed(2), tempdir().unwrap());
        let mut writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
        let (mut encoder, mut time) = (ChunkEncoder::new(THREAD), 0);
        for event in 0..2 * depth {
            time += rng.u64(30..60);
            if event < depth {
                encoder.enter(SiteId(7), Ticks(time));
            } else {
                encoder.exit(Ending::Returned, Ticks(time));
            }
            if encoder.is_full() || encoder.depth() == 0 {
                writer.write_chunk(&mut encoder, one_to_one).unwrap();
            }
        }
        fs::metadata(dir.path().join("events.0")).unwrap().len() as f64 / depth as f64
    };
    for depth in [100_000, 2_000_000] {
        let bytes = bytes_per_call(depth);
        assert!(bytes < 4.0, "{bytes} bytes per call at depth {depth}");
    }
}

#[test]
fn records_come_back_arranged_by_id() {
    let dir = tempdir().unwrap();
    let function = Function {
        id: FunctionId(3),
        name: "a\n\"b\"".into(),
        ..Function::default()
    };
    let caller = Some((ModuleId(1), FileAddress(u64::MAX)));
    let site = Site {
        id: SiteId(9),
        function: function.id,
        caller,
        ..Site::default()
    };
    let mut writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
    for record in [
        Record::Function(function.clone()),
        Record::Site(site.clone()),
        Record::Thread(Thread {
            name: "born".into(),
            ..Thread::default()
        }),
        Record::ThreadName {
            thread: THREAD,
            name: "renamed".into(),
            between: None,
        },
        Record::ThreadEnd {
            thread: THREAD,
            time: Nanos(5),
            status: Some(Status::Signalled(9)),
        },
    ] {
        writer.describe(&record);
        writer.flush().unwrap();
    }
    let trace = Trace::open(&dir).unwrap();
    let metadata = trace.metadata();
    assert_eq!(metadata.functions[&function.id], function);
    assert_eq!(metadata.sites[&site.id], site);
    let info = &metadata.threads[&THREAD];
    assert_eq!(info.thread.name, "renamed");
    assert_eq!(
        (info.ended, info.status),
        (Some(Nanos(5)), Some(Status::Signalled(9)))
    );
}
