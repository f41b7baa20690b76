//! Perfetto's own format: a sequence of `TracePacket`s that hold `TrackEvent`s.
//!
//! Names and source lines are interned: each is spelt once, in a packet before its first use.

use fntrace_format::{Nanos, SiteId};

use super::flows::FlowEnd;
use super::protobuf::Fields;
use super::timeline::{BySite, OWN_CATEGORY, Timeline, Track, argument_texts, source_text};
use crate::analysis::{Call, Frame, View, ending_mark, escape};

/// The field numbers and constants of Perfetto's `perfetto_trace.proto`, by message.
mod packet {
    pub(super) const IN_TRACE: u32 = 1;
    pub(super) const TIMESTAMP: u32 = 8;
    pub(super) const SEQUENCE_ID: u32 = 10;
    pub(super) const EVENT: u32 = 11;
    pub(super) const INTERNED: u32 = 12;
    pub(super) const FLAGS: u32 = 13;
    pub(super) const TRACK: u32 = 60;
    pub(super) const FLAG_STATE_CLEARED: u64 = 1;
}

mod track {
    pub(super) const UUID: u32 = 1;
    pub(super) const NAME: u32 = 2;
    pub(super) const PARENT: u32 = 5;
    pub(super) const COUNTER: u32 = 8;
    pub(super) const COUNTER_UNIT: u32 = 3;
    pub(super) const UNIT_BYTES: u64 = 3;
    pub(super) const PROCESS: u32 = 3;
    pub(super) const THREAD: u32 = 4;
    pub(super) const PID: u32 = 1;
    pub(super) const TID: u32 = 2;
    pub(super) const THREAD_NAME: u32 = 5;
    pub(super) const PROCESS_NAME: u32 = 6;
}

mod event {
    pub(super) const ANNOTATION: u32 = 4;
    pub(super) const TYPE: u32 = 9;
    pub(super) const NAME_ID: u32 = 10;
    pub(super) const TRACK: u32 = 11;
    pub(super) const CATEGORY: u32 = 22;
    pub(super) const NAME: u32 = 23;
    pub(super) const COUNTER_VALUE: u32 = 30;
    pub(super) const SOURCE_ID: u32 = 34;
    pub(super) const FLOW: u32 = 47;
    pub(super) const TERMINATED_FLOW: u32 = 48;
    pub(super) const BEGIN: u64 = 1;
    pub(super) const END: u64 = 2;
    pub(super) const INSTANT: u64 = 3;
    pub(super) const COUNTER: u64 = 4;
}

mod annotation {
    pub(super) const NAME_ID: u32 = 1;
    pub(super) const TEXT: u32 = 6;
    pub(super) const NAME: u32 = 10;
    pub(super) const ENTRY: u32 = 11;
    pub(super) const TEXT_ID: u32 = 17;
}

mod interned {
    pub(super) const EVENT_NAME: u32 = 2;
    pub(super) const ANNOTATION_NAME: u32 = 3;
    pub(super) const SOURCE: u32 = 4;
    pub(super) const ANNOTATION_TEXT: u32 = 29;
    pub(super) const ID: u32 = 1;
    pub(super) const TEXT: u32 = 2;
    pub(super) const LINE: u32 = 4;
}

/// The id of the one annotation name that is common enough to be interned.
const CALLED_FROM: u64 = 1;

/// Keeps the tracks of processes apart from those of threads.
const FIRST_PROCESS_TRACK: u64 = 1 << 33;
/// Likewise the tracks of their heaps.
const FIRST_HEAP_TRACK: u64 = 1 << 40;

pub(super) struct Perfetto<'a> {
    view: &'a View<'a>,
    buffer: Vec<u8>,
    track: u64,
    /// The fields that the first event of each of a site's slices has.
    sites: BySite<Vec<u8>>,
    /// The last id that a site took for what it interned.
    last_id: u64,
    interned_bytes: u64,
}

impl<'a> Perfetto<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        let mut buffer = Vec::new();
        write_packet(&mut buffer, |out| {
            out.number(packet::FLAGS, packet::FLAG_STATE_CLEARED);
            out.message(packet::INTERNED, |out| {
                intern(out, interned::ANNOTATION_NAME, CALLED_FROM, "called_from");
            });
        });
        Self {
            view,
            buffer,
            track: 0,
            sites: BySite::new(view),
            last_id: 0,
            interned_bytes: 0,
        }
    }
}

#[inline(always)]
fn write_packet(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.message(packet::IN_TRACE, |out| {
        out.number(packet::SEQUENCE_ID, 1);
        fill(out);
    });
}

#[inline(always)]
fn write_event(
    out: &mut Vec<u8>,
    (track, time): (u64, Nanos),
    kind: u64,
    fill: impl FnOnce(&mut Vec<u8>),
) {
    write_packet(out, |out| {
        out.number(packet::TIMESTAMP, time.0);
        out.message(packet::EVENT, |out| {
            out.number(event::TYPE, kind);
            out.number(event::TRACK, track);
            fill(out);
        });
    });
}

fn intern(out: &mut Vec<u8>, table: u32, id: u64, text: &str) {
    out.message(table, |out| {
        out.number(interned::ID, id);
        out.text(interned::TEXT, text);
    });
}

fn annotate(out: &mut Vec<u8>, field: u32, name: &str, text: &str) {
    out.message(field, |out| {
        out.text(annotation::NAME, name);
        out.text(annotation::TEXT, text);
    });
}

