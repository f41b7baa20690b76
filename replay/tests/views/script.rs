//! Writes a trace from a few words.

use std::io::{self, Write};

use fastrand::Rng;
use fntrace_filter::{Kind, Rule, Syntax};
use fntrace_format::{
    ChunkEncoder, Counters, End, Ending, FileAddress, FrameKind, Function, FunctionId, Mapping,
    Module, Nanos, Reading, Record, Reopened, Sink, Site, SiteId, Stall, Status, Thread, ThreadId,
    Ticks, Trace, TraceWriter, Wait,
};
use fntrace_replay::{
    Export, ExportFormat, Format, Layout, Options, RangeSpec, ReplayField, Report, ReportField,
    SortKey, View,
};
use fntrace_values::{Capture, Notation, Piece, Place, Signature, Type, TypeId, Value};
use tempfile::TempDir;

pub(crate) const START: u64 = 5_000_000_000;

pub(crate) struct Recording(pub(crate) TempDir);

/// Records one thread for each script, then `records`. Each event takes a microsecond.
///
/// | Word | Meaning |
/// |---|---|
/// | `f`, `inherited:f`, `resumed:f` | opens a frame |
/// | `.`, `unwound`, `suspended`, `estimated`, `tail`, `exec` | closes one |
/// | `+5`, `stall:5` | microseconds pass |
/// | `blocked`, `preempted` | opens a wait |
/// | `with:f`, `gives:7` | opens a frame of `f` with an argument; closes one with a result |
/// | `faults` | a `read=` trigger reads |
/// | `gap` | events are lost |
/// | `/` | the chunk ends |
pub(crate) fn record(scripts: &[&str], records: &[Record]) -> Recording {
    record_at_pace(scripts, records, 1000)
}

/// Like [`record`], but each event takes `pace` nanoseconds.
pub(crate) fn record_at_pace(scripts: &[&str], records: &[Record], pace: u64) -> Recording {
    let dir = TempDir::new().unwrap();
    let mut writer = TraceWriter::create(&dir, fntrace_format::Keep::All).unwrap();
    writer.describe(&Record::Module(Module {
        path: "/bin/prog".into(),
        ..Module::default()
    }));
    writer.describe(&Record::Mapping(Mapping {
        pid: 100,
        bias: 0x5000,
        ..Mapping::default()
    }));
    let byte = Type::Integer(1, Notation::Unsigned);
    writer.describe(&Record::Types(vec![(TypeId::default(), byte)]));
    let mut names = Vec::new();
    for (id, script) in (0..).map(ThreadId).zip(scripts) {
        let name = format!("thread{}", id.0);
        writer.describe(&Record::Thread(Thread {
            id,
            pid: 100,
            tid: 100 + id.0,
            name,
            ..Thread::default()
        }));
        let (mut encoder, mut time) = (ChunkEncoder::new(id), START);
        for word in script.split_whitespace().chain(["/"]) {
            let now = Ticks(time);
            let mut site = |name| site(name, &mut names, &mut writer);
            let micros = |digits: &str| 1000 * digits.parse::<u64>().unwrap();
            match word.split_once(':').unwrap_or((word, "")) {
                ("/", _) => {
                    let to_nanos = |ticks: Ticks| Nanos(ticks.0);
                    writer.write_chunk(&mut encoder, to_nanos).unwrap();
                    continue;
                }
                (pause, _) if pause.starts_with('+') => {
                    time += micros(pause);
                    continue;
                }
                ("stall", length) => {
                    time += micros(length);
                    encoder.stall(now, Ticks(time), Stall::RingFull);
                    continue;
                }
                ("with", name) => encoder.enter_with(site(name), now, &[42]),
                ("gives", result) => {
                    encoder.exit_with(Ending::Returned, now, &[result.parse().unwrap()])
                }
                ("faults", _) => {
                    let reading = Reading {
                        counters: Counters::PageFaults,
                        is_difference: true,
                        delay: Nanos(412_000),
                        values: vec![0, -3],
                    };
                    let (kind, payload) = reading.to_point();
                    encoder.point(kind, now, &payload);
                }
                ("gap", _) => encoder.gap(now),
                (".", _) => encoder.exit(Ending::Returned, now),
                ("unwound", _) => encoder.exit(Ending::Unwound, now),
                ("suspended", _) => encoder.exit(Ending::Suspended, now),
                ("estimated", _) => encoder.exit(Ending::Estimated, now),
                ("tail", _) => encoder.exit(Ending::TailCalled, now),
                ("exec", _) => encoder.exit(Ending::Replaced, now),
                ("inherited", name) => encoder.reopen(site(name), now, Reopened::Inherited),
                ("resumed", name) => encoder.reopen(site(name), now, Reopened::Resumed),
                _ => encoder.enter(site(word), now),
            }
            time += pace;
        }
    }
    writer.describe(&Record::End(End::default()));
    records.iter().for_each(|record| writer.describe(record));
    writer.flush().unwrap();
    Recording(dir)
}

