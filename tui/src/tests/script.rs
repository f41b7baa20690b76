//! Writes a trace from a script of its threads.

use std::collections::HashMap;

use fastrand::Rng;
use fntrace_format::{
    Activity, AddressId, ChunkEncoder, End, Ending, FrameKind, Function, FunctionId, Module, Nanos,
    PointKind, Record, Reopened, Sample, Session, Sink, Site, SiteId, Source, Sources, Stall,
    Thread, ThreadId, Ticks, Trace, TraceWriter, Unpatched, Wait,
};
use fntrace_values::{Capture, Notation, Piece, Place, Signature, Type, TypeId, Value};
use tempfile::TempDir;

const ORIGIN: u64 = 7_000_000_000;

/// | Word | Meaning |
/// |---|---|
/// | `f{`, `f(7){` | `f` is entered, perhaps with an argument. `~` in a name is a space |
/// | `^f` | a frame of `f` is inherited |
/// | `}`, `}9`, `}!` | it returns, perhaps with a result, or it is unwound |
/// | `f:30` | a call of 30 microseconds with nothing inside |
/// | `30`, `%30` | 30 microseconds pass, or are lost in a stall |
/// | `@1,2=30`, `@blocked=30` | 30 microseconds pass, with a sample of these addresses or of a wait |
/// | `/` | the chunk ends |
///
/// Events take no time, so many share their nanosecond.
pub(super) struct Script {
    pub(super) folder: TempDir,
    writer: TraceWriter,
    sites: HashMap<String, SiteId>,
    threads: u32,
}

