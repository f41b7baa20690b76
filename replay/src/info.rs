//! `info`: the machine, the program, and how much of the program the trace covers.

use std::collections::BTreeSet;
use std::io::{self, Write};

use fntrace_format::{End, Metadata, Nanos, Session, Status};
use fntrace_symbols::{Demangle, demangle};

use crate::escape::escape;
use crate::output::Output;
use crate::system_text;

/// Writes what the records say of the recording. What a damaged trace has lost is left out.
pub fn info(metadata: &Metadata, out: &mut dyn Write) -> io::Result<()> {
    let mut out = Output::new(out, false);
    out.line("# system information\n# ==================")?;
    if let Some(session) = &metadata.session {
        write_system(session, &mut out)?;
    }
    out.line("#\n# process information\n# ===================")?;
    write_program(metadata, &mut out)?;
    match &metadata.end {
        Some(end) => write_end(end, metadata.session.as_ref(), &mut out)?,
        None => item(
            &mut out,
            "exit status",
            "? (the trace stops before the program did)",
        )?,
    }
    if let Some(it) = metadata.overhead {
        let [inside, outside] = [it.inside_ps, it.outside_ps].map(|ps| f64::from(ps) / 1e3);
        let parts = format!("{inside:.1} / {outside:.1} ns (in a call / in its caller)");
        item(&mut out, "hook overhead", &parts)?;
    }
    if !metadata.auto_unpatched.is_empty() {
        item(
            &mut out,
            "auto-unpatched",
            &auto_unpatched_summary(metadata),
        )?;
    }
    if metadata.dropped.is_some() {
        item(&mut out, "events", "only the latest were kept")?;
    }
    for notice in &metadata.notices {
        let lines: Vec<_> = notice.lines().map(str::trim).collect();
        item(&mut out, "notice", &lines.join("; "))?;
    }
    out.end_line()?;
    out.flush()
}

/// Writes each function that was selected but not patched, with the reason, and then each that
/// was unpatched while recording.
pub fn unpatched(metadata: &Metadata, style: Demangle, out: &mut dyn Write) -> io::Result<()> {
    let mut out = Output::new(out, false);
    write_coverage(metadata, &mut out)?;
    for module in metadata
        .modules
        .values()
        .filter(|module| !module.unpatched.is_empty())
    {
        out.line("#")?;
        item(&mut out, "module", &module.path)?;
        for function in &module.unpatched {
            let name = demangle(&function.name, style);
            out.line(&escape(&format!(
                "{:16x}  {name}: {}",
                function.address.0, function.reason
            )))?;
        }
    }
    let mut later: Vec<_> = metadata.auto_unpatched.values().collect();
    later.sort_by_key(|it| it.time);
    if !later.is_empty() {
        out.line("#")?;
        item(&mut out, "auto-unpatched", &later.len().to_string())?;
    }
    let started = metadata.session.as_ref().map_or(0, |it| it.started.0);
    for it in later {
        let function = metadata.functions.get(&it.function);
        let name = function.map_or("?".into(), |it| demangle(&it.name, style));
        let address = function.map_or(0, |it| it.address.0);
        let (calls, time) = (
            it.calls,
            seconds(Nanos(it.time.0.saturating_sub(started)), 6),
        );
        out.line(&escape(&format!(
            "{address:16x}  {name}: after {calls} calls, at {time} sec"
        )))?;
    }
    out.flush()
}

/// How many there are, and the names of those that were called most.
fn auto_unpatched_summary(metadata: &Metadata) -> String {
    const NAMED: usize = 3;
    let mut all: Vec<_> = metadata.auto_unpatched.values().collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.calls));
    let functions = all
        .iter()
        .filter_map(|it| metadata.functions.get(&it.function));
    let names = functions
        .take(NAMED)
        .map(|it| demangle(&it.name, Demangle::Simple));
    let more = if all.len() > NAMED {
        ", ...; --unpatched lists all"
    } else {
        ""
    };
    format!("{} ({}{more})", all.len(), Vec::from_iter(names).join(", "))
}

fn item(out: &mut Output, label: &str, value: &str) -> io::Result<()> {
    out.line(&format!("# {label:<20}: {}", escape(value)))
}

