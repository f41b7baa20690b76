//! The keys of `info --format json` and `csv`. Scripts rely on them: add keys, but rename none.

use fntrace_format::{End, Metadata, Session, Status};

use super::facts::{
    auto_unpatched, build_id, coverage, direct_calls_only, elapsed, hook_nanos, notices,
};
use crate::table::{Cell, Table};

/// The part of the trace that a value of the summary comes from.
enum Value {
    Session(fn(&Session) -> Cell),
    End(fn(&End) -> Cell),
    /// The records of threads or of modules. A trace that stops before the first of them has lost the value.
    Threads(fn(&Metadata) -> Cell),
    Modules(fn(&Metadata) -> Cell),
    Trace(fn(&Metadata) -> Cell),
}

#[rustfmt::skip]
const VALUES: &[(&str, Value)] = &[
    ("version", Value::Session(|session| Cell::escaped(&session.version))),
    ("recorded_at_seconds", Value::Session(|session| session.recorded_at.into())),
    ("command_line", Value::Session(|session| session.command_line.iter().map(Cell::escaped).collect())),
    ("cpu", Value::Session(|session| Cell::escaped(&session.system.cpu))),
    ("cpus_online", Value::Session(|session| session.system.cpus_online.into())),
    ("cpus_possible", Value::Session(|session| session.system.cpus_possible.into())),
    ("memory_free_bytes", Value::Session(|session| session.system.memory_free.into())),
    ("memory_total_bytes", Value::Session(|session| session.system.memory_total.into())),
    ("load_averages", Value::Session(|session| Cell::from_iter(session.system.load.map(Cell::Real)))),
    ("kernel", Value::Session(|session| Cell::escaped(&session.system.kernel))),
    ("hostname", Value::Session(|session| Cell::escaped(&session.system.hostname))),
    ("distro", Value::Session(|session| Cell::escaped(&session.system.distro))),
    ("threads", Value::Threads(|trace| Cell::Count(trace.threads.len() as u64))),
    ("tids", Value::Threads(|trace| trace.threads.values().map(|info| info.thread.tid).collect())),
    ("thread_names", Value::Threads(|trace| trace.threads.values().map(|info| Cell::escaped(&info.thread.name)).collect())),
    ("executable", Value::Session(|session| Cell::escaped(&session.executable))),
    ("build_id", Value::Trace(|trace| build_id(trace).map(Cell::escaped).into())),
    ("clock", Value::Session(|session| Cell::escaped(&session.clock))),
    ("time_filter_ns", Value::Session(|session| session.min_duration.map(|time| time.0).into())),
    ("depth_filter", Value::Session(|session| session.max_depth.into())),
    ("patched_functions", Value::Modules(|trace| coverage(trace).0.into())),
    ("selected_functions", Value::Modules(|trace| coverage(trace).1.into())),
    ("direct_calls_only", Value::Modules(|trace| direct_calls_only(trace).iter().map(Cell::escaped).collect())),
    ("state", Value::End(|end| Cell::escaped(ending(end).0))),
    ("exit_code", Value::End(|end| ending(end).1.into())),
    ("signal", Value::End(|end| ending(end).2.into())),
    ("elapsed_ns", Value::Trace(|trace| elapsed(trace).map(|time| time.0).into())),
    ("system_ns", Value::End(|end| end.usage.system.0.into())),
    ("user_ns", Value::End(|end| end.usage.user.0.into())),
    ("voluntary_switches", Value::End(|end| end.usage.voluntary_switches.into())),
    ("involuntary_switches", Value::End(|end| end.usage.involuntary_switches.into())),
    ("max_rss_bytes", Value::End(|end| end.usage.max_rss_kb.saturating_mul(1024).into())),
    ("major_faults", Value::End(|end| end.usage.major_faults.into())),
    ("minor_faults", Value::End(|end| end.usage.minor_faults.into())),
    ("blocks_read", Value::End(|end| end.usage.blocks_read.into())),
    ("blocks_written", Value::End(|end| end.usage.blocks_written.into())),
    ("hook_inside_ns", Value::Trace(|trace| hook_nanos(trace).map(|both| Cell::Real(both[0])).into())),
    ("hook_outside_ns", Value::Trace(|trace| hook_nanos(trace).map(|both| Cell::Real(both[1])).into())),
    ("auto_unpatched", Value::Trace(|trace| auto_unpatched(trace).map(Cell::escaped).collect())),
    ("only_latest_events", Value::Trace(|trace| trace.dropped.is_some().into())),
    ("notices", Value::Trace(|trace| notices(trace).map(Cell::escaped).collect())),
];

pub(super) fn summary() -> Table<'static, Metadata> {
    let mut table = Table::<Metadata>::new();
    for (key, value) in VALUES {
        table.column(key, move |metadata| match value {
            Value::Session(cell) => metadata.session.as_ref().map(cell),
            Value::End(cell) => metadata.end.as_ref().map(cell),
            Value::Threads(_) if metadata.threads.is_empty() => None,
            Value::Modules(_) if metadata.modules.is_empty() && metadata.end.is_none() => None,
            Value::Threads(cell) | Value::Modules(cell) | Value::Trace(cell) => {
                Some(cell(metadata))
            }
        });
    }
    table
}

/// The program's state when the recording ended, its exit code, and the signal that killed it.
fn ending(end: &End) -> (&'static str, Option<u32>, Option<u32>) {
    match end.status {
        Some(Status::Exited(code)) => ("exited", code.try_into().ok(), None),
        Some(Status::Signalled(signal)) => ("killed", None, signal.try_into().ok()),
        None => ("running", None, None),
    }
}
