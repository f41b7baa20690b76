//! What the user is told once a recording is over.

use fntrace_format::{ThreadId, Trace};
use fntrace_replay::{Options, View};
use fntrace_tracer::{Outcome, ProbeRule, Recording};
use nix::sys::signal::Signal;

use super::library_hint;
use crate::message::say;
use crate::options::Common;

/// Says what matched nothing, and what the trace lacks.
///
/// A profile has samples of the code that is not traced, and gives the overhead itself.
pub(super) fn explain(
    common: &Common,
    recording: &Recording,
    outcome: &Outcome,
    is_for_profile: bool,
) {
    for notice in &outcome.notices {
        if outcome.overhead_warning.as_ref() != Some(notice) {
            say(notice);
        } else if !is_for_profile {
            let advice = match outcome.is_compensable && !common.compensate {
                true => ", or show the trace with --compensate",
                false => "",
            };
            say(format!("{notice}{advice}"));
        }
    }
    outcome.pattern_hints.iter().for_each(say);
    for rule in recording.selection.values.hidden() {
        let remedy = match recording.filters.own_code {
            true => {
                "only your own code is recorded: leave --own-code out, or give `cargo fntrace` --all-code"
            }
            false => "see -H, -L and -Z",
        };
        say(format!(
            "'{rule}' records no values: the filters leave out every function that it matches\n  {remedy}"
        ));
    }
    let probes = recording.features.probes.iter();
    for pattern in probes.filter_map(ProbeRule::unmatched) {
        say(format!(
            "the pattern '{}' matched no probe; --list-event shows them",
            pattern.escape_debug()
        ));
    }
    let (unpatched, selected) = (outcome.unpatched, outcome.selected);
    if unpatched > 0 && !is_for_profile {
        say(format!(
            "{unpatched} of {selected} functions could not be patched; `fntrace info --unpatched` says why{}",
            common.how_to_keep()
        ));
    }
    if outcome.auto_unpatched > 0 && !is_for_profile {
        say(format!(
            "tiny and hot functions were unpatched: {}; `fntrace info --unpatched` lists them{}",
            outcome.auto_unpatched,
            common.how_to_keep()
        ));
    }
    if !is_for_profile
        && !outcome.untraced_libraries.is_empty()
        && let Ok(trace) = Trace::open(&recording.directory)
        && let Some(hint) =
            library_hint::hint(&trace, &outcome.untraced_libraries, outcome.processor_time)
    {
        say(hint);
    }
    if let Some(error) = &outcome.write_error {
        say(format!(
            "the trace in {} is cut: {error}\n  \
             free some space, name another place with -d, or record less with -t or -P",
            recording.directory.display()
        ));
    }
}

/// Does for `record` what a view does after its output. The exit status matters more, so
/// nothing here fails.
pub(super) fn say_unmatched_filters(common: &Common) {
    let filters = &common.filters;
    if filters.rules.tells_functions_apart()
        && let Ok(trace) = Trace::open(&common.data)
    {
        let options = Options {
            rules: filters.rules.clone(),
            ..Options::default()
        };
        let messages = fntrace_replay::unmatched(&trace, &options);
        messages.iter().for_each(say);
    }
}

/// Prints the stack that `thread` died with. The exit status matters more, so nothing here fails.
pub(super) fn show_crash(common: &Common, thread: ThreadId, exit_code: u8) {
    let Ok(trace) = Trace::open(&common.data) else {
        return;
    };
    let options = Options {
        demangle: common.demangle.into(),
        ..Options::default()
    };
    let mut stack = Vec::new();
    let written = fntrace_replay::open_stack(&View::new(&trace, options), thread, &mut stack);
    if written.is_ok() && !stack.is_empty() {
        let stack = String::from_utf8_lossy(&stack);
        let stack = stack.trim_end().replace('\n', "\n  ");
        let signal =
            Signal::try_from(i32::from(exit_code) - 128).map_or("a signal", Signal::as_str);
        say(format!(
            "the program died of {signal} in these calls, innermost first:\n  {stack}"
        ));
    }
}
