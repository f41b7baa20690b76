//! The perf events that tell of one thread's waits, and their records.

use crate::features::perf::{Buffer, RawRecord, open};
use fntrace_process::{Tid, words_of};
use perf_event_open_sys::bindings as sys;
use std::io;
use std::os::fd::OwnedFd;

/// A sample with the deepest stack that the kernel gives by default is smaller.
const LARGEST_RECORD: u64 = 1280;

/// What the kernel says of a thread.
pub(super) enum Record<'a> {
    Out {
        is_preempted: bool,
    },
    In,
    /// A tracepoint was hit: the kernel's stack, innermost first, and the tracepoint's fields.
    Hit(&'a [u64], &'a [u8]),
    /// It has given this thread this name.
    Renamed(Tid, &'a [u8]),
    /// Records before this one were dropped.
    Lost,
}

/// An event that counts nothing, and tells of each context switch and each name that the thread
/// gives. Thread 0 is the caller.
pub(super) fn switches(tid: Tid) -> io::Result<OwnedFd> {
    let nothing = sys::PERF_COUNT_SW_DUMMY.into();
    open(tid, sys::PERF_TYPE_SOFTWARE, nothing, |event| {
        event.set_exclude_kernel(1);
        event.set_exclude_hv(1);
        event.set_context_switch(1);
        event.set_comm(1);
    })
}

/// An event for the thread's own hits of a tracepoint. Its records go to the buffer of `output`.
pub(super) fn tracepoint(tid: Tid, id: u16, output: &OwnedFd) -> io::Result<OwnedFd> {
    let event = open(tid, sys::PERF_TYPE_TRACEPOINT, id.into(), |event| {
        event.sample_period = 1;
        event.sample_type = (sys::PERF_SAMPLE_CALLCHAIN | sys::PERF_SAMPLE_RAW).into();
        event.set_exclude_callchain_user(1);
    })?;
    crate::features::perf::share_buffer(&event, output)?;
    Ok(event)
}

/// An event of the calling thread that records nothing, and keeps the tracepoint registered.
pub(super) fn hold_tracepoint(id: u16) -> io::Result<OwnedFd> {
    open(Tid(0), sys::PERF_TYPE_TRACEPOINT, id.into(), |event| {
        event.set_disabled(1)
    })
}

/// Takes the records, each with its time. Tells whether there may have been no room for more.
pub(super) fn read(buffer: &mut Buffer, mut take: impl FnMut(u64, Record)) -> bool {
    let free = buffer.read(|RawRecord { kind, misc, body }| {
        let Some((fields, &last)) = body.split_last_chunk() else {
            return;
        };
        let last = u64::from_le_bytes(last);
        match kind {
            sys::PERF_RECORD_SWITCH if misc & sys::PERF_RECORD_MISC_SWITCH_OUT == 0 => {
                take(last, Record::In)
            }
            sys::PERF_RECORD_SWITCH => {
                let is_preempted = misc & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0;
                take(last, Record::Out { is_preempted });
            }
            sys::PERF_RECORD_LOST => take(last, Record::Lost),
            sys::PERF_RECORD_COMM if misc & sys::PERF_RECORD_MISC_COMM_EXEC == 0 => {
                if let Some((&ids, padded)) = fields.split_first_chunk() {
                    let tid = Tid((u64::from_le_bytes(ids) >> 32) as libc::pid_t);
                    let name = padded.split(|&byte| byte == 0).next();
                    take(last, Record::Renamed(tid, name.unwrap_or_default()));
                }
            }
            sys::PERF_RECORD_SAMPLE => {
                let words = Vec::from_iter(words_of(body));
                if let [time, depth, rest @ ..] = &words[..]
                    && let Some((stack, raw @ [_, ..])) = rest.split_at_checked(*depth as usize)
                {
                    // The fields follow their length.
                    let fields = &body[body.len() - size_of_val(raw) + 4..];
                    take(*time, Record::Hit(stack, fields));
                }
            }
            _ => {}
        }
    });
    free < LARGEST_RECORD
}
