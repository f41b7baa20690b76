//! The Trace Event JSON that Perfetto and `chrome://tracing` load, with uftrace's keys.

use fntrace_format::{Nanos, SiteId};
use serde_json::Value;

use super::flows::FlowEnd;
use super::timeline::{BySite, OWN_CATEGORY, Timeline, Track, source_text};
use crate::analysis::{Call, Frame, View, ending_mark, escape};
use crate::text::date;

pub(super) struct Chrome<'a> {
    view: &'a View<'a>,
    sites: BySite<SiteText>,
    places: BySite<TailPlace>,
    /// For each site that the present track has used: all that follows the time in a plain entry,
    /// and in a plain exit. Side by side, those of many thousand functions stay in the cache.
    tails: Vec<u8>,
    events: Events,
}

/// As JSON.
struct SiteText {
    name: String,
    /// A member of `args`, or nothing.
    source: String,
}

impl SiteText {
    #[cold]
    fn new(view: &View, site: SiteId) -> Self {
        let source = view.source(site).map(source_text);
        Self {
            name: string(view.name(site)),
            source: source.map_or_else(String::new, |text| member("srcline", &text)),
        }
    }
}

/// Where a site's two tails are.
#[derive(Clone, Copy, Default)]
struct TailPlace {
    /// The number of the track that they were written for.
    track: u64,
    /// The start of the first, that of the second, and its end.
    edges: [usize; 3],
}

/// Perfetto takes a string that ends in a backslash to go on, and gives up on the whole file.
fn string(text: &str) -> String {
    match text.strip_suffix('\\') {
        Some(rest) => Value::from(format!(r"{rest}\x5c")).to_string(),
        None => Value::from(text).to_string(),
    }
}

fn member(key: &str, text: &str) -> String {
    format!("\"{key}\":{}", string(text))
}

#[derive(Default)]
struct TrackText {
    /// Counts the tracks from 1.
    number: u64,
    /// What every event of it has between its phase and its name.
    ids: String,
}

impl TrackText {
    /// `name` and `args` are JSON. Empty members of `args` are left out.
    fn write_tail(&self, phase: u8, name: &str, args: &[&str], out: &mut Vec<u8>) {
        out.extend_from_slice(b",\"ph\":\"");
        out.push(phase);
        let mut text = |text: &str| out.extend_from_slice(text.as_bytes());
        text(&self.ids);
        text(name);
        let mut has_args = false;
        for member in args.iter().filter(|member| !member.is_empty()) {
            text(if has_args { "," } else { ",\"args\":{" });
            text(member);
            has_args = true;
        }
        text(if has_args { "}}" } else { "}" });
    }
}

#[derive(Default)]
struct Events {
    buffer: Vec<u8>,
    track: TrackText,
    has_begun: bool,
    /// An event as far as the whole milliseconds of its time, which most share with the one before.
    head: Head,
}

#[derive(Default)]
struct Head {
    /// Never 0 once it is in use.
    millis: u64,
    /// Copying all of them is quicker than copying a varying number.
    bytes: [u8; 24],
    length: usize,
}

impl Events {
    fn add<const N: usize>(&mut self, time: Nanos, phase: u8, name: &str, args: [&str; N]) {
        self.begin(time);
        self.track.write_tail(phase, name, &args, &mut self.buffer);
    }

    /// Writes an event as far as its time, in microseconds.
    #[inline(always)]
    fn begin(&mut self, time: Nanos) {
        let (millis, nanos) = (time.0 / 1_000_000, (time.0 % 1_000_000) as u32);
        if millis != self.head.millis || millis == 0 {
            return self.begin_afresh(millis, nanos);
        }
        let end = self.buffer.len() + self.head.length;
        self.buffer.extend_from_slice(&self.head.bytes);
        self.buffer.truncate(end);
        let digit = |unit: u32| b'0' + (nanos / unit % 10) as u8;
        let (a, b, c) = (digit(100_000), digit(10_000), digit(1000));
        let (d, e, f) = (digit(100), digit(10), digit(1));
        self.buffer.extend_from_slice(&[a, b, c, b'.', d, e, f]);
    }

    #[cold]
    fn begin_afresh(&mut self, millis: u64, nanos: u32) {
        let comma = if self.has_begun { "," } else { "" };
        self.has_begun = true;
        let micros = 1000 * millis + u64::from(nanos / 1000);
        self.text(&format!("{comma}\n{{\"ts\":{micros}.{:03}", nanos % 1000));
        let head = format!(",\n{{\"ts\":{millis}");
        (self.head.millis, self.head.length) = (millis, head.len());
        self.head.bytes[..head.len()].copy_from_slice(head.as_bytes());
    }

    fn text(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
    }
}