fn write_system(session: &Session, out: &mut Output) -> io::Result<()> {
    let system = &session.system;
    let gigabytes = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let (online, possible) = (system.cpus_online, system.cpus_possible);
    let (free, total) = (
        gigabytes(system.memory_free),
        gigabytes(system.memory_total),
    );
    let [one, five, fifteen] = system.load;
    item(
        out,
        "program version",
        &format!("fntrace {}", session.version),
    )?;
    item(out, "recorded on", &system_text::date(session.recorded_at))?;
    item(out, "cmdline", &session.command_line.join(" "))?;
    item(out, "cpu info", &system.cpu)?;
    item(
        out,
        "number of cpus",
        &format!("{online} / {possible} (online / possible)"),
    )?;
    item(
        out,
        "memory info",
        &format!("{free:.1} / {total:.1} GB (free / total)"),
    )?;
    item(
        out,
        "system load",
        &format!("{one:.2} / {five:.2} / {fifteen:.2} (1 / 5 / 15 min)"),
    )?;
    item(out, "kernel version", &system.kernel)?;
    item(out, "hostname", &system.hostname)?;
    item(out, "distro", &format!("\"{}\"", system.distro))
}

fn write_program(metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    let tasks = metadata.tasks.values().map(|info| &info.task);
    let tasks: Vec<_> = tasks
        .map(|task| format!("{}({})", task.tid, task.name))
        .collect();
    item(out, "number of tasks", &tasks.len().to_string())?;
    item(out, "task list", &tasks.join(", "))?;
    if let Some(session) = &metadata.session {
        item(out, "exe image", &session.executable)?;
        let executable = metadata
            .modules
            .values()
            .find(|module| module.path == session.executable);
        if let Some(build_id) = executable.and_then(|module| module.build_id.as_ref()) {
            item(out, "build id", build_id)?;
        }
        item(out, "clock", &session.clock)?;
        if let Some(threshold) = session.min_duration {
            item(
                out,
                "time filter",
                &format!("{} sec", seconds(threshold, 9)),
            )?;
        }
        if let Some(depth) = session.max_depth {
            item(out, "depth filter", &depth.to_string())?;
        }
    }
    write_coverage(metadata, out)
}

fn write_coverage(metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    let modules = metadata.modules.values();
    let selected: u128 = modules
        .clone()
        .map(|module| u128::from(module.selected))
        .sum();
    let missed: u128 = modules.map(|module| module.unpatched.len() as u128).sum();
    item(
        out,
        "patched",
        &format!("{} of {selected}", selected.saturating_sub(missed)),
    )?;
    let pointed_to = metadata
        .functions
        .values()
        .filter(|function| function.pointed_to);
    let names =
        BTreeSet::from_iter(pointed_to.map(|function| demangle(&function.name, Demangle::Simple)));
    if names.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(names).join(", ");
    item(
        out,
        "direct calls only",
        &format!("{names} (calls through pointers are not counted)"),
    )
}

fn write_end(end: &End, session: Option<&Session>, out: &mut Output) -> io::Result<()> {
    let status = match end.status {
        Some(Status::Exited(code)) => format!("exited with code: {code}"),
        Some(Status::Signalled(signal)) => {
            format!(
                "terminated by signal: {signal} ({})",
                system_text::signal_meaning(signal)
            )
        }
        None => "still running when the recording ended".into(),
    };
    item(out, "exit status", &status)?;
    if let Some(session) = session {
        let elapsed = Nanos(end.time.0.saturating_sub(session.started.0));
        item(out, "elapsed time", &format!("{} sec", seconds(elapsed, 9)))?;
    }
    let usage = &end.usage;
    let (system, user) = (seconds(usage.system, 3), seconds(usage.user, 3));
    let (voluntary, involuntary) = (usage.voluntary_switches, usage.involuntary_switches);
    let (major, minor) = (usage.major_faults, usage.minor_faults);
    let (read, written) = (usage.blocks_read, usage.blocks_written);
    item(
        out,
        "cpu time",
        &format!("{system} / {user} sec (sys / user)"),
    )?;
    item(
        out,
        "context switch",
        &format!("{voluntary} / {involuntary} (voluntary / involuntary)"),
    )?;
    item(out, "max rss", &format!("{} KB", usage.max_rss_kb))?;
    item(
        out,
        "page fault",
        &format!("{major} / {minor} (major / minor)"),
    )?;
    item(
        out,
        "disk iops",
        &format!("{read} / {written} (read / write)"),
    )
}

pub(crate) fn seconds(time: Nanos, decimals: usize) -> String {
    let fraction = format!("{:09}", time.0 % 1_000_000_000);
    format!("{}.{fraction:.decimals$}", time.0 / 1_000_000_000)
}