fn site<'a>(name: &'a str, names: &mut Vec<&'a str>, writer: &mut TraceWriter) -> SiteId {
    if let Some(index) = names.iter().position(|&known| known == name) {
        return SiteId(index as u32);
    }
    let (id, function) = (SiteId(names.len() as u32), FunctionId(names.len() as u32));
    names.push(name);
    writer.describe(&Record::Function(Function {
        id: function,
        name: name.into(),
        address: FileAddress(0x100 * names.len() as u64),
        size: 32,
        signature: name.starts_with("typed").then(one_byte_each_way),
        kind: match name {
            "blocked" => FrameKind::Wait(Wait::Blocked),
            "preempted" => FrameKind::Wait(Wait::Preempted),
            _ => FrameKind::default(),
        },
        ..Function::default()
    }));
    writer.describe(&Record::Site(Site {
        id,
        function,
        ..Site::default()
    }));
    id
}

fn one_byte_each_way() -> Signature {
    let piece = Piece {
        at: 0,
        size: 1,
        from: 0,
        is_bit: false,
    };
    let value = Value {
        place: Place::Pieces(vec![piece]),
        ..Value::default()
    };
    let capture = Capture {
        size: 1,
        values: vec![value],
    };
    Signature {
        entry: capture.clone(),
        exit: capture,
        ..Signature::default()
    }
}

pub(crate) fn random_script(rng: &mut Rng, words: usize) -> String {
    let choices = "a b c d inherited:a resumed:b . . . . unwound estimated +3 +40 stall:20 gap /";
    let choices: Vec<_> = choices.split(' ').collect();
    Vec::from_iter((0..words).map(|_| choices[rng.usize(..choices.len())])).join(" ")
}

/// The default options, after `change`.
pub(crate) fn options_with(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

/// `-t` in nanoseconds, `-D`, and the arguments of `-T`.
pub(crate) fn filtered(min_duration: u64, max_depth: Option<u32>, triggers: &str) -> Options {
    let parse = |text| Rule::parse(text, Kind::Trigger, Syntax::Regex).unwrap();
    options_with(|options| {
        options.rules.functions = triggers.split_whitespace().flat_map(parse).collect();
        options.rules.min_duration = Nanos(min_duration);
        options.rules.max_depth = max_depth;
    })
}

/// The argument of `-r`.
pub(crate) fn ranged(range: &str) -> Options {
    options_with(|options| options.range = RangeSpec::parse(range).unwrap())
}

pub(crate) fn thread_end(time: u64, status: Option<Status>) -> Record {
    let (thread, time) = (ThreadId(0), Nanos(time));
    Record::ThreadEnd {
        thread,
        time,
        status,
    }
}

pub(crate) fn random_filters(rng: &mut Rng) -> Options {
    let triggers = "a@filter b@notrace c@hide d@caller a@depth=2 b@time=9us c@trace a@backtrace \
                    b@trace_off d@trace_on c@finish";
    let triggers = rng.choose_multiple(triggers.split_whitespace(), 2);
    let triggers = triggers[..rng.usize(..3)].join(" ");
    let min_duration = rng.choice([0, 0, 2000, 100_000]).unwrap();
    filtered(min_duration, rng.bool().then(|| rng.u32(1..6)), &triggers)
}

pub(crate) fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

impl Recording {
    pub(crate) fn trace(&self) -> Trace {
        Trace::open(&self.0).unwrap()
    }

    pub(crate) fn replay(&self, options: Options, fields: &str) -> String {
        let layout = Layout {
            fields: ReplayField::parse_list(fields, &[]).unwrap(),
            ..Layout::default()
        };
        self.laid_out(options, &layout)
    }

    pub(crate) fn laid_out(&self, options: Options, layout: &Layout) -> String {
        text(|out| fntrace_replay::replay(&View::new(&self.trace(), options), layout, out))
    }

    pub(crate) fn report(&self, options: Options, fields: &str, keys: &str) -> String {
        let fields = ReportField::parse_list(fields, ReportField::DEFAULT).unwrap();
        let keys = SortKey::parse_list(keys, None).unwrap();
        text(|out| {
            Report::new(&View::new(&self.trace(), options), &fields, &keys).write(Format::Text, out)
        })
    }

    pub(crate) fn chrome(&self, options: Options) -> serde_json::Value {
        serde_json::from_str(&self.export(options, ExportFormat::Chrome)).unwrap()
    }

    pub(crate) fn export(&self, options: Options, format: ExportFormat) -> String {
        let trace = self.trace();
        let view = View::new(&trace, options);
        text(|out| Export::new(&view, format).write(out).map(drop))
    }
}

/// Compares with a snapshot that begins on a line of its own.
#[track_caller]
pub(crate) fn assert_text(found: &str, snapshot: &str) {
    assert!(
        snapshot.strip_prefix('\n') == Some(found),
        "found:\n{found}\nexpected:{snapshot}"
    );
}
