//! A profile as one JSON object, with every function and line where the text has the heaviest.

use std::io::{self, Write};

use fntrace_format::{Source, Wait};
use serde_json::{Value, json};

use super::Profile;
use crate::analysis::NameId;
use crate::text::SourceText;

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let (view, totals, sources) = (profile.view, &profile.totals, SourceText::new());
    let text = |source: Option<&Source>| source.map(|source| sources.of(source));
    let modules = view.modules_by_name();
    let named = |name: NameId, source, mut figures: Value| {
        figures["function"] = view.name_at(name).into();
        figures["inlined"] = view.is_inlined(name).into();
        figures["module"] = modules[name].clone().into();
        figures["source"] = text(source).into();
        figures
    };
    let defined = |name: NameId, figures| named(name, view.names.all()[name].source, figures);
    let functions = profile.functions.iter().map(|&(name, time)| {
        let figures = json!({
            "self_ns": time.self_time,
            "total_ns": time.total,
            "calls": view.names.all()[name].count(time.calls, time.is_sampled),
            "sampled": time.is_sampled,
            "slowest_ns": time.outlier(totals.running),
        });
        defined(name, figures)
    });
    let hot_path = profile.hot_path.iter().map(|step| {
        let figures = json!({
            "total_ns": step.total,
            "self_ns": step.self_time,
            "sampled": step.is_sampled,
            "libraries_ns": step.in_libraries,
        });
        defined(step.name, figures)
    });
    let lines = (profile.lines.iter()).map(|line| {
        named(
            line.name,
            line.source,
            json!({"caused_ns": line.caused, "total_ns": line.total}),
        )
    });
    let blocked = totals.blockings.iter().map(|(place, nanos)| {
        json!({
            "blocked_ns": nanos,
            "function": view.name_at(place.name),
            "caller": place.caller.map(|(name, _)| view.name_at(name)),
            "source": text(place.caller.and_then(|(_, line)| line)),
        })
    });
    let all = json!({
        "wall_ns": profile.wall,
        "running_ns": profile.waited(Wait::Blocked).map(|_| totals.running),
        "blocked_ns": profile.waited(Wait::Blocked),
        "preempted_ns": profile.waited(Wait::Preempted),
        "overhead_ns": totals.overhead,
        "setup_ns": profile.setup,
        "wrappers_ns": profile.in_wrappers,
        "threads": view.threads().count(),
        "sampled": view.is_sampled(),
        "samples": totals.samples,
        "functions": Value::from_iter(functions),
        "hot_path": Value::from_iter(hot_path),
        "lines": Value::from_iter(lines),
        "blocked": Value::from_iter(blocked),
    });
    writeln!(out, "{all:#}")
}
