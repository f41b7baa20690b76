//! Plain `dump`: each event on a line, thread by thread, in the manner of uftrace.

use std::fmt::{self, Arguments};
use std::io::Write;

use fntrace_format::{Nanos, SampledFrames, SiteId, ThreadId};

use super::timeline::{Timeline, Track, argument_texts};
use crate::analysis::{Addresses, Call, Frame, View, ending_mark};

pub(super) struct Raw<'a> {
    view: &'a View<'a>,
    buffer: Vec<u8>,
    addresses: Addresses<'a>,
    thread: ThreadId,
    tid: String,
}

impl<'a> Raw<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            buffer: Vec::new(),
            addresses: Addresses::new(view),
            thread: ThreadId(0),
            tid: String::new(),
        }
    }

    fn line(&mut self, text: Arguments) {
        // Writing to a `Vec` can't fail.
        let _ = writeln!(self.buffer, "{text}");
    }

    fn event(&mut self, time: Nanos, kind: &str, text: Arguments) {
        let (seconds, nanos) = (time.0 / 1_000_000_000, time.0 % 1_000_000_000);
        let (buffer, tid) = (&mut self.buffer, &self.tid);
        // Writing to a `Vec` can't fail.
        let _ = writeln!(buffer, "{seconds}.{nanos:09} {tid}: [{kind:5}] {text}");
    }

    fn edge(&mut self, time: Nanos, kind: &str, site: SiteId, depth: usize, mark: Option<&str>) {
        let name = self.view.name(site);
        let mark = mark.map_or_else(String::new, |mark| format!(" ({mark})"));
        let address = self.addresses.of(site, self.thread, time);
        let at = fmt::from_fn(|out| match address {
            Some(address) => write!(out, "{address:x}"),
            None => out.write_str("?"),
        });
        let text = format_args!("{name}({at}) depth: {depth}{mark}");
        self.event(time, kind, text);
    }
}

impl Timeline for Raw<'_> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    fn begin_track(&mut self, track: &Track) {
        let tid = self.view.tid(track.thread);
        self.line(format_args!("reading task {tid} ({})", track.name));
        self.tid = format!("{tid:>6}");
        self.thread = track.thread;
    }

    fn open(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        let mark = frame
            .reopened
            .map(|why| self.view.reopened_mark(frame.site, why));
        self.edge(frame.start, "entry", frame.site, depth, mark);
        let (texts, length) = (argument_texts(self.view, frame, arguments), arguments.len());
        if !texts.is_empty() {
            self.event(frame.start, "args", format_args!("length = {length}"));
        }
        for (index, (name, text)) in texts.iter().enumerate() {
            self.line(format_args!("  args[{index}] {name}: {text}"));
        }
    }

    /// A frame that is still open has no exit to list.
    fn close(&mut self, call: &Call, result: &[u8]) {
        let site = call.frame.site;
        if call.ending.is_some() {
            self.edge(call.end, "exit", site, call.depth, ending_mark(call.ending));
        }
        if let Some(text) = self.view.result_text(site, call.ending, result) {
            let length = result.len();
            self.event(call.end, "retval", format_args!("length = {length}"));
            self.line(format_args!("  retval: {text}"));
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, text: &str) {
        let nanos = to.0 - from.0;
        self.event(from, "stall", format_args!("{text}, for {nanos} ns"));
    }

    fn sample(&mut self, sample: &SampledFrames, time: Nanos) {
        let label = |&site: &SiteId| self.view.label_at(self.view.name_index(site));
        let stack = String::from_iter(sample.frames.iter().flat_map(|site| [" > ", label(site)]));
        self.event(time, "sample", format_args!("{} ns{stack}", sample.time.0));
    }

    fn instant(&mut self, time: Nanos, text: &str, is_own: bool) {
        let kind = if is_own { "lost" } else { "event" };
        self.event(time, kind, format_args!("{text}"));
    }
}
