//! Pre-flight checks for a view with `--record`: they find what would make it fail, before recording.
//!
//! A later failure would have cost a whole run, and moved the last trace aside.

use std::path::Path;
use std::thread;

use fntrace_format::{Trace, Wait, is_trace_file, previous_trace};
use fntrace_replay::Measure;
use fntrace_tracer::{Recording, WaitOptions};
use rayon::ThreadPoolBuilder;

use crate::message::Failure;
use crate::options::Common;
use crate::output::file::{destinations, entry};
use crate::view::async_tasks;
use crate::view::open::{open, require_overhead};

/// Recording must begin in the only thread: any other would take the signals that it blocks, and be
/// missing after its fork. The global pool's threads never end, so a check that reads a trace gets
/// a pool of its own.
pub(crate) fn in_temporary_pool(
    check: impl FnOnce() -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let mut threads = Vec::new();
    let builder = ThreadPoolBuilder::new().spawn_handler(|worker| {
        threads.push(thread::Builder::new().spawn(|| worker.run())?);
        Ok(())
    });
    let outcome = builder.build().map(|pool| pool.install(check));
    // A worker's panic has gone to `install`.
    threads.into_iter().for_each(|thread| drop(thread.join()));
    let failure = |error| format!("cannot start a thread: {error}\n  raise ulimit -u");
    outcome.map_err(failure).map_err(Failure::new)?
}

/// Refuses a measure whose data the options leave out, or the kernel withholds.
pub(crate) fn check_measure(measure: &Measure, recording: &Recording) -> Result<(), Failure> {
    let (noun, waits) = (measure.noun, recording.features.waits);
    let remedy = match measure.needed_wait() {
        Some(_) if !waits.blocked => "leave out --no-sched and --no-event",
        Some(Wait::Preempted) if !waits.preempted => "leave out --no-sched-preempt",
        // Where perf events are denied, samples tell of the waits.
        Some(_) if recording.features.samples.is_some() && measure != Measure::WAKERS => {
            return Ok(());
        }
        Some(_) => {
            let wakers = measure == Measure::WAKERS;
            let tried = WaitOptions { wakers, ..waits }.check();
            return tried.map_err(|why| Failure::new(format!("cannot record {noun}: {why}")));
        }
        None if measure == Measure::EVENTS && recording.features.probes.is_empty() => {
            "add -E PROVIDER:NAME"
        }
        None => return Ok(()),
    };
    Err(Failure::usage(format!(
        "cannot show {noun}: none would be recorded\n  {remedy}"
    )))
}

/// Refuses a `--diff` folder that will hold no usable trace once the new one is in its place.
pub(crate) fn check_other_trace(common: &Common, other: &Path) -> Result<(), Failure> {
    let leads_to = |place: &Path| destinations(other).any(|path| path == place);
    let data = entry(&common.data);
    if leads_to(&data) {
        return Err(Failure::usage(format!(
            "cannot compare with {}: the new trace is going there\n  the last one will be in {}",
            other.display(),
            previous_trace(&common.data).display()
        )));
    }
    let last = leads_to(&previous_trace(&data)).then(|| Trace::open(&data).ok());
    let trace = last.flatten().map_or_else(|| open(other), Ok)?;
    require_overhead(common, other, &trace)?;
    match common.async_tasks {
        true => async_tasks::read(&trace).map(drop),
        false => Ok(()),
    }
}

/// Refuses a file for `-o` whose place the recording will take, or move away.
pub(crate) fn check_output(common: &Common) -> Result<(), Failure> {
    let data = entry(&common.data);
    let is_taken = |file: &Path| match file.parent() == Some(&data) {
        true => file.file_name().is_some_and(is_trace_file),
        false => file.starts_with(&data) || file.starts_with(previous_trace(&data)),
    };
    match common.output_file() {
        Some(path) if destinations(path).any(|file| is_taken(&file)) => {
            Err(Failure::usage(format!(
                "cannot write {}: the new trace or the last one is going there\n  give -o another path",
                path.display()
            )))
        }
        _ => Ok(()),
    }
}
