//! The values that `info` derives from a trace's records, for every format.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fntrace_format::{Metadata, Nanos};
use fntrace_symbols::{Demangle, demangle};

pub(super) fn elapsed(metadata: &Metadata) -> Option<Nanos> {
    let (session, end) = metadata.session.as_ref().zip(metadata.end.as_ref())?;
    Some(Nanos(end.time.0.saturating_sub(session.started.0)))
}

/// What the hooks add to a call, and to its caller.
pub(super) fn hook_nanos(metadata: &Metadata) -> Option<[f64; 2]> {
    let overhead = metadata.overhead?;
    Some([overhead.inside_ps, overhead.outside_ps].map(|ps| f64::from(ps) / 1e3))
}

pub(super) fn build_id(metadata: &Metadata) -> Option<&String> {
    let path = &metadata.session.as_ref()?.executable;
    let mut modules = metadata.modules.values();
    let executable = modules.find(|module| module.path == *path)?;
    executable.build_id.as_ref()
}

/// How many functions were patched, and how many selected.
pub(super) fn coverage(metadata: &Metadata) -> (u64, u64) {
    let modules = metadata.modules.values();
    let missed = modules.clone().map(|module| module.unpatched.len() as u64);
    let selected = (modules.map(|module| module.selected)).fold(0, u64::saturating_add);
    (selected.saturating_sub(missed.sum()), selected)
}

/// The functions whose calls through pointers are not counted.
pub(super) fn direct_calls_only(metadata: &Metadata) -> BTreeSet<String> {
    let functions = (metadata.functions.values()).filter(|function| function.pointed_to);
    (functions.map(|function| demangle(&function.name, Demangle::Simple).into())).collect()
}

/// Each on one line.
pub(super) fn notices(metadata: &Metadata) -> impl Iterator<Item = String> {
    let one_line = |notice: &String| Vec::from_iter(notice.lines().map(str::trim)).join("; ");
    metadata.notices.iter().map(one_line)
}

/// The functions that `--auto-unpatch` gave up, the most called first.
pub(super) fn auto_unpatched(metadata: &Metadata) -> impl Iterator<Item = String> {
    let mut records = Vec::from_iter(metadata.auto_unpatched.values());
    records.sort_by_key(|record| Reverse(record.calls));
    let functions =
        (records.into_iter()).filter_map(|record| metadata.functions.get(&record.function));
    functions.map(|function| demangle(&function.name, Demangle::Simple).into())
}
