//! The Trace Event JSON that Perfetto and `chrome://tracing` load, with uftrace's keys.

use fntrace_format::{Nanos, SiteId};
use serde_json::Value;

use super::flows::FlowEnd;
use super::timeline::{BySite, OWN_CATEGORY, Timeline, Track, source_text};
use crate::calls::{Call, Frame, ending_mark, reopened_mark};
use crate::escape::escape;
use crate::system_text;
use crate::view::View;

pub(super) struct Chrome<'a> {
    view: &'a View<'a>,
    sites: BySite<SiteText>,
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

struct Events {
    buffer: Vec<u8>,
    /// What every event of the current task has between its phase and its name.
    track: String,
    is_empty: bool,
    /// A time's whole milliseconds and their digits, which most events share with the one before.
    millis: (u64, String),
}

impl Events {
    /// `name` and `args` are JSON. Empty members of `args` are left out.
    #[inline(always)]
    fn add<const N: usize>(&mut self, time: Nanos, phase: u8, name: &str, args: [&str; N]) {
        if !std::mem::take(&mut self.is_empty) {
            self.text(",");
        }
        self.text("\n{\"ts\":");
        self.microseconds(time);
        self.text(",\"ph\":\"");
        self.buffer.push(phase);
        self.buffer.extend_from_slice(self.track.as_bytes());
        self.text(name);
        let mut has_args = false;
        for member in args.into_iter().filter(|member| !member.is_empty()) {
            self.text(if has_args { "," } else { ",\"args\":{" });
            self.text(member);
            has_args = true;
        }
        if has_args {
            self.text("}");
        }
        self.text("}");
    }

    #[inline(always)]
    fn microseconds(&mut self, time: Nanos) {
        let (millis, nanos) = (time.0 / 1_000_000, (time.0 % 1_000_000) as u32);
        if millis == 0 {
            return self.text(&format!("{}.{:03}", nanos / 1000, nanos % 1000));
        }
        if millis != self.millis.0 {
            self.millis = (millis, millis.to_string());
        }
        self.buffer.extend_from_slice(self.millis.1.as_bytes());
        let digit = |unit: u32| b'0' + (nanos / unit % 10) as u8;
        let (a, b, c) = (digit(100_000), digit(10_000), digit(1000));
        let (d, e, f) = (digit(100), digit(10), digit(1));
        self.buffer.extend_from_slice(&[a, b, c, b'.', d, e, f]);
    }

    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
    }
}

impl<'a> Chrome<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            sites: BySite::new(view),
            events: Events {
                buffer: b"{\"traceEvents\":[".into(),
                track: String::new(),
                is_empty: true,
                millis: (0, String::new()),
            },
        }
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
        let opened =
            (frame.reopened).map_or_else(String::new, |it| member("opened", reopened_mark(it)));
        let text = self.sites.get(site, || SiteText::new(view, site));
        (self.events).add(
            frame.start,
            b'B',
            &text.name,
            [&arguments, &opened, &text.source],
        );
    }

    #[cold]
    fn close_in_full(&mut self, call: &Call, result: &[u8]) {
        let (view, site) = (self.view, call.frame.site);
        let result = view.result_text(site, call.ending, result);
        let result = result.map_or_else(String::new, |text| member("retval", &text));
        let ended = ending_mark(call.ending).map_or_else(String::new, |it| member("ended", it));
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
        self.events.track = format!("\",\"pid\":{pid},\"tid\":{tid},\"name\":");
        let process = (track.process_name.as_ref()).map(|name| ("\"process_name\"", pid, name));
        for (key, id, name) in process
            .into_iter()
            .chain([("\"thread_name\"", tid, &track.name)])
        {
            let name = member("name", &format!("[{id}] {name}"));
            self.events.add(Nanos(0), b'M', key, [&name]);
        }
    }

    #[inline(always)]
    fn open(&mut self, frame: &Frame, _depth: usize, arguments: &[u8]) {
        if self.view.signature(frame.site).is_some() || frame.reopened.is_some() {
            return self.open_in_full(frame, arguments);
        }
        let text = (self.sites).get(frame.site, || SiteText::new(self.view, frame.site));
        (self.events).add(frame.start, b'B', &text.name, [&text.source]);
    }

    #[inline(always)]
    fn close(&mut self, call: &Call, result: &[u8]) {
        if self.view.signature(call.frame.site).is_some() || ending_mark(call.ending).is_some() {
            return self.close_in_full(call, result);
        }
        let site = call.frame.site;
        let text = self.sites.get(site, || SiteText::new(self.view, site));
        self.events.add(call.end, b'E', &text.name, []);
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
        let name = format!(
            r#"{name},"dur":0,"bind_id":"{:#x}","flow_{way}":true"#,
            end.id
        );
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
                ("recorded_time", system_text::date(session.recorded_at)),
                ("command_line", session.command_line.join(" ")),
            ];
            (members.map(|(key, text)| member(key, &escape(&text)))).join(",")
        });
        self.events.text(&format!(
            "\n], \"displayTimeUnit\": \"ns\", \"metadata\": {{{metadata}}} }}\n"
        ));
    }
}