impl Script {
    pub(super) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut writer =
            TraceWriter::create(folder.path().join("trace"), fntrace_format::Keep::All).unwrap();
        let executable = "/bin/shop".to_owned();
        writer.describe(&Record::Module(Module {
            path: executable.clone(),
            selected: 40,
            unpatched: vec![Unpatched {
                name: "tiny".into(),
                reason: "too small".into(),
                ..Unpatched::default()
            }],
            ..Module::default()
        }));
        writer.describe(&Record::Session(Session {
            executable,
            ..Session::default()
        }));
        let integer = Type::Integer(1, Notation::Unsigned);
        writer.describe(&Record::Types(vec![(TypeId(0), integer)]));
        Self {
            folder,
            writer,
            sites: HashMap::new(),
            threads: 0,
        }
    }

    pub(super) fn thread(mut self, name: &str, words: &str) -> Self {
        let id = ThreadId(self.threads);
        self.threads += 1;
        self.writer.describe(&Record::Thread(Thread {
            id,
            tid: 500 + id.0,
            name: name.into(),
            ..Thread::default()
        }));
        let (mut chunk, mut now) = (ChunkEncoder::new(id), Ticks(ORIGIN));
        let later = |now: Ticks, micros: &str| Ticks(now.0 + 1000 * micros.parse::<u64>().unwrap());
        let words = words.split(' ').filter(|word| !word.trim().is_empty());
        for word in words.chain(["/"]) {
            let word = word.trim_matches('\n');
            let leaf = (word.rsplit_once(':')).filter(|(_, micros)| micros.parse::<u64>().is_ok());
            if let Some(call) = word.strip_suffix('{') {
                let with_argument = call.strip_suffix(')').and_then(|call| call.split_once('('));
                match with_argument.filter(|(name, _)| !name.ends_with('~')) {
                    Some((name, n)) => {
                        chunk.enter_with(self.site(name, true), now, &[n.parse().unwrap()])
                    }
                    None => chunk.enter(self.site(call, false), now),
                }
            } else if let Some((name, micros)) = leaf {
                chunk.enter(self.site(name, false), now);
                now = later(now, micros);
                chunk.exit(Ending::Returned, now);
            } else {
                match word.split_at(1) {
                    ("/", _) => {}
                    ("^", name) => chunk.reopen(self.site(name, false), now, Reopened::Inherited),
                    ("}", "") => chunk.exit(Ending::Returned, now),
                    ("}", "!") => chunk.exit(Ending::Unwound, now),
                    ("}", n) => chunk.exit_with(Ending::Returned, now, &[n.parse().unwrap()]),
                    ("%", micros) => {
                        chunk.stall(now, later(now, micros), Stall::Patching);
                        now = later(now, micros);
                    }
                    ("@", sample) => {
                        let (stack, micros) = sample.split_once('=').unwrap();
                        let ids = stack.split(',').map(|id| id.parse().map(AddressId));
                        let (activity, stack) = match ids.collect() {
                            Ok(stack) => (Activity::Running, stack),
                            Err(_) => (Activity::Waiting(Wait::Blocked), Vec::new()),
                        };
                        let time = Nanos(later(now, micros).0 - now.0);
                        let sample = Sample {
                            activity,
                            time,
                            stack,
                        };
                        chunk.point(PointKind::Sample, now, &sample.to_payload());
                        now = later(now, micros);
                    }
                    _ => now = later(now, word),
                }
            }
            if word == "/" || chunk.is_full() {
                let to_nanos = |ticks: Ticks| Nanos(ticks.0);
                self.writer.write_chunk(&mut chunk, to_nanos).unwrap();
            }
        }
        self
    }

    /// Describes a function that need not be called.
    pub(super) fn described(mut self, name: &str) -> Self {
        self.site(name, false);
        self
    }

    /// A function that has the name of a wait is that wait.
    fn site(&mut self, name: &str, has_values: bool) -> SiteId {
        let number = self.sites.len() as u32;
        *self.sites.entry(name.into()).or_insert_with(|| {
            let size = 1;
            let place = Place::Pieces(vec![Piece {
                at: 0,
                size,
                from: 0,
                is_bit: false,
            }]);
            let values = vec![Value {
                name: "id".into(),
                place,
                ..Value::default()
            }];
            let (id, function, byte) =
                (SiteId(number), FunctionId(number), Capture { size, values });
            let name = name.replace('~', " ");
            let wait = [Wait::Blocked, Wait::Preempted]
                .into_iter()
                .find(|wait| wait.name() == name);
            self.writer.describe(&Record::Function(Function {
                id: function,
                kind: wait.map_or_else(FrameKind::default, FrameKind::Wait),
                name,
                signature: has_values.then(|| Signature {
                    entry: byte.clone(),
                    exit: byte,
                    ..Signature::default()
                }),
                ..Function::default()
            }));
            self.writer.describe(&Record::Site(Site {
                id,
                function,
                ..Site::default()
            }));
            id
        })
    }

    /// Gives a function a file with this text, and its lines of definition and call in that.
    pub(super) fn source(mut self, name: &str, text: &str, defined: u32, called: u32) -> Self {
        let path = self.folder.path().join("shop.c");
        std::fs::write(&path, text).unwrap();
        let at = |line| Source {
            file: path.to_str().unwrap().into(),
            line,
        };
        let site = self.sites[name];
        let sources = Sources::new([(FunctionId(site.0), at(defined))], [(site, at(called))]);
        self.writer.describe(&Record::Sources(sources));
        self
    }

    pub(super) fn end(&mut self) -> Trace {
        self.writer.describe(&Record::End(End::default()));
        self.cut()
    }

    pub(super) fn cut(&mut self) -> Trace {
        self.writer.flush().unwrap();
        Trace::open(self.folder.path().join("trace")).unwrap()
    }

    /// The trace that the snapshots show.
    pub(super) fn shop() -> Self {
        let orders = "main{ setup:400 \
            serve{ \
              order(1){ parse:100 price{ lookup:200 100 } }5 \
              order(2){ parse:100 price{ lookup:1900 lookup:300 100 } log:200 }7 / \
              order(3){ parse{ 200 }! %500 }0 \
              400 } \
            log:300 }";
        let writer = "1000 flush{ write:900 100 } 1000 flush{ write:400 100 }";
        Self::new().thread("shop", orders).thread("writer", writer)
    }

    /// Up to three threads, in small chunks. Some end inside their calls.
    pub(super) fn random(rng: &mut Rng, names: &[&str]) -> Self {
        let mut script = Self::new();
        for _ in 0..rng.usize(1..=3) {
            let (mut words, mut depth) = (Vec::new(), 0);
            for _ in 0..rng.usize(..300) {
                let (name, micros) = (names[rng.usize(..names.len())], rng.u64(..4).pow(4));
                let choice = rng.u8(..16);
                words.push(match choice {
                    0..4 => format!("{name}{{"),
                    4..8 if depth > 0 => ["}", "}", "}!"][rng.usize(..3)].into(),
                    4..11 => format!("{name}:{micros}"),
                    11..14 => micros.to_string(),
                    14 => format!("%{}", micros + 1),
                    _ => "/".into(),
                });
                depth += usize::from(choice < 4);
                depth -= usize::from((4..8).contains(&choice) && depth > 0);
            }
            script = script.thread(names[0], &words.join(" "));
        }
        script
    }
}
