//! `info` as text, in uftrace's layout.

use std::fmt::Display;
use std::io;

use fntrace_format::{End, Metadata, Session, Status};

use super::facts::{
    auto_unpatched, build_id, coverage, direct_calls_only, elapsed, hook_nanos, notices,
};
use crate::analysis::escape;
use crate::text::{Output, date, seconds, signal_meaning};

pub(super) fn write(metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    out.line("# system information\n# ==================")?;
    if let Some(session) = &metadata.session {
        write_system(session, out)?;
    }
    out.line("#\n# process information\n# ===================")?;
    write_program(metadata, out)?;
    match &metadata.end {
        Some(end) => write_end(end, metadata, out)?,
        None => {
            let status = "? (the trace stops before the program did)";
            item(out, "exit status", status)?;
        }
    }
    if let Some([inside, outside]) = hook_nanos(metadata) {
        let parts = format!("{inside:.1} / {outside:.1} ns (in a call / in its caller)");
        item(out, "hook overhead", parts)?;
    }
    if !metadata.auto_unpatched.is_empty() {
        item(out, "auto-unpatched", auto_unpatched_summary(metadata))?;
    }
    if metadata.dropped.is_some() {
        item(out, "events", "only the latest were kept")?;
    }
    for notice in notices(metadata) {
        item(out, "notice", notice)?;
    }
    out.end_line()?;
    out.flush()
}

/// How many there are, and the names of those that were called most.
fn auto_unpatched_summary(metadata: &Metadata) -> String {
    const NAMED: usize = 3;
    let count = metadata.auto_unpatched.len();
    let names = Vec::from_iter(auto_unpatched(metadata).take(NAMED)).join(", ");
    match count > NAMED {
        true => format!("{count} ({names}, ...; --unpatched lists all)"),
        false => format!("{count} ({names})"),
    }
}

pub(super) fn item(out: &mut Output, label: &str, value: impl Display) -> io::Result<()> {
    out.line(&format!("# {label:<20}: {}", escape(&value.to_string())))
}

fn write_system(session: &Session, out: &mut Output) -> io::Result<()> {
    let system = &session.system;
    let (online, possible) = (system.cpus_online, system.cpus_possible);
    let gigabytes = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let [free, total] = [system.memory_free, system.memory_total].map(gigabytes);
    let [one, five, fifteen] = system.load;
    let version = format!("fntrace {}", session.version);
    let cpus = format!("{online} / {possible} (online / possible)");
    let memory = format!("{free:.1} / {total:.1} GB (free / total)");
    let load = format!("{one:.2} / {five:.2} / {fifteen:.2} (1 / 5 / 15 min)");
    item(out, "program version", version)?;
    item(out, "recorded on", date(session.recorded_at))?;
    item(out, "cmdline", session.command_line.join(" "))?;
    item(out, "cpu info", &system.cpu)?;
    item(out, "number of cpus", cpus)?;
    item(out, "memory info", memory)?;
    item(out, "system load", load)?;
    item(out, "kernel version", &system.kernel)?;
    item(out, "hostname", &system.hostname)?;
    item(out, "distro", format!("\"{}\"", system.distro))
}

fn write_program(metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    let threads = metadata.threads.values().map(|info| &info.thread);
    let threads = Vec::from_iter(threads.map(|thread| format!("{}({})", thread.tid, thread.name)));
    item(out, "number of tasks", threads.len())?;
    item(out, "task list", threads.join(", "))?;
    if let Some(session) = &metadata.session {
        item(out, "exe image", &session.executable)?;
        if let Some(build_id) = build_id(metadata) {
            item(out, "build id", build_id)?;
        }
        item(out, "clock", &session.clock)?;
        if let Some(threshold) = session.min_duration {
            item(out, "time filter", seconds(threshold, 9) + " sec")?;
        }
        if let Some(depth) = session.max_depth {
            item(out, "depth filter", depth)?;
        }
    }
    write_coverage(metadata, out)
}

pub(super) fn write_coverage(metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    let (patched, selected) = coverage(metadata);
    item(out, "patched", format!("{patched} of {selected}"))?;
    let names = Vec::from_iter(direct_calls_only(metadata));
    if !names.is_empty() {
        let names = names.join(", ") + " (calls through pointers are not counted)";
        item(out, "direct calls only", names)?;
    }
    Ok(())
}

fn write_end(end: &End, metadata: &Metadata, out: &mut Output) -> io::Result<()> {
    let status = match end.status {
        Some(Status::Exited(code)) => format!("exited with code: {code}"),
        Some(Status::Signalled(signal)) => {
            let meaning = signal_meaning(signal);
            format!("terminated by signal: {signal} ({meaning})")
        }
        None => "still running when the recording ended".into(),
    };
    item(out, "exit status", status)?;
    if let Some(elapsed) = elapsed(metadata) {
        item(out, "elapsed time", seconds(elapsed, 9) + " sec")?;
    }
    let usage = &end.usage;
    let (system, user) = (seconds(usage.system, 3), seconds(usage.user, 3));
    let (voluntary, involuntary) = (usage.voluntary_switches, usage.involuntary_switches);
    let (major, minor) = (usage.major_faults, usage.minor_faults);
    let (read, written) = (usage.blocks_read, usage.blocks_written);
    let times = format!("{system} / {user} sec (sys / user)");
    let switches = format!("{voluntary} / {involuntary} (voluntary / involuntary)");
    let faults = format!("{major} / {minor} (major / minor)");
    let blocks = format!("{read} / {written} (read / write)");
    item(out, "cpu time", times)?;
    item(out, "context switch", switches)?;
    item(out, "max rss", format!("{} KB", usage.max_rss_kb))?;
    item(out, "page fault", faults)?;
    item(out, "disk iops", blocks)
}
