//! What the formats that list every event have in common.
//!
//! A timeline keeps the clock's own times so that threads line up. A stall is therefore a slice of
//! its own, which keeps it out of the self time of the function around it.

use std::collections::HashMap;
use std::io::{self, Write};

use fntrace_format::{Nanos, PointKind, SampledFrames, SiteId, Source, Stall, ThreadId};

use super::flows::{self, FlowEnd};
use super::heavy_paths::HeavyPaths;
use super::viewer_limits::ExportSize;
use crate::analysis::{Call, Frame, GAP_TEXT, View, Visitor, escape, stall_text};

/// Above every id that Linux gives out: where a thread's record is lost, it gets a track from here on.
const FIRST_MADE_UP_ID: u64 = 1 << 22;

/// The category of what is about fntrace and not about the program.
pub(super) const OWN_CATEGORY: &str = "fntrace";

/// A thread as a viewer knows it. Its names are safe to print.
pub(super) struct Track {
    pub(super) thread: ThreadId,
    pub(super) pid: u64,
    pub(super) tid: u64,
    pub(super) name: String,
    /// Set for the first track of each process.
    pub(super) process_name: Option<String>,
}

/// A format. It appends to its buffer, which is emptied every few thousand events.
pub(super) trait Timeline {
    /// Whether it shows wake-ups through [`flow`](Self::flow), and not as instants.
    const HAS_FLOWS: bool = false;
    /// Whether it has a use for [`heap`](Self::heap).
    const HAS_COUNTERS: bool = false;

    fn buffer(&mut self) -> &mut Vec<u8>;
    fn begin_track(&mut self, track: &Track);
    /// `arguments` is empty if there are none.
    fn open(&mut self, frame: &Frame, depth: usize, arguments: &[u8]);
    /// `result` is empty if there is none.
    fn close(&mut self, call: &Call, result: &[u8]);
    fn stall(&mut self, from: Nanos, to: Nanos, text: &str);
    /// Something that took no time. `is_own` puts it in [`OWN_CATEGORY`].
    fn instant(&mut self, time: Nanos, text: &str, is_own: bool);
    /// A sample, which only the list of raw events has a place for.
    fn sample(&mut self, _sample: &SampledFrames, _time: Nanos) {}
    /// An end of an arrow. These follow the other events of their track: viewers sort by time.
    fn flow(&mut self, _end: &FlowEnd) {}
    /// A process's live bytes over time. It follows the events of the first of its tracks.
    fn heap(&mut self, _track: &Track, _samples: &[(Nanos, u64)]) {}
    /// How many bytes the first calls of sites have written on behalf of the later ones.
    fn shared_bytes(&self) -> u64 {
        0
    }
    /// After the last event.
    fn end(&mut self) {}
}

/// Frames that never closed end with their thread.
pub(super) fn write<T: Timeline>(
    view: &View,
    format: T,
    out: &mut dyn Write,
) -> io::Result<ExportSize> {
    let mut empty = |buffer: &mut Vec<u8>| out.write_all(buffer).map(|()| buffer.clear());
    let mut feeder = Feeder {
        view,
        format,
        size: ExportSize::default(),
        openings: Vec::new(),
        heavy: HeavyPaths::new(view),
    };
    let flows = match T::HAS_FLOWS {
        true => flows::ends(view),
        false => HashMap::new(),
    };
    let curves = T::HAS_COUNTERS.then(|| &view.heap().curves);
    let mut counters = Vec::from_iter(curves.into_iter().flatten());
    for track in tracks(view) {
        feeder.format.begin_track(&track);
        let mut walk = view.walk(track.thread, feeder);
        while walk.advance() {
            empty(walk.visitor().format.buffer())?;
        }
        feeder = walk.finish();
        for end in flows.get(&track.thread).into_iter().flatten() {
            feeder.format.flow(end);
            empty(feeder.format.buffer())?;
        }
        for counter in counters.extract_if(.., |counter| counter.threads.contains(&track.thread)) {
            let samples = counter.within(view.range);
            if !samples.is_empty() {
                feeder.format.heap(&track, &samples);
            }
        }
    }
    feeder.format.end();
    empty(feeder.format.buffer())?;
    feeder.size.shared_bytes = feeder.format.shared_bytes();
    Ok(feeder.size)
}