impl<'a> Chrome<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            sites: BySite::new(view),
            places: BySite::new(view),
            tails: Vec::new(),
            events: Events {
                buffer: b"{\"traceEvents\":[".into(),
                ..Events::default()
            },
        }
    }

    /// Writes an entry or an exit that has nothing of its own, unless its function has values.
    #[inline(always)]
    fn add_plain(&mut self, site: SiteId, time: Nanos, is_exit: bool) -> bool {
        if self.view.signature(site).is_some() {
            return false;
        }
        let mut place = *self.places.get(site, TailPlace::default);
        if place.track != self.events.track.number {
            place = self.write_tails(site);
        }
        let [start, middle, end] = place.edges;
        let tail = if is_exit { middle..end } else { start..middle };
        self.events.begin(time);
        self.events.buffer.extend_from_slice(&self.tails[tail]);
        true
    }

    #[cold]
    fn write_tails(&mut self, site: SiteId) -> TailPlace {
        let text = self.sites.get(site, || SiteText::new(self.view, site));
        let (track, start) = (&self.events.track, self.tails.len());
        track.write_tail(b'B', &text.name, &[&text.source], &mut self.tails);
        let middle = self.tails.len();
        track.write_tail(b'E', &text.name, &[], &mut self.tails);
        let place = self.places.get(site, TailPlace::default);
        (place.track, place.edges) = (track.number, [start, middle, self.tails.len()]);
        *place
    }

    #[cold]
    fn open_in_full(&mut self, frame: &Frame, arguments: &[u8]) {
        let (view, site) = (self.view, frame.site);
        let mut text = String::new();
        if let Some(signature) = view.arguments_of(site, frame.reopened) {
            signature.write_arguments(&view.metadata().types, arguments, &mut text);
        }
        let arguments = match text.is_empty() {
            true => text,
            false => member("arguments", &format!("({text})")),
        };
        let opened = (frame.reopened).map_or_else(String::new, |why| {
            member("opened", view.reopened_mark(site, why))
        });
        let text = self.sites.get(site, || SiteText::new(view, site));
        let args = [arguments.as_str(), &opened, &text.source];
        self.events.add(frame.start, b'B', &text.name, args);
    }

    #[cold]
    fn close_in_full(&mut self, call: &Call, result: &[u8]) {
        let (view, site) = (self.view, call.frame.site);
        let result = view.result_text(site, call.ending, result);
        let result = result.map_or_else(String::new, |text| member("retval", &text));
        let ended = ending_mark(call.ending).map_or_else(String::new, |mark| member("ended", mark));
        let text = self.sites.get(site, || SiteText::new(view, site));
        (self.events).add(call.end, b'E', &text.name, [&result, &ended]);
    }
}

/// A name, and with it the category of fntrace's own events.
fn own_name(text: &str) -> String {
    format!("{},{}", string(text), member("cat", OWN_CATEGORY))
}

impl Timeline for Chrome<'_> {
    const HAS_FLOWS: bool = true;
    const HAS_COUNTERS: bool = true;

    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.events.buffer
    }

    fn begin_track(&mut self, track: &Track) {
        let Track { pid, tid, .. } = *track;
        self.events.track.number += 1;
        self.tails.clear();
        self.events.track.ids = format!("\",\"pid\":{pid},\"tid\":{tid},\"name\":");
        let process = (track.process_name.as_ref()).map(|name| ("\"process_name\"", pid, name));
        let thread = ("\"thread_name\"", tid, &track.name);
        for (key, id, name) in process.into_iter().chain([thread]) {
            let name = member("name", &format!("[{id}] {name}"));
            self.events.add(Nanos(0), b'M', key, [&name]);
        }
    }

    #[inline(always)]
    fn open(&mut self, frame: &Frame, _depth: usize, arguments: &[u8]) {
        if frame.reopened.is_some() || !self.add_plain(frame.site, frame.start, false) {
            self.open_in_full(frame, arguments);
        }
    }

    #[inline(always)]
    fn close(&mut self, call: &Call, result: &[u8]) {
        if ending_mark(call.ending).is_some() || !self.add_plain(call.frame.site, call.end, true) {
            self.close_in_full(call, result);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, text: &str) {
        let name = own_name(text);
        self.events.add(from, b'B', &name, []);
        self.events.add(to, b'E', &name, []);
    }

    fn instant(&mut self, time: Nanos, text: &str, is_own: bool) {
        let name = match is_own {
            true => own_name(text),
            false => string(text),
        };
        self.events.add(time, b'i', &name, []);
    }

    fn flow(&mut self, end: &FlowEnd) {
        let (name, way) = (string(end.name), if end.is_head { "in" } else { "out" });
        let id = end.id;
        let name = format!(r#"{name},"dur":0,"bind_id":"{id:#x}","flow_{way}":true"#);
        self.events
            .add(end.time, b'X', &name, [&member("delay", &end.delay)]);
    }

    fn heap(&mut self, _: &Track, samples: &[(Nanos, u64)]) {
        for (time, bytes) in samples {
            let value = format!("\"bytes\":{bytes}");
            self.events.add(*time, b'C', "\"heap\"", [&value]);
        }
    }

    fn end(&mut self) {
        let session = self.view.metadata().session.as_ref();
        let metadata = session.map_or_else(String::new, |session| {
            let members = [
                ("version", format!("fntrace {}", session.version)),
                ("recorded_time", date(session.recorded_at)),
                ("command_line", session.command_line.join(" ")),
            ];
            (members.map(|(key, text)| member(key, &escape(&text)))).join(",")
        });
        self.events.text(&format!(
            "\n], \"displayTimeUnit\": \"ns\", \"metadata\": {{{metadata}}} }}\n"
        ));
    }
}
