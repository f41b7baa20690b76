//! Traces that no writer of this version would produce.

use std::{env, fs};

use fastrand::Rng;
use fntrace_format::{Damage, Record, Session, Status, ThreadId, Trace};
use fntrace_replay::{
    Format, Layout, Options, RangeSpec, ReplayField, Report, ReportField, ThreadField, View,
};

use crate::bytes::{self, Frame};
use crate::script::{Recording, random_filters, random_script, record, text, thread_end};

#[test]
fn what_a_later_version_adds_is_skipped_and_owned_up_to() {
    let recording = record(&["main a . ."], &[]);
    let before = recording.replay(Options::default(), "all");
    let unknown_frame = Frame {
        kind: 77,
        head: vec![1],
        columns: vec![(1, vec![2])],
    };
    bytes::edit(&recording, "meta", |frames| {
        let lines = String::from_utf8(frames[0].columns[0].1.clone()).unwrap();
        let lines =
            lines.replace("\"size\":", "\"line\":[1,{}],\"size\":") + "{\"type\":{\"id\":1}}\n";
        frames[0].columns[0].1 = lines.into();
        frames.insert(1, unknown_frame.clone());
    });
    bytes::edit(&recording, "events.0", |frames| {
        let chunk = &mut frames[0];
        // A note and a reserved op before the first event, a field in the head, and a column.
        let [(2, ops), (3, deltas), ..] = &mut chunk.columns[..] else {
            panic!("no events")
        };
        ops.splice(..0, [8, 15]);
        deltas.splice(..0, [0, 0]);
        chunk.head[2] += 2;
        chunk.head.push(12345);
        let more = [(5, vec![99, 2, 0xff, 0xff]), (40, vec![1, 2, 3])];
        chunk.columns.extend(more);
        frames.insert(0, unknown_frame);
    });
    assert_eq!(recording.replay(Options::default(), "all"), before);
    assert_eq!(recording.trace().damage(), [Damage::Later(None)]);
}

/// Set `FNTRACE_FUZZ_ROUNDS` for a longer run.
#[test]
fn no_mutation_upsets_a_view() {
    let rounds = env::var("FNTRACE_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let scripts = [
            random_script(&mut rng, 80),
            random_script(&mut rng, 30)
                .replace(" c ", " with:typed faults ")
                .replace(" . . ", " gives:1 "),
        ];
        let end = thread_end(9, Some(Status::Signalled(6)));
        let records = [Record::Session(Session::default()), end];
        let recording = record(&[&scripts[0], &scripts[1]], &records);
        mutate(&recording, &mut rng);
        if let Ok(trace) = Trace::open(&recording.0) {
            show_every_way(&recording, &trace, &mut rng);
        }
    }
}

fn mutate(recording: &Recording, rng: &mut Rng) {
    let file = match rng.u32(..4) {
        0 => "meta",
        _ => "events.0",
    };
    match rng.u32(..6) {
        0 => {
            let path = recording.0.path().join(file);
            let mut bytes = fs::read(&path).unwrap();
            mutate_bytes(&mut bytes, rng);
            fs::write(path, bytes).unwrap();
        }
        1 => {
            let spoil = |body: &mut Vec<u8>| {
                if rng.bool() {
                    mutate_bytes(body, rng);
                }
            };
            bytes::edit_packed(recording, file, |_| {}, spoil);
        }
        _ => bytes::edit(recording, file, |frames| {
            (0..rng.u32(1..6)).for_each(|_| mutate_frames(frames, rng));
        }),
    }
}

fn mutate_frames(frames: &mut Vec<Frame>, rng: &mut Rng) {
    let Some(index) = rng.choice(0..frames.len()) else {
        return;
    };
    let other = rng.usize(..frames.len());
    let frame = &mut frames[index];
    let field = rng.usize(..frame.head.len());
    let column = rng.usize(..frame.columns.len());
    match rng.u32(..12) {
        0 => drop(frames.remove(index)),
        1 => frames.insert(other, frames[index].clone()),
        2 => frames.swap(index, other),
        3 | 4 => frame.head[field] = extreme(rng),
        5 | 6 => {
            frame.head[field] =
                frame.head[field].wrapping_add_signed(rng.i64(-2..3) << rng.u32(..16))
        }
        7 | 8 => {
            let bytes = &mut frame.columns[column].1;
            let digits = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()));
            if let Some(at) = rng.choice(digits) {
                bytes.splice(at..=at, extreme(rng).to_string().into_bytes());
            }
        }
        _ => mutate_bytes(&mut frame.columns[column].1, rng),
    }
}

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let Some(at) = rng.choice(0..bytes.len()) else {
        return;
    };
    match rng.u32(..5) {
        0 => bytes[at] ^= 1 << rng.u32(..8),
        1 => bytes[at] = rng.u8(..20),
        2 => drop(bytes.splice(at..=at, bytes::varint(extreme(rng)))),
        3 => drop(bytes.drain(at..rng.usize(at..=bytes.len()))),
        _ => bytes.extend_from_within(at..),
    }
}

fn extreme(rng: &mut Rng) -> u64 {
    let bits = rng.choice([0, 1, 8, 31, 32, 63, 64]).unwrap();
    let power = 1u64.checked_shl(bits).unwrap_or(0);
    power.wrapping_sub(rng.u64(..3))
}

fn show_every_way(recording: &Recording, trace: &Trace, rng: &mut Rng) {
    let mut options = random_filters(rng);
    options.range = RangeSpec::parse(rng.choice(["~", "~", "20us~90us"]).unwrap()).unwrap();
    let view = View::new(trace, options.clone());
    let fields = ReportField::parse_list("all,p99", &[]).unwrap();
    let layout = Layout {
        fields: ReplayField::parse_list("all", &[]).unwrap(),
        fold: rng.bool(),
        flat: rng.u32(..8) == 0,
        ..Layout::default()
    };
    let thread_fields = ThreadField::parse_list("all").unwrap();
    for shown in [
        recording.laid_out(options.clone(), &layout),
        text(|out| Report::in_parts(&view, &fields, &[], rng.u64(..40)).write(Format::Text, out)),
        text(|out| fntrace_replay::thread_report(&view, &thread_fields, &[], Format::Text, out)),
        text(|out| fntrace_replay::thread_list(trace, Format::Text, out)),
        fntrace_replay::unmatched(trace, &options).concat(),
        text(|out| fntrace_replay::info(trace.metadata(), Format::Text, out)),
        text(|out| fntrace_replay::open_stack(&view, ThreadId(0), out)),
    ] {
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{shown:?}"
        );
    }
    assert!(!trace.damage().contains(&Damage::StillRecording));

    let export = recording.chrome(options);
    let events = export["traceEvents"].as_array().unwrap();
    let count = |phase| events.iter().filter(|event| event["ph"] == phase).count();
    assert_eq!(count("B"), count("E"));
}