fn tracks<'a>(view: &'a View) -> impl Iterator<Item = Track> + 'a {
    // A process is called what its first thread is, whether or not that is shown.
    let names = view.metadata().process_names.iter();
    let mut unnamed: HashMap<_, _> = names.map(|(&pid, name)| (pid, name)).collect();
    for info in view.metadata().threads.values() {
        unnamed.entry(info.thread.pid).or_insert(&info.thread.name);
    }
    view.threads().map(move |id| {
        let made_up = FIRST_MADE_UP_ID + u64::from(id.0);
        let thread = view.thread(id);
        Track {
            thread: id,
            pid: thread.map_or(made_up, |thread| thread.pid.into()),
            tid: thread.map_or(made_up, |thread| thread.tid.into()),
            name: view.thread_name(id).into_owned(),
            process_name: match thread {
                Some(thread) => (unnamed.remove(&thread.pid)).map(|name| escape(name).into_owned()),
                None => Some("?".into()),
            },
        }
    })
}

struct Feeder<'a, T> {
    view: &'a View<'a>,
    format: T,
    size: ExportSize,
    /// The bytes that each open frame has taken.
    openings: Vec<usize>,
    heavy: Option<HeavyPaths>,
}

impl<T> Feeder<'_, T> {
    fn shows_inside(&self, depth: usize) -> bool {
        (self.heavy.as_ref()).is_none_or(|heavy| heavy.shows_inside(depth))
    }
}

impl<T: Timeline> Visitor for Feeder<'_, T> {
    #[inline(always)]
    fn open_with(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        if let Some(heavy) = &mut self.heavy
            && !heavy.open(self.view.name_index(frame.site), depth)
        {
            return;
        }
        let before = self.format.buffer().len();
        self.format.open(frame, depth, arguments);
        self.openings.push(self.format.buffer().len() - before);
    }

    #[inline(always)]
    fn close_with(&mut self, call: &Call, result: &[u8]) {
        if (self.heavy.as_mut()).is_some_and(|heavy| !heavy.close(call.depth)) {
            return;
        }
        let before = self.format.buffer().len();
        self.format.close(call, result);
        let bytes = self.openings.pop().unwrap_or(0) + self.format.buffer().len() - before;
        self.size.add_call(call, bytes as u64);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall, depth: usize) {
        if self.shows_inside(depth) {
            self.size.reach(depth);
            self.format.stall(from, to, stall_text(why));
        }
    }

    fn sample(&mut self, sample: &SampledFrames, time: Nanos, open: &[Frame]) {
        if self.shows_inside(open.len()) {
            self.format.sample(sample, time);
        }
    }

    fn gap(&mut self, time: Nanos, depth: usize) {
        self.size.reach(depth);
        self.format.instant(time, GAP_TEXT, true);
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8], depth: usize) {
        let is_flow = T::HAS_FLOWS && kind == PointKind::Waking;
        if !is_flow
            && self.shows_inside(depth)
            && let Some(text) = self.view.point_text(kind, payload)
        {
            self.size.reach(depth);
            self.format.instant(time, &text, false);
        }
    }
}

/// Something that a format works out once for each site.
pub(super) struct BySite<T> {
    dense: Vec<Option<T>>,
    /// Ids so large that only a damaged trace has them.
    sparse: HashMap<SiteId, T>,
}

impl<T> BySite<T> {
    pub(super) fn new(view: &View) -> Self {
        Self {
            dense: view.metadata().sites.keys().map(|_| None).collect(),
            sparse: HashMap::new(),
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, site: SiteId, make: impl FnOnce() -> T) -> &mut T {
        match self.dense.get_mut(site.0 as usize) {
            Some(slot) => slot.get_or_insert_with(make),
            None => self.sparse.entry(site).or_insert_with(make),
        }
    }
}

/// The name and the text of each argument that is to be shown.
#[inline(always)]
pub(super) fn argument_texts(view: &View, frame: &Frame, bytes: &[u8]) -> Vec<(String, String)> {
    let signature = view.arguments_of(frame.site, frame.reopened);
    signature.map_or_else(Vec::new, |signature| {
        signature.arguments(&view.metadata().types, bytes)
    })
}

/// Such as `src/main.rs:12`, safe to print.
pub(super) fn source_text(source: &Source) -> String {
    format!("{}:{}", escape(&source.file), source.line)
}