/// Interns what there is to say of a site under `id`, and returns the fields that refer to it.
#[cold]
fn introduce(view: &View, site: SiteId, id: u64, out: &mut Vec<u8>) -> Vec<u8> {
    let mut fields = Vec::new();
    write_packet(out, |out| {
        out.message(packet::INTERNED, |out| {
            intern(out, interned::EVENT_NAME, id, view.name(site));
            fields.number(event::NAME_ID, id);
            if let Some(source) = view.source(site) {
                out.message(interned::SOURCE, |out| {
                    out.number(interned::ID, id);
                    out.text(interned::TEXT, &escape(&source.file));
                    out.number(interned::LINE, source.line.into());
                });
                fields.number(event::SOURCE_ID, id);
            }
            if let Some(source) = view.call_source(site) {
                intern(out, interned::ANNOTATION_TEXT, id, &source_text(source));
                fields.message(event::ANNOTATION, |out| {
                    out.number(annotation::NAME_ID, CALLED_FROM);
                    out.number(annotation::TEXT_ID, id);
                });
            }
        });
    });
    fields
}

#[cold]
fn annotate_arguments(view: &View, frame: &Frame, bytes: &[u8], out: &mut Vec<u8>) {
    let arguments = argument_texts(view, frame, bytes);
    if !arguments.is_empty() {
        out.message(event::ANNOTATION, |out| {
            out.text(annotation::NAME, "arguments");
            for (name, text) in &arguments {
                annotate(out, annotation::ENTRY, name, text);
            }
        });
    }
}

impl Timeline for Perfetto<'_> {
    const HAS_FLOWS: bool = true;
    const HAS_COUNTERS: bool = true;

    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    fn shared_bytes(&self) -> u64 {
        self.interned_bytes
    }

    fn begin_track(&mut self, track: &Track) {
        self.track = 1 + u64::from(track.thread.0);
        let mut describe = |uuid, kind, fill: &dyn Fn(&mut Vec<u8>)| {
            write_packet(&mut self.buffer, |out| {
                out.message(packet::TRACK, |out| {
                    out.number(track::UUID, uuid);
                    out.message(kind, |out| {
                        out.number(track::PID, track.pid);
                        fill(out);
                    });
                });
            });
        };
        if let Some(name) = &track.process_name {
            describe(FIRST_PROCESS_TRACK + track.pid, track::PROCESS, &|out| {
                out.text(track::PROCESS_NAME, name);
            });
        }
        describe(self.track, track::THREAD, &|out| {
            out.number(track::TID, track.tid);
            out.text(track::THREAD_NAME, &track.name);
        });
    }

    #[inline(always)]
    fn open(&mut self, frame: &Frame, _depth: usize, arguments: &[u8]) {
        let fields = self.sites.get(frame.site, || {
            self.last_id += 1;
            let before = self.buffer.len();
            let fields = introduce(self.view, frame.site, self.last_id, &mut self.buffer);
            self.interned_bytes += (self.buffer.len() - before) as u64;
            fields
        });
        let at = (self.track, frame.start);
        write_event(&mut self.buffer, at, event::BEGIN, |out| {
            out.extend_from_slice(fields);
            if self.view.signature(frame.site).is_some() {
                annotate_arguments(self.view, frame, arguments, out);
            }
            if let Some(why) = frame.reopened {
                annotate(
                    out,
                    event::ANNOTATION,
                    "opened",
                    self.view.reopened_mark(frame.site, why),
                );
            }
        });
    }

    #[inline(always)]
    fn close(&mut self, call: &Call, result: &[u8]) {
        let at = (self.track, call.end);
        write_event(&mut self.buffer, at, event::END, |out| {
            if let Some(text) = self.view.result_text(call.frame.site, call.ending, result) {
                annotate(out, event::ANNOTATION, "retval", &text);
            }
            if let Some(mark) = ending_mark(call.ending) {
                annotate(out, event::ANNOTATION, "ended", mark);
            }
        });
    }

    fn stall(&mut self, from: Nanos, to: Nanos, text: &str) {
        write_event(&mut self.buffer, (self.track, from), event::BEGIN, |out| {
            out.text(event::NAME, text);
            out.text(event::CATEGORY, OWN_CATEGORY);
        });
        write_event(&mut self.buffer, (self.track, to), event::END, |_| {});
    }

    fn flow(&mut self, end: &FlowEnd) {
        let field = match end.is_head {
            true => event::TERMINATED_FLOW,
            false => event::FLOW,
        };
        let at = (self.track, end.time);
        write_event(&mut self.buffer, at, event::INSTANT, |out| {
            out.text(event::NAME, end.name);
            out.fixed(field, end.id);
            annotate(out, event::ANNOTATION, "delay", &end.delay);
        });
    }

    fn heap(&mut self, track: &Track, samples: &[(Nanos, u64)]) {
        let uuid = FIRST_HEAP_TRACK + track.pid;
        write_packet(&mut self.buffer, |out| {
            out.message(packet::TRACK, |out| {
                out.number(track::UUID, uuid);
                out.number(track::PARENT, FIRST_PROCESS_TRACK + track.pid);
                out.text(track::NAME, "heap");
                out.message(track::COUNTER, |out| {
                    out.number(track::COUNTER_UNIT, track::UNIT_BYTES);
                });
            });
        });
        for &(time, bytes) in samples {
            write_event(&mut self.buffer, (uuid, time), event::COUNTER, |out| {
                out.number(event::COUNTER_VALUE, bytes);
            });
        }
    }

    fn instant(&mut self, time: Nanos, text: &str, is_own: bool) {
        let at = (self.track, time);
        write_event(&mut self.buffer, at, event::INSTANT, |out| {
            out.text(event::NAME, text);
            if is_own {
                out.text(event::CATEGORY, OWN_CATEGORY);
            }
        });
    }
}
